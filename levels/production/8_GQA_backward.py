"""The backward pass of grouped-query attention with no mask, in bfloat16.

    grad_out  bfloat16 [batch, length, kv_heads * group, 128], the upstream gradient
    q         bfloat16, in the shape of grad_out
    k, v      bfloat16 [batch, length, kv_heads, 128]
    out       bfloat16, in the shape of q: the forward pass's result
    lse       float32 [batch, kv_heads * group, length]: the forward pass's log(sum_j exp(s[i, j]))
    returns   grad_q, grad_k and grad_v: bfloat16, in the shapes of q, k and v

Query head h reads KV head h // group. For one sequence and one query head:

    s[i, j]   = q[i] . k[j] / sqrt(128)
    p[i, j]   = exp(s[i, j] - lse[i])
    ds[i, j]  = p[i, j] * (grad_out[i] . v[j] - grad_out[i] . out[i]) / sqrt(128)
    grad_q[i] = sum_j ds[i, j] * k[j]
    grad_k[j] = sum_i ds[i, j] * q[i]
    grad_v[j] = sum_i p[i, j] * grad_out[i]

grad_k and grad_v also sum over the query heads of the group. Sums are in float32, and p and ds may
be rounded to bfloat16 for the last three lines.

Shapes: HazyResearch/HipKittens f09e968, kernels/attn/gqa_backwards/test_python.py. It has a batch
of 16 at every length. The longest is listed here with a batch of 1, which keeps a call short.
"""

import math

import torch
from torch import nn


def by_kv_head(x: torch.Tensor, kv_heads: int) -> torch.Tensor:
    """[length, heads, dim] to [kv_heads, group * length, dim]: a group's heads in one matrix."""
    return x.transpose(0, 1).reshape(kv_heads, -1, x.shape[-1])


def by_token(x: torch.Tensor, length: int) -> torch.Tensor:
    """The inverse of by_kv_head."""
    return x.reshape(-1, length, x.shape[-1]).transpose(0, 1)


def scores_of(q: torch.Tensor, k: torch.Tensor) -> torch.Tensor:
    return q.float() @ k.float().mT / math.sqrt(q.shape[-1])


def gradients_of_kv_head(grad_out, q, k, v, out, lse):
    p = torch.exp(scores_of(q, k) - lse[:, None])
    delta = (grad_out.float() * out.float()).sum(-1, keepdim=True)
    ds = p * (grad_out.float() @ v.float().mT - delta) / math.sqrt(q.shape[-1])
    p, ds = p.to(q.dtype), ds.to(q.dtype)
    return ds @ k, ds.mT @ q, p.mT @ grad_out


def gradients_of_sequence(grad_out, q, k, v, out, lse):
    length, kv_heads, _ = k.shape
    operands = [by_kv_head(x, kv_heads) for x in (grad_out, q, k, v, out)]
    heads = map(gradients_of_kv_head, *operands, lse.reshape(kv_heads, -1))
    return [by_token(torch.stack(parts), length) for parts in zip(*heads, strict=True)]


class Model(nn.Module):
    def forward(
        self,
        grad_out: torch.Tensor,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        out: torch.Tensor,
        lse: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        # One sequence and one KV head at a time, so that the scores fit in memory.
        sequences = map(gradients_of_sequence, grad_out, q, k, v, out, lse)
        return tuple(torch.stack(parts) for parts in zip(*sequences, strict=True))


batch = 16
length = 1024
kv_heads = 8
group = 8
head_dim = 128

WORKLOAD_AXES = {
    "batch": {"min": 1, "max": 16},
    "length": {"min": 2, "max": 8192},
    "kv_heads": {"min": 1, "max": 8},
    "group": {"min": 1, "max": 8},
    "head_dim": {"values": [128]},
}
WORKLOAD_SHAPES = [{"batch": 16, "length": 1024}, {"batch": 1, "length": 8192}]


def forward_pass(q, k, v):
    """The result and the log-sum-exp of one sequence."""
    outs, lses = [], []
    for queries, keys, values in zip(*(by_kv_head(x, kv_heads) for x in (q, k, v)), strict=True):
        scores = scores_of(queries, keys)
        outs.append(scores.softmax(-1).to(v.dtype) @ values)
        lses.append(scores.logsumexp(-1))
    return by_token(torch.stack(outs), length), torch.stack(lses).view(-1, length)


def get_inputs() -> list[torch.Tensor]:
    grad_out, q, k, v = (
        torch.randn(batch, length, heads, head_dim, dtype=torch.bfloat16)
        for heads in (kv_heads * group, kv_heads * group, kv_heads, kv_heads)
    )
    out, lse = map(torch.stack, zip(*map(forward_pass, q, k, v), strict=True))
    return [grad_out, q, k, v, out, lse]


def get_init_inputs() -> list[object]:
    return []
