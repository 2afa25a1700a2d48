"""Data maps (Swayamdipta et al., 2020) and their differences, by example, annotator and label."""

from itertools import islice, pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr

from rashomon.comparison.alignment import Shared
from rashomon.spec.comparison import MEASURES, Maps
from rashomon.spec.records import Seed, SeedGroup
from rashomon.statistics.movement import q_values, seed_noise

NO_LABEL = "(no label)"
HARD_SHARE = 0.1


def data_maps(a: SeedGroup, b: SeedGroup, shared: Shared, labels: tuple[str, ...], alpha: float) -> Maps:
    assert shared.targets is not None
    epochs = min(seed.epochs for seed in (*a.seeds, *b.seeds))
    gold = np.column_stack([shared.targets > 0, ~(shared.targets > 0).any(axis=1)])
    names, occurs = np.array([*labels, NO_LABEL], dtype=object), gold.any(axis=0)
    by_example, by_label = zip(
        *(
            _measure(group, rows, labels, epochs)
            for group, rows in zip((a, b), shared.positions, strict=True)
        ),
        strict=True,
    )
    parts = {
        "examples": (
            shared.rows[["id", "text", "annotator"]].assign(labels=_names(gold, labels)),
            by_example,
        ),
        "labels": (
            pd.DataFrame({"label": names[occurs].tolist(), "examples": gold.sum(axis=0)[occurs]}),
            tuple(side[..., occurs] for side in by_label),
        ),
    }
    annotator, annotators = number_annotators(shared.rows)
    if len(annotators):
        means = averager(annotator, len(annotators))
        shares = means @ gold
        about = {
            "annotator": annotators,
            "examples": np.bincount(annotator[annotator >= 0]),
            "entropy": entr(shares / shares.sum(axis=1, keepdims=True)).sum(axis=1) / np.log(2),
        }
        by_annotator = tuple(np.array([seed @ means.T for seed in side]) for side in by_example)
        parts["annotators"] = pd.DataFrame(about), by_annotator
    tables = {name: _table(about, sides[0], sides[1], alpha) for name, (about, sides) in parts.items()}
    noise = {
        name: dict(zip(MEASURES, seed_noise(*sides).tolist(), strict=True))
        for name, (_, sides) in parts.items()
        if min(len(a.seeds), len(b.seeds)) > 1
    }
    examples = tables["examples"].assign(hard=_hard(tables["examples"]))
    return Maps(epochs, examples, tables.get("annotators"), tables["labels"], noise)


def number_annotators(rows: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    """Each row's annotator as a number, -1 for none, and their names."""
    return pd.factorize(rows["annotator"].where(rows["annotator"] != ""), sort=True)


def averager(owner: np.ndarray, owners: int) -> sparse.csr_array:
    """(owners, items): averages each owner's items. An item whose owner is -1 is left out."""
    items = np.flatnonzero(owner >= 0)
    weights = 1 / np.bincount(owner[items])[owner[items]]
    return sparse.csr_array((weights, (owner[items], items)), shape=(owners, len(owner)))


def _measure(
    group: SeedGroup, rows: np.ndarray, labels: tuple[str, ...], epochs: int
) -> tuple[np.ndarray, np.ndarray]:
    """(seeds, measures, the given training rows) and (seeds, measures, labels and then no label)."""
    cells = next(iter(group.seeds[0].dynamics()))
    place = np.full(len(group.corpus.splits["train"].rows), -1)
    place[rows] = np.arange(len(rows))
    label = np.array([*map(labels.index, group.corpus.labels), len(labels)])[cells.label]
    to_examples = averager(place[cells.row], len(rows))
    to_labels = averager(np.where(place[cells.row] >= 0, label, -1), len(labels) + 1)
    by_example, by_label = (np.empty((len(group.seeds), 3, size)) for size in (len(rows), len(labels) + 1))
    for index, seed in enumerate(group.seeds):
        by_example[index], by_label[index] = _measure_seed(seed, epochs, to_examples, to_labels)
    return by_example, by_label


def _measure_seed(
    seed: Seed, epochs: int, to_examples: sparse.csr_array, to_labels: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    total, squares, correct = np.zeros((3, to_examples.shape[1]))
    example_squares = np.zeros(to_examples.shape[0])
    for epoch in islice(seed.dynamics(), epochs):
        probability = epoch.probability.astype(np.float64)
        total += probability
        squares += probability**2
        correct += epoch.correct
        example_squares += (to_examples @ probability) ** 2

    def measures(total: np.ndarray, squares: np.ndarray, correct: np.ndarray) -> np.ndarray:
        variance = squares / epochs - (total / epochs) ** 2
        return np.stack([total / epochs, np.sqrt(variance.clip(min=0)), correct / epochs])

    by_example = measures(to_examples @ total, example_squares, to_examples @ correct)
    return by_example, measures(total, squares, correct) @ to_labels.T


def _table(about: pd.DataFrame, a: np.ndarray, b: np.ndarray, alpha: float) -> pd.DataFrame:
    a_mean, b_mean, q = a.mean(axis=0), b.mean(axis=0), q_values(a, b, alpha)
    columns = {
        f"{measure}_{suffix}": values[index]
        for suffix, values in {"a": a_mean, "b": b_mean, "change": b_mean - a_mean}.items()
        for index, measure in enumerate(MEASURES)
    }
    return about.assign(**columns, moved=q <= alpha, q_value=q)


def _names(gold: np.ndarray, labels: tuple[str, ...]) -> list[tuple[str, ...]]:
    row, column = np.nonzero(gold[:, :-1])
    names, ends = (
        np.array(labels, dtype=object)[column].tolist(),
        np.bincount(row, minlength=len(gold)).cumsum(),
    )
    return [tuple(names[start:end]) for start, end in pairwise([0, *ends.tolist()])]


def _hard(examples: pd.DataFrame) -> np.ndarray:
    """Wrong in most epochs and among the least confident tenth, for both models."""
    confidence = examples[["confidence_a", "confidence_b"]].to_numpy()
    wrong = examples[["correctness_a", "correctness_b"]].to_numpy() < 0.5
    return (wrong & (confidence <= np.quantile(confidence, HARD_SHARE, axis=0))).all(axis=1)
