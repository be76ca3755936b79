"""Linear attention by the delta rule, with a decay for each channel (Kimi Delta Attention).

    q, k, v, gate  bfloat16 [sequences, length, heads, 128]
    beta           bfloat16 [sequences, length, heads]
    log_rate       float32 [heads]
    gate_bias      float32 [heads, 128]
    state          float32 [sequences, heads, 128, 128], indexed by key channel, then value channel
    returns        out, bfloat16 in the shape of v, and the last state, float32 in that of state

Each head of each sequence starts with S = state. For each token in turn:

    q, k  = q / sqrt(q . q + 1e-6), k / sqrt(k . k + 1e-6)
    decay = exp(-5 * sigmoid(exp(log_rate) * (gate + gate_bias)))
    S     = diag(decay) S
    u     = sigmoid(beta) * (v - S^T k)
    S     = S + k u^T
    out   = S^T q / sqrt(128)

All arithmetic is in float32, and only out is rounded to bfloat16. The input state is not changed.
The reference solves for the u of 16 tokens at once, which gives the same result in fewer steps.

Shapes (Kimi-K3): AMD-AGI/AgentKernelArena d6f7c8a,
tasks/image_kernel/mi355x_vllm_triton_kda_linear_attn_kimi_k3/session_cases.json.
"""

import math

import torch
from torch import nn


def unit(x: torch.Tensor) -> torch.Tensor:
    return x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6)


def in_chunks(x: torch.Tensor) -> torch.Tensor:
    """[sequences, length, heads, dim] to [chunks, sequences, heads, tokens, dim].

    Zeros fill the last chunk, and leave the state as it is. Over 16 tokens a channel decays by at
    most exp(-80), whose inverse float32 still holds.
    """
    tokens = min(16, x.shape[1])
    padded = nn.functional.pad(x, (0, 0, 0, 0, 0, -x.shape[1] % tokens))
    return padded.unflatten(1, (-1, tokens)).permute(1, 0, 3, 2, 4)


class Model(nn.Module):
    def forward(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        gate: torch.Tensor,
        beta: torch.Tensor,
        log_rate: torch.Tensor,
        gate_bias: torch.Tensor,
        state: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        log_decay = -5 * torch.sigmoid(log_rate.exp()[:, None] * (gate + gate_bias))
        decay = in_chunks(log_decay).cumsum(-2).exp()  # From the start of the chunk.
        queries, keys, values, rates = (
            in_chunks(x.to(state.dtype)) for x in (q, k, v, beta[..., None])
        )
        queries, keys, rates = unit(queries) * decay, unit(keys), rates.sigmoid()
        reading, writing = keys * decay, keys / decay

        # A token's u depends on those of the tokens before it in its chunk: a triangular system.
        coupling = (rates * reading @ writing.mT).tril(-1)
        mixing = torch.linalg.solve_triangular(
            coupling, torch.diag_embed(rates[..., 0]), upper=False, unitriangular=True
        )
        scores = (queries @ writing.mT).tril()
        whole_decay = decay[..., -1:, :].mT
        writing = writing.mT * whole_decay

        outs = []
        for chunk in range(len(keys)):
            u = mixing[chunk] @ (values[chunk] - reading[chunk] @ state)
            outs.append(queries[chunk] @ state + scores[chunk] @ u)
            state = whole_decay[chunk] * state + writing[chunk] @ u
        out = torch.cat(outs, dim=2).transpose(1, 2)[:, : q.shape[1]] / math.sqrt(q.shape[-1])
        return out.to(v.dtype).contiguous(), state


sequences = 62
length = 1
heads = 12
head_dim = 128

WORKLOAD_AXES = {
    "sequences": {"min": 1, "max": 64},
    "length": {"min": 1, "max": 8192},
    "heads": {"min": 1, "max": 12},
    "head_dim": {"values": [128]},
}
WORKLOAD_SHAPES = [
    {"name": "decode", "sequences": 62, "length": 1},
    {"name": "prefill", "sequences": 1, "length": 7211},
]
WORKLOAD_CONSTRAINTS = ["sequences * length <= 16384"]


def get_inputs() -> list[torch.Tensor]:
    q, k, v, gate = (
        torch.randn(sequences, length, heads, head_dim, dtype=torch.bfloat16) for _ in range(4)
    )
    beta = torch.randn(sequences, length, heads, dtype=torch.bfloat16)
    log_rate = torch.randn(heads).tanh() / 2
    # So that some channels remember for a few tokens, and some for hundreds.
    gate_bias = 2 * torch.randn(heads, head_dim) - 5
    state = torch.randn(sequences, heads, head_dim, head_dim)
    return [q, k, v, gate, beta, log_rate, gate_bias, state]


def get_init_inputs() -> list[object]:
    return []
