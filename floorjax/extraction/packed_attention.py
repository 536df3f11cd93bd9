"""Attention inside each of many short sequences that lie end to end, as in Omni's audio and vision encoders.

Without FlashAttention, transformers makes one call for each sequence. Here those of one length share a call.
"""

import functools
from typing import Any

import torch
import transformers

_NAME = "floorjax_like_flash"  # only an implementation with "flash" in its name is given the sequences' edges


def use_packed_attention(*encoders: torch.nn.Module) -> None:
    """Makes these encoders of a transformers model use it."""
    transformers.AttentionInterface.register(_NAME, packed_attention)
    for encoder in encoders:
        encoder.config._attn_implementation = _NAME  # type: ignore[union-attr]


def packed_attention(
    _: torch.nn.Module, *parts: torch.Tensor, scaling: float, cu_seq_lens_q: torch.Tensor, **__: Any
) -> tuple[torch.Tensor, None]:
    """From queries, keys and values (1, heads, tokens, width) and the sequences' edges, (1, tokens, heads, width)."""
    by_token = [part[0].transpose(0, 1) for part in parts]
    result = by_token[0].new_empty(by_token[0].shape)
    for places in _places_by_length(tuple(cu_seq_lens_q.tolist()), result.device):
        queries, keys, values = (part[places].transpose(1, 2) for part in by_token)
        attended = torch.nn.functional.scaled_dot_product_attention(queries, keys, values, scale=scaling)
        result[places] = attended.transpose(1, 2)
    return result[None], None


@functools.lru_cache(maxsize=64)
def _places_by_length(edges: tuple[int, ...], device: torch.device) -> list[torch.Tensor]:
    """For each length, the (sequences, length) places of their tokens."""
    starts, lengths = torch.tensor(edges[:-1]), torch.tensor(edges).diff()
    return [(starts[lengths == size, None] + torch.arange(size)).to(device) for size in lengths.unique().tolist()]
