"""KernelGYM's routes."""

import asyncio
import socket
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from .. import __version__
from ..errors import HarnessError
from ..files.text import one_line
from .access import AccessCheck
from .kernelgym import BatchRequest, EvaluationRequest, verdict_fields
from .request_queue import RequestQueue
from .request_store import QueueFull, StoredRequest, code_digest

_Json = dict[str, Any]
_AGAIN_SOON = {"Retry-After": "5"}
_STATUS_FIELDS = ("task_id", "status", "queue_position", "error_message", "error_code")


def serve_http(
    queue: RequestQueue, listener: socket.socket, token: str | None, waits: bool, most_bytes: int
) -> None:
    """Until Ctrl-C or SIGTERM. With `waits`, a post is answered only once it has been judged."""
    app = _application(queue, waits)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=most_bytes)
    app.add_middleware(AccessCheck, token=token)

    class Stoppable(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            # First, or it would wait for every post that is still open.
            await run_in_threadpool(queue.stop)
            await super().shutdown(sockets)

    # The client keeps a connection for 30 s, and counts one that is closed under it as a failure.
    config = uvicorn.Config(
        app, log_level="warning", timeout_keep_alive=75, timeout_graceful_shutdown=5
    )
    Stoppable(config).run([listener])


def _application(queue: RequestQueue, waits: bool) -> FastAPI:
    app = FastAPI(title="kernelbench-amd", version=__version__, docs_url=None, redoc_url=None)
    app.exception_handler(RequestValidationError)(_refuse_invalid)
    app.exception_handler(HarnessError)(_ask_for_patience)

    async def judged(requests: Sequence[EvaluationRequest]) -> list[_Json]:
        try:
            await run_in_threadpool(queue.accept, requests)
        except QueueFull:
            detail = f"the queue holds at most {queue.most_waiting} requests. Post again later."
            raise HTTPException(429, detail, _AGAIN_SOON) from None
        responses = []
        for request in requests:
            while waits and (ending := await run_in_threadpool(queue.ending_of, request.task_id)):
                # Other posts of the same id share it, so a cancellation must not reach it.
                await asyncio.shield(asyncio.wrap_future(ending))
            stored = await run_in_threadpool(known, request.task_id)
            if waits and stored.result is None:
                raise HarnessError("the server is stopping. The request is kept, so post it again.")
            responses.append(_response(stored))
            if stored.code_digest != code_digest(request):
                responses[-1]["warning"] = (
                    "this task_id was first posted with other code, and this is the answer to "
                    "that. Use a new id, or set force_refresh."
                )
        return responses

    def known(task_id: str) -> StoredRequest:
        if (stored := queue.store.get(task_id)) is None:
            raise HTTPException(404, "this task_id was never posted, or has been deleted.")
        return stored

    @app.post("/evaluate", response_model=None)
    async def evaluate(request: EvaluationRequest) -> _Json:
        return (await judged([request]))[0]

    @app.post("/evaluate/batch", response_model=None)
    async def evaluate_batch(batch: BatchRequest) -> _Json:
        if len(batch.tasks) > queue.most_waiting:
            raise HTTPException(413, f"the queue holds {queue.most_waiting}. Send smaller batches.")
        results = await judged(batch.tasks)
        statuses = [each["status"] for each in results]
        failed_count = statuses.count("failed") + statuses.count("timeout")
        is_over = failed_count + statuses.count("completed") == len(results)
        return {
            "batch_id": batch.batch_id,
            "results": results,
            "total_tasks": len(results),
            "completed_tasks": statuses.count("completed"),
            "failed_tasks": failed_count,
            "batch_status": "completed" if is_over else "processing",
        }

    @app.get("/status/{task_id:path}")
    def status(task_id: str) -> _Json:
        whole = _response(stored := known(task_id))
        progress = 100.0 if stored.result else 0.0
        return {name: whole.get(name) for name in _STATUS_FIELDS} | {"progress": progress}

    @app.get("/results/{task_id:path}", response_model=None)
    def results(task_id: str) -> _Json:
        return _response(known(task_id))

    @app.delete("/tasks/{task_id:path}")
    def delete(task_id: str) -> _Json:
        known(task_id)
        queue.delete(task_id)
        return {"task_id": task_id, "status": "cancelled"}

    @app.get("/health")
    async def health() -> _Json:
        return {"status": "healthy", "version": __version__, **queue.evaluator.where}

    @app.get("/queue/status")
    @app.get("/metrics")
    def counts() -> _Json:
        limits = {"max_queue": queue.most_waiting, "workers": queue.evaluator.capacity}
        return queue.store.counts() | limits

    return app


def _response(stored: StoredRequest) -> _Json:
    response: _Json = {"task_id": stored.task_id, "submitted_at": _moment(stored.submitted_s)}
    if stored.result is None or stored.completed_s is None:
        return response | {"status": stored.state, "queue_position": stored.queue_position}
    times = {"completed_at": _moment(stored.completed_s), "processing_time": stored.result.wall_s}
    return response | verdict_fields(stored.result) | times


def _moment(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")


def _refuse_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own answer would repeat all of the code that was sent."""
    if "json" not in request.headers.get("content-type", ""):
        return JSONResponse({"detail": "send the header `Content-Type: application/json`."}, 422)
    faults = error.errors()[:10]
    said = (
        f"{'.'.join(map(str, each['loc'][1:])) or 'the body'}: {each['msg']}" for each in faults
    )
    is_too_long = any(
        each["type"].endswith("too_long")
        and each["loc"][-1] in ("reference_code", "kernel_code", "tasks")
        for each in faults
    )
    return JSONResponse({"detail": one_line("; ".join(said))}, 413 if is_too_long else 422)


def _ask_for_patience(_request: Request, error: HarnessError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 503, _AGAIN_SOON)
