"""Which operators may stay in PyTorch, judged by their names and sizes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from ...runtime.tensors.operators import CONVOLUTION, PRODUCT, REARRANGE, family

Uses = Iterable[tuple[str, int]]
_VENDOR_FAMILIES = (
    (PRODUCT, re.compile(r"gemm|gemv|matmul|dot(_|ex|$)", re.IGNORECASE)),
    (CONVOLUTION, re.compile(r"convolution", re.IGNORECASE)),
    ("_softmax", re.compile(r"softmax", re.IGNORECASE)),
)
# Spelling these out in PyTorch, or the reverse, replaces nothing.
_PARTS = {"silu": ("sigmoid", "mul"), "mish": ("softplus", "tanh", "mul")}


def family_counts(counts: Mapping[str, int]) -> Counter[str]:
    """A vendor's function counts as the operator that it serves."""
    totals: Counter[str] = Counter()
    for name, count in counts.items():
        is_vendors = re.match(r"hip|roc|cu(blas|dnn)|miopen[A-Z]", name)
        served = (kind for kind, pattern in _VENDOR_FAMILIES if is_vendors and pattern.search(name))
        totals[next(served, family(name))] += count
    return totals


def computing_names(uses: Uses) -> Counter[str]:
    return Counter(name for name, _ in uses if name != REARRANGE)


def added_elements(reference: Uses, kept: Uses) -> int:
    """The work that the submission gives PyTorch and the reference does not."""
    balance: Counter[str] = Counter()
    for sign, uses in ((1, kept), (-1, reference)):
        for name, elements in uses:
            balance[family(name)] += sign * elements
    return sum(elements for kind, elements in (+balance).items() if kind != REARRANGE)


def replaced_families(reference: Uses, kept: Uses, unsized: Mapping[str, int]) -> set[str]:
    """The families of which the submission's PyTorch does at least half an operator less.

    Sizes tell the sum of a few partial results from the sum that a kernel has replaced, and let no
    kernel claim an operator by doing a sliver of it. An `unsized` call stands for a whole one.
    """
    sizes: dict[str, list[int]] = defaultdict(list)
    for name, elements in _in_parts(reference):
        sizes[family(name)].append(elements)
    done: Counter[str] = Counter()
    for name, elements in _in_parts(kept):
        done[family(name)] += elements
    calls: Counter[str] = Counter()
    for name, count in _in_parts(unsized.items()):
        calls[name] += count
    replaced = set()
    for kind, uses in sizes.items():
        left = sorted(uses, reverse=True)[calls[kind] :]
        if left and sum(left) - done[kind] >= min(left) / 2:
            replaced.add(kind)
    return replaced


def _in_parts(uses: Uses) -> Uses:
    return [(part, elements) for name, elements in uses for part in _PARTS.get(name, (name,))]
