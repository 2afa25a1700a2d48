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
from rashomon.models.devices import fp32_products
from rashomon.models.encoders.packing import is_packed
from rashomon.models.inference import predict_logits
from rashomon.models.tokens import Inputs
from rashomon.tasks import Loss
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.loss_scale import LossScale
from rashomon.training.steps.step import BETAS, EPSILON, Plan, Step
from rashomon.training.steps.weights import ALIGNMENT, GROUPS

Precision = Literal["bf16", "fp16", "tf32", "fp32"]
HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}

# Without cuDNN's, which builds a plan for each new length. That costs more than the step.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class PlainStep(Step):
    """With `parts` above 1, a batch passes through the encoder in that many parts, to save memory."""

    def __init__(
        self, setup: TrainingSetup, loss: Loss, device: torch.device, precision: Precision, parts: int = 1
    ) -> None:
        super().__init__(setup, loss, device)
        self.precision = precision
        self.parts = parts
        self.gradient = torch.zeros_like(self.weights)
        self.path = self._describe()
        if device.type == "cpu":
            adapt_to_cpu(self.model)

    def _describe(self) -> str:
        if self.model.encoder is None:
            encoding = "frozen"
        elif is_packed(self.model.encoder):
            encoding = "packed"
        else:
            encoding = "padded by length"
        path = f"{self.device.type}, eager, {encoding}, {self.precision}"
        return f"{path}, {self.parts} parts" if self.parts > 1 else path

    @contextmanager
    def _autocast(self) -> Iterator[None]:
        with (
            torch.autocast(
                self.device.type, HALF_TYPES.get(self.precision), enabled=self.precision in HALF_TYPES
            ),
            sdpa_kernel(ATTENTION_KERNELS),
        ):
            yield

    def _run(self, plan: Plan) -> Iterator[None]:
        torch.manual_seed(plan.dropout_seed)
        self.model.train()
        self.gradient.zero_()  # A trial that diverged leaves NaN in the gaps between parameters.
        parameters = [self.model.get_parameter(name) for name in self.layout.shapes]
        gradients = list(self.layout.views(self.gradient).values())
        scale = LossScale() if self.precision == "fp16" else None
        for step, batch in enumerate(plan.batches):
            rows = batch[batch >= 0]
            needs_gradient = True
            while needs_gradient:
                with fp32_products(tf32=self.precision == "tf32"):
                    logits = self._forward(rows, plan.shares_texts)
                    loss = self.objective(self.model, logits, torch.from_numpy(rows).to(self.device))
                    self._backward(loss * scale.value if scale else loss, parameters, gradients)
                needs_gradient = scale is not None and self._overflows(scale)
            self._update(plan, step)
            self._logits[step, : len(rows)] = logits.detach()
            self._losses[step] = loss.detach()
            yield

    def _forward(self, rows: np.ndarray, shares_texts: bool) -> Tensor:
        def forward(part: np.ndarray, _on_device: Tensor) -> Tensor:
            with self._autocast():
                return self.model(self.inputs, part, shares_texts)

        if self.parts == 1:
            return forward(rows, self.targets)
        # Each part's activations are recomputed in turn, so the loss still sees the whole batch. The tensor
        # tells `checkpoint` which device's random state to restore, so that dropout repeats itself.
        parts = np.array_split(rows, min(self.parts, len(rows)))
        return torch.cat([checkpoint(forward, part, self.targets, use_reentrant=False) for part in parts])

    def _backward(self, loss: Tensor, parameters: Sequence[Tensor], gradients: list[Tensor]) -> None:
        if self.parts == 1:
            torch._foreach_copy_(gradients, torch.autograd.grad(loss, parameters, materialize_grads=True))
            return
        # Memory is short, so accumulate in place and hold no second copy of the gradient.
        self.gradient.zero_()
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        loss.backward()

    def _overflows(self, scale: LossScale) -> bool:
        """Take the scale out of the gradient, and say whether the batch needs a smaller one. Syncs."""
        self.gradient /= scale.value
        return scale.asks_for_retry(overflowed=not self.gradient.sum().isfinite())

    def _update(self, plan: Plan, step: int) -> None:
        """Clip the gradient and apply AdamW, in one fused call for each parameter group."""
        # Summed by rows, then in fp64, so that the number of threads does not change the rounding.
        norm = self.gradient.view(-1, ALIGNMENT).norm(dim=1).double().norm().float()
        clipping_divisor = ((norm + 1e-6) / plan.max_grad_norm).clamp(min=1)
        for group, (start, end) in zip(GROUPS, pairwise(self.layout.bounds), strict=True):
            if start == end:
                continue
            weights, mean, mean_square = self.state[:, start:end]
            adamw(
                params=[weights],
                grads=[self.gradient[start:end]],
                exp_avgs=[mean],
                exp_avg_sqs=[mean_square],
                max_exp_avg_sqs=[],
                state_steps=[torch.full((), float(plan.steps_before + step), device=self.device)],
                lr=float(plan.rates[step, group.rate]),
                weight_decay=plan.weight_decay if group.decays else 0.0,
                grad_scale=clipping_divisor,
                beta1=BETAS[0],
                beta2=BETAS[1],
                eps=EPSILON,
                fused=True,
                amsgrad=False,
                maximize=False,
            )

    def quick_logits(self, inputs: Inputs) -> np.ndarray:
        with fp32_products(tf32=self.precision == "tf32"), self._autocast():
            return predict_logits(self.model, inputs)
