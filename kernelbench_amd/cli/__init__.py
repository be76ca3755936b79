"""The `kernelbench-amd` command. Each subcommand imports torch only once it needs it."""

import argparse
import importlib
import os
import re
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import HarnessError, UsageError
from ..files.text import printable
from ..files.yaml_files import did_you_mean
from ..runtime.interrupts import accept_interrupts, hold_interrupts

_COMMANDS = (
    *("setup", "doctor", "show", "new", "check", "package", "serve", "mcp"),
    *("score", "leaderboard", "report", "compare", "publish"),
    *("generate", "synthesize", "export", "train", "hints", "tasks", "audit"),
)
# The same codes as pytest's.
_INTERRUPTED, _HARNESS_FAULT, _USAGE_FAULT = 2, 3, 4


def main(arguments: Sequence[str] | None = None) -> int:
    runs_until_stopped = False
    try:
        accept_interrupts()
        options = _parse(arguments)
        runs_until_stopped = options.command in ("serve", "mcp") or getattr(options, "watch", False)
        return int(options.run(options))
    except (UsageError, HarnessError) as error:
        print(f"kernelbench-amd: {printable(str(error))}", file=sys.stderr)
        return _USAGE_FAULT if isinstance(error, UsageError) else _HARNESS_FAULT
    except KeyboardInterrupt:
        said = "stopped." if runs_until_stopped else "interrupted. Run it again to go on."
        print(f"kernelbench-amd: {said}", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # As under `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _INTERRUPTED


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    # Only now, since Ctrl-C may come while they load.
    modules = {name: importlib.import_module(f"{__name__}.{name}") for name in _COMMANDS}
    parser = argparse.ArgumentParser(
        prog="kernelbench-amd",
        description="A judge for HIP kernels.",
        epilog=_example(modules["score"].EXAMPLE),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in modules.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.epilog = "\n\n".join(filter(None, (command.epilog, _example(module.EXAMPLE))))
        command.set_defaults(run=module.run)
    options, unknown = parser.parse_known_args(arguments)
    if options.command in ("score", "audit"):
        options.pytest_arguments += unknown
        # This process becomes pytest, which cannot catch Ctrl-C before our plugin has started.
        hold_interrupts()
    elif unknown:
        chosen = commands.choices[options.command]
        flags = re.findall(r"--[\w-]+", chosen.format_help())
        nearest = did_you_mean(unknown[0].partition("=")[0], flags)
        chosen.error(f"unrecognized arguments: {' '.join(unknown)}.{nearest}")
    return options


def _example(arguments: str) -> str:
    return f"example:\n  kernelbench-amd {arguments}"
