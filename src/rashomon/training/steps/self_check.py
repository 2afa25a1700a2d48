"""Graphs rest on Triton and a private torch kernel, so one real step is checked before they are trusted."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from rashomon.training.steps.step import BETAS, EPSILON, Plan

if TYPE_CHECKING:
    from rashomon.training.steps.graph_step import GraphStep

ROWS = 4
RATES = (1e-3, 2e-3, 4e-3)
MAX_ERROR = 0.3  # Far above bf16's rounding, and far below what a wrong kernel or a race gives.


def check_against_fp32(step: "GraphStep") -> None:
    """Replay a step without dropout. Raises `ArithmeticError` unless its gradient and update are right."""
    rows = np.arange(min(ROWS, step.batch_size, len(step.targets)))
    # The lowest layer, whose gradient has passed through all the others. A copy of all would take memory.
    names = [name for name in step.layout.groups if name != step.layout.words][:15]

    def checked_part(flat: Tensor) -> list[Tensor]:
        views = step.layout.views(flat)
        return [views[name].to(torch.float32, copy=True) for name in names]

    step.reset(0)
    logits = step.model.eval()(step.inputs, rows)
    loss = step.objective(step.model, logits, torch.from_numpy(rows).to(step.device))
    parameters = [step.model.get_parameter(name) for name in names]
    fp32_gradient = list(torch.autograd.grad(loss, parameters, materialize_grads=True))

    before = checked_part(step.weights)
    batch = np.pad(rows, (0, step.batch_size - len(rows)), constant_values=-1)
    with step.without_dropout():
        list(step.run(Plan(batch[None], np.array([RATES]))))
    gradient = checked_part(step.gradient)
    _require_close("gradient", _joined(gradient), _joined(fp32_gradient))

    rates = [RATES[step.layout.groups[name].rate] for name in names]
    start = _joined(before)
    after = _joined(checked_part(step.weights))
    _require_close("update", after - start, _joined(_after_torchs_adamw(before, gradient, rates)) - start)
    _require_close("bf16 copy", _joined(checked_part(step.working)) - start, after.bfloat16() - start)
    if not step.state.sum().isfinite():
        raise ArithmeticError("a step made weights that are not numbers")


def _after_torchs_adamw(weights: list[Tensor], gradients: list[Tensor], rates: list[float]) -> list[Tensor]:
    weights = [weight.clone() for weight in weights]
    groups = []
    for weight, gradient, rate in zip(weights, gradients, rates, strict=True):
        weight.grad = gradient
        groups.append({"params": [weight], "lr": rate})
    torch.optim.AdamW(groups, betas=BETAS, eps=EPSILON, weight_decay=0).step()
    return weights


def _joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def _require_close(what: str, found: Tensor, expected: Tensor) -> None:
    error = float((found - expected).norm() / expected.norm().clamp(min=1e-12))
    if not error < MAX_ERROR:  # NaN fails too.
        raise ArithmeticError(f"the {what} is {error:.0%} off the plain step's")
