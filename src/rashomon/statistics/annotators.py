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


def annotator_tests(measured: Measurement) -> Tests:
    """The verdict's test for each annotator, with a moderated variance."""
    tested = measured.texts >= MIN_RATINGS
    if not tested.any():
        return t_tests(measured, MIN_RATINGS)
    own_freedom = measured.texts - 1
    own_variance = measured.text_variance + measured.bias**2
    variance_of_one_text = np.average((own_variance * measured.texts)[tested], weights=own_freedom[tested])
    crowd_variance = variance_of_one_text / measured.texts

    # Nobody can borrow more than the others have.
    borrowed = np.minimum(BORROWED_TEXTS, own_freedom[tested].sum() - own_freedom).clip(min=0)
    crowd_weight = borrowed / np.maximum(borrowed + own_freedom, 1)
    moderated = replace(
        measured,
        text_variance=crowd_weight * crowd_variance + (1 - crowd_weight) * own_variance,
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
