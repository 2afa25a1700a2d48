"""Which parameters a sweep's scores depend on: the share of their variance that each explains.

The sampler moves all parameters toward the best trials at once, so one that does nothing comes to go with
high scores. Hence forward selection: each parameter is credited only with what the stronger ones left.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from scipy.linalg import orth

from rashomon.spec.trials import FEWEST_FOR_IMPORTANCE, Trial
from rashomon.tasks import Metric

ALPHA = 0.05
SHUFFLES = 999
ROUNDING = 1e-9


def importances(
    trials: Sequence[Trial], space: Mapping[str, BaseDistribution], metric: Metric
) -> dict[str, float] | None:
    """The parameters that explain more than chance would, in the order found. None if trials are too few."""
    # A repeated trial copies its score, so it is no new evidence.
    scored = [trial for trial in trials if trial.value is not None and trial.same_as is None]
    if len(scored) < FEWEST_FOR_IMPORTANCE:
        return None
    scores = _scores(scored, metric)
    if scores.std() < ROUNDING:
        return {}
    scores = (scores - scores.mean()) / scores.std(ddof=1)  # So that a variance is a share.

    candidates = {key: _columns([trial.params[key] for trial in scored], space[key]) for key in space}
    model = orth(np.ones((len(scored), 1)))  # (trials, terms), orthonormal
    generator = np.random.default_rng(0)
    shares: dict[str, float] = {}
    while candidates:
        residuals = scores - model @ (model.T @ scores)
        shuffled = generator.permuted(np.tile(residuals, (SHUFFLES, 1)), axis=1)
        outcomes = np.vstack([residuals, shuffled])  # (1 + shuffles, trials)
        wider = {key: orth(np.hstack([model, columns])) for key, columns in candidates.items()}
        left = _unexplained(outcomes, model)
        gains = {key: left - _unexplained(outcomes, basis) for key, basis in wider.items()}
        strongest = max(gains, key=lambda key: gains[key][0])
        # Against the luckiest parameter of each shuffle, since the strongest of several is being tested.
        luckiest = np.max(list(gains.values()), axis=0)
        if np.mean(luckiest >= gains[strongest][0] - ROUNDING) > ALPHA:
            break
        shares[strongest] = float(gains[strongest][0])
        model = wider[strongest]
        del candidates[strongest]
    return shares


def _scores(trials: Sequence[Trial], metric: Metric) -> np.ndarray:
    """A pruned trial is credited with what complete ones gained, on average, after its last epoch."""
    complete = [trial for trial in trials if trial.state == "COMPLETE"]
    scores = []
    for trial in trials:
        score = trial.value or 0.0
        if trial.state == "PRUNED" and complete:
            epochs = len(trial.curve)
            score += fmean((other.value or 0.0) - metric.best_of(other.curve[:epochs]) for other in complete)
        scores.append(score)
    return np.array(scores)


def _columns(values: Sequence[Any], distribution: BaseDistribution) -> np.ndarray:
    """(trials, terms): a parabola for a range, on its own scale, or a mean for each choice."""
    if not isinstance(distribution, FloatDistribution | IntDistribution):
        return np.array([[value == choice for choice in dict.fromkeys(values)] for value in values], float)
    positions = np.log(values) if distribution.log else np.array(values, float)
    positions = (positions - positions.mean()) / (np.ptp(positions) or 1.0)
    return np.column_stack([positions, positions**2])


def _unexplained(outcomes: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The residual variance of each row. It is per degree of freedom, so that useless terms gain nothing."""
    trials, terms = basis.shape
    if terms == trials:  # A fit through every point shows nothing.
        return np.full(len(outcomes), np.inf)
    residuals = outcomes - outcomes @ basis @ basis.T
    return (residuals**2).sum(axis=1) / (trials - terms)
