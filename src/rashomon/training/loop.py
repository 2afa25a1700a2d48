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

from rashomon.models.devices import is_out_of_memory
from rashomon.spec.errors import DivergedError
from rashomon.spec.recipe import Recipe
from rashomon.training.checkpoints import Checkpoint, Epoch, SavedSeed
from rashomon.training.evaluation import Evaluation, evaluate, validation_scores
from rashomon.training.schedule import plan_epoch, steps_per_epoch
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.engine import EngineCache, free_memory
from rashomon.training.steps.step import Step


@dataclass(frozen=True, eq=False)
class Trained:
    """A finished seed."""

    best_epoch: int
    """From 0. The evaluation and the weights are this epoch's."""
    epochs: int
    evaluation: Evaluation
    weights: dict[str, Tensor]
    path: str
    """How its steps were computed."""
    steps: int
    """Optimizer steps, in all its epochs."""
    seconds: float | None
    """The time that those steps took. None if it went on from a checkpoint that holds no times."""


def train_seeds(
    setup: TrainingSetup,
    recipe: Recipe,
    rows: np.ndarray,
    seeds: Sequence[int],
    checkpoints: Path | None = None,
    on_step: Callable[[], object] = lambda: None,
    engines: EngineCache | None = None,
) -> Iterator[tuple[int, Epoch | Trained]]:
    """Train a model for each seed, and yield each record with its seed.

    Args:
        setup: The corpus and the pretrained model, from `prepare`.
        recipe: Its `train` section says how to train.
        rows: Positions in the training split. An upsampled row stands several times.
        seeds: The random seeds. On a GPU several may run at once, so their records may alternate.
        checkpoints: A folder in which seeds save their progress, and from which they go on. Epochs that are
            recovered from it are yielded too.
        on_step: Called after each optimizer step.
        engines: Keeps CUDA graphs from one call to the next.
    """
    engine = (engines or EngineCache()).engine_for(setup, recipe)
    unfinished = list(seeds)
    epochs_yielded = Counter[int]()
    while unfinished:
        try:
            steps = engine.steps(len(unfinished))
            for seed, record in _train(steps, recipe, rows, deque(unfinished), checkpoints, on_step):
                if isinstance(record, Trained):
                    unfinished.remove(seed)
                    yield seed, record
                elif record.number >= epochs_yielded[seed]:  # Running out of memory repeats some.
                    epochs_yielded[seed] += 1
                    yield seed, record
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            steps = []  # Lets go of their memory.
            engine.use_less_memory()
        if unfinished:
            free_memory()


def _train(
    steps: list[Step],
    recipe: Recipe,
    rows: np.ndarray,
    waiting: deque[int],
    checkpoints: Path | None,
    on_step: Callable[[], object],
) -> Iterator[tuple[int, Epoch | Trained]]:
    """Run as many seeds at once as there are `steps`. A seed that finishes hands its step to the next."""
    idle = list(steps)
    running: list[_Fit] = []
    while waiting or running:
        while waiting and idle:
            seed = waiting.popleft()
            checkpoint = Checkpoint(checkpoints / f"{seed}.safetensors", len(steps)) if checkpoints else None
            fit = _Fit(idle.pop(0), recipe, rows, seed, checkpoint)
            running.append(fit)
            for recovered in fit.epochs:
                yield seed, recovered

        seconds_a_seed = _run_one_epoch_each(running, on_step) / len(running)
        for fit in list(running):
            yield fit.seed, fit.close_epoch(seconds_a_seed)
            if fit.is_done:
                yield fit.seed, fit.finish()
                running.remove(fit)
                idle.append(fit.step)


def _run_one_epoch_each(running: list["_Fit"], on_step: Callable[[], object]) -> float:
    """Gives the seconds that it took."""
    start = time.perf_counter()
    # Seeds that share a GPU take turns to launch a step; their streams then overlap.
    for _ in zip_longest(*(fit.run_epoch(on_step) for fit in running)):
        pass
    if running[0].step.device.type == "cuda":
        torch.cuda.synchronize()  # Reading the epoch's results would wait just as long.
    return time.perf_counter() - start


class _Fit:
    """One seed on its way."""

    def __init__(
        self, step: Step, recipe: Recipe, rows: np.ndarray, seed: int, checkpoint: Checkpoint | None
    ) -> None:
        self.step = step
        self.recipe = recipe
        self.rows = rows
        self.seed = seed
        self.checkpoint = checkpoint
        self.task = step.setup.task(recipe)
        self.epochs: list[Epoch] = []
        self.best_weights = torch.empty(step.layout.size, pin_memory=step.device.type == "cuda")

        saved = checkpoint.load() if checkpoint else None
        if saved is None:
            step.reset(seed)
        else:
            self.epochs = saved.epochs
            step.state.copy_(saved.state)
            self.best_weights.copy_(saved.best_weights)

    @property
    def best_epoch(self) -> int:
        headline = self.task.headline
        key = headline.key("validation")
        return headline.best({epoch.number: epoch.metrics[key] for epoch in self.epochs})

    @property
    def is_done(self) -> bool:
        epochs_since_best = len(self.epochs) - 1 - self.best_epoch
        return len(self.epochs) == self.recipe.train.epochs or epochs_since_best >= self.recipe.train.patience

    def run_epoch(self, on_step: Callable[[], object]) -> Iterator[object]:
        """Takes one optimizer step each time that it is advanced."""
        self.started = time.time()
        self.plan = plan_epoch(self.step.setup, self.recipe, self.rows, self.seed, len(self.epochs))
        return (on_step() for _ in self.step.run(self.plan))

    def close_epoch(self, seconds: float) -> Epoch:
        """Validate the epoch that has just run, keep its weights if they are the best, and save progress."""
        setup = self.step.setup
        number = len(self.epochs)
        logits, losses = self.step.results()
        validation_logits = self.step.quick_logits(setup.inputs["validation"])
        if not (np.isfinite(losses).all() and np.isfinite(validation_logits).all()):
            raise DivergedError(
                f"The loss of seed {self.seed} turned NaN in epoch {number + 1}. "
                "Lower train.learning_rate or train.head_learning_rate. On a GPU without bf16, such as a T4, "
                "some encoders also need `train.precision: fp32`."
            )
        scores = validation_scores(setup, self.recipe, validation_logits)
        metrics = {"train/loss": float(losses.mean()), **scores}

        targets = setup.corpus.splits["train"].targets
        assert targets is not None
        is_filled = self.plan.batches >= 0
        dynamics = self.task.dynamics(logits[is_filled], targets, self.plan.batches[is_filled])
        epoch = Epoch(number, metrics, dynamics, self.started, seconds)
        self.epochs.append(epoch)

        if self.best_epoch == number:
            self.best_weights.copy_(self.step.weights)
        if self.checkpoint and not self.is_done:
            self.checkpoint.save_if_due(SavedSeed(self.epochs, self.step.state, self.best_weights))
        return epoch

    def finish(self) -> Trained:
        self.step.weights.copy_(self.best_weights)
        times = [epoch.seconds for epoch in self.epochs if epoch.seconds is not None]
        return Trained(
            best_epoch=self.best_epoch,
            epochs=len(self.epochs),
            evaluation=evaluate(self.step, self.recipe, self.rows),
            weights=self.step.layout.views(self.best_weights),
            path=self.step.path,
            steps=len(self.epochs) * steps_per_epoch(self.recipe, self.rows),
            seconds=sum(times) if len(times) == len(self.epochs) else None,
        )
