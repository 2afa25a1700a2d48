"""Which columns of a file or a request a model reads, and the rows that they make."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from rashomon.data.readers.headers import Columns, fold
from rashomon.data.readers.sources import table_rows
from rashomon.data.readers.valueeval import EDITIONS
from rashomon.spec.cells import split_parts
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError


def input_columns(data: Data) -> tuple[str, ...]:
    """The columns that a model reads: the recipe's own, then the plain names that stand in for them."""
    edition = EDITIONS.get(data.format)
    names = [*edition.keys, *edition.texts] if edition else []
    names += [*_own_names(data), *_plain_names(data)]
    distinct: dict[str, str] = {}
    for name in names:
        distinct.setdefault(fold(name), name)
    return tuple(distinct.values())


def has_texts(cells: pd.DataFrame, data: Data) -> bool:
    edition = EDITIONS.get(data.format)
    official = edition.keys + edition.texts if edition else ()
    return any(name in cells for name in (*official, *data.text_columns)) or _has_plain(cells, data, "text")


def input_rows(cells: pd.DataFrame, data: Data, origin: str | Path) -> pd.DataFrame:
    """`ROW_COLUMNS` from a table with some of the `input_columns`. ValueEval's own id columns stay too."""
    edition = EDITIONS.get(data.format)
    if edition and any(key in cells for key in edition.keys):
        Columns(edition.keys + edition.texts).positions(list(cells), origin)
        edition.unique_ids(cells)
        rows = edition.rows(cells, data.context).join(cells[list(edition.keys)]).astype("str")
    elif edition and all(name in cells for name in edition.texts):
        # With no ids, each row stands alone.
        numbers = np.arange(len(cells)).astype(str)
        numbered = cells.assign(**dict.fromkeys(edition.keys, numbers))
        rows = edition.rows(numbered, data.context).assign(id="").astype("str")
    else:
        columns = {"text": _text_columns(cells, data, origin), "annotator": _annotator_column(cells, data)}
        rows = table_rows(cells, data.model_copy(update=columns))
    if _has_plain(cells, data, "context"):
        rows["context"] = cells["context"].array
    return rows.reset_index(drop=True)


class AnnotatorNames:
    """The annotators of training, under the other forms that programs give their names.

    There may be 200,000, so a served model builds this once and not for each request.
    """

    def __init__(self, annotators: Sequence[str]) -> None:
        self._annotators = annotators
        floats = {name.removesuffix(".0"): name for name in annotators if re.fullmatch(r"\d+\.0", name)}
        integers = {f"{name}.0": name for name in annotators if name.isdecimal()}
        self._spellings = floats | integers | {name: name for name in annotators}

    def spelled_as_in_training(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Annotator `7` is `7.0` wherever a program has saved the ids as floats, and the other way round."""
        names = rows["annotator"].tolist()
        respelled = [self._spellings.get(name, name) for name in names]
        return rows if respelled == names else rows.assign(annotator=respelled)

    @cached_property
    def by_number(self) -> dict[float, str]:
        """The annotator that a number stands for, such as `007` for 7, where there is just one."""
        numbers = {}
        for name in self._annotators:
            with suppress(ValueError):
                numbers[name] = float(name)
        counts = Counter(numbers.values())
        return {number: name for name, number in numbers.items() if counts[number] == 1}


def _text_columns(cells: pd.DataFrame, data: Data, origin: str | Path) -> tuple[str, ...]:
    own = data.text_columns
    missing = [name for name in own if name not in cells]
    if not missing:
        return own
    if len(own) == 1:
        if _has_plain(cells, data, "text"):
            return ("text",)
        names = " or ".join(map(repr, dict.fromkeys([own[0], "text"])))
        raise UserError(f"{origin} has no column {own[0]!r}. Put the texts under the name {names}.")

    # One plain text cannot stand for a pair, unless it holds the parts as `export` joins them.
    if _has_plain(cells, data, "text"):
        numbers_of_parts = {len(split_parts(text)) for text in cells["text"] if text}
        if numbers_of_parts <= {len(own)}:
            return ("text",)
    raise UserError(
        f"{origin} has no column {missing[0]!r}. This model reads {', '.join(map(repr, own))} together, so "
        "give each of them. One that does not apply may be empty."
    )


def _annotator_column(cells: pd.DataFrame, data: Data) -> str | None:
    if data.annotator in cells:
        # A row that lists everybody who rated it names no one person.
        lists_people = data.responses and cells[data.annotator].str.startswith("[").any()
        if not lists_people:
            return data.annotator
    return "annotator" if _has_plain(cells, data, "annotator") else None


def _own_names(data: Data) -> list[str]:
    return [*data.text_columns, *filter(None, (data.annotator, data.id, data.group))]


def _plain_names(data: Data) -> list[str]:
    """Those that this model has a use for, unless its recipe gives the name another meaning."""
    has_use = {"text": True, "annotator": data.has_annotators, "context": data.context > 0}
    taken = set(map(fold, _own_names(data)))
    return [name for name, is_used in has_use.items() if is_used and name not in taken]


def _has_plain(cells: pd.DataFrame, data: Data, name: str) -> bool:
    return name in cells and name in _plain_names(data)
