"""Models behind an HTTP interface. Replies are streamed, so that only silence times out."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

from ...errors import UsageError
from ...files.text import describe_exception
from .chat import (
    Message,
    ModelOptions,
    NoReply,
    Reply,
    ReplyLost,
    ServerUnavailable,
    package,
    text_of,
)
from .endpoints import endpoint_of
from .event_stream import END, NotJSON, records_in
from .refusals import Complaint
from .reply_readers import AnthropicReader, OpenAIReader, ReplyReader

_Request = dict[str, Any]
# Every SDK that we allow knows these by name. The rest go as extra members of the body.
_NAMED = ("model", "max_tokens", "stream")
_UNKNOWN = r"unsupported|not support|unrecognized|unknown|unexpected|extra|not (permitted|allowed)"
_STATUS_OF_TYPE = {"invalid_request_error": 400, "authentication_error": 401}
# A model that hides its reasoning sends only keep-alives meanwhile, but so may a proxy for ever.
_TIMEOUTS_OF_KEEP_ALIVES = 6
# A gateway that gives up on a request after so long had passed it on to the model.
_LONG_WAIT_S, _GAVE_UP = 30, (408, 504, 524)
# Far more than any reply within its limit has, for a server that ignores the limit.
_MOST_CHARACTERS, _MOST_CHARACTERS_PER_TOKEN = 1_000_000, 20


class HostedChat:
    """Makes one request, and another only to do without a parameter that the server lacks."""

    _reader: type[ReplyReader]
    _operation: Any

    def __init__(self, name: str, options: ModelOptions, sdk: str, client: str) -> None:
        self._sdk = package(sdk, "llm")
        self._options = options
        self._endpoint = endpoint_of(options)
        self._client = getattr(self._sdk, client)(
            api_key=self._endpoint.key,
            base_url=self._endpoint.url,
            default_query=self._endpoint.query,
            default_headers=self._endpoint.headers,
            timeout=options.request_timeout_s,
            max_retries=0,
        )
        self._request: _Request = {"model": name, "max_tokens": options.max_reply_tokens}
        if options.stream:
            self._request["stream"] = True
        if options.temperature is not None:
            self._request["temperature"] = options.temperature

    def reply(self, messages: list[Message]) -> Reply:
        tried = [self._request]
        while isinstance(outcome := self._send(tried[-1], messages), Complaint):
            if (plainer := self._plainer(tried[-1], outcome)) in tried:
                raise outcome.as_error(self._options, self._endpoint.key_variable)
            tried.append(plainer)
        if len(tried) > 1:
            self._request = tried[-1]
        return outcome

    def _plainer(self, request: _Request, complaint: Complaint) -> _Request:
        """The same request if the complaint is about nothing that it can do without."""
        if "stream_options" in request and complaint.objects_to("stream_options|include_usage"):
            return _without(request, "stream_options")
        if complaint.objects_to(r"\bstream(ing)?\b"):
            return _without(request, "stream", "stream_options")
        return request

    def _send(self, request: _Request, messages: list[Message]) -> Reply | Complaint:
        reader = self._reader(text_of(messages), self._options.max_reply_tokens)
        named = {name: request[name] for name in _NAMED if name in request}
        long_after = time.monotonic() + _LONG_WAIT_S
        try:
            with self._operation.with_streaming_response.create(
                messages=messages, **named, extra_body=_without(request, *_NAMED)
            ) as response:
                return self._receive(response.iter_bytes(), reader)
        except self._sdk.APIStatusError as error:
            if error.status_code in _GAVE_UP and time.monotonic() > long_after:
                why = f"the server gave up waiting for its model ({error.status_code})"
                raise ReplyLost(why, reader.reply()) from None
            return Complaint.of(error.status_code, error.body, error.response.headers)
        except self._sdk.APIConnectionError as error:
            cause = error.__cause__ or error
            was_sent = not type(cause).__name__.startswith("Connect")
            if _is_silence(cause) or (was_sent and time.monotonic() > long_after):
                raise ReplyLost(self._why(cause), reader.reply()) from None
            raise ServerUnavailable(
                f"cannot reach the server ({describe_exception(cause)}). Check base_url"
            ) from None

    def _receive(self, chunks: Iterable[bytes], reader: ReplyReader) -> Reply | Complaint:
        why = "the reply ended before the server said that it was whole"
        try:
            for record in self._records(chunks, reader):
                if error := record.get("error") or (record.get("object") == "error" and record):
                    complaint = _complaint_in(error)
                    if not reader.has_begun:
                        return complaint
                    if complaint.is_from_filter:
                        reader.finish_reason = "content_filter"
                    why = f"the server failed during its reply ({complaint.words})"
                    break
                reader.add(record)
        except NotJSON:
            raise NoReply("the answer is not a model's reply. Check base_url") from None
        except Exception as error:  # The SDKs' HTTP libraries share no class of errors.
            why = self._why(error)
        if not reader.is_whole:
            raise ReplyLost(why, reader.reply())
        return reader.reply()

    def _records(self, chunks: Iterable[bytes], reader: ReplyReader) -> Iterator[Any]:
        """They end early if the reply never would."""
        options = self._options
        most = max(_MOST_CHARACTERS, options.max_reply_tokens * _MOST_CHARACTERS_PER_TOKEN)
        characters, grew_at = 0, time.monotonic()
        for record in records_in(chunks):
            reader.has_ended |= record is END
            yield record
            if reader.has_ended:
                return
            if reader.characters > most:
                reader.finish_reason = "length"
                return
            if reader.characters > characters:
                characters, grew_at = reader.characters, time.monotonic()
            elif time.monotonic() - grew_at > options.request_timeout_s * _TIMEOUTS_OF_KEEP_ALIVES:
                raise TimeoutError

    def _why(self, error: BaseException) -> str:
        if _is_silence(error):
            limit = f"request_timeout_s={self._options.request_timeout_s:g}"
            return f"the server fell silent. If the model needs longer than {limit}, raise that"
        return f"the reply broke off ({describe_exception(error)})"


class OpenAIChat(HostedChat):
    """Also for Azure, Gemini, vLLM and llama.cpp."""

    _reader = OpenAIReader

    def __init__(self, name: str, options: ModelOptions) -> None:
        super().__init__(name, options, "openai", "OpenAI")
        self._operation = self._client.chat.completions
        # OpenAI's reasoning models refuse the name that every other server knows.
        if self._endpoint.is_openais:
            self._request["max_completion_tokens"] = self._request.pop("max_tokens")
        if options.stream:
            self._request["stream_options"] = {"include_usage": True}
        if options.reasoning_effort:
            self._request["reasoning_effort"] = options.reasoning_effort

    def _plainer(self, request: _Request, complaint: Complaint) -> _Request:
        # A gateway's address does not say whose model is behind it.
        names = ("max_tokens", "max_completion_tokens")
        sent, other = names if "max_tokens" in request else reversed(names)
        if complaint.objects_to(sent) and complaint.says(f"{_UNKNOWN}|use .?{other}"):
            return _without(request, sent) | {other: request[sent]}
        return super()._plainer(request, complaint)


class AnthropicChat(HostedChat):
    _reader = AnthropicReader

    def __init__(self, name: str, options: ModelOptions) -> None:
        if (effort := options.reasoning_effort) == "minimal":
            raise UsageError(
                "Anthropic's models have no reasoning_effort=minimal. Give low or none."
            )
        super().__init__(name, options, "anthropic", "Anthropic")
        self._operation = self._client.messages
        if effort == "none":
            self._request["thinking"] = {"type": "disabled"}
        elif effort:
            # Some models do not think at any effort unless they are asked to.
            self._request |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}

    def _plainer(self, request: _Request, complaint: Complaint) -> _Request:
        # Claude Opus 4.5 takes an effort, and is older than adaptive thinking.
        if "output_config" in request and complaint.objects_to("adaptive thinking is not"):
            return _without(request, "thinking")
        return super()._plainer(request, complaint)


def _without(request: _Request, *names: str) -> _Request:
    return {name: value for name, value in request.items() if name not in names}


def _is_silence(error: BaseException) -> bool:
    return type(error).__name__ in ("ReadTimeout", "TimeoutError")


def _complaint_in(error: object) -> Complaint:
    """An error that came after the status 200 had been sent."""
    told = error if isinstance(error, dict) else {}
    code = str(told.get("code"))
    is_status = code.isdecimal() and 400 <= int(code) < 600
    status = int(code) if is_status else _STATUS_OF_TYPE.get(str(told.get("type")), 500)
    return Complaint.of(status, error, {})
