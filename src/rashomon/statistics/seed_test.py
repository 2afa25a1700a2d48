"""The paper's test on per-seed scores: Student's t where its assumptions hold, else Mann-Whitney U."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

MIN_SEEDS = 4
"""The fewest a side for any finding: with fewer, normality cannot be checked and ranks say too little."""
ASSUMPTION_ALPHA = 0.05
DECIMALS = 12
"""Scores that agree to this many decimals differ only by rounding."""


@dataclass(frozen=True)
class SeedTest:
    name: str
    why: str
    p_value: float | None = None
    effect_size: float | None = None
    margin: float | None = None
    """Half the width of the interval around the difference of means."""


def seed_test(a: np.ndarray, b: np.ndarray, alpha: float) -> SeedTest:
    if min(len(a), len(b)) < 2:
        return SeedTest("none", "One seed cannot show how much seeds vary.")
    if _constant(np.concatenate([a, b])):
        return SeedTest("none", "Every seed of both has the same score.", 1.0, 0.0, 0.0)
    # One order for the two samples, so that swapping them changes the sign and not the last digit.
    if a.tolist() > b.tolist():
        mirrored = seed_test(b, a, alpha)
        return replace(mirrored, effect_size=-(mirrored.effect_size or 0.0))

    import pingouin  # Over a second to import.

    if objection := _objection_to_t(a, b):
        result = pingouin.mwu(b, a).iloc[0]
        margin = _welch_margin(a, b, alpha)
        return SeedTest("mann-whitney", objection, float(result["p_val"]), float(result["RBC"]), margin)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # From its unused Bayes factor.
        result = pingouin.ttest(b, a, correction=False).iloc[0]
    # pingouin rounds its interval to two decimals and drops the sign of Cohen's d.
    freedom = len(a) + len(b) - 2
    pooled = (len(a) * a.var() + len(b) * b.var()) / freedom
    margin = float(stdtrit(freedom, 1 - alpha / 2) * np.sqrt(pooled / len(a) + pooled / len(b)))
    why = "Both sets of scores pass Shapiro-Wilk's test of normality and Levene's of equal variance."
    effect_size = float(result["cohen_d"] * np.sign(result["T"]))
    return SeedTest("t-test", why, float(result["p_val"]), effect_size, margin)


def satterthwaite(*parts: tuple[np.ndarray, np.ndarray | int]) -> tuple[np.ndarray, np.ndarray]:
    """The standard error and degrees of freedom of a sum of (variance, degrees of freedom) parts."""
    total = np.asarray(sum(variance for variance, _ in parts))
    spread = np.asarray(sum(variance**2 / np.maximum(freedom, 1) for variance, freedom in parts))
    return np.sqrt(total), np.divide(total**2, spread, out=np.ones(total.shape), where=spread > 0)


def variance_of_mean(by_seed: np.ndarray) -> tuple[np.ndarray, int]:
    """Over the first axis, with its degrees of freedom."""
    return by_seed.var(axis=0, ddof=1) / len(by_seed), len(by_seed) - 1


def _objection_to_t(a: np.ndarray, b: np.ndarray) -> str | None:
    if min(len(a), len(b)) < MIN_SEEDS:
        return f"Normality cannot be checked with fewer than {MIN_SEEDS} seeds."
    if _constant(a) or _constant(b):
        return "A model's score is the same for every seed, so it is not normal."

    import pingouin

    if (p := min(pingouin.normality(x)["pval"].iloc[0] for x in (a, b))) <= ASSUMPTION_ALPHA:
        return f"Shapiro-Wilk's test rejects normality (p = {p:.2g})."
    with np.errstate(divide="ignore", invalid="ignore"):
        p = pingouin.homoscedasticity([a, b])["pval"].iloc[0]
    return f"Levene's test rejects equal variance (p = {p:.2g})." if p <= ASSUMPTION_ALPHA else None


def _welch_margin(a: np.ndarray, b: np.ndarray, alpha: float) -> float:
    error, freedom = satterthwaite(variance_of_mean(a), variance_of_mean(b))
    return float(stdtrit(freedom, 1 - alpha / 2) * error)


def _constant(scores: np.ndarray) -> bool:
    return bool(np.ptp(scores).round(DECIMALS) == 0)
