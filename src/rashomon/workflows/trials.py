"""The job that trains one trial. It may run on any worker, and keeps no weights."""

import shutil
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Recipe
from rashomon.spec.trials import Trial
from rashomon.tracking.runs import Run
from rashomon.training.checkpoints import Epoch
from rashomon.training.loop import train_seeds
from rashomon.training.setup import Setup
from rashomon.workflows.pool import OnStep
from rashomon.workflows.seeds import checkpoint_folder

STARTUP_TRIALS = 4


def study_of(trials: Sequence[Trial], space: dict[str, BaseDistribution] | None = None) -> optuna.Study:
    """MLflow's runs are the sweep's only state; an Optuna study is rebuilt from them where it is needed."""
    warnings.filterwarnings("ignore", "Choices for a categorical")  # They are never stored by Optuna.
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # The first epoch is mostly warm-up, and says little about a trial.
    pruner = optuna.pruners.MedianPruner(n_startup_trials=STARTUP_TRIALS - 1, n_warmup_steps=1)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials([_frozen(trial, space or {}) for trial in trials])
    return study


def _frozen(trial: Trial, space: dict[str, BaseDistribution]) -> FrozenTrial:
    return optuna.trial.create_trial(
        state=TrialState[trial.state],
        value=trial.value,
        params={key: trial.params[key] for key in space},
        distributions=space,
        intermediate_values=dict(enumerate(trial.curve)),
    )


@dataclass(frozen=True, eq=False)
class TrialJob:
    sweep: Run
    trial: Trial
    recipe: Recipe
    rows: np.ndarray
    earlier: Sequence[Trial]
    """The waves before this one, which the pruner holds the trial against."""

    def __call__(self, setup: Setup, on_step: OnStep) -> Trial:
        folder, curve = checkpoint_folder(self.sweep) / self.trial.effect, list[float]()
        try:
            trial = self._train(setup, on_step, folder, curve)
        except (UserError, RuntimeError) as error:
            trial = replace(self.trial, state="FAIL", error=str(error))
        shutil.rmtree(folder, ignore_errors=True)
        return replace(trial, curve=tuple(curve))

    def _train(self, setup: Setup, on_step: OnStep, folder: Path, curve: list[float]) -> Trial:
        """The first seed's curve decides on pruning; the value is the mean over all seeds."""
        judged, seeds, values = study_of(self.earlier).ask(), self.recipe.seed_numbers, {}
        for seed, record in train_seeds(setup, self.recipe, self.rows, seeds, folder, on_step):
            if not isinstance(record, Epoch):
                values[seed] = record.evaluation.metrics["validation/f1"]
            elif seed == seeds[0]:
                curve.append(record.metrics["validation/f1"])
                judged.report(curve[-1], record.number)
                if (
                    self.recipe.sweep.prune
                    and len(curve) < self.recipe.train.epochs
                    and judged.should_prune()
                ):
                    return replace(self.trial, state="PRUNED", value=max(curve))
        return replace(self.trial, state="COMPLETE", value=fmean(values[seed] for seed in seeds))
