"""What two corpora share, and exactly how they differ. Nothing is joined by position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from rashomon.spec.comparison import Conflict, LabelsDiffer, Mismatch, RowsDiffer, SplitMissing, TasksDiffer
from rashomon.spec.records import SLICE_PREFIX, SPLITS, Corpus, Split, TaskKind


@dataclass(frozen=True, eq=False)
class SharedRows:
    """The examples of one split that both models have, with the same text, annotator and gold labels."""

    rows: pd.DataFrame
    targets: np.ndarray | None
    positions: tuple[np.ndarray, np.ndarray]
    """Where they are in A's split, and in B's."""
    differences: RowsDiffer | None
    """None if neither has any other."""
    relabelled: int
    """How many more they would share, but for their gold labels."""


@dataclass(frozen=True, eq=False)
class Alignment:
    kind: TaskKind | None
    """None if the two models' labels are of kinds that cannot be compared."""
    labels: tuple[str, ...]
    """The outputs of either model, in an order that does not depend on which is A."""
    splits: Mapping[str, SharedRows]
    mismatches: tuple[Mismatch, ...]


def align(a: Corpus, b: Corpus) -> Alignment:
    # A scale's order matters, so an ordinal model's labels lead, and of two such the fuller.
    leading, other = sorted((a, b), key=lambda x: (x.task != "ordinal", -len(x.labels), x.labels))
    labels = tuple(dict.fromkeys(leading.labels + other.labels))
    if a.task != b.task and {a.task, b.task} != {"multi_class", "ordinal"}:
        return Alignment(None, labels, {}, (TasksDiffer(),))

    mismatches: list[Mismatch] = []
    if a.labels != b.labels:
        only_a = tuple(label for label in a.labels if label not in b.labels)
        only_b = tuple(label for label in b.labels if label not in a.labels)
        mismatches.append(LabelsDiffer(only_a, only_b))
    splits = {}
    for name in SPLITS:
        if name in a.splits and name in b.splits:
            splits[name] = _shared_rows(a, b, name, labels)
            if differences := splits[name].differences:
                mismatches.append(differences)
        elif name in a.splits or name in b.splits:
            mismatches.append(SplitMissing(name, "a" if name in a.splits else "b"))
    return Alignment(leading.task, labels, splits, tuple(mismatches))


def relabel(values: np.ndarray, own: Sequence[str], labels: Sequence[str]) -> np.ndarray:
    """Columns for `own` outputs as columns for `labels`, with zeros for outputs that a model lacks."""
    if own == labels:
        return values
    widened = np.zeros((len(values), len(labels)), values.dtype)
    widened[:, [labels.index(label) for label in own]] = values
    return widened


def _shared_rows(a: Corpus, b: Corpus, name: str, labels: tuple[str, ...]) -> SharedRows:
    split_a, split_b = a.splits[name], b.splits[name]
    in_a, in_b = _match_ids(split_a, split_b)
    rows_a = split_a.rows.iloc[in_a].reset_index(drop=True)
    rows_b = split_b.rows.iloc[in_b].reset_index(drop=True)
    rows = _merged(rows_a, rows_b)

    conflicting: dict[Literal["text", "annotator", "gold"], np.ndarray] = {
        "text": _disagree(rows_a["text"], rows_b["text"]),
        "annotator": _disagree(rows_a["annotator"], rows_b["annotator"]),
    }
    same_example = ~(conflicting["text"] | conflicting["annotator"])
    kept = same_example
    targets = None
    only_labelled: Literal["a", "b"] | None = None
    if split_a.targets is not None and split_b.targets is not None:
        gold_a = relabel(split_a.targets[in_a], a.labels, labels)
        gold_b = relabel(split_b.targets[in_b], b.labels, labels)
        conflicting["gold"] = (gold_a != gold_b).any(axis=1)
        kept = same_example & ~conflicting["gold"]
        targets = gold_a[kept]
    elif split_a.targets is not None or split_b.targets is not None:
        only_labelled = "b" if split_a.targets is None else "a"

    sizes = len(split_a.rows), len(split_b.rows)
    differences = None
    if kept.sum() < max(sizes) or only_labelled:
        conflicts = tuple(
            Conflict(content, int(where.sum()), rows["id"].iloc[where.argmax()])
            for content, where in conflicting.items()
            if where.any()
        )
        differences = RowsDiffer(name, sizes, len(rows), conflicts, only_labelled, int(kept.sum()))
    relabelled = int(same_example.sum() - kept.sum())
    positions = in_a[kept], in_b[kept]
    return SharedRows(rows[kept].reset_index(drop=True), targets, positions, differences, relabelled)


def _match_ids(a: Split, b: Split) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the shared ids: in the splits' order where they have the same, else sorted."""
    ids_a, ids_b = pd.Index(a.rows["id"]), pd.Index(b.rows["id"])
    if ids_a.equals(ids_b):
        return np.arange(len(ids_a)), np.arange(len(ids_b))
    shared = ids_a.intersection(ids_b).sort_values()
    return ids_a.get_indexer(shared), ids_b.get_indexer(shared)


def _merged(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """Two models' records of the same examples as one. Each fills in what the other did not store."""
    rows = a.assign(group=_coarser_groups(a, b))
    for column in b.columns:
        if column not in a:
            rows[column] = b[column]
        elif column in ("text", "annotator") or column.startswith(SLICE_PREFIX):
            rows[column] = b[column].where(b[column] != "", a[column])
    return rows


def _disagree(a: pd.Series, b: pd.Series) -> np.ndarray:
    """A cell may be blank in an imported run, which says nothing against a match."""
    return ((a != b) & (a != "") & (b != "")).to_numpy()


def _coarser_groups(a: pd.DataFrame, b: pd.DataFrame) -> pd.Series:
    """Of two groupings, the one that claims less independence. A row with no group is its own."""
    groups_a = a["group"].where(a["group"] != "", a["id"])
    groups_b = b["group"].where(b["group"] != "", b["id"])
    if groups_a.equals(groups_b):
        return groups_a
    return min(groups_a, groups_b, key=lambda groups: (groups.nunique(), groups.tolist()))
