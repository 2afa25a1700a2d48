"""Stand-ins for the torch layers that, on a CPU, are slow or round differently with each thread count."""

from typing import Any

import torch
from torch import Tensor, nn


def adapt_to_cpu(model: nn.Module) -> None:
    stand_ins: dict[type, type] = {nn.Dropout: _Dropout, nn.LayerNorm: _LayerNorm, nn.Linear: _Linear}
    for module in model.modules():
        module.__class__ = stand_ins.get(type(module), type(module))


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


class _LayerNorm(nn.LayerNorm):
    """torch's own sums the gradient of its scale thread by thread."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.weight is None:
            return super().forward(input)
        normal = nn.functional.layer_norm(input, self.normalized_shape, eps=self.eps)
        return normal * self.weight if self.bias is None else torch.addcmul(self.bias, normal, self.weight)


class _Linear(nn.Linear):
    """fp32 inference through oneDNN, which on AMD processors is twice as fast as MKL."""

    def forward(self, input: Tensor) -> Tensor:
        if (
            torch.is_grad_enabled()
            or torch.is_autocast_enabled("cpu")
            or not torch.backends.mkldnn.is_available()
        ):
            return super().forward(input)
        return super().forward(input.to_mkldnn()).to_dense()
