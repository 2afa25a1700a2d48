"""Text vectors for any encoder: packed where it allows, else padded in groups of similar length."""

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from rashomon.models.encoders.packing import encode_packed, is_packed, similar_lengths
from rashomon.models.tokens import Inputs, Sequences


def encode(
    encoder: PreTrainedModel | None, inputs: Inputs, chosen: np.ndarray, device: torch.device
) -> Tensor:
    """(len(chosen), hidden), for the chosen sequences."""
    if inputs.vectors is not None:
        return inputs.vectors[chosen].to(device)
    assert encoder is not None
    sequences, lengths = inputs.on(device), inputs.lengths[chosen]
    indices = torch.from_numpy(chosen).to(device)
    if is_packed(encoder):
        # The CPU builds a bf16 kernel for each shape, so keep the shapes few.
        filler = int(-lengths.sum() % 32) if torch.is_autocast_enabled("cpu") else 0
        total, longest = int(lengths.sum()) + filler, max(int(lengths.max()), filler)
        return encode_packed(encoder, sequences, indices, total, longest, np.append(lengths, filler))
    # With few tokens a GPU waits on launches, not arithmetic, and one padded pass is the fastest.
    one_pass = device.type == "cuda" and len(lengths) * lengths.max() <= 8192
    groups = similar_lengths(lengths, 0 if one_pass else 0.6)
    vectors = [_encode_padded(encoder, sequences, indices[group], lengths[group[0]]) for group in groups]
    return torch.cat(vectors)[np.argsort(np.concatenate(groups))]


def _encode_padded(encoder: PreTrainedModel, sequences: Sequences, chosen: Tensor, longest: int) -> Tensor:
    position = torch.arange(longest, device=chosen.device)
    real = position < sequences.lengths[chosen, None]
    ids = sequences.ids[sequences.starts[chosen, None] + position * real].long()
    ids = ids.masked_fill(~real, encoder.config.pad_token_id or 0)
    hidden = encoder(input_ids=ids, attention_mask=real.long()).last_hidden_state
    focus = sequences.focus[chosen, None]
    return (hidden * (position < focus)[..., None]).sum(1) / focus
