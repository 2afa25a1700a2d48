"""Training dynamics in the format of allenai/cartography."""

import math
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
    (first_epoch, first_file), *later_files = _epoch_files(folder)
    first = _read_epoch(first_file, first_epoch, None)
    ids = sorted(first, key=_numbers_first)
    logits = [np.array([first[guid].logits for guid in ids], dtype=float)]
    for epoch, file in later_files:
        entries = _read_epoch(file, epoch, first[ids[0]])
        _require_same_examples(entries, file, first, first_file)
        logits.append(np.array([entries[guid].logits for guid in ids], dtype=float))
    gold = np.array([first[guid].gold for guid in ids], dtype=int)
    return Cartography(ids, gold, logits)


def _numbers_first(guid: str) -> tuple[float, str]:
    return int(guid) if guid.isdecimal() else math.inf, guid


def _epoch_files(folder: Path) -> list[tuple[int, Path]]:
    """Each epoch's number and file, in order."""
    if (folder / "training_dynamics").is_dir():
        folder /= "training_dynamics"
    files = {}
    for path in folder.glob("*.jsonl"):
        if match := _EPOCH_FILE.fullmatch(path.name):
            files[int(match[1])] = path
    if not files:
        raise UserError(f"{folder} has no training_dynamics/dynamics_epoch_N.jsonl. Give a run's folder.")
    first_epoch = 0 if 0 in files else 1  # Scripts count from either.
    for epoch in range(first_epoch, max(files)):
        if epoch not in files:
            raise UserError(
                f"{folder} has no dynamics_epoch_{epoch}.jsonl. Restore it, or remove later ones."
            )
    return sorted(files.items())


def _read_epoch(file: Path, epoch: int, like: _Entry | None) -> dict[str, _Entry]:
    """The entries by guid. Each must have the shape of `like`, which by default is the file's first."""
    require_file(file)
    keys = ("guid", "gold", f"logits_epoch_{epoch}")
    entries = {}
    for line, record in json_lines(file):
        if missing := [key for key in keys if record.get(key) is None]:
            raise UserError(f"{file}, line {line}: no {missing[0]!r}. Each line needs {', '.join(keys)}.")
        guid, gold, logits = (record[key] for key in keys)
        entry = _Entry(line, gold, logits)
        like = like or entry
        if fault := _fault(gold, logits, like):
            raise UserError(f"{file}, line {line}: {fault}.")
        if isinstance(guid, float) and guid.is_integer():
            guid = int(guid)  # pandas writes whole numbers as floats when a table also holds logits.
        entries[str(guid)] = entry
    if like is None or not entries:
        raise UserError(f"{file} is empty. If that epoch never ran, remove its file.")
    require_at_most(MAX_LABELS, len(like.logits), f"logits on a line of {file}", "Give one for each label.")
    return entries


def _require_same_examples(
    entries: dict[str, _Entry], file: Path, first: dict[str, _Entry], first_file: Path
) -> None:
    for guid, entry in entries.items():
        if guid not in first or entry.gold != first[guid].gold:
            fault = "has another gold label" if guid in first else "is not"
            raise UserError(
                f"{file}, line {entry.line}: the guid {guid!r} {fault} in {first_file.name}. "
                "All epochs must be of one run, with guids that do not change."
            )
    if missing := sorted(first.keys() - entries.keys(), key=_numbers_first):
        raise UserError(
            f"{file} lacks {len(missing):,} guids, such as {missing[0]!r} of {first_file.name}, "
            f"line {first[missing[0]].line}. If that epoch was cut short, remove its file."
        )


def _fault(gold: Any, logits: Any, like: _Entry) -> str | None:
    """What is wrong with one line, if anything."""
    if not isinstance(logits, list) or not all(map(_is_finite_number, logits)):
        return "logits must be a list of finite numbers. If the run diverged, remove the epochs from there on"
    if len(logits) != len(like.logits):
        return f"{len(logits)} logits, where other lines have {len(like.logits)}. Give one for each label"

    if isinstance(like.gold, list):  # Multi-label.
        has_one_for_each_logit = isinstance(gold, list) and 0 < len(gold) == len(logits)
        if not has_one_for_each_logit or any(value not in (0, 1) for value in gold):
            return f"gold must be a list of {len(logits)} zeros and ones, not {gold!r}"
    elif len(logits) < 2:
        return "a class number needs two logits or more. For one sigmoid output, write gold as [0] or [1]"
    elif gold not in range(len(logits)):
        return f"gold must be from 0 to {len(logits) - 1}, not {gold!r}"
    return None


def _is_finite_number(value: Any) -> bool:
    # JSON's whole numbers can be too large for a float, which `math.isfinite` would raise on.
    return isinstance(value, int | float) and abs(value) < 1e300
