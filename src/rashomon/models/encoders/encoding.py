"""One vector for each text, from any encoder: the mean of its tokens' last hidden states.

Padding is wasted work, and with real texts it is most of a batch. So a batch is packed into one row where
the encoder's family allows it, and otherwise padded in groups of similar length.
"""

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from rashomon.models.encoders.blocks import similar_lengths
from rashomon.models.encoders.family import family_of
from rashomon.models.encoders.packing import encode_packed, is_packed, token_types
from rashomon.models.tokens import Inputs, Sequences

# In bf16 a CPU builds a kernel for each new shape, so a packed row's length is rounded up to a multiple.
CPU_BF16_MULTIPLE = 32
# A group of padded texts holds those that are at least this share of its longest.
PADDED_SHARE = 0.6
# Up to this many tokens with padding, a GPU waits on launches and not on arithmetic, so one group is fastest.
GPU_TOKENS_IN_ONE_GROUP = 8192
# A CPU is fastest while a batch's activations stay in its cache; a GPU, when launches are few.
TOKENS_AT_ONCE = {"cpu": 1024, "cuda": 8192}


def in_batches(inputs: Inputs, order: np.ndarray, device: torch.device) -> list[np.ndarray]:
    """The sequences in `order`, cut into batches of about as many tokens as suit inference on the device."""
    batch_numbers = inputs.lengths[order].cumsum() // TOKENS_AT_ONCE[device.type]
    batch_starts = np.flatnonzero(np.diff(batch_numbers)) + 1
    return np.split(order, batch_starts)


def encode(
    encoder: PreTrainedModel | None, inputs: Inputs, chosen: np.ndarray, device: torch.device
) -> Tensor:
    """Text vectors (texts, hidden), in the order of `chosen`.

    Args:
        encoder: As `load_encoder` gives it. None if it is frozen, and `inputs` holds its vectors.
        inputs: The tokenised texts.
        chosen: (texts,) Which of the sequences in `inputs` to encode.
        device: Where the encoder is.
    """
    if inputs.vectors is not None:
        return inputs.vectors[chosen].to(device)
    assert encoder is not None

    has_tokens = inputs.lengths[chosen] > 0
    if has_tokens.all():
        return _encode_tokens(encoder, inputs, chosen, device)
    # A tokenizer that adds no special tokens, as GPT-2's, makes nothing of an empty text. Its vector is zero.
    vectors = torch.zeros(len(chosen), encoder.config.hidden_size, dtype=encoder.dtype, device=device)
    if has_tokens.any():
        vectors[has_tokens] = _encode_tokens(encoder, inputs, chosen[has_tokens], device).to(vectors.dtype)
    return vectors


def _encode_tokens(
    encoder: PreTrainedModel, inputs: Inputs, chosen: np.ndarray, device: torch.device
) -> Tensor:
    sequences = inputs.on(device)
    chosen_on_device = torch.from_numpy(chosen).to(device)
    lengths = inputs.lengths[chosen]  # On the host, so that choosing shapes never waits for the device.
    if is_packed(encoder):
        return _encode_in_one_row(encoder, sequences, chosen_on_device, lengths)
    return _encode_in_groups(encoder, sequences, chosen_on_device, lengths)


def _encode_in_one_row(
    encoder: PreTrainedModel, sequences: Sequences, chosen: Tensor, lengths: np.ndarray
) -> Tensor:
    tokens = int(lengths.sum())
    filler = 0
    if torch.is_autocast_enabled("cpu"):
        filler = -tokens % CPU_BF16_MULTIPLE
    with_filler = np.append(lengths, filler)  # (texts + 1,)
    return encode_packed(encoder, sequences, chosen, tokens + filler, int(with_filler.max()), with_filler)


def _encode_in_groups(
    encoder: PreTrainedModel, sequences: Sequences, chosen: Tensor, lengths: np.ndarray
) -> Tensor:
    padded_tokens = len(lengths) * lengths.max()
    if chosen.is_cuda and padded_tokens <= GPU_TOKENS_IN_ONE_GROUP:
        groups = similar_lengths(lengths, share=0)
    else:
        groups = similar_lengths(lengths, share=PADDED_SHARE)
    vectors = [_encode_padded(encoder, sequences, chosen[group], lengths[group].max()) for group in groups]
    original_order = np.argsort(np.concatenate(groups))
    return torch.cat(vectors)[original_order]


def _encode_padded(encoder: PreTrainedModel, sequences: Sequences, chosen: Tensor, longest: int) -> Tensor:
    """(texts, hidden), from one rectangle of token ids that is padded on the right."""
    position = torch.arange(longest, device=chosen.device)
    is_real = position < sequences.lengths[chosen, None]  # (texts, longest)
    # Padding reads its text's first token, to stay within bounds.
    source = sequences.starts[chosen, None] + position.where(is_real, 0)
    ids = sequences.ids[source].long()
    is_pooled = is_real & sequences.pooled[source]
    return encode_rectangle(encoder, ids, is_real, is_pooled, **token_types(encoder, sequences, source))


def encode_rectangle(
    encoder: PreTrainedModel, ids: Tensor, is_real: Tensor, is_pooled: Tensor, **types: Tensor
) -> Tensor:
    """Text vectors (texts, hidden), from tensors that are all (texts, longest) and padded on the right.

    Args:
        encoder: One that is not packed.
        ids: The token ids. Those of the padding do not matter.
        is_real: False for padding.
        is_pooled: Which tokens are averaged.
        types: `token_type_ids`, for an encoder that reads them.
    """
    ids = ids.masked_fill(~is_real, encoder.config.pad_token_id or 0)
    mask = is_real.float() if family_of(encoder).takes_float_mask else is_real.long()
    hidden = encoder(input_ids=ids, attention_mask=mask, **types).last_hidden_state
    sums = (hidden * is_pooled[..., None]).sum(dim=1)  # (texts, hidden)
    return sums / is_pooled.sum(dim=1, keepdim=True).clamp(min=1)
