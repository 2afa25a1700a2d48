"""A seed's progress in one safetensors file, replaced atomically."""

import json
import logging
import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from rashomon.spec.errors import require_format
from rashomon.spec.records import Dynamics

log = logging.getLogger(__name__)

FORMAT = 1
SHARE_OF_TIME = 0.04
BYTES_A_SECOND = 5e8  # Assumed until a write has been timed.


@dataclass(frozen=True, eq=False)
class Epoch:
    number: int
    """From 0."""
    metrics: dict[str, float]
    dynamics: Dynamics
    started: float | None = None
    """By the clock, unless it was recovered from a checkpoint."""


@dataclass(frozen=True, eq=False)
class SavedSeed:
    """The schedule and the random state follow from the number of epochs."""

    epochs: list[Epoch]
    state: Tensor
    best_weights: Tensor


class Checkpoint:
    def __init__(self, path: Path, seeds_at_once: int = 1) -> None:
        self.path = path
        self._share = SHARE_OF_TIME / seeds_at_once
        self._since = time.monotonic()
        self._cost: float | None = None

    def save_if_due(self, progress: SavedSeed) -> None:
        """Epochs that are short next to the write are saved only now and then."""
        cost = self._cost or (progress.state.nbytes + progress.best_weights.nbytes) / BYTES_A_SECOND
        start = time.monotonic()
        if cost <= self._share * (start - self._since):
            self.save(progress)
            self._since = time.monotonic()
            self._cost = self._since - start

    def save(self, progress: SavedSeed) -> None:
        dynamics = [epoch.dynamics for epoch in progress.epochs]
        arrays = {name: getattr(dynamics[0], name) for name in ("row", "label")}
        arrays |= {
            name: np.stack([getattr(d, name) for d in dynamics]) for name in ("probability", "correct")
        }
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        tensors |= {"state": progress.state, "best_weights": progress.best_weights}
        metadata = {
            "format": str(FORMAT),
            "metrics": json.dumps([epoch.metrics for epoch in progress.epochs]),
        }
        partial = self.path.with_suffix(f".{os.getpid()}.partial")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            save_file(tensors, partial, metadata)
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(self.path)
        except (OSError, SafetensorError) as error:
            log.warning("Training goes on, but its checkpoint could not be written: %s", error)
            if partial.exists():
                partial.unlink()

    def load(self) -> SavedSeed | None:
        if not self.path.exists():
            return None
        with safe_open(self.path, "pt") as file:
            require_format(int(file.metadata()["format"]), FORMAT, f"The checkpoint {self.path}")
            row, label, probability, correct = (
                file.get_tensor(name).numpy().copy() for name in ("row", "label", "probability", "correct")
            )
            epochs = [
                Epoch(number, metrics, Dynamics(row, label, probability[number], correct[number]))
                for number, metrics in enumerate(json.loads(file.metadata()["metrics"]))
            ]
            return SavedSeed(epochs, file.get_tensor("state"), file.get_tensor("best_weights"))
