"""A test double of a model's server, on the loopback, in OpenAI's and Anthropic's formats."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class CutOff:
    text: str


HANGS = object()


def fenced(code):
    return f"Here it is.\n\n```python\n{code}```\n"


@contextmanager
def scripted(script):
    """`script` is a list, or a function of the prompt. Each gives text, a status or the above."""
    has_ended = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = request["messages"][-1]["content"]
            key = self.headers["x-api-key"] or self.headers["Authorization"].split()[-1]
            server.prompts.append(prompt)
            server.conversations.append(request["messages"])
            server.keys.add(key)
            step = script(prompt) if callable(script) else script.pop(0)
            if step is HANGS:
                has_ended.wait()
                return
            is_error = isinstance(step, int)
            body = {"error": {"message": f"no, {key}"}} if is_error else self.answer(step)
            with suppress(OSError):
                self.send_response(step if is_error else 200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After", "0.01")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        def answer(self, step):
            is_cut, text = isinstance(step, CutOff), getattr(step, "text", step)
            if self.path.endswith("/messages"):
                return {
                    "content": [{"type": "text", "text": text}],
                    "stop_reason": "max_tokens" if is_cut else "end_turn",
                    "usage": {"input_tokens": 100, "output_tokens": 10},
                }
            reason = "length" if is_cut else "stop"
            return {
                "choices": [{"message": {"content": text or None}, "finish_reason": reason}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 10},
            }

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.prompts, server.conversations, server.keys = [], [], set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            has_ended.set()
            server.shutdown()
