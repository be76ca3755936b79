"""Code that was written for NVIDIA's 32-lane warps. It may still be right, so these are notes."""

import re
from collections.abc import Iterator
from itertools import pairwise

from .cpp_constants import Constant, constants_of, integer
from .cpp_source import CppFunction, Fragment
from .hint import Hint, Place, hint
from .reading import Reading, place_of

_SHUFFLE = re.compile(r"__shfl(_up|_down|_xor)?(_sync)?")
_BALLOTS = frozenset({"__ballot", "__ballot_sync", "__activemask"})
_VOTES = _BALLOTS | {"__any", "__all", "__any_sync", "__all_sync"}
_WAVE_SIZE_NAME = re.compile(
    r"k?_*(?:(?:threads|lanes)_?per_?)?(?:warp|wave|wavefront)_?(?:size|sz|width)?", re.I
)
_THREAD_INDEX = re.compile(r"(?=.*threadIdx)(?:(?:threadIdx|blockIdx|blockDim)\.[xyz]|[+*()])+")
_SPLITS_BY_32 = frozenset({("%", 32), ("&", 31), ("/", 32), (">>", 5)})
_SPLITS_BY_64 = frozenset({("%", 64), ("&", 63), ("/", 64), (">>", 6)})
_NARROW_TYPES = frozenset({"int", "unsigned", "uint", "int32_t", "uint32_t"})
_NARROW_COUNTS = frozenset({"__popc", "__ffs", "__clz"})
# More than any expression of interest. It keeps the time linear on broken text.
_MAX_EXPRESSION_TOKENS = 40

_Sign = tuple[Place, str]


def thirty_two_lanes(reading: Reading) -> Iterator[Hint]:
    constants = constants_of(reading.fragments)
    functions = [
        _DeviceFunction(fragment, function, constants)
        for fragment in reading.fragments
        for function in fragment.functions
        if function.is_device_code
    ]
    across_lanes = {function.name for function in functions if function.works_across_lanes}
    across_64 = {function.name for function in functions if function.reduces_64_lanes}
    for function in functions:
        signs = [*function.narrow_ballots()]
        # After a reduction over whole waves, a shorter one only joins the waves' results.
        if not function.reduces_64_lanes and across_64.isdisjoint(function.words):
            signs += function.reductions_from_16()
        if function.works_across_lanes or not across_lanes.isdisjoint(function.words):
            signs += [*function.wave_sizes_of_32(), *function.splits_by_32()]
        if signs:
            yield hint("assumes_32_lanes", *signs[0], is_serious=False)


class _DeviceFunction:
    def __init__(
        self, fragment: Fragment, function: CppFunction, constants: dict[str, Constant]
    ) -> None:
        self.name = function.name.text
        self.words = {*fragment.texts(function.parameters), *fragment.texts(function.body)}
        self._fragment, self._body, self._constants = fragment, function.body, constants
        self._text_at = fragment.text_at
        shuffles = list(self._shuffles())
        self.reduces_64_lanes = any(step == 32 for _, step, _ in shuffles)
        self._steps = {index: step for index, step, has_width in shuffles if not has_width}
        # With a fence, volatile memory is more likely a flag between workgroups.
        is_lockstep = "volatile" in self.words and "__threadfence" not in self.words
        self.works_across_lanes = bool(self._steps or self.words & _VOTES or is_lockstep)

    def reductions_from_16(self) -> Iterator[_Sign]:
        goes_on_to_8 = 8 in self._steps.values()
        for index, step in self._steps.items():
            is_in_a_loop = self._value(self._arguments(index)[-1]) is None
            if step == 16 and (is_in_a_loop or goes_on_to_8):
                yield self._place(index), f"a {self._text_at(index)} reduction from offset 16"

    def wave_sizes_of_32(self) -> Iterator[_Sign]:
        for name in sorted(filter(_WAVE_SIZE_NAME.fullmatch, self.words)):
            if self._value([name]) == 32:
                yield self._constants[name].place, f"{name} = 32"

    def splits_by_32(self) -> list[_Sign]:
        """None if threads are also split into waves, for then the 32 is that of a tile."""
        names, signs = {"tid"}, []
        for index in self._body:
            name, after = self._text_at(index), index + 1
            if name == "threadIdx":
                name, after = f"threadIdx.{self._text_at(index + 2)}", index + 3
            elif name not in names:
                if self._text_at(after) == "=" and self._is_thread_index(after + 1):
                    names.add(name)
                continue
            operator, operand = self._text_at(after), self._text_at(after + 1)
            if (operator, self._value([operand])) in _SPLITS_BY_64:
                return []
            if (operator, integer(operand)) in _SPLITS_BY_32:
                signs.append((self._place(index), f"{name} {operator} {operand}"))
        return signs

    def narrow_ballots(self) -> Iterator[_Sign]:
        if (">>", "32") in pairwise(self._fragment.texts(self._body)):
            return  # It takes a mask apart into its two halves.
        masks = set(_BALLOTS)
        for index in self._body:
            text = self._text_at(index)
            if text in _BALLOTS and self._text_at(self._fragment.closer(index + 1) + 1) != ">>":
                is_assigned = self._text_at(index - 1) == "="
                if is_assigned:
                    masks.add(self._text_at(index - 2))
                is_cast = self._text_at(index - 1) == ")" and self._is_narrow(index - 2)
                if is_cast or (is_assigned and self._is_narrow(index - 3)):
                    yield self._place(index), f"keeping {text} in 32 bits"
            elif text in _NARROW_COUNTS:
                argument = self._arguments(index)[0]
                if not masks.isdisjoint(argument) and ">>" not in argument:
                    yield self._place(index), f"{text} of a ballot"

    def _shuffles(self) -> Iterator[tuple[int, int | None, bool]]:
        """Each one's index, its widest step if that is known, and whether it is given a width."""
        counters: dict[str, int | None] = {}
        for index in self._body:
            if self._text_at(index) == "for":
                counters |= self._widest_step_of_loop(index)
            elif shuffle := _SHUFFLE.fullmatch(self._text_at(index)):
                _, *operands = self._arguments(index)[bool(shuffle[2]) :] or [[]]
                if operands:
                    step = counters.get("".join(operands[0]), self._value(operands[0]))
                    yield index, step if shuffle[1] else None, len(operands) > 1

    def _widest_step_of_loop(self, index: int) -> dict[str, int | None]:
        """Of a counter that is halved from its first value, or doubled from 1 up to its limit."""
        match self._arguments(index, separator=";"):
            case [[*_, name, "=", "1"], [_, "<" | "<=" as test, *limit], _]:
                bound = self._value(limit)
                return {name: bound and (bound // 2 if test == "<" else bound)}
            case [start, _, _] if "=" in start[1:]:
                equals = start.index("=")
                return {start[equals - 1]: self._value(start[equals + 1 :])}
        return {}

    def _value(self, expression: list[str]) -> int | None:
        match expression:
            case [name] if name in self._constants:
                return self._constants[name].value
            case ["warpSize"]:
                return 64
            case [number]:
                return integer(number)
            case [whole, "/", "2"] | [whole, ">>", "1"]:
                return (value := self._value([whole])) and value // 2
        return None

    def _arguments(self, index: int, separator: str = ",") -> list[list[str]]:
        """The words of each argument of the call whose name is at `index`."""
        arguments: list[list[str]] = [[]]
        if self._text_at(index + 1) != "(":
            return arguments
        position, end = index + 2, self._fragment.closer(index + 1)
        while position < end:
            text = self._text_at(position)
            last = self._fragment.closer(position) if text in ("(", "[", "{") else position
            if text == separator:
                arguments.append([])
            else:
                arguments[-1] += self._words(position, last + 1)
            position = last + 1
        return arguments

    def _is_thread_index(self, start: int) -> bool:
        expression = re.split("[;,]", "".join(self._words(start, self._body.stop)))[0]
        return bool(_THREAD_INDEX.fullmatch(expression))

    def _is_narrow(self, last_word: int) -> bool:
        return self._text_at(last_word) in _NARROW_TYPES and self._text_at(last_word - 1) != "long"

    def _words(self, start: int, stop: int) -> list[str]:
        return self._fragment.texts(range(start, min(stop, start + _MAX_EXPRESSION_TOKENS)))

    def _place(self, index: int) -> Place:
        return place_of(self._fragment, self._fragment.tokens[index])
