"""Evaluations on a Ray cluster: builds are CPU tasks, and trials run in a worker on each card."""

import queue
import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..build.build_set import BuildSet
from ..build.builder import Build
from ..build.request import BuildRequest
from ..errors import HarnessError, UsageError
from ..evaluation.context import Attempt
from ..evaluation.pipeline import until_decided
from ..failures import Failure
from ..files.cache import Progress
from ..results import Result
from ..settings import Settings
from ..submissions.baselines import baseline_of
from ..submissions.submission import Submission
from ..tasks.task import Task
from . import ray_node

_POLL_S = 0.2
# An item that was on so many workers as they died may be what kills them.
_MOST_DEATHS = 3
# Time for a machine to come back, or for a new one to set itself up.
_PATIENCE_WITH_NO_WORKER_S = 900


class RayExecutor:
    def __init__(
        self, connection: ExitStack, settings: Settings, progress: Progress, hidden: Sequence[Path]
    ) -> None:
        self._connection = connection
        resources = ray.cluster_resources()
        cores, cards = int(resources.get("CPU", 1)), int(resources.get("GPU", 0))
        self._cards_each = int(cards > 0 and settings.target != "cpu")
        self._start_arguments = (settings, (*hidden, Path.cwd()))
        self._progress = progress
        self._lock = threading.Lock()
        self._is_closed = threading.Event()
        self._actors: list[Any] = []
        self._idle: queue.Queue[Any] = queue.Queue()
        self._working = self._starting = 0
        self._last_problem = "no machine answered"
        self._identity: tuple[dict[str, str], ...] = ()
        self.capacity = cores + self._cards_each * cards
        self._threads = ThreadPoolExecutor(self.capacity)
        try:
            if settings.target in ("rocm", "cuda") and not cards:
                raise UsageError(
                    "the Ray cluster has no GPU. Ray counts none when it fails to detect them, so "
                    "start each machine with `ray start --num-gpus=N`. Or use --kb-target=cpu."
                )
            progress(f"Ray has {cores} cores and {cards} cards")
            for machine in filter(itemgetter("Alive"), ray.nodes()):
                for _ in range(
                    int(machine["Resources"].get("GPU" if self._cards_each else "CPU", 0))
                ):
                    self._enlist(NodeAffinitySchedulingStrategy(machine["NodeID"], soft=True))
            self._idle.put(self._take_worker())
        except BaseException:
            self.close()
            raise

    @property
    def where(self) -> dict[str, str]:
        return self._identity[0]

    def set_up(self) -> None:
        """Each worker has done so on its own machine."""

    def submit(self, task: Task, submission: Submission, settings: Settings) -> Future[Result]:
        _ = task.source  # Once read, it travels with the task.
        try_once = partial(self._attempt, task, submission, settings)
        build = partial(self._build, submission, settings)
        first = Attempt(BuildSet(is_built_elsewhere=True), baseline=baseline_of(task, settings))
        return self._threads.submit(until_decided, try_once, build, first)

    def close(self) -> None:
        self._is_closed.set()
        self._threads.shutdown(cancel_futures=True)
        # A second call must not reach Ray, which would connect again.
        while self._actors:
            ray.kill(self._actors.pop())
        self._connection.close()

    def _attempt(
        self, task: Task, submission: Submission, settings: Settings, attempt: Attempt
    ) -> Result | Attempt:
        for _ in range(_MOST_DEATHS):
            worker = self._take_worker()
            try:
                answer: Result | Attempt = self._get(
                    worker.attempt.remote(task, submission, settings, attempt)
                )
            except ray.exceptions.RayError as error:
                ray.kill(worker)
                self._enlist()
                self._dismiss(f"a worker was lost ({type(error).__name__})")
                continue
            if isinstance(answer, Attempt) and answer.card_problem:
                # It lives on, so that nothing else gets its card.
                self._dismiss(answer.card_problem)
            else:
                self._idle.put(worker)
            return answer
        raise HarnessError(
            f"{_MOST_DEATHS} workers died with this item. Check the task and the machines' memory."
        )

    def _build(
        self, submission: Submission, settings: Settings, request: BuildRequest
    ) -> Build | Failure | None:
        task = ray.remote(ray_node.build).options(num_cpus=1, max_retries=_MOST_DEATHS)
        try:
            outcome: Build | Failure | None = self._get(
                task.remote(request, submission.files, settings, *self._identity)
            )
        except ray.exceptions.RayError:
            return None
        return outcome

    def _enlist(self, placement: object = "SPREAD", deaths: int = 0) -> None:
        # It reserves no core, so that builds can have all of them. Ray ignores the placement of an
        # actor that reserves nothing at all.
        options = {
            "num_cpus": 0,
            "memory": 1 << 20,
            "num_gpus": self._cards_each,
            "scheduling_strategy": placement,
        }
        actor = ray.remote(ray_node.NodeWorker).options(**options).remote()
        with self._lock:
            self._actors.append(actor)
            self._starting += 1
        started = actor.start.remote(*self._start_arguments).future()
        started.add_done_callback(partial(self._admit, actor, deaths))

    def _replace(self, deaths: int) -> None:
        self._enlist(deaths=deaths)
        with self._lock:
            self._starting -= 1

    def _admit(self, actor: Any, deaths: int, started: Future[Any]) -> None:
        if self._is_closed.is_set():
            return None
        if started.exception() and deaths < _MOST_DEATHS:
            # Ray sends actors to a dead machine until it has missed several heartbeats.
            return threading.Thread(target=self._replace, args=[deaths + 1], daemon=True).start()
        answer = str(started.exception())[-500:] if started.exception() else started.result()
        with self._lock:
            self._starting -= 1
            if not isinstance(answer, str):
                self._identity = self._identity or (answer[0], ray_node.software())
                if answer == self._identity:
                    self._working += 1
                    return self._idle.put(actor)
                answer = f"it has {answer}, and the run has {self._identity}"
            self._last_problem = answer
        return self._progress(f"a worker is left out: {answer}")

    def _dismiss(self, problem: str) -> None:
        with self._lock:
            self._working -= 1
            self._last_problem = problem
        self._progress(f"{problem}; its item goes to another")

    def _take_worker(self) -> Any:
        last_had_one = time.monotonic()
        while not self._is_closed.is_set():
            try:
                return self._idle.get(timeout=_POLL_S)
            except queue.Empty:
                last_had_one = time.monotonic() if self._working else last_had_one
            is_hopeless = not (self._working or self._starting)
            if is_hopeless or time.monotonic() - last_had_one > _PATIENCE_WITH_NO_WORKER_S:
                raise HarnessError(
                    f"the Ray cluster has no worker that can judge: {self._last_problem}"
                )
        raise CancelledError

    def _get(self, reference: Any) -> Any:
        while not ray.wait([reference], timeout=_POLL_S)[0]:
            if self._is_closed.is_set():
                raise CancelledError
        return ray.get(reference)
