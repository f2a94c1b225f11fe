"""Attention for encoder-decoders in which several decoder rows read one encoder row, without copying it."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

NAME = "shared_source"


def shared_source_attention(
    _module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    position_bias: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """query [sources * readers, heads, tokens, size] and key [sources, heads, length, size]."""
    rows, heads, tokens, size = query.shape
    sources, length = len(key), key.shape[2]
    if rows > sources:  # cross-attention has no order among its queries, so the readers line up as one row
        query = query.unflatten(0, (sources, -1)).transpose(1, 2).flatten(2, 3)
        position_bias = None
    terms = [term for term in (position_bias, attention_mask) if term is not None]
    bias = sum(terms[1:], terms[0]) if terms else query.new_zeros(())
    scale = size**-0.5 if scaling is None else scaling
    if query.is_cuda:
        output = nn.functional.scaled_dot_product_attention(query, key, value, bias if terms else None, scale=scale)
    else:  # in bf16, the fused CPU kernel is slower than two matrix products
        bias = bias.expand(*query.shape[:3], length).flatten(0, 1)
        scores = torch.baddbmm(bias, query.flatten(0, 1), key.flatten(0, 1).mT, alpha=scale)
        output = (scores.softmax(-1) @ value.flatten(0, 1)).unflatten(0, (sources, heads))
    return output.transpose(1, 2).reshape(rows, tokens, heads, size), None


def share_sources(net: nn.Module) -> None:
    AttentionInterface.register(NAME, shared_source_attention)
    AttentionMaskInterface.register(NAME, eager_mask)
    for module in net.modules():
        if hasattr(module, "config"):
            module.config._attn_implementation = NAME  # type: ignore[union-attr]
        if getattr(module, "has_relative_attention_bias", False):
            _remember_position_bias(module)


def _remember_position_bias(module: Any) -> None:
    """T5 works out its bias anew for each pass, in a layout that is slow to add."""
    compute, longest = module.compute_bias, torch.empty(0, 0, 0, 0)

    def compute_bias(queries: int, keys: int, *arguments: Any, **options: Any) -> Tensor:
        nonlocal longest
        if max(queries, keys) > longest.shape[-1]:
            longest = compute(max(queries, keys), max(queries, keys), *arguments, **options).contiguous()
        return longest[:, :, :queries, :keys]

    module.compute_bias = compute_bias
