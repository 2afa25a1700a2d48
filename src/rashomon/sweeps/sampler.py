"""Optuna's part in a sweep: proposing values, and the study that its pruner judges by."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from rashomon.spec.recipe import digest
from rashomon.spec.trials import Trial
from rashomon.tasks import Metric

STARTUP_TRIALS = 4


def study_of(
    trials: Sequence[Trial], metric: Metric, space: dict[str, BaseDistribution] | None = None
) -> optuna.Study:
    """MLflow's runs are the sweep's only state; an Optuna study is rebuilt from them where it is needed."""
    warnings.filterwarnings("ignore", "Choices for a categorical")  # They are never stored by Optuna.
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # The first epoch is mostly warm-up, and says little about a trial.
    pruner = optuna.pruners.MedianPruner(n_startup_trials=STARTUP_TRIALS - 1, n_warmup_steps=1)
    direction = StudyDirection.MAXIMIZE if metric.higher_is_better else StudyDirection.MINIMIZE
    study = optuna.create_study(direction=direction, pruner=pruner)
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


def propose(
    study: optuna.Study,
    space: dict[str, BaseDistribution],
    seed: int,
    number: int,
    fixed: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The values of trial `number`. Even `fixed` ones are asked for, so that the next keep clear of them."""
    if fixed is not None:
        study.enqueue_trial(dict(fixed))
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=STARTUP_TRIALS, constant_liar=True, seed=int(digest(seed, number)[:7], 16)
        )
        return study.ask(space).params
