"""The optimizer step, apart from the loop: what every kind of step holds and offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rashomon.models.classifier import Classifier
from rashomon.models.devices import fp32_products
from rashomon.models.inference import predict_logits
from rashomon.models.tokens import Inputs
from rashomon.tasks import Loss
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.weights import Layout

BETAS = (0.9, 0.999)
EPSILON = 1e-8


@dataclass(frozen=True, eq=False)
class Plan:
    """One epoch, decided beforehand, so that no step has anything to ask of the host."""

    batches: np.ndarray
    """(steps, batch size) training rows. -1 fills the last batch."""
    rates: np.ndarray
    """(steps, 3) learning rates of the encoder, the head and the offsets."""
    steps_before: int = 0
    weight_decay: float = 0.0
    max_grad_norm: float = 1e9
    dropout_seed: int = 0
    shares_texts: bool = False
    """Whether a batch's rows with the same tokens share one pass of the encoder, and so its dropout."""
    weights: np.ndarray | None = None
    """What each training row counts in the loss, as `Task.balanced_weights` gives it. By default 1."""

    @classmethod
    def idle(cls, batches: np.ndarray) -> "Plan":
        """Does all the work of its steps and leaves the weights as they are, for timings and checks."""
        return cls(batches, rates=np.zeros((len(batches), 3)))


class Step(ABC):
    """Holds one seed's weights and AdamW moments, and is used again for the next seed."""

    path: str
    """How it computes, as the run records it."""

    def __init__(self, setup: TrainingSetup, loss: Loss, device: torch.device) -> None:
        self.setup = setup
        self.device = device
        self.loss = loss
        self.inputs = setup.inputs["train"]
        self.targets = setup.targets.to(device)
        self.annotators = torch.from_numpy(self.inputs.annotator).to(device)
        weights_a_row = self.targets.shape[1] if setup.pretrained.config.is_multi_label else 1
        self.row_weights = torch.ones(len(self.targets), weights_a_row, device=device)

        self.layout = Layout(setup.pretrained)
        self.state = torch.zeros(3, self.layout.size, device=device)
        """fp32 weights, then AdamW's two moments."""
        self.model = self.layout.model_over(self.weights, setup.pretrained)
        self._logits = torch.empty(0)
        self._losses = torch.empty(0)

    @property
    def weights(self) -> Tensor:
        return self.state[0]

    def reset(self, seed: int) -> None:
        self.state.zero_()
        self.layout.initialise(self.weights, self.setup.pretrained, seed)

    def run(self, plan: Plan) -> Iterator[None]:
        """Train for an epoch, yielding after each step."""
        if plan.weights is None:
            self.row_weights.fill_(1)
        else:
            self.row_weights.copy_(torch.from_numpy(plan.weights))
        self._logits = torch.empty(*plan.batches.shape, self.targets.shape[1], device=self.device)
        self._losses = torch.empty(len(plan.batches), device=self.device)
        return self._run(plan)

    def objective(self, model: Classifier, logits: Tensor, rows: Tensor) -> Tensor:
        """What a step minimises: the batch's loss, and its share of the prior on annotators' offsets."""
        is_filled = rows >= 0
        loss = self.loss.compute(logits, self.targets[rows], self.row_weights[rows] * is_filled[:, None])
        if model.head.people is None:
            return loss
        penalties = model.head.people.penalty(self.annotators[rows])
        return loss + (penalties * is_filled).sum() / is_filled.sum()

    def results(self) -> tuple[np.ndarray, np.ndarray]:
        """The epoch's logits (steps, batch size, outputs) and losses. Syncs."""
        return self._logits.cpu().numpy(), self._losses.cpu().numpy()

    def exact_logits(self, inputs: Inputs) -> np.ndarray:
        """In fp32, as the served model computes them."""
        with fp32_products(tf32=False):
            return predict_logits(self.model, inputs)

    @abstractmethod
    def _run(self, plan: Plan) -> Iterator[None]: ...

    @abstractmethod
    def quick_logits(self, inputs: Inputs) -> np.ndarray:
        """In the precision of training, to choose the epoch."""
