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

FORMAT = 2
"""Format 1 lacks the epochs' seconds."""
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
    seconds: float | None = None
    """The time that its steps took, divided among the seeds that shared the GPU."""


@dataclass(frozen=True, eq=False)
class SavedSeed:
    """All that a seed needs to go on. The schedule and the random state follow from the number of epochs."""

    epochs: list[Epoch]
    state: Tensor
    """The step's weights and AdamW's moments."""
    best_weights: Tensor


class Checkpoint:
    def __init__(self, path: Path, seeds_at_once: int = 1) -> None:
        self.path = path
        self._share_of_time = SHARE_OF_TIME / seeds_at_once
        self._last_saved = time.monotonic()
        self._seconds_to_save: float | None = None

    def save_if_due(self, seed: SavedSeed) -> None:
        """Epochs that are short next to the write are saved only now and then."""
        size = seed.state.nbytes + seed.best_weights.nbytes
        seconds_to_save = self._seconds_to_save or size / BYTES_A_SECOND
        start = time.monotonic()
        if seconds_to_save <= self._share_of_time * (start - self._last_saved):
            self.save(seed)
            self._last_saved = time.monotonic()
            self._seconds_to_save = self._last_saved - start

    def save(self, seed: SavedSeed) -> None:
        dynamics = [epoch.dynamics for epoch in seed.epochs]
        tensors = {
            "state": seed.state,
            "best_weights": seed.best_weights,
            # Every epoch has the same cells.
            "row": torch.tensor(dynamics[0].row),
            "label": torch.tensor(dynamics[0].label),
            "probability": torch.tensor(np.stack([epoch.probability for epoch in dynamics])),
            "correct": torch.tensor(np.stack([epoch.correct for epoch in dynamics])),
        }
        metadata = {
            "format": str(FORMAT),
            "metrics": json.dumps([epoch.metrics for epoch in seed.epochs]),
            "seconds": json.dumps([epoch.seconds for epoch in seed.epochs]),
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
            metadata = file.metadata()
            require_format(int(metadata["format"]), FORMAT, f"The checkpoint {self.path}")
            metrics = json.loads(metadata["metrics"])
            seconds = json.loads(metadata["seconds"]) if "seconds" in metadata else [None] * len(metrics)
            row, label, probability, correct = (
                file.get_tensor(name).numpy().copy() for name in ("row", "label", "probability", "correct")
            )
            epochs = []
            for number in range(len(metrics)):
                dynamics = Dynamics(row, label, probability[number], correct[number])
                epochs.append(Epoch(number, metrics[number], dynamics, seconds=seconds[number]))
            return SavedSeed(epochs, file.get_tensor("state"), file.get_tensor("best_weights"))
