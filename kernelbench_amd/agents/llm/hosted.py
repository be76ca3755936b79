"""Models behind an HTTP interface. Each SDK retries, backs off and obeys Retry-After by itself."""

from typing import Any

from .chat import Message, ModelOptions, NoReply, Reply, api_key, package, refusal, text_of

GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai/"
# For a server that counts no tokens, so that a budget still binds.
_CHARACTERS_PER_TOKEN = 3


class OpenAIChat:
    """Also for Gemini, vLLM and llama.cpp."""

    def __init__(
        self, name: str, options: ModelOptions, url: str | None = None, key: str = "OPENAI_API_KEY"
    ) -> None:
        self._sdk = package("openai", "llm")
        self._options = options
        self._client = _client(self._sdk.OpenAI, options, key, url)
        # OpenAI's newer models refuse the name that every other server knows.
        is_openai = self._client.base_url.host == "api.openai.com"
        limit = "max_completion_tokens" if is_openai else "max_tokens"
        self._request: dict[str, Any] = {"model": name, limit: options.max_reply_tokens}
        if options.temperature is not None:
            self._request["temperature"] = options.temperature

    def reply(self, messages: list[Message]) -> Reply:
        answer = _answer(
            self._sdk, self._client.chat.completions, messages, self._request, self._options
        )
        try:
            choice = answer.choices[0] if answer.choices else None
            text = (choice and choice.message and choice.message.content) or ""
            return Reply(
                text,
                bool(choice and choice.finish_reason == "length"),
                _tokens(answer.usage, "prompt_tokens", text_of(messages)),
                _tokens(answer.usage, "completion_tokens", text),
            )
        except (AttributeError, TypeError) as error:
            raise NoReply("the answer is not a chat completion. Check base_url") from error


class AnthropicChat:
    def __init__(self, name: str, options: ModelOptions) -> None:
        self._sdk = package("anthropic", "llm")
        self._options = options
        self._client = _client(self._sdk.Anthropic, options, "ANTHROPIC_API_KEY", None)
        self._request: dict[str, Any] = {"model": name, "max_tokens": options.max_reply_tokens}
        if options.temperature is not None:
            # Only older models take one, and the SDK no longer names it.
            self._request["extra_body"] = {"temperature": options.temperature}

    def reply(self, messages: list[Message]) -> Reply:
        answer = _answer(self._sdk, self._client.messages, messages, self._request, self._options)
        try:
            text = "".join(block.text for block in answer.content if block.type == "text")
            return Reply(
                text,
                answer.stop_reason in ("max_tokens", "model_context_window_exceeded"),
                _tokens(answer.usage, "input_tokens", text_of(messages)),
                _tokens(answer.usage, "output_tokens", text),
            )
        except (AttributeError, TypeError) as error:
            raise NoReply("the answer is not a message. Check base_url") from error


def _client(kind: Any, options: ModelOptions, key_variable: str, url: str | None) -> Any:
    return kind(
        api_key=api_key(options, key_variable),
        base_url=options.base_url or url,
        timeout=options.request_timeout_s,
        max_retries=options.retries,
    )


def _answer(
    sdk: Any, endpoint: Any, messages: list[Message], request: dict[str, Any], options: ModelOptions
) -> Any:
    try:
        return endpoint.create(messages=messages, **request)
    except (sdk.APIError, ValueError) as error:
        raise refusal(options, getattr(error, "status_code", None), str(error)) from None


def _tokens(usage: object, name: str, text: str) -> int:
    counted = getattr(usage, name, None)
    return counted if isinstance(counted, int) else len(text) // _CHARACTERS_PER_TOKEN
