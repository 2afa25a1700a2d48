"""The columns that a recipe does not use, but that look as if they matter."""

from rashomon.data.readers.sources import unused_columns
from rashomon.data.starter.columns import Column, names_people, profile
from rashomon.data.starter.labels import LABEL_WORDS
from rashomon.data.starter.roles import text_candidates
from rashomon.spec.data import Data


def notes_on_unused_columns(data: Data) -> list[str]:
    """A sentence for each kind of such column."""
    if data.format not in ("table", "mhs"):
        return []  # A shared task's layout is read whole.
    columns = list(profile(unused_columns(data)).values())
    is_one_table = isinstance(data.path, str)
    kinds: list[tuple[list[Column], str]] = [
        (text_candidates(columns), "may hold text that the labels depend on. If so, list it in data.text"),
        (
            [c for c in columns if names_people(c.name) and len(c.distinct) > 1 and not data.has_annotators],
            "may say who gave each label. If so, name it in data.annotator",
        ),
        (
            [c for c in columns if c.names_splits and is_one_table and not data.split_column],
            "assigns rows to splits. To keep those splits, name it in data.split_column",
        ),
        (
            [c for c in columns if c.refusals],
            "marks rows as rejected or skipped, and they are kept. To leave them out, use data.drop",
        ),
        (
            [c for c in columns if c.last_word in LABEL_WORDS and len(c.distinct) > 1],
            "is named like labels. Check that data.label names the column that you mean",
        ),
    ]
    notes = []
    for found, remark in kinds:
        names = [repr(column.name) for column in found]
        if len(names) == 1:
            notes.append(f"The column {names[0]} is not used, but {remark}.")
        elif names:
            listed = ", ".join(names[:6]) + (" and others" if len(names) > 6 else "")
            notes.append(f"The columns {listed} are not used, but each {remark}.")
    return notes
