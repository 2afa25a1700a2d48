"""The eager step: for CPUs, and for whatever a CUDA graph cannot hold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.optim.adamw import adamw
from torch.utils.checkpoint import checkpoint

from rashomon.models.cpu_layers import adapt_to_cpu
from rashomon.models.encoders.packing import is_packed
from rashomon.models.inference import predict_logits
from rashomon.models.tokens import Inputs
from rashomon.tasks import Loss
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.step import BETAS, EPSILON, Plan, Step
from rashomon.training.steps.weights import ALIGNMENT

Precision = Literal["bf16", "tf32", "fp32"]


class PlainStep(Step):
    def __init__(
        self, setup: TrainingSetup, loss: Loss, device: torch.device, precision: Precision, parts: int = 1
    ) -> None:
        super().__init__(setup, loss, device)
        self.precision, self.parts = precision, parts
        self.gradient = torch.zeros_like(self.state[0])
        encoder = self.model.encoder
        batching = "frozen" if encoder is None else "packed" if is_packed(encoder) else "padded by length"
        self.path = f"{device.type}, eager, {batching}, {precision}"
        self.path += f", {parts} parts" if parts > 1 else ""
        if device.type == "cpu":
            adapt_to_cpu(self.model)

    @contextmanager
    def _autocast(self) -> Iterator[None]:
        # cuDNN's attention builds a plan for each new length, which costs more than the step.
        backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        with (
            torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16"),
            sdpa_kernel(backends),
        ):
            yield

    @contextmanager
    def _tf32(self) -> Iterator[None]:
        before = torch.backends.cuda.matmul.allow_tf32
        torch.backends.cuda.matmul.allow_tf32 = self.precision == "tf32"
        try:
            yield
        finally:
            torch.backends.cuda.matmul.allow_tf32 = before

    def _run(self, plan: Plan) -> Iterator[None]:
        torch.manual_seed(plan.dropout_seed)
        self.model.train()
        self.gradient.zero_()  # A trial that diverged leaves NaN in the gaps between parameters.
        parameters = [self.model.get_parameter(name) for name in self.layout.shapes]
        slots = list(self.layout.views(self.gradient).values())
        for step, batch in enumerate(plan.batches):
            rows = batch[batch >= 0]
            with self._tf32():
                logits = self._forward(rows)
                loss = self.loss(logits, self.targets[rows], torch.ones_like(logits[:, :1]))
                self._backward(loss, parameters, slots)
            self._update(plan, step)
            self._logits[step, : len(rows)], self._losses[step] = logits.detach(), loss.detach()
            yield

    def _backward(self, loss: Tensor, parameters: Sequence[Tensor], slots: list[Tensor]) -> None:
        if self.parts == 1:
            torch._foreach_copy_(slots, torch.autograd.grad(loss, parameters, materialize_grads=True))
            return
        # Memory is short, so accumulate in place and hold no second copy of the gradient.
        self.gradient.zero_()
        for parameter, slot in zip(parameters, slots, strict=True):
            parameter.grad = slot
        loss.backward()

    def _forward(self, rows: np.ndarray) -> Tensor:
        def forward(part: np.ndarray, _: Tensor) -> Tensor:
            with self._autocast():
                return self.model(self.setup.inputs["train"], part)

        if self.parts == 1:
            return forward(rows, self.targets)
        # Each part's activations are recomputed in turn, so the loss still sees the whole batch. The tensor
        # tells `checkpoint` which device's random state to restore, so that dropout repeats itself.
        parts = np.array_split(rows, min(self.parts, len(rows)))
        return torch.cat([checkpoint(forward, part, self.targets, use_reentrant=False) for part in parts])

    def _update(self, plan: Plan, step: int) -> None:
        # Summed by rows, then in fp64, so that the number of threads does not change the rounding.
        norm = self.gradient.view(-1, ALIGNMENT).norm(dim=1).double().norm().float()
        shrink = ((norm + 1e-6) / plan.max_grad_norm).clamp(min=1)
        for segment, (start, end) in enumerate(pairwise(self.layout.bounds)):
            weights, mean, square = self.state[:, start:end]
            if start < end:
                adamw(
                    *([weights], [self.gradient[start:end]], [mean], [square], []),
                    state_steps=[torch.full((), float(plan.steps_before + step), device=self.device)],
                    lr=float(plan.rates[step, segment // 2]),
                    weight_decay=plan.weight_decay if segment in (1, 2) else 0.0,
                    grad_scale=shrink,
                    beta1=BETAS[0],
                    beta2=BETAS[1],
                    eps=EPSILON,
                    fused=True,
                    amsgrad=False,
                    maximize=False,
                )

    def quick_logits(self, inputs: Inputs) -> np.ndarray:
        with self._tf32(), self._autocast():
            return predict_logits(self.model, inputs)
