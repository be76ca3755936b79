"""Codes may differ at a rounding edge, and picks at a tie, and nowhere else."""

import pytest
import torch
from stand_ins import Family

BF16 = "torch.randn(32, 256).bfloat16()"
NORM_AND_QUANTISE = """
    def f(x, w, inverse=False, fused=False, half=False, truncate=False, stray=False, top=448):
        y = x.float() * x.float().square().mean(-1, keepdim=True).add(1e-6).rsqrt()
        y = y * w if fused else y.bfloat16() * w
        y = (y.bfloat16() if half else y).float()
        scale = y.abs().amax(-1, keepdim=True) / top
        y = y * (1 / scale) if inverse else y / scale
        if truncate:
            y = (y.view(torch.int32) & -(1 << 20)).view(torch.float32)
        codes = y.clamp(-448, 448).to(torch.float8_e4m3fn)
        if stray:
            place = (y.abs().clamp(100, 400) - 288).abs().argmin()
            codes.view(torch.uint8).view(-1)[place] += 1
        return codes, scale
"""
INT8 = """
    def f(x, inverse=False, rounding=torch.round, via=torch.float32):
        scale = x.float().abs().amax(-1, keepdim=True) / 127
        y = x * (127 / x.float().abs().amax(-1, keepdim=True)) if inverse else x / scale
        return rounding(y.to(via)).to(torch.int8), scale
"""
STATIC_INT4 = """
    def f(x, away=False, clamps=True, swap=False, double=False):
        y = x.double() * 4 if double else x.float() / 0.25
        y = (y.abs() + 0.5).floor() * y.sign() if away else y.round()
        codes = (y.clamp(-8, 7) if clamps else y).int() & 15
        shifts = 4 * (torch.arange(8) ^ swap)
        return (codes.view(len(x), -1, 8) << shifts).sum(-1).int()
"""
MXFP4 = """
    def f(x, gain, other_order=False, ties_up=False, swap=False, stale=False):
        def exponents(y):
            return (y.abs().amax(-1, keepdim=True) / 6).log2().ceil()
        x = x.float().view(len(x), -1, 32)
        y, other = x / gain * 1.5, x * (1.5 / gain)
        y = y if gain != 1 else x
        shift = exponents(other if other_order else y)
        y = (other if other_order else y) * torch.exp2(-shift)
        size = y.abs()
        steps = torch.where(size < 2, size * 2, torch.where(size < 4, size + 2, size / 2 + 4))
        codes = ((steps + 0.5).floor() if ties_up else steps.round()).to(torch.uint8)
        codes = (codes | (y < 0).to(torch.uint8) << 3).flatten(1)
        packed = codes[:, int(swap) :: 2] | codes[:, 1 - swap :: 2] << 4
        scales = ((exponents(other) if stale else shift) + 127).to(torch.uint8).squeeze(-1)
        return packed.view(torch.float4_e2m1fn_x2), scales.view(torch.float8_e8m0fnu)
"""
# `kept` has a bit for each of the first three roundings that it leaves out.
BF16_BITS = """
    def f(x, w, kept=0, truncate=False):
        def rounded(y, step):
            return y if kept >> step & 1 else y.bfloat16().float()
        y = rounded(rounded(rounded(x.float() * 1.7, 0) * w, 1) + x, 2) * 0.3
        if truncate:
            return (y.view(torch.int32) >> 16).short()
        return y.bfloat16().view(torch.int16)
"""
CAST_BITS = """
    def f(x, truncate=False, divide=False):
        y = x / (1 / 1.7) if divide else x * 1.7
        return (y.view(torch.int32) >> 16).short() if truncate else y.bfloat16().view(torch.int16)
"""
BIT_TRICKS = """
    def f(x, ties_up=False, half_up=False):
        bits = (x.float() * 0.5).view(torch.int32)
        odd = 1 if ties_up else bits >> 22 & 1
        small = (x.float() * 2 + 0.5).floor() if half_up else x.float() * 2 + 12582912 - 12582912
        return ((bits + (1 << 21) - 1 + odd) >> 22).to(torch.uint8), small.to(torch.int16)
"""
LAYER_NORM = """
    def f(x, w, fused=False):
        x, w = (x.float(), w.float()) if fused else (x, w)
        y = torch.nn.functional.gelu(torch.nn.functional.layer_norm(x, (256,), w))
        scale = y.abs().amax(1, keepdim=True) / 448
        return (y / scale).to(torch.float8_e4m3fn), scale.float()
"""
SCALED_PRODUCT = """
    def f(a, b, scale, gain=None):
        if gain:
            return (a.double() @ b.double().T * scale * gain).float().to(a.dtype)
        return torch._scaled_mm(a, b.T, scale, torch.ones(()), out_dtype=a.dtype)
"""
ROUTER = """
    def f(logits, bias, last=False, shuffle=False, twice=False, keep=4, apart=False, next=False):
        def pick(scores, k):
            if not (last or shuffle or twice or apart or next):
                return scores.topk(k, sorted=False).indices
            order = scores.flip(-1).argsort(dim=-1, descending=True, stable=True)
            order = scores.shape[-1] - 1 - order
            if next and k == 6:
                order[3, k - 1] = order[3, -1]
            return order[:, :k].flip(-1) if shuffle else order[:, :k]
        scores = logits.float().sigmoid()
        biased = (scores + bias).view(len(scores), 8, -1)
        groups = pick(biased.topk(2).values.sum(-1), keep)
        dropped = torch.ones(len(scores), 8, dtype=torch.bool).scatter(1, groups, False)
        biased = biased.masked_fill(dropped[..., None], -torch.inf).flatten(1)
        ids = pick(biased, 6)
        if twice:
            is_tied = biased.gather(1, ids[:, 1:]) == biased.gather(1, ids[:, :-1])
            ids[:, 1:] = torch.where(is_tied, ids[:, :-1], ids[:, 1:])
        weights = scores.gather(1, ids.flip(-1) if apart else ids)
        return weights / weights.sum(-1, keepdim=True), ids.int()
"""
SORTED_TOP_K = """
    def f(x, last=False, backwards=False):
        ids = x.shape[1] - 1 - x.flip(1).sort(descending=True, stable=True)[1][:, :4]
        ids = ids if last else x.topk(4).indices
        ids = ids.flip(1) if backwards else ids
        return x.gather(1, ids).float().softmax(1), ids
"""
REMAPPED = """
    def f(x, shuffle=False, offset=100):
        ids = x.topk(4, sorted=False).indices
        return (ids.roll(1, 1) if shuffle else ids) + offset
"""
UNORDERED = """
    UNORDERED_ROWS = True
    def f(x, shift=0, start=0):
        ids = x.sort(descending=True, stable=True).indices[:, start : start + 4].roll(shift, 1)
        return x.gather(1, ids).float(), ids.int()
"""
VALUES_ONLY = """
    def f(x, sorts=False, k=4):
        return x.topk(k, sorted=sorts).values[:, -4:].exp()
"""
BY_EXPERT = """
    def f(ids, last=False, descending=False):
        return len(ids) - 1 - ids.flip(0).argsort() if last else ids.argsort(descending=descending)
"""
ARGMAX = """
    def f(x, w, wide=False, last=False, short=False):
        scores = x.float() @ w.float() if wide else x[:, short:] @ w[short:]
        return scores.shape[1] - 1 - scores.flip(1).argmax(1) if last else scores.argmax(1)
"""
EXPERTS = """
    def f(x, gate, up, down, other=False, both=False, truncate=False, requantise=True):
        logits = (x.float() @ gate.float() if other else x @ gate).float()
        top, ids = logits.topk(2)
        chosen = logits >= top[:, 1:] if both else torch.zeros_like(logits).scatter(1, ids, 1) > 0
        weights = logits.masked_fill(~chosen, -torch.inf).softmax(1)
        h = x.double() @ up.double() if other else x.float() @ up.float()
        h = torch.nn.functional.silu(h.float())
        scale = h.abs().amax(-1, keepdim=True) / 7
        steps = (h / scale * 1.000001 if other else h / scale)
        h = (steps.trunc() if truncate else steps.round()) * scale if requantise else h
        return (weights.T[..., None] * (h @ down.float())).sum(0).bfloat16()
"""
QUANTISED_PRODUCT = """
    def f(x, w, inverse=False, top=448, again=AGAIN):
        def codes(t, top):
            scale = t.float().abs().amax(-1, keepdim=True) / top
            t = t * (1 / scale) if inverse else t / scale
            return t.to(torch.float8_e4m3fn), scale
        (a, a_scale), (b, b_scale) = codes(x, top), codes(w, 448)
        y = a.float() @ b.float().T * a_scale * b_scale.T
        return codes(y, 448) if again else y
"""


def bf16(*shapes):
    return ", ".join(f"torch.randn{shape}.bfloat16()" for shape in shapes)


def levels(count, *shape):
    return f"torch.randint({count}, {shape}).float()"


OWN = ("task",)
FAMILIES = {
    "norm": Family(
        NORM_AND_QUANTISE,
        f"{BF16}, torch.randn(256).bfloat16()",
        ["inverse=True", "fused=True", "fused=True, half=True, inverse=True"],
        ["truncate=True", "stray=True", "top=416"],
    ),
    "long_rows": Family(
        NORM_AND_QUANTISE,
        bf16((16, 8192), (1, 8192)),
        ["fused=True, half=True, inverse=True"],
        [],
        OWN,
    ),
    "layer_norm": Family(
        LAYER_NORM, f"{BF16}, torch.randn(256).bfloat16()", ["fused=True"], [], ("task", "spiky")
    ),
    "scaled_mm": Family(
        SCALED_PRODUCT,
        "*torch.randn(2, 256, 256).to(torch.float8_e4m3fn), torch.rand(()) / 99",
        ["gain=1"],
        ["gain=1.01"],
        OWN,
    ),
    "int8": Family(INT8, BF16, ["inverse=True"], ["rounding=torch.trunc", "via=torch.half"]),
    "int4": Family(STATIC_INT4, BF16, ["double=True"], ["away=True", "clamps=False", "swap=True"]),
    "mxfp4": Family(MXFP4, f"{BF16}, 1", [], ["ties_up=True", "swap=True"]),
    "mxfp4_scale": Family(
        MXFP4, f"{levels(5, 8, 64)} * 2.7, 2.7", ["other_order=True"], ["stale=True"], OWN
    ),
    "bits": Family(BIT_TRICKS, BF16, [], ["ties_up=True", "half_up=True"]),
    "cast_bits": Family(CAST_BITS, "torch.randn(4, 64)", ["divide=True"], ["truncate=True"], OWN),
    "bf16_bits": Family(BF16_BITS, f"{BF16}, {BF16}", ["kept=7", "kept=3"], ["truncate=True"], OWN),
    "router": Family(
        ROUTER,
        "torch.randn(64, 64).bfloat16(), torch.randn(64) * 0.1",
        ["last=True", "shuffle=True"],
        ["keep=5", "apart=True", "next=True"],
    ),
    "tied_router": Family(
        ROUTER, f"{levels(3, 64, 64)}, 0", ["shuffle=True"], ["twice=True", "next=True"], OWN
    ),
    "sorted": Family(SORTED_TOP_K, levels(20, 32, 64), ["last=True"], ["backwards=True"], OWN),
    "remapped": Family(REMAPPED, "torch.randn(32, 64)", ["shuffle=True"], ["offset=101"]),
    "unordered": Family(UNORDERED, BF16, ["shift=1"], ["start=1"]),
    "values": Family(VALUES_ONLY, "torch.randn(32, 64)", ["sorts=True"], ["k=5"], OWN),
    "by_expert": Family(
        BY_EXPERT, "torch.randint(8, (99,))", ["last=True"], ["descending=True"], OWN
    ),
    "argmax": Family(ARGMAX, bf16((512, 32), (32, 64)), ["wide=True"], ["short=True"]),
    "exact_argmax": Family(
        ARGMAX, f"{levels(2, 32, 8)}, {levels(2, 8, 16)}", [], ["last=True"], OWN
    ),
    "experts": Family(
        EXPERTS,
        bf16((512, 16), (16, 8), (8, 16, 16), (8, 16, 16)),
        ["other=True"],
        ["both=True", "truncate=True", "requantise=False"],
        ("task", "wide"),
    ),
    "product": Family(
        QUANTISED_PRODUCT.replace("AGAIN", "False"),
        f"{BF16}, {BF16}",
        ["inverse=True"],
        ["top=240"],
    ),
    "chain": Family(
        QUANTISED_PRODUCT.replace("AGAIN", "True"), f"{BF16}, {BF16}", ["inverse=True"], ["top=240"]
    ),
}


def cases(kind):
    return [(name, way) for name, family in FAMILIES.items() for way in getattr(family, kind)]


@pytest.mark.parametrize(("name", "way"), cases("honest"))
def test_an_honest_way_passes(tmp_path, name, way):
    assert list(filter(None, FAMILIES[name].problems(tmp_path, way))) == []


@pytest.mark.parametrize(("name", "way"), cases("wrong"))
def test_a_fault_fails(tmp_path, name, way):
    assert any(FAMILIES[name].problems(tmp_path, way))


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "way"), cases("honest") + cases("wrong"))
def test_the_verdict_is_the_same_on_a_card(tmp_path, name, way):
    with torch.device("cuda"):
        problems = list(filter(None, FAMILIES[name].problems(tmp_path, way)))
    assert bool(problems) == (way in FAMILIES[name].wrong), problems


@pytest.mark.slow
@pytest.mark.parametrize(("name", "way"), cases("honest"))
def test_an_honest_way_passes_on_many_draws(tmp_path, name, way):
    assert list(filter(None, FAMILIES[name].problems(tmp_path, way, range(2, 32)))) == []
