"""Has `torch.Stream`, `torch.Event` and `torch.accelerator` give `torch.cuda`'s objects.

Those are followed on every target. The generic ones are of types whose methods cannot be wrapped.
"""

from collections.abc import Callable
from typing import Any

import torch

_STREAM_FIELDS = ("stream_id", "device_index", "device_type")


def redirect_generic_streams() -> None:
    """After the cpu target has put its own classes into `torch.cuda`."""
    cuda: Any = torch.cuda

    def new_stream(*args: Any, **kwargs: Any) -> Any:
        if len(args) > 1:
            return cuda.Stream(**dict(zip(_STREAM_FIELDS, args, strict=False)), **kwargs)
        return cuda.Stream(*args, **kwargs)

    def new_event(device: Any = None, **kwargs: Any) -> Any:
        return cuda.Event(**kwargs)

    vars(torch)["Stream"] = _stand_in(torch.Stream, cuda.Stream, new_stream)
    vars(torch)["Event"] = _stand_in(torch.Event, cuda.Event, new_event)
    vars(torch.accelerator)["current_stream"] = cuda.current_stream


def _stand_in(generic: type, followed: type, create: Callable[..., Any]) -> type:
    class Redirecting(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            device = kwargs.get("device", args[0] if args else None)
            if cls is not stand_in or str(device).startswith("cpu"):
                return super().__call__(*args, **kwargs)
            return create(*args, **kwargs)

        def __instancecheck__(cls, instance: object) -> bool:
            return issubclass(type(instance), cls)

        def __subclasscheck__(cls, other: type) -> bool:
            if cls is stand_in:
                return issubclass(other, (generic, followed))
            return super().__subclasscheck__(other)

    stand_in: type = Redirecting(generic.__name__, (generic,), {"__module__": "torch"})
    return stand_in
