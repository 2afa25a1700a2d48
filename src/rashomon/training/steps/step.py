"""The optimizer step, apart from the loop: what every kind of step holds and offers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rashomon.models.classifier import Classifier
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
    """(steps, 2) learning rates of the encoder and the head."""
    steps_before: int
    weight_decay: float
    max_grad_norm: float
    dropout_seed: int


class Step(ABC):
    """Holds one seed's weights and AdamW moments, and is used again for the next seed."""

    path: str
    """How it computes, as the run records it."""

    def __init__(self, setup: TrainingSetup, loss: Loss, device: torch.device) -> None:
        self.setup, self.device, self.loss = setup, device, loss.compute
        self.targets = setup.targets.to(device)
        self.layout = Layout(setup.pretrained)
        self.state = torch.zeros(3, self.layout.size, device=device)
        """fp32 weights, then AdamW's two moments."""
        self.model = self._model_over(self.state[0])
        self._logits = self._losses = torch.empty(0)

    def _model_over(self, flat: Tensor) -> Classifier:
        shared = {id(parameter): parameter for parameter in self.setup.pretrained.parameters()}
        model = copy.deepcopy(self.setup.pretrained, shared)
        self.layout.bind(model, flat)
        return model

    def reset(self, seed: int) -> None:
        self.state.zero_()
        self.layout.initialise(self.state[0], self.setup.pretrained, seed)

    def run(self, plan: Plan) -> Iterator[None]:
        """Train for an epoch, yielding after each step."""
        self._logits = torch.empty(*plan.batches.shape, self.targets.shape[1], device=self.device)
        self._losses = torch.empty(len(plan.batches), device=self.device)
        return self._run(plan)

    def results(self) -> tuple[np.ndarray, np.ndarray]:
        """The epoch's logits (steps, batch size, outputs) and losses. Its one sync."""
        return self._logits.cpu().numpy(), self._losses.cpu().numpy()

    def exact_logits(self, inputs: Inputs) -> np.ndarray:
        """In fp32, as the served model computes them."""
        return predict_logits(self.model, inputs)

    @abstractmethod
    def _run(self, plan: Plan) -> Iterator[None]: ...

    @abstractmethod
    def quick_logits(self, inputs: Inputs) -> np.ndarray:
        """In the precision of training, to choose the epoch."""
