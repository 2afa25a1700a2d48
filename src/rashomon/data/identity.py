"""Names for examples and splits that are the same on every machine."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from rashomon.spec.records import ROW_COLUMNS, SLICE_PREFIX, Split

ID_DIGITS = 16
"""The length of an example id, before the number of a repeat."""


def stable_hash(*parts: str) -> bytes:
    """Eight bytes that are the same in every process and release, unlike Python's own `hash`."""
    return hashlib.blake2b("\x1f".join(parts).encode(), digest_size=8).digest()


def example_ids(texts: Iterable[str], annotators: Iterable[str]) -> list[str]:
    """A hash of each text and its annotator. Repeats of a pair end in `-2`, `-3` and so on.

    >>> example_ids(["Hello", "Hello"], ["ann", "ann"])
    ['0fd98cfdb87dc5bf', '0fd98cfdb87dc5bf-2']
    """
    ids = [stable_hash(text, annotator).hex() for text, annotator in zip(texts, annotators, strict=True)]
    hashes = pd.Series(ids, dtype="str")
    repeats = hashes[hashes.duplicated()]
    for row, earlier_repeats in repeats.groupby(repeats, sort=False).cumcount().items():
        ids[row] += f"-{earlier_repeats + 2}"
    return ids


def gold_names(targets: np.ndarray, labels: Sequence[str]) -> list[str]:
    """Each row's labels as one text, whatever the order of the labels."""
    names = np.full(len(targets), "", dtype=object)
    for output in np.argsort(labels):
        weights = targets[:, output]
        for weight in np.unique(weights[weights > 0]):
            names[weights == weight] += f"{labels[output]}={weight:g}\x1e"
    return names.tolist()


def make_split(rows: pd.DataFrame, targets: np.ndarray | None, labels: Sequence[str]) -> Split:
    """A split with its fingerprint.

    Args:
        rows: In the split's order. Absent `ROW_COLUMNS` are left empty, and of the other columns only
            slices are kept.
        targets: (rows, labels), or None if the split has no labels.
        labels: A name for each column of `targets`.
    """
    slices = [name for name in rows if name.startswith(SLICE_PREFIX)]
    rows = rows.reindex(columns=[*ROW_COLUMNS, *slices], fill_value="").astype("str").reset_index(drop=True)
    if targets is None:
        gold = ["unlabelled"] * len(rows)
    else:
        targets = np.ascontiguousarray(targets, dtype=np.float32)
        gold = gold_names(targets, labels)
    hashes = b"".join(map(stable_hash, *(rows[name].tolist() for name in ("id", "text", "annotator")), gold))
    # As big-endian numbers the hashes sort as their bytes do, and much faster.
    in_order = np.sort(np.frombuffer(hashes, ">u8")).tobytes()
    return Split(rows, targets, hashlib.sha256(in_order).hexdigest()[:20])
