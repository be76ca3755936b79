"""`nn.MultiheadAttention` as the products and the attention that it is made of."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional


def is_plain_attention(module: nn.Module, *arguments: Any, **named: Any) -> bool:
    if type(module) is not nn.MultiheadAttention:
        return False
    mask = named.get("attn_mask")
    return (
        module._qkv_same_embed_dim
        and module.bias_k is None
        and not module.add_zero_attn
        and len(arguments) == 3
        and all(x.dim() == 3 for x in arguments)
        and named.keys() <= {"attn_mask", "need_weights", "is_causal"}
        and (mask is None or mask.dim() == 2)
    )


def as_operators(
    module: Any,
    *inputs: Any,
    attn_mask: Any = None,
    need_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Any, Any]:
    """`is_causal` only describes the mask."""
    weights = module.in_proj_weight.chunk(3)
    biases = [None] * 3 if module.in_proj_bias is None else module.in_proj_bias.chunk(3)
    heads_first = (0, 2, 1, 3) if module.batch_first else (1, 2, 0, 3)
    projected: Any = map(functional.linear, inputs, weights, biases)
    query, key, value = (
        x.unflatten(-1, (module.num_heads, -1)).permute(heads_first) for x in projected
    )
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.zeros_like(attn_mask, dtype=query.dtype).masked_fill(
            attn_mask, -torch.inf
        )
    dropout = module.dropout * module.training
    heads = functional.scaled_dot_product_attention(query, key, value, attn_mask, dropout)
    joined = heads.permute([heads_first.index(d) for d in range(4)]).flatten(2)
    output = functional.linear(joined, module.out_proj.weight, module.out_proj.bias)
    if not need_weights:
        return output, None
    # Most callers drop these, and they are then never computed.
    scores = query @ key.transpose(-1, -2) * query.size(-1) ** -0.5
    return output, (scores if attn_mask is None else scores + attn_mask).softmax(-1).mean(1)
