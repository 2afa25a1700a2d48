"""A model's parameters in one flat buffer, which a single kernel can clip and update."""

from itertools import accumulate

import torch
from torch import Tensor, nn

from rashomon.models.classifier import Classifier

ALIGNMENT = 128  # Elements. Fast matrix kernels need aligned operands.


class Layout:
    """Four segments: the encoder without and with weight decay, then the head with and without.

    Biases, norms and word embeddings do not decay. So rows that training leaves out (see
    `models.vocabulary`) are exactly as they would be had they been kept.
    """

    def __init__(self, model: Classifier) -> None:
        words = model.encoder.get_input_embeddings().weight if model.encoder else None
        segments: list[list[tuple[str, nn.Parameter]]] = [[], [], [], []]
        for name, parameter in model.named_parameters():
            decays = parameter.ndim > 1 and parameter is not words
            segments[3 - decays if name.startswith("head.") else int(decays)].append((name, parameter))
            if parameter is words:
                self.words = name
        self.shapes = {name: parameter.shape for segment in segments for name, parameter in segment}
        sizes = (-(-shape.numel() // ALIGNMENT) * ALIGNMENT for shape in self.shapes.values())
        self.offsets = list(accumulate(sizes, initial=0))
        self.bounds = [self.offsets[count] for count in accumulate(map(len, segments), initial=0)]
        self.size = self.offsets[-1]

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        return {
            name: flat[offset : offset + shape.numel()].view(shape)
            for (name, shape), offset in zip(self.shapes.items(), self.offsets, strict=False)
        }

    def bind(self, model: nn.Module, flat: Tensor) -> None:
        """Make the model's parameters views of `flat`, and move its buffers to the same device."""
        for name, view in self.views(flat).items():
            owner, _, attribute = name.rpartition(".")
            setattr(model.get_submodule(owner), attribute, nn.Parameter(view))
        model.to(flat.device)

    def initialise(self, flat: Tensor, pretrained: Classifier, seed: int) -> None:
        """The pretrained encoder, with this seed's head and annotator tokens."""
        views = self.views(flat)
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            fresh = dict(pretrained.new_head().named_parameters("head"))
            for name, parameter in (dict(pretrained.named_parameters()) | fresh).items():
                views[name].copy_(parameter)
            if count := pretrained.config.new_tokens:
                rows = views[self.words][-count:]
                rows += 0.02 * torch.randn(rows.shape).to(flat.device)
