"""Linear layers whose weight gradients are computed on a second CUDA stream.

With short texts each kernel fills only part of the GPU, and the backward pass is a long chain of them.
Weight gradients are not links of that chain, so they run beside it, straight into the flat gradient.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


class SideStream:
    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.in_use: list[Tensor] = []  # Held so that the allocator does not hand them out meanwhile.

    @contextmanager
    def forked(self) -> Iterator[None]:
        """Joins even after an error, or ending the capture would fail and hide an OutOfMemoryError."""
        self.stream.wait_stream(torch.cuda.current_stream())
        try:
            yield
        finally:
            torch.cuda.current_stream().wait_stream(self.stream)
            self.in_use.clear()


class SideLinear(nn.Module):
    """Stands in for `original`, and writes its gradients into the slots, which are views of the flat one."""

    def __init__(
        self, original: nn.Linear, weight_slot: Tensor, bias_slot: Tensor | None, side: SideStream
    ) -> None:
        super().__init__()
        self.weight = original.weight.detach()
        self.bias = None if original.bias is None else original.bias.detach()
        self.weight_slot = weight_slot
        self.bias_slot = bias_slot
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        return _SideLinearFunction.apply(x, self)


class _SideLinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, layer: SideLinear) -> Tensor:
        context.save_for_backward(x)
        context.layer = layer
        return nn.functional.linear(x, layer.weight, layer.bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        layer = context.layer
        x = context.saved_tensors[0].flatten(0, -2)  # (tokens, inputs)
        upstream = gradients[0].flatten(0, -2)  # (tokens, outputs)
        layer.side.in_use += [x, upstream]
        layer.side.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(layer.side.stream):
            torch.mm(upstream.T, x, out=layer.weight_slot)
            if layer.bias_slot is not None:
                torch.sum(upstream, dim=0, out=layer.bias_slot)
        return gradients[0] @ layer.weight, None
