"""A model's trainable weights in one flat buffer, which a single kernel can clip and update."""

import copy
import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rashomon.models.architectures.offsets import Offsets
from rashomon.models.classifier import Classifier

ALIGNMENT = 128  # Elements. Fast matrix kernels need aligned operands.
NEW_TOKEN_SPREAD = 0.02
ENCODER_RATE, HEAD_RATE, OFFSET_RATE = range(3)
"""The columns of a plan's rates."""


@dataclass(frozen=True)
class ParameterGroup:
    """Weights that AdamW treats alike."""

    rate: int
    decays: bool


# In the buffer's order, which checkpoints and the fused kernel rely on. Those that decay are neighbours.
GROUPS = (
    ParameterGroup(ENCODER_RATE, decays=False),
    ParameterGroup(ENCODER_RATE, decays=True),
    ParameterGroup(HEAD_RATE, decays=True),
    ParameterGroup(HEAD_RATE, decays=False),
    ParameterGroup(OFFSET_RATE, decays=False),
)


class Layout:
    """Where each trainable parameter lies in the buffer. One that needs no gradient has no place in it."""

    def __init__(self, model: Classifier) -> None:
        self.words = _word_embeddings(model)
        """The name of the word embeddings, if there is an encoder."""
        self.groups = {
            name: self._group(model, name)
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        }
        self.shapes: dict[str, torch.Size] = {}
        self.starts: dict[str, int] = {}
        self.bounds = [0]
        """Where each of `GROUPS` starts, and then where the last one ends."""
        self.size = 0
        for group in GROUPS:
            for name in (name for name in self.groups if self.groups[name] == group):
                self.shapes[name] = model.get_parameter(name).shape
                self.starts[name] = self.size
                self.size += math.ceil(self.shapes[name].numel() / ALIGNMENT) * ALIGNMENT
            self.bounds.append(self.size)

    def _group(self, model: Classifier, name: str) -> ParameterGroup:
        if isinstance(model.get_submodule(name.rpartition(".")[0]), Offsets):
            return ParameterGroup(OFFSET_RATE, decays=False)
        # Biases and norms do not decay, as is usual. Nor do word embeddings, so that the rows which training
        # leaves out (see `encoders.vocabulary`) are exactly as they would be had they been kept.
        decays = model.get_parameter(name).ndim > 1 and name != self.words
        return ParameterGroup(HEAD_RATE if name.startswith("head.") else ENCODER_RATE, decays)

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        """Each parameter's part of a buffer, in its own shape."""
        views = {}
        for name, shape in self.shapes.items():
            start = self.starts[name]
            views[name] = flat[start : start + shape.numel()].view(shape)
        return views

    def model_over(self, flat: Tensor, pretrained: Classifier) -> Classifier:
        """A copy of the model, on the buffer's device, whose trainable parameters are views of the buffer."""
        views = self.views(flat)
        replacements = {}
        for name, parameter in pretrained.named_parameters():
            value = views[name] if name in views else parameter.detach().to(flat)
            replacements[id(parameter)] = nn.Parameter(value, requires_grad=name in views)
        return copy.deepcopy(pretrained, memo=replacements).to(flat.device)

    @torch.no_grad()
    def initialise(self, flat: Tensor, pretrained: Classifier, seed: int) -> None:
        """Fill the buffer with the pretrained encoder, and this seed's head and annotator tokens."""
        views = self.views(flat)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            initial = dict(pretrained.named_parameters())
            initial.update(pretrained.new_head().named_parameters("head"))
            for name, view in views.items():
                view.copy_(initial[name])
            if pretrained.config.new_tokens:
                assert self.words is not None
                new_rows = views[self.words][-pretrained.config.new_tokens :]
                new_rows += NEW_TOKEN_SPREAD * torch.randn(new_rows.shape).to(flat.device)


def _word_embeddings(model: Classifier) -> str | None:
    if model.encoder is None:
        return None
    words = model.encoder.get_input_embeddings().weight
    return next(name for name, parameter in model.named_parameters() if parameter is words)
