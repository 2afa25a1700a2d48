"""The one training loop. It yields a record for each epoch, then one for each finished seed."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rashomon.spec.errors import DivergedError
from rashomon.spec.recipe import Recipe
from rashomon.training.checkpoints import Checkpoint, Epoch, SavedSeed
from rashomon.training.evaluation import Evaluation, evaluate, validation_scores
from rashomon.training.schedule import plan_epoch
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.engine import EngineCache, free_memory
from rashomon.training.steps.step import Step


@dataclass(frozen=True, eq=False)
class Trained:
    best_epoch: int
    epochs: int
    evaluation: Evaluation
    weights: dict[str, Tensor]
    path: str


def train_seeds(
    setup: TrainingSetup,
    recipe: Recipe,
    rows: np.ndarray,
    seeds: Sequence[int],
    checkpoints: Path | None = None,
    on_step: Callable[[], object] = lambda: None,
    engines: EngineCache | None = None,
) -> Iterator[tuple[int, Epoch | Trained]]:
    """Train on `rows` of the training split. Epochs recovered from a checkpoint are yielded too."""
    engine, waiting, told = (engines or EngineCache()).engine_for(setup, recipe), list(seeds), Counter[int]()
    while waiting:
        try:
            steps = engine.steps(len(waiting))
            for seed, record in _train(steps, recipe, rows, deque(waiting), checkpoints, on_step):
                if isinstance(record, Trained):
                    waiting.remove(seed)
                elif record.number < told[seed]:
                    continue
                told[seed] += 1
                yield seed, record
        except torch.OutOfMemoryError:
            steps = []
            engine.use_less_memory()
        if waiting:
            free_memory()


def _train(
    steps: list[Step],
    recipe: Recipe,
    rows: np.ndarray,
    seeds: deque[int],
    checkpoints: Path | None,
    on_step: Callable[[], object],
) -> Iterator[tuple[int, Epoch | Trained]]:
    idle, fits = list(steps), list[_Fit]()
    while seeds or fits:
        while seeds and idle:
            seed = seeds.popleft()
            checkpoint = Checkpoint(checkpoints / f"{seed}.safetensors", len(steps)) if checkpoints else None
            fits.append(_Fit(idle.pop(0), recipe, rows, seed, checkpoint))
            yield from ((seed, epoch) for epoch in fits[-1].epochs)
        # Seeds that share a GPU take turns to launch a step; their streams then overlap.
        for _ in zip_longest(*(fit.run_epoch(on_step) for fit in fits)):
            pass
        for fit in list(fits):
            yield fit.seed, fit.close_epoch()
            if fit.is_done:
                yield fit.seed, fit.finish()
                fits.remove(fit)
                idle.append(fit.step)


class _Fit:
    """One seed on its way."""

    def __init__(
        self, step: Step, recipe: Recipe, rows: np.ndarray, seed: int, checkpoint: Checkpoint | None
    ) -> None:
        self.step, self.recipe, self.rows, self.seed, self.checkpoint = step, recipe, rows, seed, checkpoint
        self.task = step.setup.task(recipe)
        self.epochs: list[Epoch] = []
        self.best_weights = torch.empty(step.layout.size, pin_memory=step.device.type == "cuda")
        if checkpoint and (progress := checkpoint.load()):
            self.epochs = progress.epochs
            step.state.copy_(progress.state)
            self.best_weights.copy_(progress.best_weights)
        else:
            step.reset(seed)

    @property
    def best_epoch(self) -> int:
        headline = self.task.headline
        key = headline.key("validation")
        return headline.best({epoch.number: epoch.metrics[key] for epoch in self.epochs})

    @property
    def is_done(self) -> bool:
        train, count = self.recipe.train, len(self.epochs)
        return count == train.epochs or count - 1 - self.best_epoch >= train.patience

    def run_epoch(self, on_step: Callable[[], object]) -> Iterator[object]:
        self.started = time.time()
        self.plan = plan_epoch(self.recipe, self.rows, self.seed, len(self.epochs))
        return (on_step() for _ in self.step.run(self.plan))

    def close_epoch(self) -> Epoch:
        setup, number = self.step.setup, len(self.epochs)
        logits, losses = self.step.results()
        validation_logits = self.step.quick_logits(setup.inputs["validation"])
        if not (np.isfinite(losses).all() and np.isfinite(validation_logits).all()):
            raise DivergedError(
                f"The loss of seed {self.seed} turned NaN in epoch {number + 1}. "
                "Lower train.learning_rate or train.head_learning_rate."
            )
        real, targets = self.plan.batches >= 0, setup.corpus.splits["train"].targets
        assert targets is not None
        scores = validation_scores(setup, self.recipe, validation_logits)
        metrics = {"train/loss": float(losses.mean()), **scores}
        dynamics = self.task.dynamics(logits[real], targets, self.plan.batches[real])
        self.epochs.append(Epoch(number, metrics, dynamics, self.started))
        if self.best_epoch == number:
            self.best_weights.copy_(self.step.state[0])
        if self.checkpoint and not self.is_done:
            self.checkpoint.save_if_due(SavedSeed(self.epochs, self.step.state, self.best_weights))
        return self.epochs[-1]

    def finish(self) -> Trained:
        self.step.state[0].copy_(self.best_weights)
        weights = self.step.layout.views(self.best_weights)
        return Trained(
            self.best_epoch, len(self.epochs), evaluate(self.step, self.recipe), weights, self.step.path
        )
