"""Where a hosted model is, and which key goes there."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, quote, urlsplit

from ...errors import UsageError
from .chat import ModelOptions

_USUAL_URLS = {
    "openai": "https://api.openai.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai/",
    "anthropic": "https://api.anthropic.com",
}
_OPENAI_HOST = re.compile(r"(.+\.)?api\.openai\.com")
# A resource, a region or an API Management gateway, in the public, US government or Chinese cloud.
_AZURE_HOST = re.compile(
    r".+\.((openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)"
    r"|api\.cognitive\.(microsoft\.(com|us)|azure\.cn)|azure-api\.(net|us|cn))"
)
_AZURE_RESOURCE_PATH = re.compile(r"(/api/projects/[^/]+)?(/openai)?")
_AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
# A deployment's own path needs a dated version. This one has every parameter that we send.
_AZURE_API_VERSION = "2025-04-01-preview"
_ENTRA_TOKEN = re.compile(r"eyJ[\w-]*\.[\w-]+\.[\w-]*")
_NO_KEY = "none"


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)
    key_variable: str | None
    query: dict[str, str]
    headers: dict[str, str] = field(repr=False)
    is_openais: bool
    """Whether it serves OpenAI's own models, at OpenAI or on Azure."""


def endpoint_of(options: ModelOptions) -> Endpoint:
    provider, _, name = options.model.partition(":")
    # The variables that the two SDKs read.
    in_environment = provider != "gemini" and os.environ.get(f"{provider.upper()}_BASE_URL")
    url = _parsed(options.base_url or in_environment or _USUAL_URLS[provider])
    host, query = (url.hostname or "").rstrip("."), dict(parse_qsl(url.query))
    # Portals show the address of one operation.
    path = re.sub(r"/(chat/completions|responses|v1/messages)$", "", url.path.rstrip("/"))
    is_openai = provider == "openai" and bool(_OPENAI_HOST.fullmatch(host))
    is_azure_host = provider == "openai" and bool(_AZURE_HOST.fullmatch(host))
    is_azure = is_azure_host or (provider == "openai" and "api-version" in query)
    if is_azure:
        path, query = _on_azure(path, query, name)
    elif is_openai:
        path = path or "/v1"

    usual = f"{provider.upper()}_API_KEY"
    own = _AZURE_KEYS if is_azure_host else (usual,) if is_openai else ()
    variable = options.api_key_env
    if not variable and url.scheme == "https":
        variable = next((known for known in own if os.environ.get(known, "").strip()), None)
    # A provider's own key goes to another's server only if `api_key_env` says so.
    variable = variable or (None if options.base_url else usual)
    key = _key_in(variable, options.model) if variable else _NO_KEY
    # Azure's dated API takes a key only in this header, and a token only as a bearer.
    headers = {"api-key": key} if is_azure and not _ENTRA_TOKEN.fullmatch(key) else {}
    address = f"{url.scheme}://{url.netloc}{path}"
    return Endpoint(address, key, variable, query, headers, is_openai or is_azure)


def _parsed(address: str) -> SplitResult:
    try:
        url = urlsplit(address)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise UsageError("base_url must be a whole address, such as http://localhost:8000/v1.")


def _on_azure(path: str, query: dict[str, str], deployment: str) -> tuple[str, dict[str, str]]:
    """A bare resource gets the v1 API, unless a dated version is asked for."""
    if resource := _AZURE_RESOURCE_PATH.fullmatch(path):
        is_dated = query.get("api-version", "")[:1].isdigit()
        api = f"deployments/{quote(deployment, safe='')}" if is_dated else "v1"
        path = f"{resource[1] or ''}/openai/{api}"
    if "/deployments/" in path:
        query = {"api-version": os.environ.get("OPENAI_API_VERSION") or _AZURE_API_VERSION} | query
    return path, query


def _key_in(variable: str, model: str) -> str:
    if variable not in os.environ and not re.fullmatch(r"[A-Z][A-Z0-9_]{0,31}", variable):
        raise UsageError(
            "api_key_env takes the name of an environment variable that is set, not a key."
        )
    if not (key := os.environ.get(variable, "").strip()):
        raise UsageError(f"{model} needs a key. Put it in the environment as {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a character that no key has. Copy the key again.")
    return key
