"""How the data is laid out: a shared task's files, a missing header, stray rows, several ratings in a row."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from rashomon.data.labels import label_key
from rashomon.data.readers import lewidi
from rashomon.data.readers.files import suffix
from rashomon.data.readers.headers import Columns
from rashomon.data.readers.sources import preview
from rashomon.data.readers.tables import read_table
from rashomon.data.readers.valueeval import EDITIONS
from rashomon.data.splits import split_name
from rashomon.data.starter.columns import (
    PERSON_WORDS,
    RATING_WORDS,
    TEXT_WORDS,
    VAGUE_PERSON_WORDS,
    Column,
    are_alike,
    names_people,
    profile,
    words_of,
)
from rashomon.data.starter.draft import Draft
from rashomon.data.starter.label_cells import listed_labels, separator
from rashomon.spec.errors import UserError

ROWS_READ = 200_000
"""The guesses rest on this many rows from the top of the file."""

_SELF_DESCRIBING = (".parquet", ".json", ".jsonl", ".ndjson")
_TABLES = (".csv", ".tsv", ".xlsx", *_SELF_DESCRIBING)
_STARTS_WITH_NUMBER = r"-?\d"
_ANY_PERSON = PERSON_WORDS | VAGUE_PERSON_WORDS


def shared_task(path: Path) -> Draft | None:
    """The draft for a shared task's folder, or for any of its files."""
    folder = path if path.is_dir() else path.parent
    for name, edition in EDITIONS.items():
        # ValueEval'24 has a folder for each split.
        for root in (folder, folder.parent):
            files = [
                file for split in ("training", "validation", "test") for file in edition.files(root, split)
            ]
            if files[0].is_file() and (path == root or path in files):
                draft = Draft(root)
                draft.settle("format", name, "the folder has this task's files")
                return draft

    if path != folder and suffix(path) != ".json":
        return None
    try:
        files_by_split = lewidi.split_files(folder)
        items = lewidi.read_items(files_by_split["train"])
    except UserError:
        return None
    if path != folder and path not in files_by_split.values():
        return None
    draft = Draft(folder)
    draft.settle("format", "lewidi", "the folder has this task's files")
    ratings = {label for item in items for label in item.labels} - {""}
    if len(ratings) > 2 and all(re.fullmatch(r"-?\d+", rating) for rating in ratings):
        draft.settle("ordinal", True, "the ratings are steps of a scale")
    return draft


def split_files(folder: Path) -> dict[str, Path] | None:
    """The tables in a folder that are named for a split, as `train.csv` and `reviews_dev.tsv` are."""
    found = defaultdict(list)
    for file in sorted(folder.iterdir()) if folder.is_dir() else ():
        splits = {split_name(word) for word in re.split(r"[\W_]", file.name)} - {None}
        if suffix(file) in _TABLES and len(splits) == 1:
            found[str(splits.pop())].append(file)
    if "train" not in found or any(len(files) > 1 for files in found.values()):
        return None
    return {split: found[split][0] for split in ("train", "validation", "test") if split in found}


def one_rating_a_row(draft: Draft) -> pd.DataFrame:
    """Settles the keys that reshape the table, and gives the cells that reading it then yields."""
    cells = preview(draft.data(), ROWS_READ)
    for step in (_find_missing_header, _find_stray_rows, _find_responses, _find_wide_ratings):
        keys_before = len(draft.settled)
        if len(cells) > 1:
            step(draft, profile(cells))
        if len(draft.settled) > keys_before:
            cells = preview(draft.data(), ROWS_READ)
    return cells


def _find_missing_header(draft: Draft, columns: Mapping[str, Column]) -> None:
    """The header is really an example if its cells are like those below them."""
    file = draft.training_file
    counts_up = list(columns) == [str(number) for number in range(len(columns))]  # As pandas names columns.
    if file.is_dir() or suffix(file) in _SELF_DESCRIBING or counts_up:
        return
    is_example = False
    for column in columns.values():
        name = re.sub(r" \(\d+\)$", "", column.name)  # The reader numbers a name that it meets again.
        if mark := separator(column):
            # The first row's combination of labels may never come again, but its labels do.
            if not listed_labels([name], mark) & listed_labels(column.distinct, mark):
                return
            is_example = True
        elif column.is_numeric or column.has_few_values:
            is_number = Column(name, pd.Series([name], dtype="str")).is_numeric
            is_like_cells = is_number if column.is_numeric else label_key(name) in column.values
            if not is_like_cells:
                return
            is_example = True
        elif column.is_prose and len(column.words) <= 2 and column.last_word in TEXT_WORDS:
            return
        elif (column.cells == name).any():
            is_example = True
    if is_example:
        # `columns` lacks those whose cell is empty in the first row.
        width = read_table(file, Columns(others=True, unnamed=True), rows=1).cells.shape[1]
        names = [f"column_{number}" for number in range(1, width + 1)]
        draft.settle("columns", names, "the first row is an example, so the file has no header")


def _find_stray_rows(draft: Draft, columns: Mapping[str, Column]) -> None:
    """Further header rows, as survey tools write them, and a row of totals at the end."""
    strays: dict[str, list[str]] = {}
    dropped_rows: set[int] = set()
    filled_shares = pd.DataFrame({name: column.cells.head(2) != "" for name, column in columns.items()}).mean(
        axis=1
    )
    for column in columns.values():
        top = column.cells.head(2)
        body = column.cells.iloc[2:-1]
        words_on_top = top[(top != "") & ~top.str.match(_STARTS_WITH_NUMBER)]
        has_numbers_or_dates = len(body) >= 10 and body.str.match(_STARTS_WITH_NUMBER).all()
        values = []
        is_from_qualtrics = top.iloc[-1].startswith('{"ImportId"')  # The row above holds the question.
        if is_from_qualtrics or (has_numbers_or_dates and not column.has_few_values):
            values = words_on_top.tolist()
        elif has_numbers_or_dates:
            # Among labels a word may be an answer, such as "unsure", unless its row is nearly empty.
            values = [cell for row, cell in words_on_top.items() if filled_shares[row] < 0.5]
        last = column.cells.iloc[-1]
        if last.casefold().rstrip(":") in ("total", "totals", "sum", "grand total"):
            values.append(last)

        # A value that recurs is no stray, and dropping it would take examples with it.
        values = [value for value in values if (column.cells == value).sum() == 1]
        rows = set(column.cells.index[column.cells.isin(values)])
        if not rows <= dropped_rows:
            strays[column.name] = values
            dropped_rows |= rows
    if strays:
        draft.settle("drop", strays, "these rows are headers or totals, not examples")


def _find_responses(draft: Draft, columns: Mapping[str, Column]) -> None:
    """A row that holds a list with an item for each rating."""
    lengths = {
        name: [len(items) for items in column.lists] for name, column in columns.items() if column.lists
    }
    people = [name for name in lengths if names_people(name, _ANY_PERSON)]
    if people:
        alike = [name for name in lengths if lengths[name] == lengths[people[0]]]
        roots = {_root(name, alike) for name in alike}
        if len(alike) > 1:
            responses = roots.pop() if len(roots) == 1 else sorted(roots)
            draft.settle("responses", responses, "each row lists several people's answers")
            return
    for name in lengths:
        if _lists_votes(columns[name]):
            draft.settle("responses", name, "each row lists several ratings")
            draft.settle("label", name)
            return
    parents = [name.rpartition(".")[0] for name in columns if "." in name]
    for parent in dict.fromkeys(parents):
        children = [column for name, column in columns.items() if name.rpartition(".")[0] == parent]
        if set(words_of(parent)[-1:]) & RATING_WORDS and are_alike(children) and parent in columns:
            draft.settle("responses", parent, "each row has an object with every annotator's answer")
            draft.settle("label", parent)
            draft.settle("annotator", "annotator", "the object's keys")
            return


def _root(name: str, names: Sequence[str]) -> str:
    """The list that a dotted name lies in: `annotations` for `annotations.result`."""
    parents = [other for other in names if name.startswith(f"{other}.")]
    return min(parents, key=len, default=name)


def _lists_votes(column: Column) -> bool:
    """A set of labels never holds one twice. Only its name tells 0/1 votes from a 0/1 vector of labels."""
    lists = column.lists or []
    items = {str(item) for row in lists for item in row}
    has_repeats = sum(len(set(map(str, row))) < len(row) for row in lists) > len(lists) / 10
    if not has_repeats or not 1 < len(items) <= 30:
        return False
    is_vector = set(map(label_key, items)) <= {"0", "1"} and len(set(map(len, lists))) == 1
    if is_vector:
        return column.last_word in RATING_WORDS
    return column.last_word in RATING_WORDS | {"label"}


def _find_wide_ratings(draft: Draft, columns: Mapping[str, Column]) -> None:
    """Numbered columns: one for each annotator, or for each rating its score and who gave it."""
    if "responses" in draft.settled:
        return
    families = _numbered_families(columns)
    people = next((stem for stem in families if names_people(stem, _ANY_PERSON)), None)
    ratings = [stem for stem, family in families.items() if stem != people and are_alike(family)]

    if people:
        ratings = [stem for stem in ratings if len(families[stem]) == len(families[people])]
    if people and ratings:
        wide = {stem: [column.name for column in families[stem]] for stem in (*ratings, people)}
        if not wide.keys() & columns.keys():
            draft.settle("wide", wide, "each row has several ratings, and who gave each")
            draft.settle("annotator", people)
            if len(ratings) == 1:
                draft.settle("label", ratings[0])
        return

    candidates = [people] if people else [stem for stem in ratings if _names_ratings(stem)]
    if len(candidates) == 1 and are_alike(families[candidates[0]]):
        stacked = next(name for name in ("label", "rating", "each_rating") if name not in columns)
        names = [column.name for column in families[candidates[0]]]
        draft.settle("wide", {stacked: names}, "each of these columns is taken as one annotator's ratings")
        draft.settle("label", stacked)


def _numbered_families(columns: Mapping[str, Column]) -> dict[str, list[Column]]:
    """`Score1` and `Score2` under `Score`; also `rater_a` and `rater_b` under `rater`."""
    families = defaultdict(list)
    for column in columns.values():
        stem = re.sub(r"[ _.#-]?\d+(?=\D*$)|[ _.-][a-zA-Z]$", "", column.name, count=1).strip(" _.-")
        if stem and stem != column.name:
            families[stem].append(column)
    return {stem: family for stem, family in families.items() if len(family) > 1}


def _names_ratings(stem: str) -> bool:
    """`label_1` and `label_2` may as well be two labels of one text, so they are left to the user."""
    return bool(set(words_of(stem)) & (RATING_WORDS | PERSON_WORDS))
