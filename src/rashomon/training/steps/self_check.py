"""Graphs rest on Triton and a private torch kernel, so one real step is checked before they are trusted."""

from collections import deque
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from rashomon.training.steps.step import EPSILON, Plan

if TYPE_CHECKING:
    from rashomon.training.steps.graph_step import GraphStep

RATE = 1e-3
MAX_ERROR = 0.3  # Far above bf16's rounding, and far below what a wrong kernel or a race gives.


def check_against_fp32(step: "GraphStep") -> None:
    """Replay a step without dropout. Raises `ArithmeticError` unless its gradient and update are right."""
    inputs, rows = step.setup.inputs["train"], np.arange(min(len(step.rows), len(step.targets), 4))
    step.reset(0)
    logits = step.model.eval()(inputs, rows)
    loss = step.loss(logits, step.targets[rows], torch.ones_like(logits[:, :1]))
    # The lowest layer's gradient has passed through all the others.
    names, parameters = zip(*list(step.model.named_parameters())[1:16], strict=True)
    expected = torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, parameters)])

    def checked(flat: Tensor) -> Tensor:
        views = step.layout.views(flat)
        return torch.cat([views[name].flatten().float() for name in names])

    before = checked(step.state[0])
    batch = np.pad(rows, (0, len(step.rows) - len(rows)), constant_values=-1)
    with step.without_dropout():
        deque(step.run(Plan(batch[None], np.full((1, 2), RATE), 0, 0.0, 1e9, 0)), 0)
    gradient, after = checked(step.gradient), checked(step.state[0])
    pairs = {
        "gradient": (gradient, expected),
        "update": (after - before, -RATE * gradient / (gradient.abs() + EPSILON)),  # AdamW's first.
        "bf16 copy": (checked(step.working) - before, after.bfloat16() - before),
    }
    for what, (found, wanted) in pairs.items():
        error = float((found - wanted).norm() / wanted.norm().clamp(min=1e-12))
        if not error < MAX_ERROR:
            raise ArithmeticError(f"the {what} is {error:.0%} off the plain step's")
    if not step.state.sum().isfinite():
        raise ArithmeticError("a step made weights that are not numbers")
