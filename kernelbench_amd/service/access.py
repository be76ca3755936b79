"""Who may use the HTTP server. It is settled before any of a request's body is read."""

import base64
import hmac
import ipaddress
from contextlib import suppress

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# Launch scripts wait for it, and it says nothing of any request.
_OPEN_PATH = "/health"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class AccessCheck:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_checked = scope["type"] == "http" and scope["path"] != _OPEN_PATH
        refusal = self._refusal(HTTPConnection(scope)) if is_checked else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> JSONResponse | None:
        if self._token is not None:
            if hmac.compare_digest(_token_in(request), self._token.encode()):
                return None
            detail = "this server needs its token. Send the header `Authorization: Bearer TOKEN`."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        # A page in the user's browser can reach the loopback too.
        if "origin" in request.headers or not is_loopback(request.url.hostname or ""):
            detail = "with no token, this server answers only programs that call it as localhost."
            return JSONResponse({"detail": detail}, 403)
        return None


def _token_in(request: HTTPConnection) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        # From http://user:TOKEN@host, which is all that KernelGYM's client can be given.
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
