"""The rows of the page's tables. A `query` tells the page's list of held-out examples what to show."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from rashomon.reports import findings, text
from rashomon.spec.comparison import SEEN_TEXTS, Comparison, Difference, Maps, Slice
from rashomon.spec.records import SLICE_PREFIX

LARGEST_MATRIX = 12
"""With more classes, a confusion matrix is too wide to read, and each class gets a row of counts instead."""

Query = Mapping[str, Any]


@dataclass(frozen=True)
class Bar:
    """An interval drawn across a table cell. Each place is in percent of the cell's width."""

    zero: float
    low: float
    point: float
    high: float


@dataclass(frozen=True)
class ScoreRow:
    name: str
    found: Difference
    size: str = ""
    query: Query | None = None
    bar: Bar | None = None


@dataclass(frozen=True)
class SeedStrip:
    """One model's scores, drawn across a table cell. Each place is in percent of the cell's width."""

    mean: float
    dots: Sequence[tuple[float, float, str]]
    """For each seed: its place, its height in percent, and its number and score in words."""


@dataclass(frozen=True)
class Count:
    """A cell of a confusion matrix."""

    rows: int
    query: Query
    is_right: bool
    share: float
    """Of the examples that have the gold label."""


def metric_rows(comparison: Comparison) -> list[ScoreRow]:
    return [
        ScoreRow(text.heading(name, found.unit, found.higher_is_better), found)
        for name, found in comparison.metrics.items()
    ]


def seed_strips(comparison: Comparison, found: Difference) -> dict[str, SeedStrip]:
    """For `a` and `b`, on one scale from the lowest score to the highest."""
    place = _placer([*found.a, *found.b])
    strips = {}
    for side, group, scores in (("a", comparison.a, found.a), ("b", comparison.b, found.b)):
        dots = [
            (place(score), round(50 + 100 * height), f"seed {seed.seed}: {text.amount(score, found.unit)}")
            for seed, score, height in zip(group.seeds, scores, seed_heights(len(scores)), strict=True)
        ]
        strips[side] = SeedStrip(place(fmean(scores)), dots)
    return strips


def seed_heights(seeds: int) -> np.ndarray:
    """Equal scores would hide each other, so each seed has its own height, around 0 in a row of height 1."""
    return np.linspace(-0.35, 0.35, seeds + 2)[1:-1]


def label_rows(comparison: Comparison) -> list[ScoreRow]:
    """From the label that loses most."""
    names = sorted(comparison.labels, key=lambda name: comparison.labels[name].gain)
    ranked = [comparison.labels[name] for name in names]
    return [
        ScoreRow(name, found, findings.size(found), {"label": name}, bar)
        for name, found, bar in zip(names, ranked, _bars(ranked), strict=True)
    ]


def slice_rows(comparison: Comparison) -> list[ScoreRow]:
    slices = list(comparison.slices.values())
    return [
        ScoreRow(
            findings.slice_name(found), found, findings.size(found), _slice_query(comparison, found), bar
        )
        for found, bar in zip(slices, _bars(slices), strict=True)
    ]


def confusion_matrices(comparison: Comparison) -> dict[str, list[list[Count]]]:
    """For `a` and `b`: (gold, predicted) counts of most seeds' answers. Empty if a matrix would not do."""
    labels = list(comparison.labels)
    if comparison.held_out is None or findings.has_several_labels(comparison) or len(labels) > LARGEST_MATRIX:
        return {}
    return {side: _matrix(comparison.held_out, labels, side) for side in "ab"}


def label_outcomes(comparison: Comparison) -> dict[str, list[Count]]:
    """Each label's own confusion matrix: found, missed and wrongly given, each by A and then by B."""
    held_out = comparison.held_out
    if held_out is None:
        return {}
    kinds = {"finds": (True, True), "misses": (True, False), "wrongly gives": (False, True)}
    tallies: dict[str, Counter[tuple[str, bool, bool]]] = {"a": Counter(), "b": Counter()}
    for side, tally in tallies.items():
        answers = Counter(zip(held_out["labels"], held_out[f"prediction_{side}"], strict=True))
        for (gold, predicted), rows in answers.items():
            for label in {*gold, *predicted}:
                tally[label, label in gold, label in predicted] += rows

    outcomes: dict[str, list[Count]] = {label: [] for label in comparison.labels}
    for label, counts in outcomes.items():
        for verb, (is_gold, is_predicted) in kinds.items():
            for side, tally in tallies.items():
                conditions = [["labels", label, is_gold], [f"prediction_{side}", label, is_predicted]]
                query = {"cell": {"conditions": conditions, "name": f"{side.upper()} {verb} “{label}”"}}
                counts.append(Count(tally[label, is_gold, is_predicted], query, is_gold == is_predicted, 0))
    return outcomes


def relabelling_candidates(maps: Maps) -> pd.DataFrame:
    """The doubted gold labels, as `label`, beside their examples.

    Labels take turns, each with its least trusted example first, so that no one label fills the list.
    """
    if maps.gold_labels is None:
        hard = maps.examples[maps.examples["hard"]]
        hard = hard.assign(label=hard["labels"].map(", ".join))
    else:
        hard = maps.gold_labels[maps.gold_labels["hard"]]
        hard = hard.join(maps.examples[["id", "text", "annotator"]].reset_index(drop=True), on="example")
    hard = hard.sort_values("rank_in_label", kind="stable")
    return hard.assign(turn=hard.groupby("label").cumcount()).sort_values("turn", kind="stable")


def _matrix(held_out: pd.DataFrame, labels: Sequence[str], side: str) -> list[list[Count]]:
    answers = Counter(zip(held_out["labels"], held_out[f"prediction_{side}"], strict=True))
    matrix = []
    for gold in labels:
        counts = [answers[(gold,), (predicted,)] for predicted in labels]
        line = []
        for predicted, rows in zip(labels, counts, strict=True):
            conditions = [["labels", gold, True], [f"prediction_{side}", predicted, True]]
            name = f"the gold label is “{gold}” and {side.upper()} answers “{predicted}”"
            query = {"cell": {"conditions": conditions, "name": name}}
            line.append(Count(rows, query, gold == predicted, rows / max(sum(counts), 1)))
        matrix.append(line)
    return matrix


def _slice_query(comparison: Comparison, found: Slice) -> Query | None:
    if found.column is not None:
        return {"slice": [SLICE_PREFIX + found.column, found.value]}
    is_seen = found.value == SEEN_TEXTS
    if is_seen and not (comparison.basis and comparison.basis.counts_seen):
        return None  # The verdict leaves these rows out, and so does the list.
    return {"slice": ["seen", int(is_seen)]}


def _bars(family: Sequence[Difference]) -> list[Bar]:
    """On one scale, which holds 0 and every interval."""
    intervals = [found.interval or (found.difference, found.difference) for found in family]
    place = _placer([0.0, *(end for interval in intervals for end in interval)])
    return [
        Bar(place(0), place(low), place(found.difference), place(high))
        for found, (low, high) in zip(family, intervals, strict=True)
    ]


def _placer(values: Sequence[float]) -> Callable[[float], float]:
    """Gives the least of the values 0 and the greatest 100."""
    left, width = min(values), max(values) - min(values)
    return lambda value: round(100 * (value - left) / width, 1) if width else 50
