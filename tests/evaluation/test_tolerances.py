"""Float64 outputs, and float32 ones of a 16-bit task, get bounds that fit their arithmetic."""

import re

import pytest
from stand_ins import Family

DOT = """
    def f(x, y, serial=False, via=torch.float64):
        terms = (x * y).to(via).double()
        return terms.flip(0).cumsum(0)[-1] if serial else terms.sum()
"""
CONJUGATE_GRADIENTS = """
    def f(a, b, backwards=False, via=torch.float64, steps=40):
        def dot(u, v):
            return (u * v).flip(-1).cumsum(-1)[..., -1] if backwards else u @ v
        a = (a @ a.T + 0.3 * torch.eye(len(a), dtype=a.dtype)).to(via).double()
        x, r, p = torch.zeros_like(b), b, b
        for _ in range(steps):
            q, before = dot(a, p), dot(r, r)
            step = before / dot(p, q)
            x, r = x + step * p, r - step * q
            p = r + dot(r, r) / before * p
        return x
"""
NORM_BACKWARD = """
    def f(x, dy, rounds=False, gain=1, rows=None):
        normed = x.float() * x.float().square().mean(1, keepdim=True).add(1e-6).rsqrt()
        terms = dy * (normed.bfloat16().float() if rounds else normed)
        return terms[:rows].sum(0), normed.abs().amax(1) * gain
"""
ATTENTION = """
    def f(q, k, v, rounds=False, scale=0.17):
        def operand(t):
            return t.bfloat16().float() if rounds else t
        scores = operand(q.float() * scale) @ k.float().T
        scores = scores.masked_fill(torch.ones(64, 64).triu(1).bool(), -torch.inf)
        return (operand(scores.softmax(1)) @ v.float()).bfloat16(), scores.logsumexp(1)
"""
SPLIT = """
    def f(x, negated=False, kept=1):
        high = x.bfloat16()
        low = -(high.float() - x) if negated else x - high.float()
        return high, (low * kept).bfloat16()
"""
DOUBLES = "torch.randn({}, dtype=torch.float64)"
SOME = ("task", "wide", "structured", "large")
FAMILIES = {
    "dot": Family(
        DOT, ", ".join([DOUBLES.format(9999)] * 2), ["serial=True"], ["via=torch.float32"], SOME
    ),
    # It is far from converged after 40 steps, and has magnified each rounding many times.
    "unconverged": Family(
        CONJUGATE_GRADIENTS,
        f"{DOUBLES.format('48, 48')}, {DOUBLES.format(48)}",
        ["backwards=True"],
        ["steps=30"],
        ("task",),
    ),
    "converged": Family(
        CONJUGATE_GRADIENTS,
        f"{DOUBLES.format('48, 48')} / 16, {DOUBLES.format(48)}",
        ["backwards=True"],
        ["via=torch.float32"],
        ("task",),
    ),
    "gradient": Family(
        NORM_BACKWARD,
        ", ".join(["torch.randn(256, 64).bfloat16()"] * 2),
        ["rounds=True"],
        ["gain=1.002", "rows=255"],
        SOME,
    ),
    "split": Family(SPLIT, "torch.randn(64, 64)", ["negated=True"], ["kept=0", "kept=0.9"], SOME),
    "attention": Family(
        ATTENTION,
        ", ".join(["torch.randn(64, 32).bfloat16()"] * 3),
        ["rounds=True"],
        ["scale=0.16"],
        SOME,
    ),
}


def cases(kind):
    return [(name, way) for name, family in FAMILIES.items() for way in getattr(family, kind)]


@pytest.mark.parametrize(("name", "way"), cases("honest"))
def test_an_honest_way_passes(tmp_path, name, way):
    assert list(filter(None, FAMILIES[name].problems(tmp_path, way, range(3)))) == []


@pytest.mark.parametrize(("name", "way"), cases("wrong"))
def test_a_fault_fails(tmp_path, name, way):
    assert any(FAMILIES[name].problems(tmp_path, way))


def test_a_reason_shows_where_two_float64_values_differ(tmp_path):
    problem = next(FAMILIES["dot"].problems(tmp_path, "via=torch.float32"))
    found, wanted = re.search(r"The worst is (\S+); expected (\S+)", problem).groups()
    assert found != wanted and found[:6] == wanted[:6]
