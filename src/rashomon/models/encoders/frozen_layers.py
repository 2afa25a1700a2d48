"""An encoder's lowest layers, left as they are and run only once.

Unless the annotator is a token, these layers make the same of a text in every epoch and for every seed. So
their output is kept beside the text's tokens, and training runs only the layers above them.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from rashomon.models.encoders.encoding import encode, in_batches
from rashomon.models.encoders.fused_layers import bert_layers, fuse_layers
from rashomon.models.encoders.packing import Pack
from rashomon.models.tokens import Inputs
from rashomon.spec.errors import UserError

MOST_GIGABYTES = 4
"""Every worker and every GPU holds a copy of the states."""


def require_freezable(encoder: PreTrainedModel, count: int, tokens: int) -> None:
    """Whether the lowest `count` layers can be frozen, and their output kept for that many tokens."""
    layers = len(bert_layers(encoder))
    if layers == 0:
        raise UserError(
            "model.frozen_layers needs an encoder with BERT's layers, such as MiniLM or RoBERTa, and this "
            f"one is {encoder.config.model_type}. Take the key out, or choose another model.encoder."
        )
    if count >= layers:
        raise UserError(
            f"model.frozen_layers is {count}, but the encoder has only {layers} layers. Lower it, or set "
            "model.frozen to train the head alone."
        )
    gigabytes = tokens * encoder.config.hidden_size * torch.float32.itemsize / 1e9
    if gigabytes > MOST_GIGABYTES:
        raise UserError(
            f"model.frozen_layers would keep {gigabytes:.1f} GB for these texts, and the limit is "
            f"{MOST_GIGABYTES} GB. Take the key out, or lower model.max_length."
        )


def split_off(encoder: PreTrainedModel, count: int, device: torch.device) -> PreTrainedModel:
    """Takes the lowest `count` layers out of the encoder, and gives them as an encoder on the device.

    From then on the first takes only inputs `with_states`, and only its remaining layers can be trained.
    """
    lower = copy.deepcopy(encoder).eval()
    del bert_layers(lower)[count:]
    if device.type == "cpu":
        fuse_layers(lower)

    layers = bert_layers(encoder)
    for number in range(count):
        layers[number] = _Recalled()  # The upper layers keep their numbers, and so their weights' names.
    encoder.requires_grad_(False)
    layers.requires_grad_(True)
    return lower.to(device)


@torch.no_grad()
def with_states(lower: PreTrainedModel, inputs: Inputs) -> Inputs:
    """The same inputs, with what the layers that were `split_off` make of each token, without dropout."""
    rows = []  # Each is (tokens of a batch, hidden).
    highest = bert_layers(lower)[-1]
    with highest.register_forward_hook(lambda _layer, _input, output: rows.append(output[0].cpu())):
        # In the order of `ids`, so that the rows, end to end, match it token for token.
        for batch in in_batches(inputs, np.arange(len(inputs.lengths)), lower.device):
            encode(lower, inputs, batch, lower.device)
    return replace(inputs, sequences=replace(inputs.sequences, states=torch.cat(rows)))


class _Recalled(nn.Module):
    """Stands in for a frozen layer, and gives the output of the highest of them."""

    def forward(self, hidden_states: Tensor, *_: Any, pack: Pack, **__: Any) -> Tensor:
        assert pack.states is not None
        return pack.states.to(hidden_states.dtype)
