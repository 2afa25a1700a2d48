"""Stand-ins for the torch layers that, on a CPU, are slow or round differently with each thread count.

A seed must give the same result however many workers share the processor, so no sum in training may be
split by thread.
"""

import math

import torch
from torch import Tensor, nn

DRAWS_IN_A_WORD = 4  # A random int64 is four random int16s.
# torch multiplies fp32 matrices with MKL, which uses AVX-512 only on Intel's processors. oneDNN uses it on
# AMD's too, and is then twice as fast. With AVX2 alone, MKL is the faster.
PREFERS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def adapt_to_cpu(model: nn.Module) -> None:
    """Swap the model's layers for their stand-ins, in place. Its weights and their names stay as they are.

    Model versions of format 1 import this function from this module, so neither may be renamed.
    """
    stand_ins: dict[type, type] = {nn.Dropout: _Dropout, nn.LayerNorm: _LayerNorm, nn.Linear: _Linear}
    for module in model.modules():
        # By exact type, because a subclass has a `forward` of its own.
        if type(module) in stand_ins:
            module.__class__ = stand_ins[type(module)]


class FrozenLinear:
    """Linear layers of one input as one product, for inference. Their outputs lie side by side.

    It keeps the weights in the layout into which the library would otherwise copy them on every call.
    """

    def __init__(self, *layers: nn.Linear) -> None:
        weight = torch.cat([layer.weight.detach() for layer in layers])  # (outputs, inputs)
        self.bias = torch.cat([layer.bias.detach() for layer in layers])
        if PREFERS_ONEDNN:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(weight)
        else:
            self.weight = weight.T.contiguous().T

    def __call__(self, x: Tensor) -> Tensor:
        return _fp32_linear(x, self.weight, self.bias)


def _fp32_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if PREFERS_ONEDNN:
        # The operator that torch.compile uses. The last arguments say that no activation follows.
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return nn.functional.linear(x, weight, bias)


def kept_by_dropout(x: Tensor, p: float) -> Tensor:
    """Like `x`, with 0 for each element that is dropped and 1 for the others. `p` holds to within 1e-5.

    Drawing random numbers is most of dropout's cost. torch draws one for each element, and this draws one
    for every four.
    """
    words = torch.empty(math.ceil(x.numel() / DRAWS_IN_A_WORD), dtype=torch.int64)
    words.random_(-(2**63), None)  # These bounds make all 64 bits random.
    draws = words.view(torch.int16)[: x.numel()].view(x.shape)  # Uniform from -2**15 up to 2**15.
    lowest_kept = round(p * 2**16) - 2**15
    is_kept = draws.ge_(lowest_kept)  # In place, to allocate less.
    return is_kept.to(torch.promote_types(x.dtype, torch.float32))  # In bf16, 1 / (1 - p) would be rounded.


def dropout(x: Tensor, p: float) -> Tensor:
    """Zero each element with probability `p`, and scale up the others."""
    return x * kept_by_dropout(x, p).mul_(1 / (1 - p))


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
    """Runs fp32 inference through oneDNN where that is faster."""

    def forward(self, input: Tensor) -> Tensor:
        is_fp32_inference = not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
        if is_fp32_inference:
            return _fp32_linear(input, self.weight, self.bias)
        return super().forward(input)
