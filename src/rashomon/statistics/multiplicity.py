"""Corrections for asking many questions at once."""

import numpy as np


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted p values that bound the chance of any false finding in the family."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[np.argsort(order)]


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    """q values that bound the expected share of false findings among all findings."""
    order = np.argsort(-p_values)
    adjusted = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted[np.argsort(order)]
