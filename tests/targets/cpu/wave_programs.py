"""Small integer programs. Each statement gives its HIP source, and runs itself on a plain model.

A thread has one variable, `v`, into which it mixes all that it sees, so one wrong lane at one step
shows in the result. The model runs a whole workgroup under one execution mask: `run` takes the
active threads and returns those that go on to the next statement. No wave races with another, so
that is as good an order as any.
"""

import math
from dataclasses import dataclass, field

from harness import indent

WAVE = 64
WORKGROUPS = 2
MAX_THREADS = 256
TALLIES = 8
WORD = 2**32 - 1

PRELUDE = f"""#include <hip/hip_runtime.h>
#include <torch/extension.h>
using u32 = unsigned;
__shared__ u32 board[{MAX_THREADS}];
__shared__ u32 tally[{TALLIES}];
__device__ inline u32 mix(u32 v, u32 x) {{ v = (v + x) * 2654435761u; return v ^ v >> 15; }}
__device__ inline u32 pick(u32 x, u32 salt, u32 n) {{ return (mix(x, salt) >> 8) % n; }}
__device__ __noinline__ void put(u32* p, u32 v) {{ *p = v; }}
__device__ __noinline__ u32 get(u32* p) {{ return *p; }}
"""


def mix(v, x):
    v = (v + x) * 2654435761 & WORD
    return v ^ v >> 15


def pick(x, salt, n):
    return (mix(x, salt) >> 8) % n


@dataclass
class Workgroup:
    seed: int
    v: list
    board: list
    tally: list
    i: int = 0
    """The round of the innermost loop, which all active threads share."""
    waiting: dict = field(default_factory=dict)
    """The threads that jumped, by the keyword whose target they wait at."""

    def absorb(self, values):
        for t, value in values.items():
            self.v[t] = mix(self.v[t], value)


def lanes_beside(t, mask):
    return [other % WAVE for other in sorted(mask) if other // WAVE == t // WAVE]


def code_of(body):
    return "\n".join(statement.code() for statement in body)


def braced(head, code):
    return f"{head} {{\n{indent(code, 2)}\n}}".lstrip()


def run_all(body, group, mask):
    for statement in body:
        mask = statement.run(group, mask)
    return mask


def run_until(keyword, body, group, mask):
    """Returns the threads that reach the end of `body`, and those that leave it by `keyword`."""
    outer, group.waiting[keyword] = group.waiting.get(keyword), set()
    mask = run_all(body, group, mask)
    jumped, group.waiting[keyword] = group.waiting[keyword], outer
    return mask, jumped


UNIFORM = "seed + i"
SOURCES = {
    "v": lambda group, t: group.v[t],
    "t": lambda group, t: t,
    "t / 8 + i": lambda group, t: t // 8 + group.i,
    "t / 64 + i": lambda group, t: t // 64 + group.i,
    UNIFORM: lambda group, t: group.seed + group.i,
}


@dataclass
class Choice:
    """A number below `count`. No two have the same salt, so the optimiser can relate no two."""

    source: str
    salt: int
    count: int

    def __str__(self):
        return f"pick({self.source}, {self.salt}, {self.count})"

    def of(self, group, t):
        return pick(SOURCES[self.source](group, t), self.salt, self.count)

    def threads_with(self, number, group, mask):
        return {t for t in mask if self.of(group, t) == number}


@dataclass
class Mix:
    salt: int

    def code(self):
        return f"v = mix(v, {self.salt});"

    def run(self, group, mask):
        group.absorb(dict.fromkeys(mask, self.salt))
        return mask


@dataclass
class If:
    choice: Choice
    then: list
    otherwise: list

    def code(self):
        code = braced(f"if ({self.choice})", code_of(self.then))
        return code + (f" {braced('else', code_of(self.otherwise))}" if self.otherwise else "")

    def run(self, group, mask):
        zero = self.choice.threads_with(0, group, mask)
        return run_all(self.then, group, mask - zero) | run_all(self.otherwise, group, zero)


@dataclass
class Switch:
    choice: Choice
    cases: list
    """Each is a body, and whether it falls through."""

    def code(self):
        cases = (
            braced(f"case {number}:", code_of(body)) + ("" if falls else " break;")
            for number, (body, falls) in enumerate(self.cases)
        )
        return braced(f"switch ({self.choice})", "\n".join(cases))

    def run(self, group, mask):
        entering = [self.choice.threads_with(n, group, mask) for n in range(len(self.cases))]
        done, fallen = mask.difference(*entering), set()
        for threads, (body, falls) in zip(entering, self.cases, strict=True):
            ended, broke = run_until("break", body, group, threads | fallen)
            fallen = ended if falls else set()
            done |= broke | (ended - fallen)
        return done | fallen


@dataclass
class Loop:
    rounds: Choice
    body: list
    is_unrolled: bool

    def code(self):
        pragma = "" if self.is_unrolled else "#pragma unroll 1\n"
        head = f"for (u32 n = {self.rounds}, i = 0; i < n; ++i)"
        return pragma + braced(head, code_of(self.body))

    def run(self, group, mask):
        rounds = {t: self.rounds.of(group, t) for t in mask}
        outer = group.i, group.waiting.get("break")
        group.waiting["break"] = done = set()
        group.i = 0
        while mask:
            done |= {t for t in mask if group.i == rounds[t]}
            ended, continued = run_until("continue", self.body, group, mask - done)
            mask = ended | continued
            group.i += 1
        group.i, group.waiting["break"] = outer
        return done


@dataclass
class Jump:
    """Always conditional, and alone in its branch.

    A branch that is sure to leave a loop is no part of that loop to LLVM. Lanes that take it in
    different rounds may run it together, so a ballot there has no one right answer.
    """

    choice: Choice
    keyword: str

    def code(self):
        return f"if (!{self.choice}) {self.keyword}{' v' * (self.keyword == 'return')};"

    def run(self, group, mask):
        jumping = self.choice.threads_with(0, group, mask)
        group.waiting[self.keyword] |= jumping
        return mask - jumping


@dataclass
class Function:
    name: str
    body: list

    def definition(self, qualifier):
        head = f"__device__ {qualifier} u32 {self.name}(u32 v, u32 t, u32 seed, u32 i)"
        return braced(head, f"{code_of(self.body)}\nreturn v;")

    def code(self):
        return f"v = {self.name}(v, t, seed, i);"

    def run(self, group, mask):
        run_until("return", self.body, group, mask)
        return mask


@dataclass
class Ballot:
    choice: Choice

    def code(self):
        return f"{{ auto b = __ballot({self.choice}); v = mix(mix(v, b), b >> 32); }}"

    def run(self, group, mask):
        voters = mask - self.choice.threads_with(0, group, mask)
        votes = {t: sum(1 << lane for lane in lanes_beside(t, voters)) for t in mask}
        group.absorb({t: bits & WORD for t, bits in votes.items()})
        group.absorb({t: bits >> 32 for t, bits in votes.items()})
        return mask


@dataclass
class FirstLane:
    def code(self):
        return "v = mix(v, __builtin_amdgcn_readfirstlane(v));"

    def run(self, group, mask):
        first = {t: t - t % WAVE + lanes_beside(t, mask)[0] for t in mask}
        group.absorb({t: group.v[first[t]] for t in mask})
        return mask


# The thread that `t` reads, in HIP and in Python, given the operand `k` and the width `w`.
SHUFFLES = {
    "__shfl": ("t - t % w + k", lambda t, k, w: t - t % w + k),
    "__shfl_xor": ("t ^ k", lambda t, k, w: t ^ k),
    "__shfl_up": ("t % w >= k ? t - k : t", lambda t, k, w: t - k if t % w >= k else t),
    "__shfl_down": ("t % w + k < w ? t + k : t", lambda t, k, w: t + k if t % w + k < w else t),
}


@dataclass
class Shuffle:
    """What comes from a lane that is switched off is undefined, and so is dropped."""

    name: str
    operand: Choice
    """Its count is the width."""
    is_portable: bool
    """Then it stands where all threads are active."""

    def code(self):
        before, is_there = "", "__ballot(1) >> from % 64 & 1"
        if self.is_portable:
            # NVIDIA's lanes need not have come together again after a branch.
            before, is_there = "__syncthreads();", "from < blockDim.x * blockDim.y * blockDim.z"
        return braced(
            before,
            f"u32 w = {self.operand.count}, k = {self.operand}, from = {SHUFFLES[self.name][0]};\n"
            f"u32 got = {self.name}(v, k, w);\n"
            f"v = mix(v, {is_there} ? got : 0);",
        )

    def run(self, group, mask):
        source = SHUFFLES[self.name][1]
        sources = {t: source(t, self.operand.of(group, t), self.operand.count) for t in mask}
        group.absorb({t: group.v[s] if s in mask else 0 for t, s in sources.items()})
        return mask


ACCESSES = {
    ("load", "plain"): "v = mix(v, *{});",
    ("load", "volatile"): "v = mix(v, *(volatile u32*){});",
    ("load", "call"): "v = mix(v, get({}));",
    ("store", "plain"): "*{} = v;",
    ("store", "volatile"): "*(volatile u32*){} = v;",
    ("store", "call"): "put({}, v);",
    ("add", "plain"): "atomicAdd({}, v);",
    ("max", "plain"): "atomicMax({}, v);",
}
UPDATES = {"store": lambda old, v: v, "add": lambda old, v: old + v & WORD, "max": max}


@dataclass
class Exchange:
    """The active lanes of a wave pass values through memory of their own, with no barrier.

    Each step pairs them anew. The optimiser cannot tell that two slots differ, so it keeps the
    order; and it may not copy a ballot into several branches, so it keeps the lanes together.
    """

    steps: list
    """Each is a key of ACCESSES and a uniform Choice of partner. The first is a store."""
    is_global: bool
    """Then fences part the steps."""

    def code(self):
        memory = f"__shared__ u32 s[{MAX_THREADS}];"
        if self.is_global:
            memory = f"static __device__ u32 g[{WORKGROUPS}][{MAX_THREADS}];\n"
            memory += "u32* s = g[blockIdx.x];"
        lines = [
            memory,
            "auto active = __ballot(1);",
            "auto slot = [=](u32 k) { return &s[active >> (t ^ k) % 64 & 1 ? t ^ k : t]; };",
        ]
        for access, partner in self.steps:
            lines.append(ACCESSES[access].format(f"slot({partner})"))
            lines += ["__threadfence_block();"] * self.is_global
        return braced("", "\n".join(lines))

    def run(self, group, mask):
        memory = {}
        for (operation, _), partner in self.steps:
            k = partner.of(group, 0)
            slots = {t: t ^ k if t ^ k in mask else t for t in mask}
            if operation == "load":
                group.absorb({t: memory[slot] for t, slot in slots.items()})
            else:
                update = UPDATES[operation]
                memory = {slot: update(memory.get(slot), group.v[t]) for t, slot in slots.items()}
        return mask


@dataclass
class Tally:
    """An LDS atomic that all waves share. Each counter has one operation, so order is no matter."""

    operation: str
    counter: Choice

    @property
    def _first(self):
        return self.counter.count * (self.operation == "max")

    def code(self):
        return ACCESSES[self.operation, "plain"].format(f"&tally[{self._first} + {self.counter}]")

    def run(self, group, mask):
        for t in mask:
            index = self._first + self.counter.of(group, t)
            group.tally[index] = UPDATES[self.operation](group.tally[index], group.v[t])
        return mask


@dataclass
class Barrier:
    """Each thread reads a tally, and what any other thread last put on the board."""

    reader: Choice

    def code(self):
        return (
            "board[t] = v;\n__syncthreads();\n"
            f"v = mix(v, board[{self.reader}] + tally[t % {TALLIES}]);\n__syncthreads();"
        )

    def run(self, group, mask):
        for t in mask:
            group.board[t] = group.v[t]
        seen = {t: group.board[self.reader.of(group, t)] for t in mask}
        group.absorb({t: seen[t] + group.tally[t % TALLIES] for t in mask})
        return mask


@dataclass
class Lock:
    """Each wave holds a lock for longer than its turn lasts. It changes nothing, but may hang."""

    def code(self):
        held = (
            "while (atomicCAS(&lock, 0, 1)) {}\n"
            "for (int n = 0; n < 1000; ++n) __threadfence();\n"
            "atomicExch(&lock, 0);"
        )
        return "static __device__ int lock;\n" + braced("if (t % 64 == 0)", held)

    def run(self, group, mask):
        return mask


@dataclass
class Program:
    shape: tuple
    helpers: list
    main: Function

    def source(self, name):
        """Its `kernel` sets y[i] to x[i] ^ v, for the i of each thread."""
        functions = [helper.definition("__noinline__") for helper in self.helpers]
        functions.append(self.main.definition("__forceinline__"))
        lines = [
            "u32 t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);",
            f"u32 at = blockIdx.x * {MAX_THREADS} + t;",
            "seed += blockIdx.x;",
        ]
        # Only where needed, so that some programs have no place at which lanes meet.
        if any("tally" in function for function in functions):
            lines += ["board[t] = 0;", f"if (t < {TALLIES}) tally[t] = 0;", "__syncthreads();"]
        lines.append(f"y[at] = x[at] ^ {self.main.name}(mix(t, seed), t, seed, 0);")
        kernel = braced("__global__ void kernel(const int* x, int* y, u32 seed)", "\n".join(lines))
        return braced(f"namespace {name}", "\n".join([*functions, kernel]))

    def results(self, seed):
        """The last `v` of each thread of one workgroup."""
        threads = range(math.prod(self.shape))
        group = Workgroup(seed, [mix(t, seed) for t in threads], [0] * len(threads), [0] * TALLIES)
        self.main.run(group, set(threads))
        return group.v
