"""How many ratings each text and annotator has, and how far the annotators agree."""

from typing import Literal

import numpy as np
import pandas as pd

from rashomon.spec.records import ONE_CLASS_KINDS, Corpus
from rashomon.spec.results import Agreement, RatingCounts

MOST_RATINGS = 100_000
"""Past this many, alpha is of a seeded sample of the texts. Each label of multi-label data counts anew."""
FEWEST_SAMPLED = 5_000


def measure_agreement(corpus: Corpus) -> Agreement | None:
    """Over all the labelled splits. None for data with no annotators and one rating for each text."""
    splits = [split for split in corpus.splits.values() if split.targets is not None]
    rows = pd.concat([split.rows[["group", "text", "context", "annotator"]] for split in splits])
    targets = np.concatenate([split.targets for split in splits if split.targets is not None])
    texts = rows.groupby(["group", "text", "context"], sort=False).ngroup().to_numpy()
    per_text = np.bincount(texts)
    per_annotator = rows["annotator"].value_counts().drop("", errors="ignore").to_numpy()
    if not len(per_annotator) and np.median(per_text) < 2:
        return None

    level: Literal["nominal", "ordinal", "mean over labels"]
    if corpus.task in ONE_CLASS_KINDS:
        level = "ordinal" if corpus.task == "ordinal" else "nominal"
        values = targets.argmax(axis=1)[:, None]  # (ratings, 1)
    else:
        level = "mean over labels"
        values = targets > 0  # (ratings, labels)

    comparable = np.random.default_rng(0).permutation(np.flatnonzero(per_text > 1))
    room = max(FEWEST_SAMPLED, MOST_RATINGS // values.shape[1])
    ratings_before = per_text[comparable].cumsum() - per_text[comparable]
    chosen = comparable[ratings_before < room]
    is_chosen = np.isin(texts, chosen)
    alphas = [
        _krippendorff_alpha(texts[is_chosen], column, is_ordinal=level == "ordinal")
        for column in values[is_chosen].T
        if len(np.unique(column)) > 1
    ]
    return Agreement(
        ratings_per_text=_counts(per_text),
        ratings_per_annotator=_counts(per_annotator) if len(per_annotator) else None,
        krippendorff_alpha=float(np.mean(alphas)) if alphas else None,
        level=level,
        texts=len(chosen),
        is_sample=len(chosen) < len(comparable),
    )


def _krippendorff_alpha(texts: np.ndarray, values: np.ndarray, is_ordinal: bool) -> float:
    """Both arrays are (ratings,), and every text has several."""
    from nltk.metrics import AnnotationTask, binary_distance, interval_distance  # Slow to import.

    if is_ordinal:
        # Krippendorff's ordinal distance is the squared difference of two values' mean ranks.
        values = pd.Series(values).rank().to_numpy()
    # Alpha never asks who gave a rating, so each gets a coder of its own.
    ratings = zip(range(len(texts)), texts.tolist(), values.tolist(), strict=True)
    return float(AnnotationTask(ratings, interval_distance if is_ordinal else binary_distance).alpha())


def _counts(ratings: np.ndarray) -> RatingCounts:
    return RatingCounts(int(ratings.min()), float(np.median(ratings)), int(ratings.max()))
