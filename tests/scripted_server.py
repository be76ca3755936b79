"""A test double of a model's server, on the loopback, in OpenAI's and Anthropic's formats."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANGS, DROPS, PINGS, DONE = object(), object(), object(), b"data: [DONE]\n\n"
USAGE = {"prompt_tokens": 100, "completion_tokens": 10}


@dataclass
class CutOff:
    text: str


@dataclass
class Whole:
    """One document, whatever was asked for."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    after_s: float = 0


def refusal(message, status=400, **more):
    return Whole({"error": {"message": message, **more}}, status)


def delta(content=None, finish_reason=None, **more):
    return {"choices": [{"delta": {"content": content, **more}, "finish_reason": finish_reason}]}


def fenced(code):
    return f"Here it is.\n\n```python\n{code}```\n"


def _answer(step, is_anthropic, request):
    is_cut, text = isinstance(step, CutOff), getattr(step, "text", step)
    pieces = [text[: len(text) // 2], text[len(text) // 2 :]]
    if is_anthropic:
        stop = {"stop_reason": "max_tokens" if is_cut else "end_turn"}
        usage = {"input_tokens": 100, "output_tokens": 10}
        if not request.get("stream"):
            return Whole({"content": [{"type": "text", "text": text}], **stop, "usage": usage})
        return [
            {"type": "message_start", "message": {"usage": usage | {"output_tokens": 1}}},
            *({"type": "content_block_delta", "delta": {"text": piece}} for piece in pieces),
            {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        ]
    reason = "length" if is_cut else "stop"
    if not request.get("stream"):
        choice = {"message": {"content": text or None}, "finish_reason": reason}
        return Whole({"choices": [choice], "usage": USAGE})
    usage = [{"choices": [], "usage": USAGE}] * ("stream_options" in request)
    return [*map(delta, pieces), delta(None, reason), *usage, DONE]


@contextmanager
def scripted(script):
    """`script` is a list, or a function of the prompt. Each gives text, a status or the above.

    Or it gives a stream, as a list of events, bytes, pauses in seconds, HANGS, DROPS and PINGS.
    """
    has_ended = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = request["messages"][-1]["content"]
            key = self.headers["x-api-key"] or self.headers["Authorization"].split()[-1]
            server.prompts.append(prompt)
            server.conversations.append(request["messages"])
            server.requests.append(request)
            server.arrivals.append((self.path, self.headers))
            server.keys.add(key)
            self.close_connection = True
            step = script(prompt) if callable(script) else script.pop(0)
            if isinstance(step, int):
                step = refusal(f"no, {key}", step)
            elif isinstance(step, str | CutOff):
                step = _answer(step, self.path.endswith("/messages"), request)
            with suppress(OSError):
                if step is HANGS:
                    has_ended.wait()
                elif isinstance(step, Whole):
                    has_ended.wait(step.after_s)
                    self.begin(step.status, {"Content-Type": "application/json", **step.headers})
                    is_raw = isinstance(step.body, bytes)
                    self.play([step.body if is_raw else json.dumps(step.body).encode()])
                else:
                    self.begin(200, {"Content-Type": "text/event-stream"})
                    self.play(step)

        def begin(self, status, headers):
            self.send_response(status)
            usual = {"Retry-After": "0.01", "Transfer-Encoding": "chunked", "Connection": "close"}
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()

        def play(self, parts):
            for part in parts:
                if part is DROPS:
                    return
                if part is PINGS:
                    while not has_ended.wait(0.01):
                        self.send_chunk(b": ping\n\n")
                elif part is HANGS or isinstance(part, float):
                    has_ended.wait(None if part is HANGS else part)
                elif isinstance(part, dict):
                    name = f"event: {part['type']}\n" if "type" in part else ""
                    self.send_chunk(f"{name}data: {json.dumps(part)}\n\n".encode())
                else:
                    self.send_chunk(part)
            self.send_chunk(b"")

        def send_chunk(self, data):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.prompts, server.conversations, server.keys = [], [], set()
        server.requests, server.arrivals = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            has_ended.set()
            server.shutdown()
