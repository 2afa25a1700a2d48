"""Stand-ins for the torch layers that, on a CPU, are slow or round differently with each thread count.

A seed must give the same result however many workers share the processor, so no sum in training may be
split by thread.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

DRAWS_IN_A_WORD = 4  # A random int64 is four random int16s.


def adapt_to_cpu(model: nn.Module) -> None:
    """Swap the model's layers for their stand-ins, in place. Its weights and their names stay as they are.

    Model versions of format 1 import this function from this module, so neither may be renamed.
    """
    stand_ins: dict[type, type] = {nn.Dropout: _Dropout, nn.LayerNorm: _LayerNorm, nn.Linear: _Linear}
    for module in model.modules():
        # By exact type, because a subclass has a `forward` of its own.
        if type(module) in stand_ins:
            module.__class__ = stand_ins[type(module)]


def dropout(x: Tensor, p: float) -> Tensor:
    """Zero each element with probability `p`, which holds to within 1e-5, and scale up the others.

    Drawing random numbers is most of dropout's cost. torch draws one for each element, and this draws one
    for every four.
    """
    words = torch.empty(math.ceil(x.numel() / DRAWS_IN_A_WORD), dtype=torch.int64)
    words.random_(-(2**63), None)  # These bounds make all 64 bits random.
    draws = words.view(torch.int16)[: x.numel()].view(x.shape)  # Uniform from -2**15 up to 2**15.
    lowest_kept = round(p * 2**16) - 2**15
    is_kept = draws.ge_(lowest_kept)  # In place, here and below, to allocate less.
    scale = is_kept.float().mul_(1 / (1 - p))
    return x * scale


class Softmax(torch.autograd.Function):
    """Softmax over the last axis, with a backward pass that rounds alike for any number of threads."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        y = x.softmax(dim=-1)
        context.save_for_backward(y)
        return y

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        # With g the gradient of y, that of x is g * y - y * sum(g * y).
        (y,) = context.saved_tensors
        product = gradients[0] * y
        return product.addcmul_(y, product.sum(dim=-1, keepdim=True), value=-1)


class _Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        return dropout(input, self.p)


class _LayerNorm(nn.LayerNorm):
    """Scales and shifts in a step of its own, since torch's kernel sums those gradients by thread."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.weight is None:
            return super().forward(input)
        normalised = nn.functional.layer_norm(input, self.normalized_shape, eps=self.eps)
        if self.bias is None:
            return normalised * self.weight
        return torch.addcmul(self.bias, normalised, self.weight)


class _Linear(nn.Linear):
    """Runs fp32 inference through oneDNN, which on AMD processors is twice as fast as MKL."""

    def forward(self, input: Tensor) -> Tensor:
        is_fp32_inference = not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
        if is_fp32_inference and torch.backends.mkldnn.is_available():
            return super().forward(input.to_mkldnn()).to_dense()
        return super().forward(input)
