"""Draws programs that have one right answer, however LLVM optimises them."""

import itertools
import math
from dataclasses import dataclass, replace

import wave_programs as ast
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

SHAPES = [
    *((64, 1, 1), (128, 1, 1), (23, 1, 1), (65, 1, 1), (200, 1, 1)),
    *((16, 16, 1), (10, 7, 1), (1, 100, 1), (33, 3, 1)),
    *((8, 4, 4), (5, 3, 7), (3, 1, 43), (2, 3, 2)),
]
MAX_DEPTH = 3


@dataclass(frozen=True)
class Scope:
    """What a statement may do where it stands."""

    is_uniform: bool
    """Every thread that has not ended is here."""
    may_return: bool
    jumps: tuple = ()
    """The keywords that threads may take one by one."""
    depth: int = 0


class Author:
    def __init__(self, draw, threads, is_portable):
        self.draw, self.threads, self.is_portable = draw, threads, is_portable
        self.salts = itertools.count(draw(st.integers(1, 1000)))
        self.helpers = []

    def one_of(self, options):
        return self.draw(st.sampled_from(list(options)))

    def several(self, make, least, most):
        return [make() for _ in range(self.one_of(range(least, most + 1)))]

    def choice(self, counts, sources=ast.SOURCES):
        return ast.Choice(self.one_of(sources), next(self.salts), self.one_of(counts))

    def steering(self, scope, counts):
        """A choice to branch on, and the scope inside the branch."""
        stays_uniform = scope.is_uniform and self.one_of([False, False, True])
        choice = self.choice(counts, [ast.UNIFORM] if stays_uniform else ast.SOURCES)
        return choice, replace(scope, is_uniform=stays_uniform, depth=scope.depth + 1)

    def body(self, scope, least=1, most=3):
        return self.several(lambda: self.statement(scope), least, most)

    def statement(self, scope):
        kinds = [self.mix, self.tally]
        if not self.is_portable:
            kinds += [self.ballot, self.ballot, self.first_lane, self.shuffle, self.exchange]
        if scope.is_uniform:
            kinds += [self.barrier, self.shuffle]
        if scope.jumps or scope.may_return:
            kinds += [self.jump] * (1 + 2 * len(scope.jumps))
        if self.helpers:
            kinds += [self.call]
        if scope.depth < MAX_DEPTH:
            kinds += [self.branch, self.loop, self.loop, self.switch] * (1 + (scope.depth == 0))
        return self.one_of(kinds)(scope)

    def mix(self, scope):
        return ast.Mix(next(self.salts))

    def branch(self, scope):
        choice, inside = self.steering(scope, [2, 3, 8])
        return ast.If(choice, self.body(inside), self.body(inside, 0, 2))

    def switch(self, scope):
        choice, inside = self.steering(scope, [3, 4, 5])
        if not inside.is_uniform:
            inside = replace(inside, jumps=tuple(sorted({*scope.jumps, "break"})))
        cases = self.several(lambda: (self.body(inside, 1, 2), self.draw(st.booleans())), 2, 3)
        return ast.Switch(choice, cases)

    def loop(self, scope):
        rounds, inside = self.steering(scope, [3, 4, 6])
        # A lane that jumped would miss the barriers of a uniform loop.
        inside = replace(inside, jumps=() if inside.is_uniform else ("break", "continue"))
        return ast.Loop(rounds, self.body(inside, 2, 4), self.draw(st.booleans()))

    def jump(self, scope):
        keyword = self.one_of([*scope.jumps * 2, *["return"] * scope.may_return])
        return ast.Jump(self.choice([5, 9] if keyword == "return" else [2, 3, 5]), keyword)

    def call(self, scope):
        return self.one_of(self.helpers)

    def ballot(self, scope):
        return ast.Ballot(self.choice([2, 8]))

    def first_lane(self, scope):
        return ast.FirstLane()

    def shuffle(self, scope):
        widths = [32, 16, 4] if self.is_portable else [64, 32, 16, 4]
        return ast.Shuffle(self.one_of(ast.SHUFFLES), self.choice(widths), self.is_portable)

    def exchange(self, scope):
        def step(*operations):
            access = self.one_of(key for key in ast.ACCESSES if key[0] in operations)
            return access, self.choice([ast.WAVE], [ast.UNIFORM])

        middle = self.several(lambda: step("load", *ast.UPDATES), 0, 3)
        is_global = self.one_of([False, False, False, True])
        return ast.Exchange([step("store"), *middle, step("load")], is_global)

    def tally(self, scope):
        return ast.Tally(self.one_of(["add", "max"]), self.choice([ast.TALLIES // 2]))

    def barrier(self, scope):
        return ast.Barrier(self.choice([self.threads]))


@st.composite
def programs(draw, is_portable):
    """A portable program gives the same answer whatever the width of a wave."""
    shape = draw(st.sampled_from(SHAPES))
    author = Author(draw, math.prod(shape), is_portable)
    for number in range(draw(st.integers(0, 2))):
        body = author.body(Scope(is_uniform=False, may_return=True, depth=1))
        author.helpers.append(ast.Function(f"helper{number}", body))
    # CUDA leaves a barrier undefined once some threads have returned.
    top = Scope(is_uniform=True, may_return=not is_portable)
    body = author.body(top, 3, 5)
    if any("tally" in ast.code_of(part) for part in (body, *(h.body for h in author.helpers))):
        body.append(author.barrier(top))
    return ast.Program(shape, author.helpers, ast.Function("program", body))


def draw_programs(count, seed_number, is_portable=False):
    """Programs are gathered first and run later, since a build for each would take too long."""
    drawn = []

    @seed(seed_number)
    @settings(
        max_examples=5 * count, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(programs(is_portable))
    def gather(program):
        drawn.append(program)

    gather()
    # Hypothesis begins with the simplest programs, and follows each with a few close variants.
    return drawn[4::5]
