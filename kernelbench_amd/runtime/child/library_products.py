"""On the cpu target, computes the products that an extension asks of a BLAS library.

Each is made of ATen's operators over the extension's own memory. So a plan holds it as it holds
PyTorch's work, and the replay, the policy and the samples of the real size treat it alike.
"""

import ctypes
import itertools
from ctypes import c_char_p, c_double, c_int64, c_void_p
from typing import Any

import torch

from ..plans.call_recorder import CallRecorder
from ..plans.thread_stream import loaded_emulator, working_on
from .blank_run import BlankRecording
from .device_calls import DeviceCalls
from .launches import Launches
from .library_memory import LibraryMemory, Matrices, StrayAccess, may_overlap

_ATEN = torch.ops.aten
_ACTIVATIONS: dict[bytes, tuple[Any, dict[str, str]]] = {
    b"relu": (_ATEN.relu.default, {}),
    # hipBLASLt has only this form.
    b"gelu": (_ATEN.gelu.default, {"approximate": "tanh"}),
    b"silu": (_ATEN.silu.default, {}),
    b"sigmoid": (_ATEN.sigmoid.default, {}),
}


class _Product(ctypes.Structure):
    """Mirrors the emulator's blas.h."""

    _fields_ = (
        *(("function", c_char_p), ("batch_count", c_int64)),
        *((name, Matrices) for name in ("a", "b", "c", "d", "bias")),
        *(("alpha", c_double), ("beta", c_double)),
        *(("alpha_factors", Matrices * 2), ("beta_factor", Matrices), ("activation", c_char_p)),
    )


_HANDLER = ctypes.CFUNCTYPE(None, ctypes.POINTER(_Product), c_void_p)
_NOTE = ctypes.CFUNCTYPE(None, c_char_p, c_char_p)


class LibraryProducts:
    def __init__(
        self,
        recorder: CallRecorder,
        memory: LibraryMemory,
        calls: DeviceCalls,
        launches: Launches,
    ) -> None:
        self._recorder = recorder
        self._memory = memory
        self._calls = calls
        self._launches = launches
        self._function, self._part_numbers = "", itertools.count()
        self._handlers = {
            "kb_multiply": _HANDLER(self._hear),
            "kb_note_refusal": _NOTE(memory.note_refusal),
        }
        for name, handler in self._handlers.items():
            c_void_p.in_dll(loaded_emulator(), name).value = ctypes.cast(handler, c_void_p).value

    def _hear(self, pointer: Any, stream: int | None) -> None:
        product, recorder = pointer.contents, self._recorder
        name, recording = product.function.decode(), recorder.recording
        use_count = len(recording.uses) if recording else 0
        self._calls.library_calls[name] += 1
        self._function, self._part_numbers = name, itertools.count()
        try:
            with recorder.working(), working_on(stream or 0):
                self._calls.catch_up()
                self._run(product)
        except StrayAccess as error:
            # A kernel that was skipped may have been due to write the addresses.
            if not self._launches.log.muted:
                recorder.error = recorder.error or self._memory.fault(name, error)
        except NotImplementedError as error:
            self._launches.note_unsupported(f"{error} in {name}")
        except Exception as error:  # Nothing could catch it above the extension's frames.
            recorder.error = recorder.error or error
        # As on a card, the call counts by its name. At the real size only operators are reported.
        if recording and not isinstance(recording, BlankRecording):
            del recording.uses[use_count:]

    def _run(self, product: _Product) -> None:
        alpha = product.alpha * self._number(product.alpha_factors[0])
        alpha *= self._number(product.alpha_factors[1])
        beta = product.beta * self._number(product.beta_factor)
        operands = (product.a, product.b, product.c, product.d)
        if not product.d.are_listed:
            return self._multiply(product, operands, product.batch_count, alpha, beta)
        tables = [self._memory.listed(each, product.batch_count) for each in operands]
        for item in zip(*tables, strict=False):
            self._multiply(product, item, 1, alpha, beta)
        return None

    def _multiply(
        self,
        product: _Product,
        operands: tuple[Matrices, ...],
        count: int,
        alpha: float,
        beta: float,
    ) -> None:
        a, b, c, d = operands
        run, memory = self._operator, self._memory
        output = memory.tensor(d, count, "C", is_written=True)
        # Integers are exact in doubles, which the CPU multiplies much faster.
        is_wide = output.dtype in (torch.float64, torch.int32)
        dtype = torch.float64 if is_wide else torch.float32
        # The libraries are column-major and callers seldom are, so the transpose of the product
        # has the task's own rows, by which it is sampled at the real size.
        is_transposed = d.columns > 1

        def read(matrices: Matrices, name: str, count: int = count) -> torch.Tensor:
            tensor = memory.tensor(matrices, count, name)
            if name in ("A", "B") and may_overlap(tensor, output):
                raise StrayAccess(f"it writes C over {name}, which a card is still reading")
            tensor = tensor.mT if is_transposed else tensor
            return (
                tensor
                if tensor.dtype == dtype
                else run(_ATEN._to_copy.default, tensor, dtype=dtype)
            )

        addend, bias = read(c, "C") if beta else None, None
        if product.bias.address:
            bias = read(product.bias, "the bias", 1)
        if addend is None and bias is not None:
            addend, bias, beta = bias, None, 1.0
        if addend is None and (alpha != 1 or not a.columns):
            addend = run(_ATEN.zeros.default, [1], dtype=dtype)
        if alpha and a.columns:
            factors = [read(a, "A"), read(b, "B")][:: -1 if is_transposed else 1]
            plain, adding = (_ATEN.bmm, _ATEN.baddbmm) if count > 1 else (_ATEN.mm, _ATEN.addmm)
            if addend is None:
                result = run(plain.default, *factors)
            else:
                result = run(adding.default, addend, *factors, beta=beta, alpha=alpha)
        else:
            result = run(_ATEN.mul.Scalar, addend, beta)
        if bias is not None:
            result = run(_ATEN.add.Tensor, result, bias)
        if product.activation:
            activation, options = _ACTIVATIONS[product.activation]
            result = run(activation, result, **options)
        run(_ATEN.copy_.default, output.mT if is_transposed else output, result)

    def _number(self, factor: Matrices) -> float:
        """The host reads it back, as rocBLAS does."""
        if not factor.address:
            return 1.0
        return float(self._operator(_ATEN._local_scalar_dense.default, self._memory.scalar(factor)))

    def _operator(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        return self._recorder.operator(
            func, args, kwargs, (self._function, next(self._part_numbers))
        )
