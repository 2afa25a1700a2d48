"""Stand-ins for the torch layers that, on a CPU, are slow or round differently with each thread count."""

from typing import Any

import torch
from torch import Tensor, nn


def adapt_to_cpu(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, _Dropout(module.p))
        elif type(module) is nn.LayerNorm and module.bias is not None:
            model.set_submodule(name, _LayerNorm(module))


def dropout(x: Tensor, p: float) -> Tensor:
    """Takes four 16-bit draws from each random number, where torch takes one. `p` holds to 1e-5."""
    words = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    keep = words.view(torch.int16)[: x.numel()].view(x.shape).ge_(round(p * 2**16) - 2**15)
    return x * keep.float().mul_(1 / (1 - p))


class Softmax(torch.autograd.Function):
    """Over the last axis."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(y := x.softmax(-1))
        return y

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        (y,) = context.saved_tensors
        product = gradients[0] * y
        return product.addcmul_(y, product.sum(-1, keepdim=True), value=-1)


class _Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training and self.p else input


class _LayerNorm(nn.Module):
    """torch's own sums the gradient of its scale thread by thread."""

    def __init__(self, original: nn.LayerNorm) -> None:
        super().__init__()
        self.weight, self.bias, self.eps = original.weight, original.bias, original.eps

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return nn.functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.eps)
        normal = nn.functional.layer_norm(x, self.weight.shape, eps=self.eps)
        return torch.addcmul(self.bias, normal, self.weight)
