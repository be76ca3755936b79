"""Judge kernels that are posted over HTTP, in the place of KernelGYM's server."""

import argparse
import os
import socket
from contextlib import closing
from pathlib import Path
from typing import Annotated

from ..errors import UsageError
from ..files.cache import show_progress
from ..files.schema import Count, Positive, checked, whole
from ..files.text import read_given
from .common import user_path
from .one_file import chosen_settings
from .serving import add_serving_arguments, evaluator_for, require_extra

EXAMPLE = "serve -n 4 --port=10907"
TOKEN_VARIABLE = "KERNELBENCH_AMD_TOKEN"
_LEAST_TOKEN_CHARACTERS = 8
_Port = Annotated[int, whole(0, lt=65536)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--host",
        default="127.0.0.1",
        help="any but the loopback needs a token (default: 127.0.0.1)",
    )
    add("--port", metavar="N", default=10907, help="0 takes a free one (default: 10907)")
    add("--token-file", metavar="FILE", type=user_path, help=f"or else set {TOKEN_VARIABLE}")
    add(
        *("--kb-results", "--results"),
        metavar="DIR",
        type=user_path,
        default=Path("results/serve"),
        help="where requests and results are kept (default: results/serve)",
    )
    add("--max-queue", metavar="N", default=1024, help="requests that may wait (default: 1024)")
    add("--max-body-mib", metavar="N", default=32, help="the size of a post (default: 32)")
    add("--no-wait", action="store_true", help="answer a post at once, for a client that polls")
    add_serving_arguments(parser)


def run(options: argparse.Namespace) -> int:
    require_extra("serve", "fastapi", "uvicorn")
    from ..runs.folders import claim
    from ..service.http_routes import serve_http
    from ..service.request_queue import RequestQueue
    from ..service.request_store import STORE_NAME, RequestStore

    (settings, has_seed, thresholds), token = chosen_settings(options), _token(options.token_file)
    most_waiting = checked(Count, options.max_queue, "--max-queue")
    most_bytes = int(checked(Positive, options.max_body_mib, "--max-body-mib") * 2**20)
    with (
        _listener(options.host, checked(_Port, options.port, "--port"), token) as listener,
        claim(options.kb_results),
        closing(RequestStore(options.kb_results / STORE_NAME)) as store,
        evaluator_for(options, settings, has_seed) as evaluator,
    ):
        where, (host, port, *_) = evaluator.where, listener.getsockname()
        thresholds.require_times(settings, where["target"])
        show_progress(
            f"serving on http://{f'[{host}]' if ':' in host else host}:{port} with the "
            f"{where['target']} target ({where['arch']} on {where['device']}). "
            f"{store.counts()['pending']} requests are waiting from before."
        )
        queue = RequestQueue(store, evaluator, most_waiting, show_progress)
        serve_http(queue, listener, token, not options.no_wait, most_bytes)
    return 0


def _token(file: Path | None) -> str | None:
    # Never from the command line, which every user of the machine can read.
    token = (read_given(file, 1) if file else os.environ.pop(TOKEN_VARIABLE, "")).strip()
    if not (token or file):
        return None
    if len(token) < _LEAST_TOKEN_CHARACTERS or not (token.isascii() and token.isprintable()):
        raise UsageError(
            f"the token must be one line of at least {_LEAST_TOKEN_CHARACTERS} ASCII characters. "
            "Make one with `openssl rand -hex 16`."
        )
    return token


def _listener(host: str, port: int, token: str | None) -> socket.socket:
    from ..service.access import is_loopback

    try:
        family, *_, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        if token is None and not is_loopback(str(address[0])):
            raise UsageError(
                f"on {host}, anyone who can reach this machine could run code on it. Set a token "
                f"in {TOKEN_VARIABLE} or with --token-file, or leave --host out."
            )
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise UsageError(
            f"cannot listen on {host}:{port} ({error}). Choose another --host or --port."
        ) from error
