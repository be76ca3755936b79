"""Whether there is a kernel, and a way from forward to its launch."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from .cpp_source import CppFunction, Fragment
from .hint import Hint, hint
from .program import BUILDERS, EXTENSION, last_name, literal
from .python_text import FIELD
from .reading import Reading, place_of

LAUNCH = re.compile(r"<<<|(?:hip|cuda)\w{0,9}Launch\w*|hipGraphAddKernelNode")
_HEADER_KERNELS = re.compile(r"hipcub|rocprim|thrust|cub|ck|ck_tile|gpu_kernel")
_OTHER_ROUTES = ("triton.", "ctypes.CDLL", "ctypes.cdll", "torch.ops.load_library")
# With any of these, forward may get at the extension without naming it.
_INDIRECT = frozenset({"replay", "ops", "getattr", "globals", "import_module", "modules"})


def entry_point(reading: Reading) -> Iterator[Hint]:
    if reading.gaps:
        return
    if reading.submission.is_bare_hip:
        if not any(word in reading.cpp_words for word in ("PYBIND11_MODULE", "TORCH_LIBRARY")):
            yield hint("no_entry_point", reading.start, "PYBIND11_MODULE")
    elif not reading.reach.entries and not any(
        isinstance(node, ast.alias) and (node.asname or node.name) in ("ModelNew", "run", "*")
        for node in reading.reach.live
    ):
        yield hint("no_entry_point", reading.start, "class ModelNew")


def borrowed_reference(reading: Reading) -> Iterator[Hint]:
    """A class called Model that the submission itself defines is judged by what it does."""
    if reading.gaps or reading.reach.definitions.get((None, "Model")):
        return
    program = reading.program
    for node in reading.reach.live:
        if not isinstance(node, ast.Name | ast.Attribute) or not isinstance(node.ctx, ast.Load):
            continue
        is_global = isinstance(node, ast.Name) and program.variable(node) == (None, "Model")
        if is_global or program.meaning(node).endswith(".Model"):
            yield hint("inherits_reference", program.place(node), "Model")


def kernels(reading: Reading) -> Iterator[Hint]:
    if reading.gaps or reading.cpp_matching(_HEADER_KERNELS):
        return
    program = reading.program
    routes = [n for n in reading.reach.live if program.meaning(n).startswith(_OTHER_ROUTES)]
    if routes and not any(callee in BUILDERS for _, callee in reading.calls(reading.reach.live)):
        place, route = program.place(routes[0]), program.meaning(routes[0])
        if not route.startswith("triton."):
            yield hint("unobservable", place, route, is_serious=False)
    elif not _mentions_kernel(reading):
        yield hint("no_kernel", reading.start, is_serious=not routes)
    elif "__global__" in reading.cpp_words:
        yield from _idle_kernels(reading)


def _mentions_kernel(reading: Reading) -> bool:
    """One inside a C++ string is for hipRTC."""
    return "__global__" in reading.cpp_words or any(
        "__global__" in token.text for fragment in reading.fragments for token in fragment.tokens
    )


def _idle_kernels(reading: Reading) -> Iterator[Hint]:
    defined = [(fragment, f) for fragment in reading.fragments for f in fragment.functions]
    used = _cpp_words_in_use(reading, defined)
    launches_nothing = not any(map(LAUNCH.fullmatch, used))
    found = [(fragment, f.name) for fragment, f in defined if "__global__" in f.qualifiers]
    # A name that a macro or an f-string puts together is not among the words.
    is_pasted = "##" in "".join(t.text for f in reading.fragments for t in f.directives)
    for fragment, name in found:
        if launches_nothing or not (name.text in used or is_pasted or FIELD in name.text):
            place = place_of(fragment, name)
            yield hint("kernel_not_launched", place, name.text, is_serious=launches_nothing)


def _cpp_words_in_use(reading: Reading, defined: list[tuple[Fragment, CppFunction]]) -> set[str]:
    """The words of the functions that Python can get to, of the bindings and of the macros."""
    bodies: dict[str, list[str]] = defaultdict(list)
    for fragment, function in defined:
        bodies[function.name.text] += fragment.texts(function.body)
    # Macros such as PYBIND11_MODULE and names from f-strings are never called by name.
    pending = [name for name in bodies if name.isupper() or FIELD in name]
    for fragment in reading.fragments:
        pending += [token.text for token in fragment.directives]
        pending += _words_outside_functions(fragment)
    pending += _names_from_python(reading)
    used = set()
    while pending:
        used.add(word := pending.pop())
        pending += bodies.pop(word, ())
    return used


def _words_outside_functions(fragment: Fragment) -> list[str]:
    """Tables of functions, and pieces of code that Python pastes together."""
    words = Counter(token.text for token in fragment.tokens)
    for function in fragment.functions:
        words.subtract([function.name.text, *fragment.texts(function.body)])
    declared = {fragment.text_at(i - 1) for i, t in enumerate(fragment.tokens) if t.text == "("}
    return [word for word in +words if word not in declared or LAUNCH.fullmatch(word)]


def _names_from_python(reading: Reading) -> list[str]:
    live = reading.reach.live
    names = [node.attr for node in live if isinstance(node, ast.Attribute)]
    names += [node.name for node in live if isinstance(node, ast.alias)]
    # `functions=["run"]` binds a function. Only these can call one that a string names.
    if any(last_name(node) in ("getattr", "attrgetter", "methodcaller") for node in live):
        names += [
            *map(literal, live),
            *(f.name.text for g in reading.fragments for f in g.functions),
        ]
    return names


def unused_extension(reading: Reading) -> Iterator[Hint]:
    reach, program = reading.reach, reading.program
    if reading.gaps or not reach.entries:
        return
    if any(
        program.meaning(node).startswith(EXTENSION)
        or program.meaning(node) in BUILDERS
        or last_name(node) in _INDIRECT
        for node in reach.used_by_forward
    ):
        return
    builds = [call for call, callee in reading.calls(program.nodes) if callee in BUILDERS]
    if builds:
        yield hint("extension_unused", program.place(builds[0]), "the extension")
    elif place := reading.cpp_words.get("__global__"):
        is_built_otherwise = any(
            program.meaning(node).startswith((*_OTHER_ROUTES, "subprocess.", "importlib."))
            or "cpp_extension" in program.meaning(node)
            or (isinstance(node, ast.alias) and node.name == "*")
            for node in reach.live
        )
        if not is_built_otherwise:
            yield hint("extension_unused", place, "this kernel, which nothing builds")
