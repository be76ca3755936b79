"""Keeps a task that seeds itself from giving the same inputs on every draw.

Only `get_inputs` runs under this. A constructor's seeds stay, since a submission may copy them.
"""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy
import torch
from torch.overrides import TorchFunctionMode

from ...runtime.tensors.global_state import seed_torch

_NUMPYS_MAKERS = ("default_rng", "PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


@contextmanager
def overruling_seeds(seed: int, namespace: dict[str, Any], device: str) -> Iterator[None]:
    """The global generators have just been given `seed`. `namespace` is the task's."""
    seeds = random.Random(f"own seeds {seed}")

    def next_seed() -> int:
        return seeds.getrandbits(32)

    for value in namespace.values():
        _seed_again(value, next_seed)
    with ExitStack() as undo, _TorchSeeds(next_seed, device):
        for module, name, stand_in in _stand_ins(next_seed):
            original = getattr(module, name)
            # The task may have imported it by name.
            for names in (vars(module), namespace):
                for key in [key for key, value in names.items() if value is original]:
                    undo.callback(names.__setitem__, key, original)
                    names[key] = stand_in
        yield


class _TorchSeeds(TorchFunctionMode):
    """A generator's methods cannot be replaced, so this looks for their effect before each call."""

    def __init__(self, next_seed: Callable[[], int], device: str) -> None:
        super().__init__()
        self._next_seed = next_seed
        self._generators = [torch.default_generator]
        if device == "cuda":
            self._generators.append(torch.cuda.default_generators[torch.cuda.current_device()])
        self._seed = torch.default_generator.initial_seed()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(generator.initial_seed() != self._seed for generator in self._generators):
            self._seed = self._next_seed()
            seed_torch(self._seed)
        kwargs = {k: v for k, v in (kwargs or {}).items() if not isinstance(v, torch.Generator)}
        return func(*args, **kwargs)


def _seed_again(value: object, next_seed: Callable[[], int]) -> None:
    """One that was made at import would go on from the draw before, and no draw would repeat."""
    if isinstance(value, random.Random | numpy.random.RandomState):
        value.seed(next_seed())
    elif isinstance(value, numpy.random.Generator):
        kind: Any = type(value.bit_generator)
        value.bit_generator.state = kind(next_seed()).state


def _stand_ins(next_seed: Callable[[], int]) -> list[tuple[Any, str, Any]]:
    def maker(make: Any) -> Any:
        return lambda *_, **__: make(next_seed())

    def subclass(base: Any) -> Any:
        def seed(self: Any, *_: object, **__: object) -> None:
            base.seed(self, next_seed())

        def start(self: Any, *_: object, **__: object) -> None:
            base.__init__(self, next_seed())

        return type(base.__name__, (base,), {"__init__": start, "seed": seed})

    return [
        *((module, "seed", lambda *_, **__: None) for module in (random, numpy.random)),
        *((numpy.random, name, maker(getattr(numpy.random, name))) for name in _NUMPYS_MAKERS),
        (numpy.random, "RandomState", subclass(numpy.random.RandomState)),
        (random, "Random", subclass(random.Random)),
    ]
