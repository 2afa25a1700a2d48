"""The test behind every verdict, and how many more seeds or texts an inconclusive one would take.

The variance of B minus A has three parts: each model's variance over seeds, divided by its seeds, and the
variance from sampling texts. The difference is referred to Student's t with Satterthwaite's degrees of
freedom. A model with one run has no seed part, so its verdict is about that run.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from rashomon.statistics.variance import DECIMALS, Measurement

MIN_SEEDS = 4
"""Two or three seeds say too little about the next one. A single run makes no claim about other seeds."""
AMPLE_SEEDS = 20
"""Fewer may well hold none of a recipe's rare failed runs."""
NEAR_THE_LINE = 0.2
"""A p value above this share of alpha is one that such luck could have given."""
MIN_TEXTS = 10
MIN_TEXT_FREEDOM = 4
POWER = 0.8
MAX_SEEDS = 1_000
MAX_TEXTS = 1_000_000
"""No advice goes beyond these."""

VariancePart = tuple[np.ndarray, np.ndarray | int]
"""A variance and its degrees of freedom."""


@dataclass(frozen=True, eq=False)
class Tests:
    """A test of each score of a measurement. Every array is (scores,), and NaN where nothing was tested."""

    difference: np.ndarray
    error: np.ndarray
    freedom: np.ndarray

    @property
    def p_values(self) -> np.ndarray:
        """Two-sided."""
        least_error = 10.0**-DECIMALS
        return 2 * stdtr(self.freedom, -np.abs(self.difference) / np.maximum(self.error, least_error))

    def intervals(self, alpha: float) -> np.ndarray:
        """(scores, 2). An interval leaves out 0 exactly when its p value is under alpha."""
        margin = stdtrit(self.freedom, 1 - alpha / 2) * self.error
        return np.column_stack([self.difference - margin, self.difference + margin])

    def detectable(self, alpha: float) -> np.ndarray:
        """The smallest true difference that the test would find four times in five."""
        return (stdtrit(self.freedom, 1 - alpha / 2) + stdtrit(self.freedom, POWER)) * self.error


@dataclass(frozen=True)
class Advice:
    """What would find the observed difference four times in five, if it is the true one."""

    seeds: int | None = None
    """For each model that has several. None if no number would do."""
    texts: int | None = None
    """In all, counting those at hand. None if no number would do."""
    needs_both: bool = False
    """Otherwise each is enough on its own."""


def too_few_seeds(measured: Measurement) -> bool:
    return 1 < len(measured.a) < MIN_SEEDS or 1 < len(measured.b) < MIN_SEEDS


def may_be_lucky_seeds(p_value: float, winners_seeds: int, alpha: float) -> bool:
    """Whether a significant lead could come from seeds that happened to miss the winner's failed runs.

    Such seeds score high and agree closely, so nothing in their scores gives them away. Only the margin by
    which the test was passed protects against them.
    """
    return 1 < winners_seeds < AMPLE_SEEDS and NEAR_THE_LINE * alpha < p_value <= alpha


def t_tests(measured: Measurement, min_texts: int = MIN_TEXTS) -> Tests:
    """Test each score's difference over seeds and texts, unless there are too few of either."""
    text_variance = measured.text_variance + measured.bias**2
    error, freedom = satterthwaite(
        variance_of_mean(measured.a), variance_of_mean(measured.b), (text_variance, _text_freedom(measured))
    )
    testable = (measured.texts >= min_texts) & (not too_few_seeds(measured))
    return Tests(measured.difference, np.where(testable, error, np.nan), np.where(testable, freedom, np.nan))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted p values that bound the chance of any false finding. NaN is no test, and costs nothing."""
    if np.count_nonzero(~np.isnan(p_values)) <= 1:
        return p_values

    import pingouin  # Over a second to import.

    return np.asarray(pingouin.multicomp(p_values, method="holm")[1])


def directions(differences: np.ndarray, p_values: np.ndarray, alpha: float, sign: int = 1) -> np.ndarray:
    """1 where B is better, -1 where it is worse, else 0. `sign` is -1 if a lower score is the better one."""
    return np.where(p_values <= alpha, sign * np.sign(differences), 0).astype(int)


def advise(measured: Measurement, alpha: float) -> Advice:
    """What it would take to settle the one score of `measured`."""
    difference = abs(measured.difference.item())
    texts = measured.texts.item()
    if texts < MIN_TEXTS:
        return Advice()
    several = [len(side) for side in (measured.a, measured.b) if len(side) > 1]
    more_texts = _round_numbers(above=texts)

    def fewest(options: np.ndarray, detectable: np.ndarray) -> int | None:
        enough = options[detectable < difference]
        return int(enough[0]) if len(enough) else None

    seeds_alone = texts_alone = None
    if several:
        more_seeds = np.arange(max(min(several) + 1, MIN_SEEDS), MAX_SEEDS + 1)
        seeds_alone = fewest(more_seeds, _detectable(measured, alpha, seeds=more_seeds))
    if not too_few_seeds(measured):
        texts_alone = fewest(more_texts, _detectable(measured, alpha, texts=more_texts))
    if seeds_alone or texts_alone:
        return Advice(seeds_alone, texts_alone)

    # Neither is enough alone, so let both grow by the same factor.
    if several:
        seeds = np.ceil(min(several) * more_texts / texts).clip(MIN_SEEDS, MAX_SEEDS)
        if both := fewest(more_texts, _detectable(measured, alpha, seeds=seeds, texts=more_texts)):
            return Advice(int(seeds[more_texts == both][0]), both, needs_both=True)
    return Advice()


def satterthwaite(*parts: VariancePart) -> tuple[np.ndarray, np.ndarray]:
    """The standard error and the degrees of freedom of a sum of independent parts."""
    total = np.asarray(sum(variance for variance, _ in parts))
    spread = np.asarray(sum(variance**2 / np.maximum(freedom, 1) for variance, freedom in parts))
    return np.sqrt(total), np.divide(total**2, spread, out=np.ones(total.shape), where=spread > 0)


def variance_of_mean(by_seed: np.ndarray) -> VariancePart:
    """Over the first axis. One run has none."""
    seeds = len(by_seed)
    if seeds == 1:
        return np.zeros(by_seed.shape[1:]), 0
    return by_seed.var(axis=0, ddof=1) / seeds, seeds - 1


def _text_freedom(measured: Measurement) -> np.ndarray:
    """If a model gets all but one text right, that one makes up the variance, yet all are evidence."""
    return np.minimum(np.maximum(measured.text_freedom, MIN_TEXT_FREEDOM), measured.texts - 1)


def _detectable(
    measured: Measurement, alpha: float, seeds: np.ndarray | None = None, texts: np.ndarray | None = None
) -> np.ndarray:
    """The detectable difference with other numbers of seeds or texts. None keeps those at hand."""
    growth = 1 if texts is None else texts / measured.texts
    seed_parts: list[VariancePart] = []
    for scores, luck in ((measured.a, measured.luck_a), (measured.b, measured.luck_b)):
        if len(scores) == 1:
            continue
        count = len(scores) if seeds is None else np.maximum(seeds, len(scores))
        lasting = (scores.var(axis=0, ddof=1) - luck).clip(min=0)
        seed_parts.append(((lasting + luck / growth) / count, count - 1))
    text_part = (measured.text_variance + measured.bias**2) / growth, _text_freedom(measured) * growth
    error, freedom = satterthwaite(*seed_parts, text_part)
    # More seeds are scored on the same texts, so only the seeds can then move the difference.
    movement = satterthwaite(*seed_parts)[0] if texts is None else error
    return stdtrit(freedom, 1 - alpha / 2) * error + stdtrit(freedom, POWER) * movement


def _round_numbers(above: int) -> np.ndarray:
    """Counts with two significant digits, up to `MAX_TEXTS`. Advice is no more exact than that."""
    numbers = np.outer(10 ** np.arange(7), np.arange(10, 100)).ravel()
    return numbers[(numbers > above) & (numbers <= MAX_TEXTS)]
