"""Annotators' traits, such as age or gender: a table with a row for each, or LeWiDi's JSON file."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from rashomon.data.labels import label_key
from rashomon.data.limits import MAX_BYTES
from rashomon.data.readers.files import require_file, suffix, text_lines
from rashomon.data.readers.headers import Columns, fold
from rashomon.data.readers.tables import read_table
from rashomon.spec.cells import tidy
from rashomon.spec.errors import UserError

USUAL_ID_COLUMNS = ("annotator", "annotator_id")


def read_traits(
    source: str | Path | pd.DataFrame, annotators: Collection[str], id_columns: Sequence[str] = ()
) -> pd.DataFrame:
    """The traits as text, "" where unknown, with the annotators' names in the column `annotator`.

    Args:
        source: A file of any kind that a recipe can read, LeWiDi's `NAME_annotators_meta.json`, or a table.
        annotators: The names that the corpus has.
        id_columns: What the corpus calls its column of annotators. `annotator` and `annotator_id` also do.

    >>> read_traits(pd.DataFrame({"Worker": [7], "age": [31]}), {"7"}, ["worker"]).to_dict("records")
    [{'annotator': '7', 'age': '31'}]
    """
    id_columns = list(dict.fromkeys([*id_columns, *USUAL_ID_COLUMNS]))
    if isinstance(source, pd.DataFrame):
        origin = "The table of traits"
        table = _as_text(source.reset_index() if source.index.name else source)
    else:
        origin = str(source)
        table = _read_file(Path(source), annotators, id_columns)

    by_folded_name = {fold(column): column for column in table}
    present = [by_folded_name[fold(name)] for name in id_columns if fold(name) in by_folded_name]
    if not present:
        raise UserError(
            f"{origin} has no column that names the annotators. Call it {' or '.join(id_columns)}, "
            "and give each annotator a row."
        )
    traits = table.drop(columns=present)
    if traits.columns.empty:
        raise UserError(f"{origin} has only the annotators' names. Add a column for each trait, such as age.")
    traits = traits.apply(_one_spelling)
    traits.insert(0, "annotator", table[present[0]])
    return traits.reset_index(drop=True)


def _read_file(path: Path, annotators: Collection[str], id_columns: Sequence[str]) -> pd.DataFrame:
    require_file(path)
    if suffix(path) == ".json" and (by_name := _lewidi_traits(path)):
        # Some of LeWiDi's files call the corpus's `Ann0` just `0`.
        names = [name.strip() for name in by_name]
        names = [
            f"Ann{name}" if name not in annotators and f"Ann{name}" in annotators else name for name in names
        ]
        table = _as_text(pd.DataFrame(list(by_name.values())).assign(annotator=names))
        return table.replace("nan", "")  # Their way to say that a trait is unknown.
    return read_table(path, Columns(optional=tuple(id_columns), others=True)).cells


def _lewidi_traits(path: Path) -> dict[str, dict[str, object]] | None:
    """Each annotator's traits under their name. None if the file holds records, as a JSON table does."""
    try:
        content = json.loads("".join(text_lines(path, longest=MAX_BYTES)))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # An object on each line.
            return None
        raise UserError(f"{path}, line {error.lineno}: this is not valid JSON. {error.msg}.") from None
    is_by_name = isinstance(content, dict) and all(isinstance(traits, dict) for traits in content.values())
    return content if is_by_name else None


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Whole numbers stay whole, even in a column that a missing value has turned into floats."""
    return table.convert_dtypes().astype("str").fillna("").apply(tidy).rename(columns=str)


def _one_spelling(values: pd.Series) -> pd.Series:
    """`female` and `Female` are one group, as are `34` and `34.0`, under the commoner spelling."""
    spellings = values.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    commonest = {label_key(spelling): spelling for spelling in reversed(spellings)}
    return values.map({spelling: commonest[label_key(spelling)] for spelling in spellings}).astype("str")
