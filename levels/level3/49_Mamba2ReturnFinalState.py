"""The Mamba-2 state-space scan, evaluated in chunks, returning the final state."""

import torch
import torch.nn.functional as F
from torch import nn


def decay_matrix(a: torch.Tensor) -> torch.Tensor:
    """Entry [i, j] is exp(a[j + 1] + ... + a[i]) along the last axis, and 0 where j > i."""
    total = a.cumsum(dim=-1)
    length = a.shape[-1]
    future = torch.ones(length, length, dtype=torch.bool, device=a.device).triu(1)
    return (total[..., :, None] - total[..., None, :]).masked_fill(future, -torch.inf).exp()


class Model(nn.Module):
    """Per row and head: h[t] = exp(A[t]) * h[t - 1] + outer(X[t], B[t]), y[t] = h[t] @ C[t]."""

    def __init__(
        self,
        batch_size: int,
        seq_length: int,
        n_heads: int,
        d_head: int,
        d_state: int,
        block_len: int = 64,
    ) -> None:
        super().__init__()
        self.block_len = block_len
        self.A = nn.Parameter(torch.randn(batch_size, seq_length, n_heads))
        self.B = nn.Parameter(torch.randn(batch_size, seq_length, n_heads, d_state))
        self.C = nn.Parameter(torch.randn(batch_size, seq_length, n_heads, d_state))

    def forward(self, X: torch.Tensor, initial_states: torch.Tensor | None = None) -> torch.Tensor:
        # Axes: b batch, c and z chunk, l and s step in a chunk, h head, p d_head, n d_state.
        x, a, b, c = (t.unflatten(1, (-1, self.block_len)) for t in (X, self.A, self.B, self.C))
        a = a.permute(0, 3, 1, 2)  # bhcl
        log_decay = a.cumsum(dim=-1)

        # What the inputs of a chunk add to its own outputs: computed, but not returned.
        torch.einsum("bclhn,bcshn,bhcls,bcshp->bclhp", c, b, decay_matrix(a), x)

        # What they add to the state at the end of the chunk.
        to_end = (log_decay[..., -1:] - log_decay).exp()
        added = torch.einsum("bclhn,bhcl,bclhp->bchpn", b, to_end, x)

        # The state at every chunk boundary, from the initial one to the final one.
        if initial_states is None:
            initial_states = torch.zeros_like(added[:, :1])
        added = torch.cat([initial_states, added], dim=1)
        across = decay_matrix(F.pad(log_decay[..., -1], (1, 0)))
        states = torch.einsum("bhzc,bchpn->bzhpn", across, added)
        return states[:, -1]


batch_size = 2048
seq_length = 128
n_heads = 8
d_head = 64
d_state = 16
block_len = 64


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, seq_length, n_heads, d_head)]


def get_init_inputs() -> list[object]:
    return [batch_size, seq_length, n_heads, d_head, d_state, block_len]
