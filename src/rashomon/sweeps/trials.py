"""The job that trains one trial. It may run on any worker, and keeps no weights."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from rashomon.execution.pool import OnStep
from rashomon.execution.seeds import checkpoint_folder
from rashomon.spec.errors import DivergedError, UserError
from rashomon.spec.recipe import Recipe
from rashomon.spec.trials import Trial
from rashomon.sweeps.sampler import study_of
from rashomon.tracking.runs import Run
from rashomon.training.checkpoints import Epoch
from rashomon.training.loop import train_seeds
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.engine import EngineCache

SIZE_KEYS = ("model.", "data.context")
"""The settings that decide whether one text fits in the GPU's memory."""


@dataclass(frozen=True, eq=False)
class TrialJob:
    sweep: Run
    trial: Trial
    recipe: Recipe
    rows: np.ndarray
    earlier: Sequence[Trial]
    """The waves before this one, which the pruner holds the trial against."""

    def __call__(self, setup: TrainingSetup, on_step: OnStep, engines: EngineCache) -> Trial:
        folder = checkpoint_folder(self.sweep) / self.trial.effect
        curve: list[float] = []  # Filled as training goes, so that a trial that fails keeps its epochs.
        started = time.monotonic()
        try:
            trial = self._train(setup, on_step, engines, folder, curve)
        except (UserError, RuntimeError) as error:
            if not self._is_own_failure(error):
                raise UserError(
                    f"Trial {self.trial.number} was stopped: {str(error).strip()}\n"
                    "That looks like a fault of the machine, so the trial does not count. Run the same "
                    "command to go on. If only this trial meets the fault, narrow the search so that it "
                    f"leaves out {dict(self.trial.params)}."
                ) from error
            trial = replace(self.trial, state="FAIL", error=str(error))
        shutil.rmtree(folder, ignore_errors=True)
        return replace(trial, curve=tuple(curve), seconds=time.monotonic() - started)

    def _is_own_failure(self, error: UserError | RuntimeError) -> bool:
        """Any other would befall the remaining trials too: after a CUDA error, every call fails."""
        if isinstance(error, DivergedError):
            return True
        # Training's other UserError is a model that does not fit in memory.
        return isinstance(error, UserError) and any(key.startswith(SIZE_KEYS) for key in self.trial.params)

    def _train(
        self, setup: TrainingSetup, on_step: OnStep, engines: EngineCache, folder: Path, curve: list[float]
    ) -> Trial:
        """The first seed's curve decides on pruning. The trial's value is the mean over all its seeds."""
        metric = setup.task(self.recipe).headline
        key = metric.key("validation")
        judged = study_of(self.earlier, metric).ask()
        seeds = self.recipe.seed_numbers
        scores = {}
        for seed, record in train_seeds(setup, self.recipe, self.rows, seeds, folder, on_step, engines):
            if not isinstance(record, Epoch):
                scores[seed] = record.evaluation.metrics[key]
            elif seed == seeds[0]:
                curve.append(record.metrics[key])
                judged.report(curve[-1], record.number)
                has_epochs_left = len(curve) < self.recipe.train.epochs
                if self.recipe.sweep.prune and has_epochs_left and judged.should_prune():
                    return replace(self.trial, state="PRUNED", value=metric.best_of(curve))
        return replace(self.trial, state="COMPLETE", value=fmean(scores[seed] for seed in seeds))
