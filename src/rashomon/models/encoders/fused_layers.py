"""BERT's layers as a few torch calls each, for prediction on a CPU.

transformers makes a layer of some twenty modules. Calling them takes as long as the arithmetic for a short
text does, and most of them allocate their output anew. Training and its scores keep to those modules, so
registration, which tries the saved model against the scores, also proves these layers on each model.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.activations import GELUActivation

from rashomon.models.cpu_layers import FrozenLinear
from rashomon.models.encoders.family import family_of
from rashomon.models.encoders.packing import Pack, attention_in_runs, is_packed


def fuse_layers(encoder: PreTrainedModel) -> None:
    """Replace the layers, if they are BERT's. The encoder can then be neither trained, moved nor saved.

    Args:
        encoder: As `load_encoder` gives it, on the CPU.
    """
    if not _parts(encoder, GELUActivation):  # Its config.json names another activation.
        return
    layers = bert_layers(encoder)
    for number, layer in enumerate(layers):
        layers[number] = FusedLayer(layer, encoder.config.num_attention_heads)


def bert_layers(encoder: PreTrainedModel) -> nn.ModuleList:
    """The encoder's own list of its layers, if they are BERT's and take packed rows. Else an empty list."""
    if not (is_packed(encoder) and family_of(encoder).has_bert_layers):
        return nn.ModuleList()
    (layers,) = _parts(encoder, nn.ModuleList)
    return layers


class FusedLayer(nn.Module):
    def __init__(self, layer: nn.Module, heads: int) -> None:
        super().__init__()
        query, key, value, attention_output, up, down = _parts(layer, nn.Linear)
        self.heads = heads
        self.query_key_value = FrozenLinear(query, key, value)
        self.attention_output = FrozenLinear(attention_output)
        self.up = FrozenLinear(up)
        self.down = FrozenLinear(down)
        # The arguments of `layer_norm`, after attention and at the end.
        self.first_norm, self.last_norm = (
            (norm.normalized_shape, norm.weight.detach(), norm.bias.detach(), norm.eps)
            for norm in _parts(layer, nn.LayerNorm)
        )

    def forward(self, hidden_states: Tensor, *_: Any, pack: Pack, **__: Any) -> Tensor:
        """Takes and gives a packed row, (1, total, hidden)."""
        x = hidden_states[0]  # (total, hidden)
        query, key, value = self.query_key_value(x).view(len(x), 3, self.heads, -1).unbind(dim=1)
        attended = attention_in_runs(query, key, value, pack.runs).flatten(1)  # (total, hidden)
        x = torch.layer_norm(self.attention_output(attended).add_(x), *self.first_norm)

        inner = torch.ops.aten.gelu_.default(self.up(x))  # In place, since it is the largest tensor.
        return torch.layer_norm(self.down(inner).add_(x), *self.last_norm)[None]


def _parts(module: nn.Module, kind: type) -> list[Any]:
    """In the order of their definition, since the members of a family name them differently."""
    return [part for part in module.modules() if isinstance(part, kind)]
