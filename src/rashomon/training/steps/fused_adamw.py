# mypy: disable-error-code="no-untyped-def"
"""Clipping, AdamW and the bf16 copy of the weights in one pass over GPU memory. Needs Triton."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from rashomon.training.steps.step import BETAS, EPSILON

BLOCK = 2048


def update(state: Tensor, working: Tensor, gradient: Tensor, settings: Tensor, bounds: list[int]) -> None:
    """`settings` holds both rates, both bias corrections, the weight decay and the clipping norm."""
    norm = torch.linalg.vector_norm(gradient, dtype=torch.float32)
    grid = (triton.cdiv(len(gradient), BLOCK),)
    _kernel[grid](*state, working, gradient, settings, norm, *bounds[1:], *BETAS, EPSILON, BLOCK, num_warps=8)


@triton.jit
def _kernel(
    weights, means, squares, working, gradient, settings, norm,
    decay_start, head_start, decay_end, size,
    beta1: tl.constexpr, beta2: tl.constexpr, epsilon: tl.constexpr, block: tl.constexpr,
):  # fmt: skip
    i = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    inside = i < size
    rate = tl.where(i < head_start, tl.load(settings), tl.load(settings + 1))
    decay = tl.where((i >= decay_start) & (i < decay_end), tl.load(settings + 4), 0.0)
    shrink = tl.maximum((tl.load(norm) + 1e-6) / tl.load(settings + 5), 1.0)
    g = tl.load(gradient + i, inside).to(tl.float32) / shrink
    mean = beta1 * tl.load(means + i, inside) + (1 - beta1) * g
    square = beta2 * tl.load(squares + i, inside) + (1 - beta2) * g * g
    change = mean / tl.load(settings + 2) / (tl.sqrt(square / tl.load(settings + 3)) + epsilon)
    weight = tl.load(weights + i, inside) * (1 - rate * decay) - rate * change
    tl.store(weights + i, weight, inside)
    tl.store(means + i, mean, inside)
    tl.store(squares + i, square, inside)
    tl.store(working + i, weight.to(tl.bfloat16), inside)
