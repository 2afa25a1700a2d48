# mypy: disable-error-code="no-untyped-def"
"""Clipping, AdamW and the bf16 copy of the weights in one pass over GPU memory. Needs Triton."""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from rashomon.training.steps.step import BETAS, EPSILON, Plan

BLOCK = 2048
SETTINGS = 7


def settings_table(plan: Plan) -> np.ndarray:
    """(steps, SETTINGS): what the kernel reads from memory, since a graph fixes its arguments."""
    steps = len(plan.batches)
    step_numbers = plan.steps_before + 1 + np.arange(steps)
    bias_corrections = 1 - np.array(BETAS) ** step_numbers[:, None]
    constants = np.tile([plan.weight_decay, plan.max_grad_norm], (steps, 1))
    return np.hstack([plan.rates, bias_corrections, constants])


def update(state: Tensor, working: Tensor, gradient: Tensor, settings: Tensor, bounds: list[int]) -> None:
    """Take one step, in place.

    Args:
        state: (3, size) fp32: the weights and AdamW's two moments.
        working: (size,) bf16: gets a copy of the new weights.
        gradient: (size,) bf16.
        settings: This step's row of `settings_table`.
        bounds: Where each of `weights.GROUPS` starts, and then the size.
    """
    norm = torch.linalg.vector_norm(gradient, dtype=torch.float32)
    grid = (triton.cdiv(len(gradient), BLOCK),)
    _kernel[grid](*state, working, gradient, settings, norm, *bounds[1:], *BETAS, EPSILON, BLOCK, num_warps=8)


@triton.jit
def _kernel(
    weights, means, squares, working, gradient, settings, norm,
    decay_start, head_start, decay_end, offsets_start, size,
    beta1: tl.constexpr, beta2: tl.constexpr, epsilon: tl.constexpr, block: tl.constexpr,
):  # fmt: skip
    encoder_rate = tl.load(settings)
    head_rate = tl.load(settings + 1)
    offset_rate = tl.load(settings + 2)
    mean_correction = tl.load(settings + 3)
    square_correction = tl.load(settings + 4)
    weight_decay = tl.load(settings + 5)
    max_norm = tl.load(settings + 6)

    i = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    inside = i < size
    rate = tl.where(i < head_start, encoder_rate, tl.where(i < offsets_start, head_rate, offset_rate))
    decay = tl.where((i >= decay_start) & (i < decay_end), weight_decay, 0.0)

    clipping_divisor = tl.maximum((tl.load(norm) + 1e-6) / max_norm, 1.0)
    clipped = tl.load(gradient + i, inside).to(tl.float32) / clipping_divisor
    mean = beta1 * tl.load(means + i, inside) + (1 - beta1) * clipped
    square = beta2 * tl.load(squares + i, inside) + (1 - beta2) * clipped * clipped
    change = mean / mean_correction / (tl.sqrt(square / square_correction) + epsilon)
    weight = tl.load(weights + i, inside) * (1 - rate * decay) - rate * change

    tl.store(weights + i, weight, inside)
    tl.store(means + i, mean, inside)
    tl.store(squares + i, square, inside)
    tl.store(working + i, weight.to(tl.bfloat16), inside)
