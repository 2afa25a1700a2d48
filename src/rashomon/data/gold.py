"""Label cells as gold targets, in whichever layout the recipe says that they have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from rashomon.data.findings import Findings, refuse
from rashomon.data.labels import (
    NamedCells,
    in_numeric_order,
    is_among,
    label_key,
    numbers,
    plain_spelling,
    require_few_labels,
    scale_steps,
)
from rashomon.data.limits import MAX_LABELS, too_many
from rashomon.data.readers.files import require_file, text_lines
from rashomon.data.readers.nesting import cell_text, parse_nested
from rashomon.spec.cells import tidy
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import ONE_CLASS_KINDS, TaskKind

FEWEST_ONE_HOT_ROWS = 20
"""Fewer rows than this may each have exactly one label by chance."""


@dataclass(frozen=True, eq=False)
class Gold:
    task: TaskKind
    labels: tuple[str, ...]
    targets: np.ndarray
    """(rows, labels) float32."""
    unlabelled: np.ndarray
    """(rows,) booleans: nobody has labelled the row. That is not the same as an empty list of labels."""

    @property
    def has_one_class_a_row(self) -> bool:
        return self.task in ONE_CLASS_KINDS


def read_gold(cells: pd.DataFrame, in_test: np.ndarray, data: Data, findings: Findings) -> Gold:
    """The gold labels of a table.

    Args:
        cells: The columns that `data.label` names.
        in_test: (rows,) booleans, true for the rows of a given test split, whose labels may be withheld.
        data: Says how the labels are laid out, and what they are called.
        findings: Receives counts and notes.
    """
    marked = _marked_as_unlabelled(cells, in_test, data, findings)
    if marked.any():
        cells = cells.mask(np.broadcast_to(marked[:, None], cells.shape), "")
    if isinstance(data.label, tuple):
        gold = _from_indicators(cells, data, findings)
    elif data.label_encoding:
        indicators = _indicator_columns(cells.iloc[:, 0])
        if data.ordinal and not data.classes and not data.label_names:
            # The keys of objects are in no order of their own.
            data = data.model_copy(update={"classes": scale_steps(list(indicators), findings)})
        gold = _from_indicators(indicators, data, findings)
    elif data.label_separator:
        gold = _from_names(cells.iloc[:, 0], data, findings)
        # An empty list is an answer, unless a given test split has nothing else.
        is_empty = gold.targets.sum(axis=1) == 0
        unlabelled = marked | (in_test & is_empty[in_test].all())
        description = "Rows with an empty list of labels, kept as having none"
        findings.add("empty_label_lists", (is_empty & ~unlabelled).sum(), description)
        gold = replace(gold, unlabelled=unlabelled)
    else:
        gold = _from_names(cells.iloc[:, 0], data, findings)
    return replace(gold, task="ordinal") if data.ordinal else gold


def from_columns(cells: pd.DataFrame, task: TaskKind) -> Gold:
    """A column for each label, which holds 0 or 1. Attained/constrained labels may also hold 0.5."""
    require_few_labels(cells.shape[1], len(cells), "data.label")
    is_blank = (cells == "").all(axis="columns").to_numpy()
    allowed = (0, 0.5, 1) if task == "attained_constrained" else (0, 1)
    targets = np.zeros(cells.shape, dtype=np.float32)
    for output, (name, column) in enumerate(cells.items()):
        values = numbers(column)
        problem = f"column {name!r} holds {{}}. Write {' or '.join(map(str, allowed))}."
        refuse(column, ~values.isin(allowed).to_numpy() & ~is_blank, problem)
        targets[:, output] = values.fillna(0)
    return Gold(task, tuple(cells.columns), targets, is_blank)


def _marked_as_unlabelled(
    cells: pd.DataFrame, in_test: np.ndarray, data: Data, findings: Findings
) -> np.ndarray:
    """(rows,) booleans: a label cell holds one of `data.no_label`, or a test split's -1."""

    def rows_with(values: Sequence[str]) -> np.ndarray:
        return np.any([is_among(column, values) for _, column in cells.items()], axis=0)

    if data.no_label:
        return rows_with(data.no_label)
    # GLUE and many other data sets withhold test labels by writing -1 for them all.
    if in_test.any() and np.array_equal(rows_with(["-1"]), in_test):
        findings.note("Every test label is -1, and no other is. So the test labels are read as withheld.")
        return in_test
    return np.zeros(len(cells), dtype=bool)


def _from_names(cells: pd.Series, data: Data, findings: Findings) -> Gold:
    """One column, with a class or a score in each cell, or with a separator any number of labels."""
    new_names = _label_names(data)
    if data.bins:
        cells = _binned(cells, data.bins)
        bin_numbers = [str(number) for number in range(len(data.bins) + 1)]
        new_names = _names_by_position(bin_numbers, data, "bins")
    else:
        _refuse_other_layouts(cells, data)
    column = NamedCells.read(cells, data.label_separator)
    if new_names:
        column = column.renamed(new_names)
    labels = _listed_labels(data, list(new_names.values()))
    if not labels:
        labels = column.found_labels()
        if data.ordinal:
            labels = scale_steps(labels, findings)
    task: TaskKind = "multi_label" if data.label_separator else "multi_class"
    return Gold(task, labels, column.targets(labels, findings), (cells == "").to_numpy())


def _from_indicators(cells: pd.DataFrame, data: Data, findings: Findings) -> Gold:
    """0/1 columns, which mark either one class or any number of labels."""
    gold = from_columns(cells, "multi_label")
    marks = gold.targets.sum(axis=1)
    is_one_hot = data.label_encoding == "one_hot" or data.ordinal
    if data.label_encoding is None and not is_one_hot and len(gold.labels) > 1:
        labelled_marks = marks[~gold.unlabelled]
        is_one_hot = len(labelled_marks) >= FEWEST_ONE_HOT_ROWS and bool((labelled_marks == 1).all())
        if is_one_hot:
            findings.note(
                "Every row marks exactly one of the label columns, so they are read as classes. "
                "If a text may have several labels or none, set data.label_encoding to multi_hot."
            )
    if is_one_hot:
        problem = (
            "this row marks several labels, but it should have one class. Mend it, or set "
            "data.label_encoding to multi_hot."
        )
        refuse(cells.iloc[:, 0], marks > 1, problem)
        gold = replace(gold, task="multi_class", unlabelled=marks == 0)
    if not data.label_names and not data.classes:
        return gold

    # Renaming and ordering are a matrix from each column to its label.
    names = list(_names_by_position(gold.labels, data, "0/1 columns or positions").values())
    labels = _listed_labels(data, list(_label_names(data).values()) or names)
    by_key = {label_key(label): output for output, label in enumerate(labels)}
    column_to_label = np.zeros((len(names), len(labels)), dtype=np.float32)
    for column, name in enumerate(names):
        if label_key(name) not in by_key:
            raise UserError(
                f"The label {name!r} is not in data.classes, which only puts labels in order. "
                "To name 0/1 columns or positions, use data.label_names."
            )
        column_to_label[column, by_key[label_key(name)]] = 1
    return replace(gold, labels=labels, targets=np.minimum(gold.targets @ column_to_label, 1))


def _indicator_columns(cells: pd.Series) -> pd.DataFrame:
    """A column of vectors or objects as a column for each position or key. A key that is left out is 0."""
    codes, distinct = pd.factorize(cells)
    values = [parse_nested(cell) for cell in distinct.tolist()]
    is_filled = np.asarray(distinct != "")
    is_plain = np.array([value is None for value in values])
    problem = (
        "the label {} is neither a vector such as [0, 1, 0] nor an object such as "
        '{"rude": true}, which data.label_encoding asks for. Mend it, or remove that key.'
    )
    refuse(cells, (is_filled & is_plain)[codes], problem)
    lengths = np.array([len(value) if isinstance(value, list) else 0 for value in values])
    problem = f"the vector {{}} is shorter than others, which have {lengths.max()} items."
    is_vector = np.array([isinstance(value, list) for value in values])
    refuse(cells, (is_vector & (lengths < lengths.max()))[codes], problem)

    objects = [
        {str(position): item for position, item in enumerate(value)}
        if isinstance(value, list)
        else value or {}
        for value in values
    ]
    keys = in_numeric_order(sorted({key for content in objects for key in content}, key=str.casefold))
    if not keys:
        raise UserError(f"{cells.name!r} holds no labels. Check data.label.")
    require_few_labels(len(keys), len(cells), cells.name)
    columns = {}
    for key in keys:
        marks = [cell_text(content.get(key)) or "0" for content in objects]
        columns[key] = pd.array(np.where(is_filled, marks, ""), dtype="str").take(codes)
    return pd.DataFrame(columns, cells.index)


def _binned(cells: pd.Series, cut_points: Sequence[float]) -> pd.Series:
    scores = numbers(cells).to_numpy()
    is_filled = (cells != "").to_numpy()
    problem = "the score {} is not a number, which data.bins needs. Mend it, or list it in data.no_label."
    refuse(cells, is_filled & ~np.isfinite(scores), problem)
    bins = pd.Series(np.searchsorted(cut_points, scores, side="left"), cells.index, name=cells.name)
    return bins.astype("str").where(is_filled, "")


def _refuse_other_layouts(cells: pd.Series, data: Data) -> None:
    """Lists, vectors and objects would otherwise be read as the names of labels, without any error."""
    looks_nested = cells.str.match(r"[\[{]").to_numpy(dtype=bool)
    if not looks_nested.any():
        return
    values = {cell: parse_nested(cell) for cell in cells[looks_nested].unique()}

    def refuse_cells(chosen: Sequence[str], problem: str) -> None:
        allowed = data.classes or ()
        refuse(cells, cells.isin([cell for cell in chosen if cell not in allowed]), problem)

    lists = {cell: value for cell, value in values.items() if isinstance(value, list) and value}
    items = [[label_key(cell_text(item)) for item in value] for value in lists.values()]
    is_binary = all(set(row) <= {"0", "1"} for row in items)
    if is_binary and len({len(row) for row in items}) == 1 and any(len(set(row)) < len(row) for row in items):
        refuse_cells(
            list(lists),
            "the label {} is a 0/1 vector. If each position is a label, set data.label_encoding, "
            "without data.label_separator. If each is one person's rating, name the column in "
            "data.responses.",
        )
    objects = {cell: value for cell, value in values.items() if isinstance(value, dict)}
    refuse_cells(
        [cell for cell, value in objects.items() if [type(item) for item in value.values()] != [list]],
        "the label {} is an object. If its keys are labels, set data.label_encoding. If they are annotators, "
        f"name the column in data.responses. To read one key, write data.label as `{cells.name}.KEY`.",
    )
    if not data.label_separator:
        all_are_bracketed = (looks_nested | (cells == "").to_numpy()).all()
        refuse_cells(
            [cell for cell, value in values.items() if value is not None or all_are_bracketed],
            "the label {} is a list. If it holds several labels, set data.label_separator; if one person's "
            "rating in each item, name the column in data.responses; if a one-hot vector, set "
            "data.label_encoding.",
        )


def _label_names(data: Data) -> dict[str, str]:
    """`data.label_names` as a mapping, in which a list or a file names the labels 0, 1 and so on."""
    if isinstance(data.label_names, dict):
        return data.label_names
    names = (
        _names_in_file(Path(data.label_names), data.encoding)
        if isinstance(data.label_names, str)
        else data.label_names
    )
    return {str(number): name for number, name in enumerate(names or ())}


def _names_in_file(path: Path, encoding: str) -> list[str]:
    require_file(path)
    lines = []
    for line in text_lines(path, encoding):
        lines.append(line)
        if len(lines) > 2 * MAX_LABELS:
            raise too_many(MAX_LABELS, f"label names in {path}", "It should have one name on each line.")
    names: list[str] = tidy(pd.Series(lines, dtype="str")).tolist()
    while names and not names[-1]:
        names.pop()
    if "" in names or not names:
        line_number = names.index("") + 1 if names else 1
        raise UserError(
            f"{path}, line {line_number} is empty. Line 1 names the label 0, line 2 the label 1, and so on."
        )
    return names


def _names_by_position(own_names: Sequence[str], data: Data, what: str) -> dict[str, str]:
    """A new name for each bin or column. A mapping goes by their own names, and a list by their order."""
    new_names = _label_names(data)
    if not new_names:
        return dict(zip(own_names, own_names, strict=True))
    if isinstance(data.label_names, dict):
        by_key = {label_key(old): new for old, new in new_names.items()}
        for name in own_names:
            if label_key(name) not in by_key:
                raise UserError(f"data.label_names has no name for {name!r}. Each of the {what} needs one.")
        return {name: by_key[label_key(name)] for name in own_names}
    if len(new_names) != len(own_names):
        raise UserError(
            f"data.label_names has {len(new_names)} names for {len(own_names)} {what}. Give one for each."
        )
    return dict(zip(own_names, new_names.values(), strict=True))


def _listed_labels(data: Data, new_names: Sequence[str]) -> tuple[str, ...]:
    """The labels in the order of `data.classes`, or else of the new names. Empty if there are neither."""
    if not data.classes:
        return in_numeric_order(list(dict.fromkeys(map(plain_spelling, new_names))))
    labels = tuple(map(plain_spelling, data.classes))
    if len(set(labels)) < len(labels):
        raise UserError(f"data.classes names a label twice: {', '.join(labels)}.")
    return labels
