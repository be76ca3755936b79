"""Work that may still be undone when forward returns."""

import ast
import re
from collections.abc import Iterator

from .hint import Hint, hint
from .program import assignment, last_name
from .reading import Reading

_STARTERS = frozenset(
    {
        *("threading.Thread", "threading.Timer", "_thread.start_new_thread", "os.fork"),
        *("multiprocessing.Process", "torch.multiprocessing.Process", "torch.jit.fork"),
        *("concurrent.futures.ThreadPoolExecutor", "concurrent.futures.ProcessPoolExecutor"),
    }
)
_JOINS = frozenset({"join", "result", "shutdown"})
_JOINING_FUNCTIONS = ("os.wait", "torch.jit.wait", "concurrent.futures.wait")
_STREAM_WAITS = frozenset({"synchronize", "wait_stream", "wait_event", "wait"})
_CPP_NEW_STREAM = re.compile(r"(?:hip|cuda)StreamCreate\w*|getStreamFromPool\w*")
_CPP_STREAM_WAIT = re.compile(r"\w{0,12}(?:[sS]ynchronize|StreamWaitEvent|StreamEndCapture)|block")
_SUBCLASS_MAKERS = frozenset({"_make_subclass", "_make_wrapper_subclass", "as_subclass"})


def threads(reading: Reading) -> Iterator[Hint]:
    program, live = reading.program, reading.reach.live
    is_joined = any(
        callee.startswith(_JOINING_FUNCTIONS)
        # With an argument, it is most likely a string's `join`.
        or (last_name(call) in _JOINS and all(isinstance(a, ast.Constant) for a in call.args))
        for call, callee in reading.calls(live)
        if not callee.startswith("os.path.")
    )
    for node in () if is_joined else live:
        started = program.callee(node)
        if isinstance(node, ast.ClassDef) and node.bases:
            started = program.meaning(node.bases[0])
        if started in _STARTERS and not isinstance(program.parent[node], ast.withitem):
            yield hint("unjoined_thread", program.place(node), started)
    words = reading.cpp_words
    if "pthread_create" in words and "pthread_join" not in words:
        yield hint("unjoined_thread", words["pthread_create"], "pthread_create")
    if "join" not in words and {"std", "thread", "detach"} <= words.keys():
        for fragment in reading.fragments:
            if "std :: thread " in " ".join(token.text for token in fragment.tokens):
                yield hint("unjoined_thread", words["detach"], "std::thread")


def streams(reading: Reading) -> Iterator[Hint]:
    """Never serious: a wait may be implicit, and the replay finds out whether one is missing."""
    calls = list(reading.calls(reading.reach.live))
    if reading.cpp_matching(_CPP_STREAM_WAIT) or any(
        last_name(c) in _STREAM_WAITS for c, _ in calls
    ):
        return
    created = [(reading.program.place(c), name) for c, name in calls if name == "torch.cuda.Stream"]
    for place, name in created + reading.cpp_matching(_CPP_NEW_STREAM):
        yield hint("unjoined_stream", place, name, is_serious=False)


def sleeps(reading: Reading) -> Iterator[Hint]:
    for call, callee in reading.calls(reading.reach.in_forward):
        if callee in ("time.sleep", "torch.cuda._sleep"):
            yield hint("sleeps", reading.program.place(call), callee)


def lazy_tensors(reading: Reading) -> Iterator[Hint]:
    program = reading.program
    for node in reading.reach.live:
        if isinstance(node, ast.ClassDef):
            if any(program.meaning(base) == "torch.Tensor" for base in node.bases):
                yield hint("tensor_subclass", program.place(node), f"the subclass {node.name}")
        elif isinstance(node, ast.Attribute) and node.attr in _SUBCLASS_MAKERS:
            yield hint("tensor_subclass", program.place(node), node.attr)
    for node in reading.reach.in_forward:
        if not (bound := assignment(node)):
            continue
        is_function = isinstance(bound[1], ast.Lambda) or (
            isinstance(bound[1], ast.Name)
            and any(
                isinstance(definition, ast.FunctionDef)
                for definition in reading.reach.definitions.get(
                    program.lookup(bound[1], bound[1].id), []
                )[:1]
            )
        )
        for target in bound[0]:
            if not isinstance(target, ast.Attribute) or not isinstance(target.value, ast.Name):
                continue
            if target.value.id not in ("self", "ctx") and (
                is_function or target.attr == "__class__"
            ):
                yield hint("tensor_subclass", program.place(node), f"replacing {target.attr}")
