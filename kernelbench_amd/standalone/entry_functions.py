"""Finds what a submission offers, and calls it as its task's format does.

A task that came in another judge's format has a constant, `CALLING_CONVENTION`, that says how.
docs/formats.md describes each convention.
"""

import inspect
import re
import types
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial, partialmethod
from pathlib import Path
from typing import Any

import torch

CONVENTION = "CALLING_CONVENTION"
# Given the constructor's arguments, it gives what is called on the inputs.
Maker = Callable[..., Any]
Convention = Mapping[str, Any]
_BINDING = re.compile(r"^[ \t]*PYBIND11_MODULE\b", re.MULTILINE)
_TOO_MANY_ARGUMENTS = 1000


class NoEntryPoint(Exception):
    """The submission defines nothing that could be called."""


def hip_maker(load: Any, source: Path, texts: Iterable[str], convention: Convention) -> Maker:
    """Builds a bare HIP file with `load`. `texts` are its own and those of its headers."""
    code, before = "\n".join(texts), _operators_named_run()
    is_a_module = "TORCH_LIBRARY" not in code or _BINDING.search(code) is not None
    extension = load("submission", [str(source)], is_python_module=is_a_module)
    function = getattr(extension, "run", None)
    if function is None and (function := getattr(extension, "forward", None)):
        if "functional" in convention:
            return partial(_FunctionalModel, function, convention)
    elif function is None:
        if not (namespaces := sorted(_operators_named_run() - before)):
            raise NoEntryPoint(
                "its PYBIND11_MODULE binds neither `run` nor `forward`"
                if is_a_module
                else "its TORCH_LIBRARY defines no operator named `run`"
            )
        function = getattr(torch.ops, namespaces[0]).run.default
    if "outputs" in convention:
        return partial(_OperatorModel, function, None, convention)
    return lambda *_: function


def python_maker(namespace: Mapping[str, Any], convention: Convention) -> Maker:
    """`namespace` is that of the submission's file, which has run."""
    if callable(model := namespace.get("ModelNew", namespace.get("Model"))):
        return _as_a_module(model, convention) if "class" in convention else model
    if "outputs" not in convention:
        raise NoEntryPoint("it defines no class ModelNew")
    if not callable(namespace.get("run")):
        raise NoEntryPoint("it defines neither a class ModelNew nor a function run")
    known = (namespace["run"], namespace.get("DESTINATIONS"), convention)
    return _subclass(_OperatorModel, partialmethod(_OperatorModel.__init__, *known))


def new_outputs(
    convention: Convention, inputs: Mapping[str, Any], sizes: Iterable[int], allocate: Any
) -> dict[str, torch.Tensor]:
    """`sizes` are the constructor's arguments."""
    known = {"ceil_div": lambda a, b: -(-a // b), **inputs}
    known.update(zip(convention["constructor"], sizes, strict=True))
    return {
        name: allocate(eval(_compiled(out["shape"]), known), dtype=getattr(torch, out["dtype"]))
        for name, out in convention["outputs"].items()
    }


@cache
def _compiled(shape: str) -> types.CodeType:
    return compile(shape, "<shape>", "eval")


def _operators_named_run() -> set[str]:
    names: list[str] = torch._C._dispatch_get_all_op_names()
    return {name.removesuffix("::run") for name in names if name.endswith("::run")}


class _OperatorModel(torch.nn.Module):
    """A function that returns its outputs, or gets them after its inputs and fills them."""

    def __init__(
        self, function: Any, destinations: str | None, convention: Convention, *sizes: int
    ) -> None:
        """`destinations` is `zeros`, `empty` or `none`. By default the function's type decides."""
        super().__init__()
        self._function, self._convention = function, convention
        self._sizes = sizes
        self._inputs, self._outputs = convention["inputs"], convention["outputs"]
        parameters = _parameter_names(function)
        if destinations is None:
            fills = _fills_outputs(function, parameters, convention)
            destinations = convention["destinations"] if fills else "none"
        self._allocate = None if destinations == "none" else getattr(torch, destinations)
        names = {*self._inputs, *(self._outputs if self._allocate else ())}
        self._by_keyword = convention["by_keyword"] and (
            names <= set(parameters) or _takes_only_keywords(function)
        )

    def forward(self, *given: Any) -> tuple[Any, ...]:
        # What follows the inputs is for the reference alone.
        inputs = dict(zip(self._inputs, given, strict=False))
        device = next((x.device for x in given if torch.is_tensor(x)), torch.device("cuda"))
        if self._allocate is None:
            result = (
                self._function(**inputs) if self._by_keyword else self._function(*inputs.values())
            )
            outputs = self._in_order(result, device)
        else:
            allocate = partial(self._allocate, device=device)
            made = new_outputs(self._convention, inputs, self._sizes, allocate)
            if self._by_keyword:
                self._function(**inputs, **made)
            else:
                self._function(*inputs.values(), *made.values())
            outputs = list(made.values())
        written = self._convention["mutable"] if len(outputs) == len(self._outputs) else []
        return (*outputs, *(inputs[name] for name in written))

    def _in_order(self, result: Any, device: torch.device) -> list[Any]:
        if isinstance(result, dict):
            result = [result[name] for name in self._outputs]
        values = list(result) if isinstance(result, tuple | list) else [result]
        for index, output in enumerate(list(self._outputs.values())[: len(values)]):
            if isinstance(values[index], int | float):
                dtype = getattr(torch, output["dtype"])
                values[index] = torch.tensor(values[index], dtype=dtype, device=device)
        return values


def _parameter_names(function: Any) -> list[str]:
    if (schema := getattr(function, "_schema", None)) is not None:
        return [argument.name for argument in schema.arguments]
    return list(inspect.signature(function).parameters) if inspect.isfunction(function) else []


def _takes_only_keywords(function: Any) -> bool:
    parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
    return any(each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) for each in parameters.values())


def _fills_outputs(function: Any, parameters: list[str], convention: Convention) -> bool:
    count = len(convention["inputs"])
    if set(convention["outputs"]) <= set(parameters):
        return True
    if inspect.isfunction(function):
        declared = inspect.signature(function).parameters.values()
        named = [
            each for each in declared if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]
        is_open = len(named) < len(declared) and convention["by_keyword"]
        return is_open or sum(each.default is each.empty for each in named) > count
    return (len(parameters) or _arity(function)) > count


def _arity(bound: Any) -> int:
    """pybind11 states it in a docstring, and the judge's lean binder as it refuses a call."""
    typed = (bound.__doc__ or "").partition("\n")[0]
    if inspect.isbuiltin(bound) and "(*args, **kwargs)" in typed:
        try:
            bound(*[None] * _TOO_MANY_ARGUMENTS)
        except TypeError as error:
            return int(found[1]) if (found := re.search(r"it takes (\d+)", str(error))) else 0
    return len(re.findall(r"[(,] ?\w+: ", typed))


def _as_a_module(model: Any, convention: Convention) -> Maker:
    """Its arguments may come as a list and a dict."""

    def construct(self: Any, *given: Any, **named: Any) -> None:
        if len(given) == 2 and isinstance(given[0], list | tuple) and isinstance(given[1], dict):
            given, named = tuple(given[0]), given[1]
        model.__init__(self, *given, **named)
        if convention["eval"] and isinstance(self, torch.nn.Module):
            self.eval()

    return _subclass(model, construct) if isinstance(model, type) else model


def _subclass(base: type, construct: Any) -> type:
    return type(base.__name__, (base,), {"__init__": construct, "__module__": base.__module__})


class _FunctionalModel(torch.nn.Module):
    """The task's functional module, with a kernel's `forward` in the place of its `fn`."""

    def __init__(self, function: Any, convention: Convention, *given: Any) -> None:
        super().__init__()
        self._function = function
        module, functional = (_run(convention[key], key) for key in ("module", "functional"))
        original = _as_a_module(getattr(module, convention["class"]), convention)(*given)
        # The two files may construct theirs from different arguments.
        given = tuple(functional.get_init_inputs())
        self.model = _as_a_module(getattr(functional, convention["class"]), convention)(*given)
        state, names = original.state_dict(), [name for name, _ in original.named_parameters()]
        sources = {name: _namesake(name, state) for name in self.model.state_dict()}
        for (name, _), in_its_place in zip(self.model.named_parameters(), names, strict=False):
            sources[name] = sources[name] or in_its_place
        # A call brings the parameters, but other values here would be blamed for a wrong output.
        self.model.load_state_dict({n: state[s] for n, s in sources.items() if s}, strict=False)
        self._count = len(names)
        self._places = {name: names.index(s) for name, s in sources.items() if s in names}

    def forward(self, *given: Any) -> Any:
        first = len(given) - self._count
        parameters = {name: given[first + place] for name, place in self._places.items()}
        return torch.func.functional_call(
            self.model, parameters, given[:first], {"fn": self._function}
        )


def _run(source: str, name: str) -> types.ModuleType:
    module = types.ModuleType(name)
    exec(compile(source, f"<{name}>", "exec", dont_inherit=True), vars(module))
    return module


def _namesake(name: str, others: Iterable[str]) -> str | None:
    """`fc1_weight` and `weight` may both stand for `fc1.weight`."""
    bare = {other: re.sub(r"[\W_]", "", other).lower() for other in others}
    own = re.sub(r"[\W_]", "", name).lower()
    for found in (
        [other for other in bare if other == name],
        [other for other in bare if bare[other] == own][:1],
        [other for other in bare if bare[other].endswith(own)],
        [other for other in bare if own.endswith(bare[other])],
    ):
        if len(found) == 1:
            return found[0]
    return None
