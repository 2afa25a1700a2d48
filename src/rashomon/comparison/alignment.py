"""What two corpora share, and exactly how they differ. Nothing is joined by position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rashomon.reports.statements import counted
from rashomon.spec.records import SPLITS, SeedGroup, Split


@dataclass(frozen=True, eq=False)
class Shared:
    """The examples of one split that both models have, with the same text, annotator and gold labels."""

    rows: pd.DataFrame
    targets: np.ndarray | None
    positions: tuple[np.ndarray, np.ndarray]
    """Where they are in A's split, and in B's."""
    whole: bool
    """Neither has any other."""
    relabelled: int = 0
    """How many more they would share, but for their gold labels."""


@dataclass(frozen=True, eq=False)
class Alignment:
    labels: tuple[str, ...]
    """The outputs of either model, in an order that does not depend on which is A."""
    splits: Mapping[str, Shared]
    mismatches: tuple[str, ...]


def align(a: SeedGroup, b: SeedGroup) -> Alignment:
    first, second = sorted([a.corpus.labels, b.corpus.labels])
    labels = tuple(dict.fromkeys(first + second))
    if a.corpus.task != b.corpus.task:
        tasks = f"The tasks differ: {a.name} is {a.corpus.task} and {b.name} is {b.corpus.task}"
        return Alignment(labels, {}, (f"{tasks}, so neither scores nor confidences mean the same.",))
    splits, mismatches = {}, _label_mismatches(a, b)
    for name in SPLITS:
        owners = [group.name for group in (a, b) if name in group.corpus.splits]
        if len(owners) == 1:
            mismatches.append(f"Only {owners[0]} has a {name} split.")
        elif owners:
            splits[name], differences = _share(a, b, name, labels)
            if differences:
                mismatches.append(f"The {name} splits differ: {'; '.join(differences)}.")
    return Alignment(labels, splits, tuple(mismatches))


def relabel(values: np.ndarray, own: Sequence[str], labels: Sequence[str]) -> np.ndarray:
    """Columns for `own` outputs as columns for `labels`, with zeros for outputs that a model lacks."""
    if own == labels:
        return values
    widened = np.zeros((len(values), len(labels)), values.dtype)
    widened[:, [labels.index(label) for label in own]] = values
    return widened


def _label_mismatches(a: SeedGroup, b: SeedGroup) -> list[str]:
    if a.corpus.labels == b.corpus.labels:
        return []
    extras = [
        f"only {this.name} has {', '.join(map(repr, extra))}"
        for this, other in ((a, b), (b, a))
        if (extra := [label for label in this.corpus.labels if label not in other.corpus.labels])
    ]
    if not extras:
        return ["The labels are the same but in another order, so they are matched by name."]
    return [f"The labels differ: {'; '.join(extras)}. Each model's confidence is over its own labels."]


def _share(a: SeedGroup, b: SeedGroup, name: str, labels: tuple[str, ...]) -> tuple[Shared, list[str]]:
    splits = a.corpus.splits[name], b.corpus.splits[name]
    positions = _match_ids(*splits)
    differences = [
        f"only {group.name} has {len(split.rows) - len(found):,} of its {counted(len(split.rows), 'example')}"
        for group, split, found in zip((a, b), splits, positions, strict=True)
        if len(found) < len(split.rows)
    ]
    left, right = (
        split.rows.iloc[found].reset_index(drop=True) for split, found in zip(splits, positions, strict=True)
    )
    rows, conflicts = left.assign(group=_coarser(left, right)), {}
    for column in ("text", "annotator"):  # Blank in imported runs, which says nothing against a match.
        ours, theirs = left[column], right[column]
        conflicts[f"another {column}"] = ((ours != theirs) & (ours != "") & (theirs != "")).to_numpy()
        rows[column] = ours.where(ours != "", theirs)
    golds = [
        relabel(split.targets[found], group.corpus.labels, labels)
        for group, split, found in zip((a, b), splits, positions, strict=True)
        if split.targets is not None
    ]
    relabelled = 0
    if len(golds) == 2:
        same_example = ~np.any(list(conflicts.values()), axis=0)
        conflicts["other gold labels"] = (golds[0] != golds[1]).any(axis=1)
        relabelled = int((conflicts["other gold labels"] & same_example).sum())
    elif golds:
        differences.append(f"only {(b if splits[0].targets is None else a).name} has gold labels")
    for what, conflict in conflicts.items():
        if conflict.any():
            example = rows["id"].iloc[conflict.argmax()]
            differences.append(f"{counted(conflict.sum(), 'shared id')} with {what}, such as {example!r}")
    same = ~np.any(list(conflicts.values()), axis=0)
    targets = golds[0][same] if len(golds) == 2 else None
    kept = positions[0][same], positions[1][same]
    return Shared(rows[same].reset_index(drop=True), targets, kept, not differences, relabelled), differences


def _match_ids(a: Split, b: Split) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the shared ids: in the splits' order where they have the same, else sorted."""
    ours, theirs = pd.Index(a.rows["id"]), pd.Index(b.rows["id"])
    if ours.equals(theirs):
        return np.arange(len(ours)), np.arange(len(ours))
    shared = ours.intersection(theirs).sort_values()
    return ours.get_indexer(shared), theirs.get_indexer(shared)


def _coarser(a: pd.DataFrame, b: pd.DataFrame) -> pd.Series:
    """Of two groupings, the one that claims less independence. A row with no group is its own."""
    ours, theirs = (rows["group"].where(rows["group"] != "", rows["id"]) for rows in (a, b))
    return ours if ours.equals(theirs) else min(ours, theirs, key=lambda x: (x.nunique(), x.tolist()))
