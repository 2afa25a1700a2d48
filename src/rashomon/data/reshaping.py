"""From a table as it was published to one rating a row, by the steps that a recipe names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rashomon.data.findings import Findings, refuse
from rashomon.data.labels import is_among, label_key
from rashomon.data.limits import MAX_ROWS, require_at_most
from rashomon.data.readers.headers import fold
from rashomon.data.readers.nesting import cell_text, flat_items, parse_nested
from rashomon.spec.cells import tidy
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError, nearest

ANNOTATOR = "annotator"
"""The column that reshaping adds where the annotators' names are column names, or the keys of an object."""


def reshape(cells: pd.DataFrame, data: Data, findings: Findings) -> pd.DataFrame:
    """Apply `responses`, `wide`, `keep` and `drop`. Each new row keeps the place of the row it came from."""
    if data.responses:
        cells = _row_for_each_response(cells, data, findings)
    if data.wide:
        cells = _stacked(cells, data.wide, findings)
    for column, values in (data.keep or {}).items():
        unwanted = ~is_among(cells[column], values)
        cells = findings.leave_out(cells, unwanted, "rows_not_kept", "Rows left out by data.keep")
    for column, values in (data.drop or {}).items():
        unwanted = is_among(cells[column], values)
        cells = findings.leave_out(cells, unwanted, "rows_dropped", "Rows left out by data.drop")
    return cells


def columns_before_reshaping(names: Sequence[str], data: Data) -> tuple[str, ...]:
    """The file's own columns from which the named ones are made."""
    wide = data.wide or {}
    return tuple(dict.fromkeys(source for name in names for source in wide.get(name, [name])))


def holds_responses(column: str, data: Data) -> bool:
    """Whether `data.responses` names this column, or one that it is nested in."""
    return any(f"{fold(column)}.".startswith(f"{fold(name)}.") for name in data.responses or ())


def note_absent_values(tables: Sequence[pd.DataFrame], data: Data, findings: Findings) -> None:
    """A value in `keep` or `drop` that no row has may be mistyped. It is no error, since files change."""
    for key, rules in (("keep", data.keep), ("drop", data.drop)):
        for column, values in (rules or {}).items():
            if holds_responses(column, data) or column in (data.wide or {}):
                continue
            present = {cell for cells in tables if column in cells for cell in cells[column].unique()}
            present_keys = set(map(label_key, present))
            for value in values:
                if present and label_key(value) not in present_keys:
                    hint = nearest(value, sorted(cell[:40] for cell in present)[:1000])
                    findings.note(f"data.{key} lists {value!r}, which no row has in {column!r}. {hint}")


def _row_for_each_response(cells: pd.DataFrame, data: Data, findings: Findings) -> pd.DataFrame:
    names = [name for name in cells if holds_responses(name, data)]
    if not names:
        return cells  # A test file without labels.
    responses = {name: [_responses_in(cell) for cell in cells[name].tolist()] for name in names}
    counts = np.array([[len(row) for row in responses[name]] for name in names])  # (columns, rows)
    per_row = counts.max(axis=0)
    for name, own_counts in zip(names, counts, strict=True):
        problem = (
            f"{name!r} holds {{}}, which has fewer items than another list in its row. "
            "The columns in data.responses need an item for each rating."
        )
        refuse(cells[name], (own_counts > 0) & (own_counts < per_row), problem)
    _require_few_ratings(int(per_row.sum()))
    if not per_row.any():
        return cells.assign(**dict.fromkeys(names, ""))
    findings.leave_out(cells, per_row == 0, "rows_without_ratings", "Rows left out for having no rating")

    ratings = cells.iloc[np.repeat(np.arange(len(cells)), per_row)].copy()
    keyed = [name for name in names if any(isinstance(row, dict) for row in responses[name])]
    if keyed:
        if data.annotator is None:
            raise UserError(
                f"The responses in {keyed[0]!r} are keyed by annotator. Add `annotator: {ANNOTATOR}` to "
                "`data`, which is the column that those keys become."
            )
        responses = _aligned_by_annotator(responses, keyed[0], cells)
    for name, rows in responses.items():
        stays_list = name == data.label and data.label_separator is not None
        items = [item for row, count in zip(rows, per_row, strict=True) for item in row or [None] * count]
        texts = [_response_text(item, stays_list) for item in items]
        ratings[name] = tidy(pd.Series(texts, dtype="str")).array
    return ratings


def _responses_in(cell: str) -> list[Any] | dict[str, Any]:
    nested = parse_nested(cell)
    if nested is not None:
        return nested
    items = cell.removeprefix("[").removesuffix("]")
    separator = next((mark for mark in ";|" if mark in items), ",")
    return list(items.split(separator)) if items else []


def _aligned_by_annotator(
    responses: Mapping[str, Sequence[Any]], leading: str, cells: pd.DataFrame
) -> dict[str, list[Any]]:
    """Objects as lists in the order of the `leading` column's keys, and those keys as a further column."""
    people = [list(row) if isinstance(row, dict) else [] for row in responses[leading]]
    aligned: dict[str, list[Any]] = {ANNOTATOR: people}
    for name, rows in responses.items():
        differs = [
            bool(row) and (not isinstance(row, dict) or set(row) != set(keys))
            for row, keys in zip(rows, people, strict=True)
        ]
        problem = f"{name!r} holds {{}}. It needs an object with a key for each of the row's annotators."
        refuse(cells[name], np.array(differs), problem)
        aligned[name] = [
            [row[key] for key in keys] if row else [] for row, keys in zip(rows, people, strict=True)
        ]
    return aligned


def _response_text(response: Any, stays_list: bool) -> str:
    """Annotation tools wrap a single choice in lists, which are taken off unless labels are lists."""
    if not isinstance(response, list):
        return cell_text(response)
    items = flat_items(response)
    if len(items) > 1 or stays_list:
        return cell_text(items)
    return cell_text(items[0]) if items else ""


def _stacked(cells: pd.DataFrame, wide: Mapping[str, Sequence[str]], findings: Findings) -> pd.DataFrame:
    """A row for each set of stacked columns in which some cell is filled."""
    sources = list(dict.fromkeys(name for columns in wide.values() for name in columns))
    shared = cells.drop(columns=sources, errors="ignore")
    stackable = cells.reindex(columns=sources, fill_value="").reset_index(drop=True)
    is_filled = (stackable != "").to_numpy()
    has_ratings = is_filled.any(axis=1)
    _require_few_ratings(int(is_filled.sum()) // len(wide))

    layers = []
    for names in zip(*wide.values(), strict=True):
        layer = stackable[list(names)].set_axis(list(wide), axis="columns")
        # A test file without labels has no filled cell, and all its rows are wanted.
        if has_ratings.any():
            layer = layer[(layer != "").any(axis="columns")]
        if ANNOTATOR not in wide:
            layer = layer.assign(**{ANNOTATOR: names[0]})
        layers.append(layer)
    if has_ratings.any():
        findings.leave_out(cells, ~has_ratings, "rows_without_ratings", "Rows left out for having no rating")

    stacked = pd.concat(layers).sort_index(kind="stable")  # The index is each rating's row in `cells`.
    return shared.iloc[stacked.index].assign(**{name: stacked[name].array for name in stacked})


def _require_few_ratings(ratings: int) -> None:
    require_at_most(MAX_ROWS, ratings, "ratings once the table is reshaped", "Use a part of the file.")
