"""For whom a model is better or worse, when most annotators have only a few held-out ratings.

Ten ratings can show a large change, but not how noisy that change is. So annotators borrow two things from
each other: the noise of a typical rating, and the share of people for whom nothing changed. The change itself
is always a person's own, so that a crowd that gains cannot hide the few who lose.
"""

from dataclasses import replace

import numpy as np

from rashomon.statistics.variance import Measurement
from rashomon.statistics.verdict import Tests, t_tests

MIN_RATINGS = 5
"""People who rated fewer texts are scored but not tested, and so do not raise the bar for the others."""
BORROWED_TEXTS = 10
"""The crowd's noise weighs as much as this many of an annotator's own texts."""
LEAST_NOISE = 0.75
"""Nobody's variance is taken to be less than this share of the crowd's."""


def annotator_tests(measured: Measurement) -> Tests:
    """The verdict's test for each annotator, with a moderated variance."""
    tested = measured.texts >= MIN_RATINGS
    if not tested.any():
        return t_tests(measured, MIN_RATINGS)
    own_freedom = measured.texts - 1
    own_variance = measured.text_variance + measured.bias**2
    crowd_variance = _variance_of_peers(own_variance, measured.texts, tested)

    # Nobody can borrow more than the others have.
    borrowed = np.minimum(BORROWED_TEXTS, own_freedom[tested].sum() - own_freedom).clip(min=0)
    crowd_weight = borrowed / np.maximum(borrowed + own_freedom, 1)
    blended = crowd_weight * crowd_variance + (1 - crowd_weight) * own_variance
    # A model that happens to find all of a person's few rare labels, or none, has an extreme F1 that also
    # looks steady. So much less noise than other people have is not believed.
    moderated = replace(
        measured,
        text_variance=np.maximum(blended, LEAST_NOISE * crowd_variance),
        text_freedom=measured.text_freedom + borrowed,
        bias=np.zeros(len(own_variance)),
    )
    return t_tests(moderated, MIN_RATINGS)


def q_values(p_values: np.ndarray, alpha: float) -> np.ndarray:
    """Benjamini and Hochberg's q values, scaled by the estimated share of people with no change.

    That share is Storey's estimate with its threshold at alpha, since a higher one is unsafe when people
    share texts and seeds. NaN is no test, and costs nothing.
    """
    from scipy.stats import false_discovery_control  # Half a second to import.

    adjusted = np.full(len(p_values), np.nan)
    tested = ~np.isnan(p_values)
    if tested.any():
        own = p_values[tested]
        unchanged_share = (np.count_nonzero(own > alpha) + 1) / (len(own) * (1 - alpha))
        # Never below a person's own p value: the crowd alone cannot make a finding about them.
        adjusted[tested] = np.maximum(min(unchanged_share, 1) * false_discovery_control(own), own)
    return adjusted


def _variance_of_peers(variance: np.ndarray, texts: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """For each person, the variance that the tested people with about as many texts would lead one to expect.

    One figure for all would not do: macro F1 on a handful of ratings jumps whenever a class comes or goes,
    and that noise would hide the changes of those who rated hundreds.
    """
    sizes, size_of_person = np.unique(texts, return_inverse=True)
    doublings_apart = np.log2(sizes[:, None] / texts[tested])  # (sizes, tested people)
    weights = np.exp(-(doublings_apart**2) / 2) * (texts[tested] - 1)
    variance_of_one_text = weights @ (variance * texts)[tested] / weights.sum(axis=1)
    return variance_of_one_text[size_of_person] / texts
