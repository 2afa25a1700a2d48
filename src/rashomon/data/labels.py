"""Label cells as targets."""

import ast
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rashomon.data.findings import Findings, refuse
from rashomon.data.limits import MAX_LABELS, MAX_TARGETS, require_at_most
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.records import TaskKind

_WHOLE = re.compile(r"\+?(-?\d+)(?:\.0*|,00?)?(?:[eE]\+00?)?")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_GAP = re.compile(r"#?n/?a|<na>|nan|null|#[a-z/0]+[!?]", re.IGNORECASE)
_TRUTH = {"true": "1", "false": "0"}


@dataclass(frozen=True, eq=False)
class Gold:
    task: TaskKind
    labels: tuple[str, ...]
    targets: np.ndarray
    blank: np.ndarray
    """The rows whose label cells are all empty."""


def label_key(name: str) -> str:
    """What the spellings of one label share: `2` and `2.0`, `TRUE` and `1`, `Rude` and `rude`."""
    name = _plain(unicodedata.normalize("NFKC", name)).casefold()
    return _TRUTH.get(name, name)


def from_names(
    cells: pd.Series, separator: str | None, classes: Sequence[str] | None, findings: Findings
) -> Gold:
    """One column: a class in each cell, or with a separator any number of labels."""
    codes, distinct = pd.factorize(cells)
    if separator is None:
        _require_few(len(distinct), len(cells), cells.name)
        if (listed := cells.str.fullmatch(r"\[.*\]"))[cells != ""].all() and not classes:
            refuse(cells, listed, "the label {} is a list. For multi-label data set data.label_separator.")
    # A row for each name in each distinct cell, indexed by the cell's code.
    found = (
        pd.Series([_names(cell, separator) for cell in distinct.tolist()], dtype=object).explode().dropna()
    )
    counts = pd.Series(np.bincount(codes)[found.index]).groupby(found.to_numpy()).sum()
    names = counts.sort_values(ascending=False, kind="stable").index.tolist()
    labels = tuple(map(_plain, classes)) if classes else _found_labels(names)
    if len(set(labels)) < len(labels):
        raise UserError(f"data.classes names a label twice: {', '.join(labels)}.")
    _require_few(len(labels), len(cells), cells.name)

    def refuse_name(name: str, problem: str) -> None:
        refuse(cells, pd.Series(np.isin(codes, found.index[found == name]), cells.index), problem)

    for name in () if classes else _doubtful(names):
        refuse_name(name, f"{name!r} may be no label. Mend or empty the cell, or list it in data.classes.")
    index = {key(label): at for key in (label_key, str) for at, label in enumerate(labels)}
    outputs = {name: index.get(_plain(name), index.get(label_key(name), -1)) for name in names}
    for name in (name for name in names if outputs[name] < 0):
        refuse_name(name, f"the label {name!r} is not in data.classes. {nearest(name, labels)}")
    merged = [name for name in names if _plain(name) not in labels and not _NUMBER.fullmatch(label_key(name))]
    spellings = ", ".join(map(repr, merged[:5]))
    findings.add(
        "labels_respelled", counts[merged].sum(), f"Labels merged with one in another case ({spellings})"
    )

    targets = np.zeros((len(distinct), len(labels)), dtype=np.float32)
    targets[found.index, found.map(outputs).to_numpy(dtype=int)] = 1
    task: TaskKind = "multi_label" if separator else "multi_class"
    return Gold(task, labels, targets[codes], (cells == "").to_numpy())


def from_columns(cells: pd.DataFrame, task: TaskKind) -> Gold:
    """A column for each label."""
    _require_few(cells.shape[1], len(cells), "data.label")
    blank = (cells == "").all(axis="columns")
    allowed = (0, 0.5, 1) if task == "attained_constrained" else (0, 1)
    targets = np.zeros(cells.shape, dtype=np.float32)
    for at, (name, column) in enumerate(cells.items()):
        values = numbers(column)
        problem = f"column {name!r} holds {{}}. Write {' or '.join(map(str, allowed))}."
        refuse(column, ~values.isin(allowed) & ~blank, problem)
        targets[:, at] = values.fillna(0)
    return Gold(task, tuple(cells.columns), targets, blank.to_numpy())


def numbers(cells: pd.Series) -> pd.Series:
    """Cells from 0 to 1 as float64, so a comma can only be a decimal mark. NaN where there is no number."""
    words = _TRUTH | {"yes": "1", "no": "0"}
    codes, distinct = pd.factorize(cells)
    texts = [words.get(cell.lower(), cell).replace(",", ".").replace("\u2212", "-") for cell in distinct]
    return pd.Series(np.array([_float(text) for text in texts], dtype=float)[codes], cells.index)


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _plain(name: str) -> str:
    name = " ".join(name.replace("\u2212", "-").split())
    return whole[1] if (whole := _WHOLE.fullmatch(name)) else name


def _names(cell: str, separator: str | None) -> list[str]:
    parts = cell.split(separator) if separator else [cell]
    if separator and cell.startswith("[") and cell.endswith("]"):
        try:
            # NumPy prints a list without commas, which Python would read as one joined text.
            parts = [str(item) for item in ast.literal_eval(re.sub(r"'\s+'", "', '", cell))]
        except (ValueError, SyntaxError, TypeError):
            parts = [part.strip(" '\"") for part in cell[1:-1].split(separator)]
    return [part.strip() for part in parts if part.strip()]


def _found_labels(commonest_first: list[str]) -> tuple[str, ...]:
    spellings = {label_key(name): _plain(name) for name in reversed(commonest_first)}
    if all(map(_NUMBER.fullmatch, spellings)):
        return tuple(sorted(spellings, key=lambda key: (float(key), key)))
    return tuple(sorted(spellings.values(), key=str.casefold))


def _doubtful(names: list[str]) -> list[str]:
    """Marks for a missing value, and words among labels that are mostly numbers."""
    keys = {name: label_key(name) for name in names}
    words = {key for key in keys.values() if not _NUMBER.fullmatch(key)}
    strays = words if 2 * len(words) < len({*keys.values()}) else set()
    return [name for name, key in keys.items() if key in strays or _GAP.fullmatch(name)]


def _require_few(labels: int, rows: int, column: object) -> None:
    cure = f"Check that {column!r} holds classes, not scores or free text."
    require_at_most(MAX_LABELS, labels, "labels", cure)
    require_at_most(MAX_TARGETS, labels * rows, "rows times labels", "Use fewer of either.")
