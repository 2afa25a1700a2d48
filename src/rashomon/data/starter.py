"""The commented recipe that `rashomon init` writes for a table."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rashomon.data.labels import label_key
from rashomon.data.readers.headers import Columns, fold
from rashomon.data.readers.tables import read_table
from rashomon.data.splits import split_name
from rashomon.spec.errors import UserError

_TEXT = ("text", "sentence", "comment", "comment text", "review", "tweet", "message", "content", "body")
_LABEL = ("label", "labels", "class", "category", "target", "hatespeech", "sentiment", "rating")
_PEOPLE = ("annotator", "rater", "worker", "coder", "labeler", "labeller", "judge")
_MOST_CLASSES = 50

_TEMPLATE = """\
# A starter recipe. The columns are guesses: check them, and run `rashomon check` on this file.
# The table has {rows:,} rows and the columns {columns}.
data:
{data}

model:
  encoder: sentence-transformers/all-MiniLM-L6-v2  # small enough for a CPU; any Hugging Face encoder works
  architecture: baseline  # with annotators, also user_id, user_identifier or hubi_medium

train:
  seeds: 5  # a comparison needs several; 10 find smaller differences
  epochs: 4
  batch_size: 32
  learning_rate: 1e-4  # about 2e-5 for a larger encoder
"""


def starter_recipe(path: Path, recipe_folder: Path) -> str:
    cells = read_table(path, Columns(others=True)).cells
    if len(cells) < 2 or cells.shape[1] < 2:
        raise UserError(f"{path} needs a header, a column of texts, a column of labels and some rows.")
    text = _named(cells, _TEXT) or cells.apply(lambda column: column.str.len().mean()).idxmax()
    rest = cells.drop(columns=text)
    annotator = _named(rest, [f"{person}{end}" for person in _PEOPLE for end in ("", " id", "id")])
    split = next((name for name in rest if all(map(split_name, rest[name].unique()))), None)
    relative = os.path.relpath(path.resolve(), recipe_folder.resolve())
    lines = [
        f"path: {_quoted(Path(relative).as_posix())}  # relative to this file",
        f"text: {_quoted(text)}  # guessed from {'its name' if fold(text) in _TEXT else 'its long cells'}",
        *_label_lines(rest.drop(columns=[name for name in (annotator, split) if name]), path),
        f"annotator: {_quoted(annotator)}  # guessed from its name: {rest[annotator].nunique():,} annotators"
        if annotator
        else "# annotator: COLUMN  # who gave each label; no column's name suggests it",
        f"split_column: {_quoted(split)}  # guessed from its cells"
        if split
        else "# ratios: [0.6, 0.2, 0.2]  # training, validation and test",
    ]
    data = "\n".join(f"  {line}" for line in lines)
    return _TEMPLATE.format(rows=len(cells), columns=_quoted(list(cells.columns)), data=data)


def _label_lines(cells: pd.DataFrame, path: Path) -> list[str]:
    values = {name: {*map(label_key, column.unique())} - {""} for name, column in cells.items()}
    if label := _named(cells, _LABEL):
        why = "guessed from its name"
    elif len(binary := [name for name in cells if values[name] == {"0", "1"}]) > 1:
        return [f"label: {_quoted(binary)}  # guessed: these hold only 0 and 1, so the task is multi-label"]
    elif few := [name for name in cells if 1 < len(values[name]) <= min(_MOST_CLASSES, len(cells) // 2)]:
        label = min(reversed(few), key=lambda name: len(values[name]))
        others = [name for name in few if name != label]
        why = "guessed from its few values" + (
            f"; it could also be one of {_quoted(others)}" if others else ""
        )
    else:
        raise UserError(
            f"No column of {path} looks like labels, with 2 to {_MOST_CLASSES} values that recur. "
            "Name that column `label`."
        )
    lines = [f"label: {_quoted(label)}  # {why}"]
    if all(value.startswith("[") and value.endswith("]") for value in values[label]):
        return [*lines, 'label_separator: ","  # guessed: the cells hold lists, so the task is multi-label']
    for mark in ";|,":
        # A mark inside one class's name is no separator: the parts must also occur alone.
        if any(mark in value and value.split(mark)[0].strip() in values[label] for value in values[label]):
            return [*lines, f'label_separator: "{mark}"  # guessed: cells hold several labels']
    return lines


def _named(cells: pd.DataFrame, names: Sequence[str]) -> str | None:
    columns = {fold(column): column for column in cells}
    return next((columns[name] for name in names if name in columns), None)


def _quoted(value: object) -> str:
    """JSON is YAML, once the characters that YAML forbids are escaped too."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
