"""Data maps (Swayamdipta et al., 2020) and their differences, by example, annotator and label.

Training dynamics are stored as cells: one for each gold label of each training row, and one for a row that
has no label. In shapes, `measures` are confidence, variability and correctness.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr

from rashomon.comparison.alignment import SharedRows
from rashomon.comparison.examples import label_names
from rashomon.comparison.held_out import number_values
from rashomon.spec.comparison import MEASURES, NO_LABEL, Maps
from rashomon.spec.records import Seed, SeedGroup
from rashomon.statistics.maps import doubtful_labels, movement_q_values, seed_noise

CONFIDENCE, VARIABILITY, CORRECTNESS = range(3)


@dataclass(frozen=True, eq=False)
class _ModelMap:
    by_example: np.ndarray
    """(seeds, measures, examples)."""
    by_label: np.ndarray
    """(seeds, measures, labels and then no label)."""
    by_cell: np.ndarray
    """(measures, cells), as means over seeds."""


def data_maps(a: SeedGroup, b: SeedGroup, shared: SharedRows, labels: tuple[str, ...], alpha: float) -> Maps:
    assert shared.targets is not None
    epochs = min(seed.epochs for seed in (*a.seeds, *b.seeds))
    gold = _cells(shared.targets)
    names = np.array([*labels, NO_LABEL], dtype=object)
    map_a = _model_map(a, shared.positions[0], gold, labels, epochs)
    map_b = _model_map(b, shared.positions[1], gold, labels, epochs)

    # For each map: the columns that describe its points, and each model's (seeds, measures, points).
    examples = _described(shared.rows, gold, labels)
    occurs = gold.any(axis=0)
    label_points = pd.DataFrame({"label": names[occurs].tolist(), "examples": gold.sum(axis=0)[occurs]})
    points = {
        "examples": (examples, map_a.by_example, map_b.by_example),
        "labels": (label_points, map_a.by_label[..., occurs], map_b.by_label[..., occurs]),
    }
    annotator, annotators = number_values(shared.rows["annotator"])
    if not annotators.empty:
        to_annotators = _averager(annotator, len(annotators))
        shares = to_annotators @ gold
        about = {
            "annotator": annotators,
            "examples": np.bincount(annotator[annotator >= 0]),
            "entropy": entr(shares / shares.sum(axis=1, keepdims=True)).sum(axis=1) / np.log(2),
        }
        means_a = np.array([seed @ to_annotators.T for seed in map_a.by_example])
        means_b = np.array([seed @ to_annotators.T for seed in map_b.by_example])
        points["annotators"] = pd.DataFrame(about), means_a, means_b

    tables, noise = {}, {}
    for name, (described, of_a, of_b) in points.items():
        q = movement_q_values(of_a, of_b, alpha)
        measured = _measure_columns(of_a.mean(axis=0), of_b.mean(axis=0))
        tables[name] = described.assign(**measured, moved=q <= alpha, q_value=q)
        if min(len(of_a), len(of_b)) > 1:
            noise[name] = dict(zip(MEASURES, seed_noise(of_a, of_b).tolist(), strict=True))

    cells = _gold_labels(gold, names, map_a.by_cell, map_b.by_cell)
    doubts = cells.groupby("example").agg({"hard": "any", "rank_in_label": "min"})
    return Maps(
        epochs=epochs,
        examples=tables["examples"].join(doubts),
        gold_labels=cells if len(cells) > len(examples) else None,
        annotators=tables.get("annotators"),
        labels=tables["labels"],
        noise=noise,
    )


def data_map(group: SeedGroup) -> pd.DataFrame:
    """One model's map: a row for each training example, with each measure's mean over seeds."""
    train, labels = group.corpus.splits["train"], group.corpus.labels
    assert train.targets is not None
    gold = _cells(train.targets)
    epochs = min(seed.epochs for seed in group.seeds)
    measured = _model_map(group, np.arange(len(gold)), gold, labels, epochs)
    measures = dict(zip(MEASURES, measured.by_example.mean(axis=0), strict=True))
    return _described(train.rows, gold, labels).assign(**measures)


def _cells(targets: np.ndarray) -> np.ndarray:
    """(examples, labels and then no label) booleans."""
    has_label = targets > 0
    return np.column_stack([has_label, ~has_label.any(axis=1)])


def _described(rows: pd.DataFrame, gold: np.ndarray, labels: tuple[str, ...]) -> pd.DataFrame:
    return rows[["id", "text", "annotator"]].assign(labels=label_names(gold[:, :-1], labels))


def _model_map(
    group: SeedGroup, positions: np.ndarray, gold: np.ndarray, labels: tuple[str, ...], epochs: int
) -> _ModelMap:
    """`positions` says where the shared examples are in this model's training split."""
    stored = next(iter(group.seeds[0].dynamics()))
    example_of_row = np.full(len(group.corpus.splits["train"].rows), -1)
    example_of_row[positions] = np.arange(len(positions))
    # A stored label of -1 means no label, and picks the last entry.
    column_of_label = np.array([*map(labels.index, group.corpus.labels), len(labels)])
    example, column = example_of_row[stored.row], column_of_label[stored.label]
    is_shared = example >= 0

    cell_numbers = np.full(gold.shape, -1)
    cell_numbers[gold] = np.arange(gold.sum())
    to_cells = _averager(np.where(is_shared, cell_numbers[example, column], -1), int(gold.sum()))
    to_examples = _averager(example, len(positions))
    to_labels = _averager(np.where(is_shared, column, -1), len(labels) + 1)

    by_example = np.empty((len(group.seeds), len(MEASURES), len(positions)))
    by_label = np.empty((len(group.seeds), len(MEASURES), len(labels) + 1))
    summed_cells = np.zeros((len(MEASURES), len(example)))
    for index, seed in enumerate(group.seeds):
        by_example[index], by_stored_cell = _measure_seed(seed, epochs, to_examples)
        by_label[index] = by_stored_cell @ to_labels.T
        summed_cells += by_stored_cell
    return _ModelMap(by_example, by_label, summed_cells @ to_cells.T / len(group.seeds))


def _measure_seed(seed: Seed, epochs: int, to_examples: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """(measures, examples) and (measures, stored cells). Only one epoch is in memory at a time."""
    examples, cells = to_examples.shape
    total = np.zeros(cells)
    squares = np.zeros(cells)
    correct = np.zeros(cells)
    example_squares = np.zeros(examples)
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
    return by_example, measures(total, squares, correct)


def _gold_labels(gold: np.ndarray, names: np.ndarray, a: np.ndarray, b: np.ndarray) -> pd.DataFrame:
    """A row for each cell, from the two models' (measures, cells)."""
    example, label = np.nonzero(gold)
    confidence = np.stack([a[CONFIDENCE], b[CONFIDENCE]])
    correctness = np.stack([a[CORRECTNESS], b[CORRECTNESS]])
    ranks = pd.DataFrame(confidence.T).groupby(label).rank(method="max", pct=True)
    return pd.DataFrame({"example": example, "label": names[label]}).assign(
        **_measure_columns(a, b),
        hard=doubtful_labels(confidence, correctness, label),
        rank_in_label=ranks.max(axis=1),
    )


def _measure_columns(a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
    """From the two models' (measures, points)."""
    return {
        f"{measure}_{suffix}": values[index]
        for suffix, values in {"a": a, "b": b, "change": b - a}.items()
        for index, measure in enumerate(MEASURES)
    }


def _averager(owner: np.ndarray, owners: int) -> sparse.csr_array:
    """(owners, items): averages each owner's items. An item whose owner is -1 is left out."""
    items = np.flatnonzero(owner >= 0)
    weights = 1 / np.bincount(owner[items])[owner[items]]
    return sparse.csr_array((weights, (owner[items], items)), shape=(owners, len(owner)))
