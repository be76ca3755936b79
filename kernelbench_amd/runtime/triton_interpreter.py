"""Triton on the cpu target: each kernel is compiled for the AMD card, and then interpreted.

The interpreter alone would run any Python, so the compiler decides what is a kernel.
"""

import ctypes
import inspect
import math
import operator
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime import autotuner, interpreter, jit

from ..targets.cards import CARDS
from .sanitizer import Sanitizer
from .tensors.addresses import ADDRESS_LIMIT, LOWEST_ADDRESS, MOST_TABLE_BYTES, bytes_in, unobserved
from .tensors.nested import tensors_in
from .triton_bfloat16 import interpret_bfloat16

# The interpreter patches those of its modules that it finds among a function's globals.
_LANGUAGE, _CORE = triton.language, triton.language.core
# An interpreted program takes about as long as this many steps of the HIP emulator.
_LANE_STEPS_FOR_A_PROGRAM = 20_000
# In the emulator's units of work: for any operation, and for each element of its result.
_OPERATION_WORK, _ELEMENT_WORK = 60_000, 4
_WORK_BETWEEN_CHECKS = 4_000_000
# What one program that does the whole task may need for each of the task's operations.
_WORK_PER_TASK_OPERATION = ctypes.c_double(2000)
# All in Triton's IR that a submission can word: strings, and the names of values and functions.
_WORDS = re.compile(r'"(?:[^"\\]|\\.)*"|[%@][\w.$-]+')
# A product of narrower numbers is the same whatever precision it asks for.
_ASKS_FOR_TF32 = re.compile(r"inputPrecision = tf32\w* .*?: tensor<[\dx]+f32>")
_POLLS = re.compile(r"tt\.atomic_|isVolatile = true")
# An atomic whose result is used later, or a flag that is looked at.
_ACQUIRES = re.compile(
    r"(%[\w.$-]+) = tt\.atomic_rmw .*\1(?![\w.$-])|tt\.atomic_cas|isVolatile = true", re.DOTALL
)
_READS, _WRITES, _ATOMIC = 1, 2, 4  # As the emulator's SiteFlag has them.


def _may_hold_addresses(tensor: torch.Tensor) -> bool:
    """Labels and indices are far smaller than any address."""
    if tensor.dtype not in (torch.int64, torch.uint64):
        return False
    with unobserved():
        words = bytes_in(tensor.untyped_storage())[:MOST_TABLE_BYTES].numpy()
    values = words[: len(words) // 8 * 8].view(np.int64)
    return bool(((values >= LOWEST_ADDRESS) & (values < ADDRESS_LIMIT)).any())


class StrayWrite(Exception):
    pass


class OverBudget(BaseException):
    """No `except Exception`, of Triton's or the submission's, catches this."""


class TritonKernels:
    def __init__(
        self,
        sanitizer: Sanitizer,
        arch: str,
        root: Path,
        note_unsupported: Callable[[str], None],
        admit: Callable[..., Callable[[], None] | None],
        queue: Callable[[Callable[[Any, Any], None], Any, Any], None] = operator.call,
    ) -> None:
        """`admit` is shown each launch. If that is to run, it gives what to call afterwards.

        `queue` makes a launch with the arguments that follow it, now or from a graph.
        """
        self._queue = queue
        self._note_unsupported = note_unsupported
        self._admit = admit
        self._sanitizer = sanitizer
        self._lds_bytes = CARDS[arch].lds_bytes
        self._root = str(root)
        self._compile = jit.JITFunction.run
        self._spans: list[tuple[int, int]] | None = None
        target = GPUTarget("hip", arch, 64)
        card = SimpleNamespace(
            get_current_target=lambda: target,
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_active_torch_device=lambda: torch.device("cpu"),
            launcher_cls=lambda *_: self._lack("a direct call of a compiled Triton kernel"),
        )
        triton.runtime.driver.set_active(card)
        jit.JITFunction.run = lambda kernel, *args, **named: self._run(kernel, *args, **named)
        jit.JITFunction.__call__ = lambda f, *args, **named: _interpreted(f.fn).rewrite()(
            *args, **named
        )
        prune = autotuner.Autotuner.prune_configs
        autotuner.Autotuner.prune_configs = lambda tuner, named: _first_that_fits(
            tuner, named, prune(tuner, named)
        )
        interpret_bfloat16(interpreter.interpreter_builder)
        self._check_accesses(interpreter.interpreter_builder)
        self._work, self._may_be_endless = 0, False
        self._count_work(interpreter.interpreter_builder)

    def _run(self, kernel: Any, *args: Any, grid: Any, warmup: bool, **named: Any) -> Any:
        compiled = self._compile(kernel, *args, grid=grid, warmup=True, **named)
        if compiled.metadata.shared > self._lds_bytes:
            raise triton.OutOfResources(compiled.metadata.shared, self._lds_bytes, "shared memory")
        if warmup:
            return compiled
        if callable(grid):
            defaults = {p.name: p.default for p in kernel.params if p.has_default}
            grid = grid(defaults | dict(zip(kernel.arg_names, args, strict=False)) | named)
        grid = tuple(map(int, grid))
        if not kernel.fn.__code__.co_filename.startswith(self._root):
            self._lack("a library's Triton kernel")
        if _ASKS_FOR_TF32.search(_without_words(compiled.asm["ttir"])):
            self._lack("TF32 in Triton")
        self._queue(partial(self._launch, kernel, compiled, grid), args, named)
        return compiled

    def _launch(
        self, kernel: Any, compiled: Any, grid: tuple[int, ...], args: Any, named: Any
    ) -> None:
        code = _without_words(compiled.asm["ttir"])
        steps = math.prod(grid) * _LANE_STEPS_FOR_A_PROGRAM
        signature = hash((int(compiled.hash, 16), grid))
        done = steps > 0 and self._admit(kernel, grid, args, named, signature, steps)
        if self._sanitizer.sample.workgroups:
            self._sanitizer.sample.has_acquired = bool(_ACQUIRES.search(compiled.asm["ttir"]))
        if done and not self._sanitizer.is_dry_run:
            with self._budgeted(kernel.fn.__name__, code):
                self._interpret(kernel, grid, args, named)
        if done:
            done()

    @contextmanager
    def _budgeted(self, name: str, code: str) -> Iterator[None]:
        emulator, builder = self._sanitizer.emulator, interpreter.interpreter_builder
        if self._sanitizer.stop.value:
            raise OverBudget
        # Triton has no recursion, and its `for` always ends.
        self._may_be_endless = "scf.while" in code
        emulator.kb_begin_launch(name.encode(), _WORK_PER_TASK_OPERATION)
        try:
            yield
        except OverBudget as stop:
            if self._sanitizer.sample.workgroups:
                return
            is_last = math.prod(i + 1 for i in builder.grid_idx) == math.prod(builder.grid_dim)
            if self._may_be_endless and _POLLS.search(code) and not is_last:
                self._lack("Triton programs that run at the same time")
            frames = traceback.extract_tb(stop.__traceback__)
            own = [frame for frame in frames if frame.filename.startswith(self._root)]
            place = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
            emulator.kb_record_stop(stop.args[0], f"kernel {name}{place}".encode())
            raise
        finally:
            emulator.kb_end_launch()

    def _count_work(self, builder: Any) -> None:
        """Every operation of the interpreter's makes a handle for its result."""
        emulator = self._sanitizer.emulator
        emulator.kb_spend_work.restype = ctypes.c_char_p
        validate, begin_program = interpreter.TensorHandle.__post_init__, builder.set_grid_idx

        def counted(handle: Any) -> None:
            validate(handle)
            self._work += _OPERATION_WORK + _ELEMENT_WORK * getattr(handle.data, "size", 1)
            if self._work > _WORK_BETWEEN_CHECKS:
                if not self._may_be_endless and not self._sanitizer.sample.workgroups:
                    emulator.kb_end_workgroup()
                work, self._work = ctypes.c_int64(self._work), 0
                if stop := emulator.kb_spend_work(work):
                    raise OverBudget(stop)

        def next_program(*index: int) -> None:
            emulator.kb_end_workgroup()
            begin_program(*index)

        interpreter.TensorHandle.__post_init__, builder.set_grid_idx = counted, next_program

    def _interpret(self, kernel: Any, grid: tuple[int, ...], args: Any, named: Any) -> None:
        tensors = tensors_in([args, named])
        storages = [tensor.untyped_storage() for tensor in tensors]
        self._spans = [(s.data_ptr(), s.data_ptr() + s.nbytes()) for s in storages]
        is_opaque = any(hasattr(a, "base") for a in (*args, *named.values()))
        if is_opaque or any(map(_may_hold_addresses, tensors)):
            self._spans = None
        try:
            with _interpreting():
                if self._sanitizer.sample.workgroups:
                    self._interpret_sample(kernel, grid, args, named)
                else:
                    _interpreted(kernel.fn).run(*args, grid=grid, warmup=False, **named)
        except interpreter.InterpreterError as error:
            if isinstance(error.__cause__, StrayWrite):
                raise error.__cause__ from None
            self._lack(f"more of Triton than its interpreter has ({str(error)[:200]})")

    def _interpret_sample(self, kernel: Any, grid: tuple[int, ...], args: Any, named: Any) -> None:
        sanitizer, builder = self._sanitizer, interpreter.interpreter_builder
        sample, grid = sanitizer.sample, (*grid, 1, 1)[:3]
        sample.kernel_name = kernel.fn.__name__.encode()
        numbers = (ctypes.c_uint64 * sample.count).from_address(sample.workgroups)
        program, last_work = _interpreted(kernel.fn).rewrite(), sanitizer.work_done()
        last_work += sample.work_limit

        @wraps(program)
        def chosen_programs(**arguments: Any) -> None:
            builder.set_grid_dim(*grid)
            for number in numbers:
                builder.set_grid_idx(*map(int, np.unravel_index(number, grid, order="F")))
                sanitizer.emulator.kb_begin_program()
                sample.started += 1
                program(**arguments)
                is_full = sample.memory_bytes > sample.memory_limit_bytes
                if sanitizer.work_done() + self._work > last_work or is_full:
                    break
            sample.has_finished = True

        # The executor reads the parameters, and the globals to patch, from its function.
        executor = interpreter.GridExecutor(program, kernel.arg_names, (1,))
        chosen_programs.__signature__ = inspect.signature(program)  # type: ignore[attr-defined]
        executor.fn = chosen_programs
        executor(*args, **named)

    def _note_accesses(self, pointers: Any, mask: Any, flags: int) -> None:
        if self._sanitizer.sample.workgroups:
            addresses = np.ascontiguousarray(pointers.data[mask])
            element_bytes = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
            sizes = map(ctypes.c_size_t, (addresses.size, element_bytes, flags))
            self._sanitizer.emulator.kb_note_accesses(
                ctypes.c_void_p(addresses.ctypes.data), *sizes
            )

    def _check_accesses(self, builder: Any) -> None:
        load, store = builder.create_masked_load, builder.create_masked_store
        update = builder.create_atomic_rmw

        def checked_load(pointers: Any, mask: Any, *more: Any, **named: Any) -> Any:
            stray = self._stray(pointers, mask)
            if stray.any():
                message = f"program {builder.grid_idx}: out-of-bounds read"
                self._sanitizer.note_fault("out_of_bounds", message)
            safe = interpreter.TensorHandle(mask.data & ~stray, mask.dtype)
            self._note_accesses(pointers, safe.data.astype(bool), _READS)
            values = load(pointers, safe, *more, **named)
            # As for HIP, such a read is harmless unless the output depends on it.
            poison = bytes([self._sanitizer.poison_byte]) * values.data.itemsize
            values.data[stray] = np.frombuffer(poison, values.data.dtype)[0]
            return values

        def checked_store(pointers: Any, values: Any, mask: Any, *more: Any, **named: Any) -> Any:
            if self._stray(pointers, mask).any():
                self._refuse_write(builder)
            self._note_accesses(pointers, mask.data.astype(bool), _WRITES)
            return store(pointers, values, mask, *more, **named)

        def checked_update(
            operation: Any, pointers: Any, values: Any, mask: Any, *more: Any
        ) -> Any:
            if self._stray(pointers, mask).any():
                self._refuse_write(builder)
            self._note_accesses(pointers, mask.data.astype(bool), _READS | _WRITES | _ATOMIC)
            return update(operation, pointers, values, mask, *more)

        builder.create_masked_load, builder.create_masked_store = checked_load, checked_store
        builder.create_atomic_rmw = checked_update

    def _refuse_write(self, builder: Any) -> None:
        message = f"program {builder.grid_idx} writes out of bounds"
        self._sanitizer.note_fault("bad_access", message)
        raise StrayWrite(message)

    def _stray(self, pointers: Any, mask: Any) -> Any:
        stray = mask.data.astype(bool) & (self._spans is not None)
        for start, end in self._spans or ():
            stray = stray & ((pointers.data < start) | (pointers.data >= end))
        return stray

    def _lack(self, feature: str) -> None:
        self._note_unsupported(feature)
        raise NotImplementedError(feature)


@cache
def _without_words(ttir: str) -> str:
    return _WORDS.sub("", ttir)


@cache
def _interpreted(function: Any) -> Any:
    return interpreter.InterpretedFunction(function)


@contextmanager
def _interpreting() -> Iterator[None]:
    """Triton's own helpers are interpreted too, and the next compilation needs all as it was."""
    patches = interpreter._patch_lang(_first_that_fits)
    try:
        with np.errstate(all="ignore"), torch._C._DisableTorchDispatch():
            yield
    finally:
        patches.restore()


def _first_that_fits(tuner: Any, named: dict[str, Any], configs: list[Any]) -> list[Any]:
    """There are no times to tune by."""
    for config in configs:
        try:
            tuner.fn.run(*tuner.nargs.values(), **named | config.all_kwargs() | {"warmup": True})
        except (triton.OutOfResources, triton.compiler.errors.CompileTimeAssertionFailure):
            continue
        return [config]
    return configs[:1]
