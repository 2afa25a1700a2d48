"""Names for examples and splits that are the same on every machine."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from rashomon.spec.records import ROW_COLUMNS, SLICE_PREFIX, Split


def stable_hash(*parts: str) -> bytes:
    return hashlib.blake2b("\x1f".join(parts).encode(), digest_size=8).digest()


def example_ids(texts: Iterable[str], annotators: Iterable[str]) -> list[str]:
    """A hash of each text and its annotator. Repeats of a pair end in `-2`, `-3` and so on."""
    seen: Counter[str] = Counter()
    ids = []
    for text, annotator in zip(texts, annotators, strict=True):
        name = stable_hash(text, annotator).hex()
        seen[name] += 1
        ids.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return ids


def gold_names(targets: np.ndarray, labels: Sequence[str]) -> list[str]:
    """Each row's labels as one text, whatever the order of the labels."""
    names = np.full(len(targets), "", dtype=object)
    for index in np.argsort(labels):
        for weight in np.unique(targets[:, index][targets[:, index] > 0]):
            names[targets[:, index] == weight] += f"{labels[index]}={weight:g}\x1e"
    return names.tolist()


def make_split(rows: pd.DataFrame, targets: np.ndarray | None, labels: Sequence[str]) -> Split:
    """The rows, in their order, with a fingerprint. Absent `ROW_COLUMNS` are left empty."""
    slices = [name for name in rows if name.startswith(SLICE_PREFIX)]
    rows = rows.reindex(columns=[*ROW_COLUMNS, *slices], fill_value="").astype("str").reset_index(drop=True)
    targets = None if targets is None else np.ascontiguousarray(targets, dtype=np.float32)
    gold = ["unlabelled"] * len(rows) if targets is None else gold_names(targets, labels)
    hashes = map(stable_hash, *(rows[name].tolist() for name in ("id", "text", "annotator")), gold)
    return Split(rows, targets, hashlib.sha256(b"".join(sorted(hashes))).hexdigest()[:20])
