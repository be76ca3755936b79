"""The reference under torch.compile. It is only timed: the eager one still gives the answers."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ...failures import Cause, Failure
from ...files.text import describe_exception, shorten
from ...runtime.tensors.both_passes import BothPasses
from ...tasks.loading import is_out_of_memory


class CompiledBaseline:
    def __init__(self, model: torch.nn.Module) -> None:
        # Every task's forward has the same name, and dynamo gives up on one that it sees too often.
        torch.compiler.reset()
        self._graph_count = 0
        # A copy, so that running statistics move once a call, as the submission's do.
        self._model: Any = copy.deepcopy(model)
        compiled: Any = partial(torch.compile, backend=self._inductor, dynamic=False)
        if isinstance(model, BothPasses):
            # Inductor compiles the backward of what it is given.
            self._model.model = compiled(self._model.model)
        else:
            self._model = compiled(self._model)

    def forward(self, inputs: list[Any]) -> Any:
        try:
            result = self._model(*inputs)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise _not_compiled(shorten(describe_exception(error), 300)) from None
        if not self._graph_count:
            raise _not_compiled("it ran eagerly; is TORCHDYNAMO_DISABLE set?")
        return result

    def _inductor(self, graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        """torch.compile falls back to eager in silence. This counts what it really compiled."""
        compiled: Callable[..., Any] = torch._dynamo.lookup_backend("inductor")(graph, inputs)
        self._graph_count += 1
        return compiled


def _not_compiled(why: str) -> Failure:
    reason = f"torch.compile did not compile the reference ({why}). Use --kb-baseline=eager."
    return Failure(Cause.MISSING_FEATURE, reason)
