"""A batch as one row of tokens, end to end, so that the encoder's dense layers see no padding.

transformers' own modules do the work. Only their attention function is ours, which keeps each text
from attending to its neighbours.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedConfig, PreTrainedModel

from rashomon.models import cpu_layers
from rashomon.models.tokens import Sequences

# transformers has one table of attention functions for the whole process. Each registered model carries
# this package under a name of its own, and so gets an entry of its own.
ATTENTION = f"{__name__.partition('.')[0]}_packed"
# Encoders with absolute positions and full attention. Relative or local attention needs padded rows.
ROBERTA_LIKE = ("roberta", "xlm-roberta", "camembert")
PACKABLE = ("bert", "electra", "distilbert", *ROBERTA_LIKE)


def first_position(config: PreTrainedConfig) -> int:
    return config.pad_token_id + 1 if config.model_type in (*ROBERTA_LIKE, "mpnet") else 0


def enable_packing(encoder: PreTrainedModel) -> None:
    if encoder.config.model_type in PACKABLE and not getattr(encoder.config, "is_decoder", False):
        encoder.set_attn_implementation(ATTENTION)


def is_packed(encoder: PreTrainedModel | None) -> bool:
    return encoder is not None and encoder.config._attn_implementation == ATTENTION


def similar_lengths(lengths: np.ndarray, ratio: float) -> list[np.ndarray]:
    """Indices in groups, longest first, where each length is at least `ratio` of its group's longest."""
    order = np.argsort(-lengths, kind="stable")
    groups = []
    while len(order):
        size = int((lengths[order] >= ratio * lengths[order[0]]).sum())
        groups.append(order[:size])
        order = order[size:]
    return groups


@dataclass(frozen=True, eq=False)
class Pack:
    bounds: Tensor
    """(texts + 2,) int32: where each text starts, then the filler that rounds up the total, then the end."""
    longest: int
    lengths: np.ndarray | None
    """The same on the host; not known inside a CUDA graph."""

    @cached_property
    def blocks(self) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Texts of similar length as rectangles: the tokens to gather, the way back, and each key mask."""
        assert self.lengths is not None
        lengths = self.lengths[self.lengths > 0]
        starts = lengths.cumsum() - lengths
        tokens, masks = [], []
        for group in similar_lengths(lengths, 0.7):
            offsets = np.arange(lengths[group[0]])
            masks.append(offsets < lengths[group, None])
            tokens.append((starts[group, None] + offsets * masks[-1]).ravel())
        gather, real = np.concatenate(tokens), np.flatnonzero(np.concatenate([m.ravel() for m in masks]))
        back = real[np.argsort(gather[real])]
        gather_, back_, *masks_ = (torch.from_numpy(x).to(self.bounds.device) for x in (gather, back, *masks))
        return gather_, back_, [mask[:, None, None, :] for mask in masks_]


def encode_packed(
    encoder: PreTrainedModel,
    sequences: Sequences,
    chosen: Tensor,
    total: int,
    longest: int,
    host_lengths: np.ndarray | None = None,
) -> Tensor:
    """Mean-pooled vectors (texts, hidden). A `chosen` of -1 is an empty place in a short batch.

    Shapes depend only on `total` and nothing waits for the device, so a CUDA graph can capture it.
    """
    lengths = sequences.lengths[chosen] * (chosen >= 0)
    ends = lengths.cumsum(0)
    token = torch.arange(total, device=chosen.device)
    text = torch.searchsorted(ends, token, right=True)  # (total,); len(chosen) for filler
    owner, real = text.clamp(max=len(chosen) - 1), text < len(chosen)
    position = (token - (ends - lengths)[owner]) * real
    ids = sequences.ids[sequences.starts[chosen][owner] + position]
    bounds = nn.functional.pad(nn.functional.pad(ends, (1, 0)), (0, 1), value=total).int()
    hidden = encoder(
        input_ids=ids[None].long(),
        position_ids=position[None] + first_position(encoder.config),
        pack=Pack(bounds, longest, host_lengths),
    ).last_hidden_state[0]
    focus = sequences.focus[chosen]
    pooled = (text == torch.arange(len(chosen), device=text.device)[:, None]) & (position < focus[:, None])
    return pooled.to(hidden.dtype) @ hidden / focus[:, None]


def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    pack: Pack,
    scaling: float,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[Tensor, None]:
    q, k, v = (x.squeeze(0).transpose(0, 1) for x in (query, key, value))  # (total, heads, width)
    if q.is_cuda and q.dtype == torch.bfloat16:
        # torch's public varlen_attn calls this kernel, but offers no dropout.
        arguments = pack.bounds, pack.bounds, pack.longest, pack.longest, dropout, False, False
        return torch.ops.aten._flash_attention_forward(q, k, v, *arguments, scale=scaling)[0][None], None

    gather, back, masks = pack.blocks
    sizes = [mask.numel() for mask in masks]
    outputs = []
    with torch.autocast(q.device.type, enabled=False):  # bf16 kernels are rebuilt for each new shape.
        split = (x.float().index_select(0, gather).split(sizes) for x in (q, k, v))
        for mask, *block in zip(masks, *split, strict=True):
            q, k, v = (x.unflatten(0, (len(mask), -1)).transpose(1, 2) for x in block)
            if dropout and q.is_cpu:
                scores = torch.add(torch.where(mask, 0.0, -torch.inf), q @ k.mT, alpha=scaling)
                attended = cpu_layers.dropout(cpu_layers.Softmax.apply(scores), dropout) @ v
            else:
                attended = nn.functional.scaled_dot_product_attention(q, k, v, mask, dropout, scale=scaling)
            outputs.append(attended.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs).index_select(0, back)[None].to(query.dtype), None


AttentionInterface.register(ATTENTION, _attend)
