"""Who loses: how well each model serves each annotator on held-out ratings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr

from rashomon.comparison.maps import averager, number_annotators
from rashomon.comparison.significance import Trial
from rashomon.reports.statements import counted
from rashomon.statistics.multiplicity import benjamini_hochberg
from rashomon.statistics.seed_test import DECIMALS, MIN_SEEDS, satterthwaite, variance_of_mean
from rashomon.tasks import Answers


def service(trial: Trial, rows: pd.DataFrame, alpha: float) -> pd.DataFrame | None:
    """A row for each annotator of the held-out split, if it has any.

    The score is mean agreement with their ratings, since a macro average over a handful of them is noise.
    """
    annotator, names = number_annotators(rows)
    if not len(names):
        return None
    means, held_out = averager(annotator, len(names)), np.bincount(annotator[annotator >= 0])
    a_rows, b_rows = _agreement(trial, trial.a), _agreement(trial, trial.b)
    a, b = a_rows @ means.T, b_rows @ means.T  # (seeds, annotators)
    change = (b.mean(axis=0) - a.mean(axis=0)).round(DECIMALS)
    significant = np.zeros(len(names), bool)
    if min(len(a), len(b)) >= MIN_SEEDS:
        gains = pd.Series(b_rows.mean(axis=0) - a_rows.mean(axis=0))[annotator >= 0]
        by_text = gains.groupby([annotator[annotator >= 0], trial.groups[annotator >= 0]]).sum()
        # Squares about 0, as under the null: about their mean, three like ratings would prove anything.
        squares = (by_text**2).groupby(level=0)
        texts = squares.sum().to_numpy() / held_out**2, squares.size().to_numpy() - 1
        error, freedom = satterthwaite(variance_of_mean(a), variance_of_mean(b), texts)
        t = np.divide(np.abs(change), error, out=np.zeros(len(names)), where=error > 0)
        significant = benjamini_hochberg(2 * stdtr(freedom, -t)) <= alpha
    columns = {
        "annotator": names,
        "held_out": held_out,
        "score_a": a.mean(axis=0),
        "score_b": b.mean(axis=0),
        "score_change": change,
        "served": np.where(significant, np.where(change > 0, "better", "worse"), "inconclusive"),
    }
    return pd.DataFrame(columns)


def who_loses(served: pd.DataFrame, name: str) -> str:
    lower, higher = (served["score_change"] < 0).sum(), (served["score_change"] > 0).sum()
    worse, better = (served["served"] == "worse").sum(), (served["served"] == "better").sum()
    return (
        f"On held-out ratings, {name} serves {lower:,} of {counted(len(served), 'annotator')} worse "
        f"({lower / len(served):.0%}) and {higher:,} better; it is significantly worse for {worse:,} "
        f"({worse / len(served):.0%}) and significantly better for {better:,}."
    )


def _agreement(trial: Trial, model: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([trial.task.agreement(Answers(trial.targets, decisions)) for decisions in model])
