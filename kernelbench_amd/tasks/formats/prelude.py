"""Functions that a rendered task carries as text, so that it needs nothing of this package.

Nothing imports this file. `rendering` copies each function that a task names, and its imports.
"""

import builtins
import linecache
import os
import sys
import types
from typing import Any

import torch


def modules_of(sources: dict[str, tuple[str, str]]) -> Any:
    """Runs the task's own files, each in a module of its own. They may import each other."""
    made = types.SimpleNamespace()

    def importing(name: str, *rest: Any, **named: Any) -> Any:
        if name not in sources:
            return builtins.__import__(name, *rest, **named)
        if not hasattr(made, name):
            module = sys.modules[f"{__name__}_{name}"] = types.ModuleType(f"{__name__}_{name}")
            setattr(made, name, module)
            file, source = f"{__file__}:{sources[name][0]}", sources[name][1].removeprefix("\n")
            linecache.cache[file] = (len(source), None, source.splitlines(True), file)
            own_builtins = {**vars(builtins), "__import__": importing}
            vars(module).update(__file__=file, __builtins__=own_builtins)
            exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        return getattr(made, name)

    for name in sources:
        importing(name)
    return made


def as_declared(result: Any, declared: dict[str, tuple[Any, torch.dtype]]) -> Any:
    """The reference's outputs in their declared order and types."""
    if isinstance(result, dict):
        result = [result[name] for name in declared]
    values = list(result) if isinstance(result, tuple | list) else [result]
    if len(values) != len(declared):
        raise ValueError(
            f"the reference returns {len(values)} values, and its outputs are "
            f"{', '.join(declared)}. Return one for each."
        )
    outputs: list[Any] = []
    for value, (name, (shape, dtype)) in zip(values, declared.items(), strict=True):
        if isinstance(value, torch.fx.Proxy):
            outputs.append(value.to(dtype))
            continue
        tensor = value if torch.is_tensor(value) else torch.tensor(value)
        if shape is not None and tuple(tensor.shape) != tuple(shape):
            raise ValueError(
                f"outputs.{name}.shape is {list(shape)} here, and the reference returns "
                f"{list(tensor.shape)}. Change one or the other."
            )
        holds_codes = tensor.dtype == torch.uint8 and dtype.is_floating_point and dtype.itemsize < 2
        outputs.append(tensor.view(dtype) if holds_codes else tensor.to(dtype))
    return tuple(outputs) if outputs[1:] else outputs[0]


def cloned(inputs: dict[str, Any]) -> dict[str, Any]:
    return {name: x.clone() if torch.is_tensor(x) else x for name, x in inputs.items()}


def contiguous(value: Any) -> Any:
    return value.contiguous() if torch.is_tensor(value) else value


def was_changed(fresh: Any, returned: Any) -> bool:
    """Whether a function that got a new copy has given back another value, or written to it."""
    return returned is not fresh or getattr(fresh, "_version", 0) > 0


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def seeded_generator(device: torch.device) -> torch.Generator:
    """torch's own, which the judge has seeded."""
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator


def stored(path: str, key: str) -> torch.Tensor:
    import safetensors

    device = torch.empty(0).device
    path = os.path.join(os.path.dirname(__file__), path)
    with torch.device("cpu"), safetensors.safe_open(path, "pt") as file:  # type: ignore[no-untyped-call,unused-ignore]
        tensor: torch.Tensor = file.get_tensor(key)
    return tensor.to(device, copy=True)


def unless_redrawn(tensor: torch.Tensor) -> torch.Tensor:
    """It stays as it is on the task's own inputs. The judge's other distributions scale it."""
    factors = torch.rand(tensor.shape)
    factors = torch.where((factors >= 0) & (factors < 1), 1, factors)
    return (tensor.double() * factors).to(tensor.dtype)


def within(shape: tuple[int, ...], low: float, high: float) -> torch.Tensor:
    """Uniform values that stay in their range, as the judge redraws no integers."""
    return torch.randint(1 << 24, shape, dtype=torch.float32).mul_((high - low) / 2**24).add_(low)


def random_fp4_pairs(*shape: int) -> torch.Tensor:
    """Normal values, rounded to E2M1 and packed two to a byte along the last axis."""
    values = torch.randn(shape)
    steps = torch.tensor([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0])
    codes = ((values.abs()[..., None] > steps).sum(-1) + 8 * (values < 0)).to(torch.uint8)
    return (codes[..., ::2] + 16 * codes[..., 1::2]).view(torch.float4_e2m1fn_x2)


def causal_mask(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    return torch.full(shape, torch.finfo(dtype).min, dtype=dtype).triu(1)


def with_sizes(case: Any, sizes: tuple[int, ...]) -> Any:
    """`case`, with `sizes` in the place of its integers."""
    remaining = iter(sizes)

    def filled(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: filled(value) for key, value in part.items()}
        if isinstance(part, list | tuple):
            return type(part)(map(filled, part))
        return next(remaining) if type(part) is int else part

    return filled(case)


def cases_of(get_cases: Any) -> Any:
    """Each list of inputs that it yields, or the one that it returns."""
    found = get_cases()
    for case in found if hasattr(found, "__next__") else [found]:
        yield list(case) if isinstance(case, list | tuple) else [case]


def case_count(get_cases: Any) -> int:
    try:
        with torch.device("meta"):
            return sum(1 for _ in zip(range(1000), cases_of(get_cases), strict=False))
    except Exception:
        # It needs values, or else it is broken and will say so.
        with torch.device("cpu"):
            return sum(1 for _ in zip(range(1000), cases_of(get_cases), strict=False))


def nth_case(get_cases: Any, number: int) -> Any:
    for index, case in enumerate(cases_of(get_cases), start=1):
        if index == number:
            return case
    raise ValueError(f"get_inputs yields no case {number}. Have it yield a list of inputs.")
