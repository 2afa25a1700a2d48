"""Training dynamics in the format of allenai/cartography."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rashomon.data.limits import MAX_LABELS, require_at_most
from rashomon.data.readers.files import json_lines, require_file
from rashomon.spec.errors import UserError

_EPOCH_FILE = re.compile(r"dynamics_epoch_(0|[1-9]\d*)\.jsonl")


@dataclass(frozen=True, eq=False)
class Cartography:
    ids: list[str]
    """Numbers in numeric order, then other ids in text order."""
    gold: np.ndarray
    """(n,) class numbers, or (n, outputs) of 0 and 1."""
    logits: list[np.ndarray]
    """(n, outputs) float64 for each epoch."""


class _Entry(NamedTuple):
    line: int
    gold: int | list[int]
    logits: list[float]


def read_cartography(folder: Path) -> Cartography:
    """`folder` is a run, or its `training_dynamics`. A guid repeated in an epoch keeps its last entry."""
    (epoch, first_file), *later = _epoch_files(folder)
    first = _entries(first_file, epoch, None)
    ids = sorted(first, key=lambda guid: (0, int(guid), guid) if guid.isdecimal() else (1, 0, guid))
    logits = [np.array([first[guid].logits for guid in ids], dtype=float)]
    for epoch, file in later:
        entries = _entries(file, epoch, first[ids[0]])
        for guid, entry in entries.items():
            if guid not in first or entry.gold != first[guid].gold:
                fault = "has another gold label" if guid in first else "is not"
                raise UserError(
                    f"{file}, line {entry.line}: the guid {guid!r} {fault} in {first_file.name}. "
                    "All epochs must be of one run, with guids that do not change."
                )
        if missing := [guid for guid in ids if guid not in entries]:
            raise UserError(
                f"{file} lacks {len(missing):,} guids, such as {missing[0]!r} of {first_file.name}, "
                f"line {first[missing[0]].line}. If that epoch was cut short, remove its file."
            )
        logits.append(np.array([entries[guid].logits for guid in ids], dtype=float))
    return Cartography(ids, np.array([first[guid].gold for guid in ids], dtype=int), logits)


def _epoch_files(folder: Path) -> list[tuple[int, Path]]:
    if (folder / "training_dynamics").is_dir():
        folder /= "training_dynamics"
    matches = ((_EPOCH_FILE.fullmatch(path.name), path) for path in folder.glob("*.jsonl"))
    files = {int(match[1]): path for match, path in matches if match}
    if not files:
        raise UserError(f"{folder} has no training_dynamics/dynamics_epoch_N.jsonl. Give a run's folder.")
    for epoch in range(min(1, *files), max(files)):
        if epoch not in files:
            raise UserError(
                f"{folder} has no dynamics_epoch_{epoch}.jsonl. Restore it, or remove later ones."
            )
    return sorted(files.items())


def _entries(file: Path, epoch: int, like: _Entry | None) -> dict[str, _Entry]:
    require_file(file)
    entries, keys = {}, ("guid", "gold", f"logits_epoch_{epoch}")
    for line, record in json_lines(file):
        if missing := [key for key in keys if record.get(key) is None]:
            raise UserError(f"{file}, line {line}: no {missing[0]!r}. Each line needs {', '.join(keys)}.")
        guid, gold, logits = (record[key] for key in keys)
        entry = _Entry(line, gold, logits)
        like = like or entry
        if fault := _fault(gold, logits, like):
            raise UserError(f"{file}, line {line}: {fault}.")
        entries[str(int(guid) if isinstance(guid, float) and guid.is_integer() else guid)] = entry
    if like is None or not entries:
        raise UserError(f"{file} is empty. If that epoch never ran, remove its file.")
    require_at_most(MAX_LABELS, len(like.logits), f"logits on a line of {file}", "Give one for each label.")
    return entries


def _fault(gold: Any, logits: Any, like: _Entry) -> str | None:
    if not isinstance(logits, list) or not all(isinstance(x, int | float) and abs(x) < 1e300 for x in logits):
        return "logits must be a list of finite numbers. If the run diverged, remove the epochs from there on"
    if len(logits) != len(like.logits):
        return f"{len(logits)} logits, where other lines have {len(like.logits)}. Give one for each label"
    if isinstance(like.gold, list):
        fits = isinstance(gold, list) and 0 < len(gold) == len(logits) and all(x in (0, 1) for x in gold)
        return None if fits else f"gold must be a list of {len(logits)} zeros and ones, not {gold!r}"
    if len(logits) < 2:
        return "a class number needs two logits or more. For one sigmoid output, write gold as [0] or [1]"
    return None if gold in range(len(logits)) else f"gold must be from 0 to {len(logits) - 1}, not {gold!r}"
