"""A batch as one row of tokens, end to end, so that the encoder's dense layers see no padding.

transformers' own modules do the work. Only their attention function is ours, which keeps each text from
attending to its neighbours. Texts of 3 and 2 tokens, in a row that is rounded up to 8, lie like this:

    text      0 0 0 1 1 2 2 2      The last "text" is filler, which nothing reads.
    position  0 1 2 0 1 0 0 0
    bounds    0     3   5     8

This file holds the two private APIs that encoders need: the name of a model's attention function in
transformers, and torch's variable-length FlashAttention kernel.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel

from rashomon.models.encoders.blocks import Blocks, arrange_in_blocks, attention_in_blocks, is_near
from rashomon.models.encoders.family import family_of
from rashomon.models.tokens import Sequences

# transformers has one table of attention functions for the whole process. Each registered model carries
# this package under a name of its own, and so gets an entry of its own.
ATTENTION = f"{__name__.partition('.')[0]}_packed"


def enable_packing(encoder: PreTrainedModel) -> None:
    """From now on the encoder must be called through `encode_packed`."""
    encoder.set_attn_implementation(ATTENTION)


def disable_packing(encoder: PreTrainedModel) -> None:
    """From now on the encoder takes padded batches, and attends by plain operators that ONNX has too."""
    encoder.set_attn_implementation("eager")


def is_packed(encoder: PreTrainedModel | None) -> bool:
    """Whether the encoder takes packed rows. None stands for a frozen encoder, which is not run at all."""
    return encoder is not None and encoder.config._attn_implementation == ATTENTION


def encode_packed(
    encoder: PreTrainedModel,
    sequences: Sequences,
    chosen: Tensor,
    total: int,
    longest: int,
    host_lengths: np.ndarray | None = None,
) -> Tensor:
    """Mean-pooled vectors (texts, hidden).

    Shapes depend only on `total`, and nothing waits for the device, so a CUDA graph can capture this.

    Args:
        encoder: One for which `is_packed` holds.
        sequences: The tokens of all texts, on the encoder's device.
        chosen: (texts,) Which sequences to encode. -1 is an empty place in a short batch.
        total: The length of the row, which is at least the chosen sequences' lengths together.
        longest: A length that neither a chosen sequence nor the filler exceeds.
        host_lengths: (texts + 1,) The lengths of the chosen sequences, then of the filler. They are
            needed everywhere but on a GPU in bf16.
    """
    texts = len(chosen)
    lengths = sequences.lengths[chosen].where(chosen >= 0, 0)  # (texts,)
    ends = lengths.cumsum(0)
    starts = ends - lengths

    # For each place in the row, all (total,): whose token it holds, and which one.
    place = torch.arange(total, device=chosen.device)
    text = torch.searchsorted(ends, place, right=True)
    is_real = text < texts
    owner = text.clamp(max=texts - 1)  # The filler repeats the last text's first token.
    position = (place - starts[owner]).where(is_real, 0)
    source = sequences.starts[chosen][owner] + position  # Where the token is in `sequences`.

    bounds = nn.functional.pad(ends, (1, 0), value=0)
    bounds = nn.functional.pad(bounds, (0, 1), value=total)
    states = None if sequences.states is None else sequences.states.index_select(0, source)[None]
    pack = Pack(bounds.int(), encoder.config.num_attention_heads, longest, host_lengths, states)
    output = encoder(
        input_ids=sequences.ids[source][None].long(),
        position_ids=position[None] + family_of(encoder).first_position(encoder.config),
        pack=pack,  # transformers hands this on to `_attend`.
        **token_types(encoder, sequences, source[None]),
    )
    hidden = output.last_hidden_state[0]  # (total, hidden)

    # One matrix product sums each text's tokens. A scatter would add them in no fixed order on a GPU.
    belongs = text == torch.arange(texts, device=chosen.device)[:, None]  # (texts, total)
    is_pooled = belongs & sequences.pooled[source]
    with torch.autocast(chosen.device.type, enabled=False):  # A long text's sum would overflow in fp16.
        sums = is_pooled.to(hidden.dtype) @ hidden  # (texts, hidden)
    return sums / sequences.focus[chosen, None].clamp(min=1)


def token_types(encoder: PreTrainedModel, sequences: Sequences, source: Tensor) -> dict[str, Tensor]:
    """The encoder's argument for the types of the tokens at `source`, if it can tell two types apart."""
    if sequences.types is None or not reads_token_types(encoder):
        return {}
    return {"token_type_ids": sequences.types[source].long()}


def reads_token_types(encoder: PreTrainedModel) -> bool:
    """Some encoders take no such argument, and GPT-2 would look the types up among its words."""
    return getattr(encoder.config, "type_vocab_size", 0) >= 2


@dataclass(frozen=True, eq=False)
class Pack:
    """Where the texts lie in a packed row. All the layers of one pass share it."""

    bounds: Tensor
    """(texts + 2,) int32: where each text starts, then where the filler starts, then the row's end."""
    heads: int
    longest: int
    lengths: np.ndarray | None
    """(texts + 1,) The differences of `bounds`, on the host. They are not known inside a CUDA graph."""
    states: Tensor | None = None
    """(1, total, hidden): the output of the encoder's frozen layers, if it has any."""

    @cached_property
    def blocks(self) -> Blocks:
        assert self.lengths is not None
        return arrange_in_blocks(self.lengths[self.lengths > 0], self.heads, self.bounds.device)

    @cached_property
    def runs(self) -> list[tuple[int, int]]:
        """For each stretch of equally long texts in the row: how many they are, and how long."""
        assert self.lengths is not None
        return [(len(list(run)), length) for length, run in groupby(self.lengths.tolist()) if length > 0]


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
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Attention within each text, as transformers calls it in every layer.

    `query`, `key` and `value` are (1, heads, total, width), and the result is (1, total, heads, width).
    transformers makes no `attention_mask` for an attention function that it does not know. In a layer with
    local attention, a token sees those that are fewer than `sliding_window` places away on either side.
    """
    query, key, value = (x.squeeze(0).transpose(0, 1) for x in (query, key, value))  # (total, heads, width)
    reach = None if sliding_window is None else sliding_window - 1
    if query.is_cuda and query.dtype == torch.bfloat16:
        attended = _flash_attention(query, key, value, pack, scaling, dropout, reach)
    elif query.is_cpu and not module.training and not torch.is_autocast_enabled("cpu"):
        attended = attention_in_runs(query, key, value, pack.runs, scaling, reach)
    else:
        attended = attention_in_blocks(query, key, value, pack.blocks, scaling, dropout, reach)
    return attended[None], None


AttentionInterface.register(ATTENTION, _attend)


def _flash_attention(
    query: Tensor, key: Tensor, value: Tensor, pack: Pack, scaling: float, dropout: float, reach: int | None
) -> Tensor:
    """Takes and gives (total, heads, width). Each text costs only what its own length costs."""
    # torch's public varlen_attn calls this kernel, but offers no dropout.
    attended, *_ = torch.ops.aten._flash_attention_forward(
        query,
        key,
        value,
        cum_seq_q=pack.bounds,
        cum_seq_k=pack.bounds,
        max_q=pack.longest,
        max_k=pack.longest,
        dropout_p=dropout,
        is_causal=False,
        return_debug_mask=False,
        scale=scaling,
        window_size_left=reach,
        window_size_right=reach,
    )
    return attended


def attention_in_runs(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    runs: list[tuple[int, int]],
    scaling: float | None = None,
    reach: int | None = None,
) -> Tensor:
    """Takes and gives (total, heads, width).

    Prediction sorts texts by length, so a row has few runs. Each is a rectangle as it lies, with nothing to
    copy and no padding to mask.
    """
    _, heads, width = query.shape
    outputs = []
    end = 0
    for texts, length in runs:
        start, end = end, end + texts * length
        rectangles = (x[start:end].view(texts, length, heads, width) for x in (query, key, value))
        q, k, v = (x.transpose(1, 2) for x in rectangles)  # (texts, heads, length, width)
        mask = None if reach is None else is_near(length, reach, q.device)
        attended = nn.functional.scaled_dot_product_attention(q, k, v, mask, scale=scaling)
        outputs.append(attended.transpose(1, 2).flatten(0, 1))  # (texts * length, heads, width)
    return outputs[0] if len(outputs) == 1 else torch.cat(outputs)
