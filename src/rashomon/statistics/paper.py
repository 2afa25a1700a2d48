"""The test of Kocoń, Baran and Kanclerz (2023), which is shown beside the verdict and has no say in it.

It compares the seeds' scores alone: by Student's t where its assumptions hold, else by Mann-Whitney U.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from rashomon.spec.comparison import PaperReason
from rashomon.statistics.variance import DECIMALS
from rashomon.statistics.verdict import MIN_SEEDS, satterthwaite, variance_of_mean

ASSUMPTION_ALPHA = 0.05


@dataclass(frozen=True)
class PaperTest:
    name: Literal["t-test", "mann-whitney", "none"]
    reason: PaperReason
    """Why that test."""
    reason_p: float | None = None
    """Shapiro-Wilk's p value for `not_normal`, and Levene's for `unequal_variance`."""
    p_value: float | None = None
    effect_size: float | None = None
    """Cohen's d after a t-test, the rank-biserial correlation after Mann-Whitney. Positive if B is higher."""
    margin: float | None = None
    """Half the width of the interval around the difference of means."""


def paper_test(a: np.ndarray, b: np.ndarray, alpha: float) -> PaperTest:
    """Test two models' (seeds,) scores."""
    if min(len(a), len(b)) < 2:
        return PaperTest("none", "one_run")
    if _is_constant(np.concatenate([a, b])):
        return PaperTest("none", "all_equal", p_value=1.0, effect_size=0.0, margin=0.0)
    # One order for the two samples, so that swapping them changes the sign and not the last digit.
    if a.tolist() > b.tolist():
        mirrored = paper_test(b, a, alpha)
        return replace(mirrored, effect_size=-(mirrored.effect_size or 0.0))
    reason, reason_p = _check_assumptions(a, b)
    if reason == "assumptions_hold":
        return _students_t(a, b, alpha)

    import pingouin  # Over a second to import.

    result = pingouin.mwu(b, a).iloc[0]
    error, freedom = satterthwaite(variance_of_mean(a), variance_of_mean(b))
    welch_margin = float(stdtrit(freedom, 1 - alpha / 2) * error)
    return PaperTest(
        "mann-whitney", reason, reason_p, float(result["p_val"]), float(result["RBC"]), welch_margin
    )


def probability_of_winning(a: np.ndarray, b: np.ndarray) -> float:
    """The share of pairs of seeds in which B's score is the higher, with ties as halves."""
    leads = (b[:, None] - a).round(DECIMALS)  # (seeds of B, seeds of A)
    return float(1 + np.sign(leads).mean()) / 2


def _check_assumptions(a: np.ndarray, b: np.ndarray) -> tuple[PaperReason, float | None]:
    if min(len(a), len(b)) < MIN_SEEDS:
        return "few_seeds", None
    if _is_constant(a) or _is_constant(b):
        return "one_constant", None

    import pingouin

    normality_p = min(pingouin.normality(scores)["pval"].iloc[0] for scores in (a, b))
    if normality_p <= ASSUMPTION_ALPHA:
        return "not_normal", float(normality_p)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance_p = pingouin.homoscedasticity([a, b])["pval"].iloc[0]
    if variance_p <= ASSUMPTION_ALPHA:
        return "unequal_variance", float(variance_p)
    return "assumptions_hold", None


def _students_t(a: np.ndarray, b: np.ndarray, alpha: float) -> PaperTest:
    import pingouin

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # From its unused Bayes factor.
        result = pingouin.ttest(b, a, correction=False).iloc[0]
    # pingouin rounds its interval to two decimals and drops the sign of Cohen's d.
    freedom = len(a) + len(b) - 2
    pooled_variance = (len(a) * a.var() + len(b) * b.var()) / freedom
    error = np.sqrt(pooled_variance / len(a) + pooled_variance / len(b))
    return PaperTest(
        "t-test",
        "assumptions_hold",
        p_value=float(result["p_val"]),
        effect_size=float(result["cohen_d"] * np.sign(result["T"])),
        margin=float(stdtrit(freedom, 1 - alpha / 2) * error),
    )


def _is_constant(scores: np.ndarray) -> bool:
    return bool(np.ptp(scores).round(DECIMALS) == 0)
