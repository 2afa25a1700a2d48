"""Finding each held-out row of a corpus in someone else's table, by its id or by its text and annotator."""

import numpy as np
import pandas as pd

from rashomon.data.answers import unguarded
from rashomon.data.findings import refuse
from rashomon.data.readers.sources import table_rows
from rashomon.data.seen import text_keys
from rashomon.data.splits import given_splits
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import Corpus

_EXPORT = "`rashomon export VERSION --to splits` writes the rows to predict."


def match_rows(
    cells: pd.DataFrame, decisions: np.ndarray, corpus: Corpus, origin: str
) -> dict[str, np.ndarray]:
    """For each held-out split that the table covers, the position in the table of each of its rows.

    A split is covered whole or not at all, and the table may hold no other row.
    """
    given = _identifying_columns(cells, corpus)
    stored = pd.concat({name: split.rows for name, split in corpus.splits.items()}, names=["split", "row"])
    stored = stored[["id", "text", "annotator"]].apply(unguarded).reset_index(level="split")
    by = _columns_to_match(given, stored, origin)

    held_out = stored[stored["split"] != "train"]
    if by == ["id"] and held_out["id"].duplicated().any():
        # Ids need only be unique within a split, as when each split's rows are numbered from 0.
        if "text" in given:
            by = ["id", "text"]
        elif "split" in cells:
            given["split"] = given_splits(cells["split"])
            by = ["id", "split"]
    given["key"], stored["key"] = _keys(given, stored, by)

    wanted = _covered_rows(given, stored, by, origin)
    if by == ["id"] and wanted["id"].duplicated().any():
        raise UserError(
            f"This version's validation and test rows share ids, so those in {origin} could be of either. "
            "Add the column `text`, or a column `split` that says `validation` or `test`."
        )
    positions = _positions(given, wanted, by)
    if by == ["id"] and "text" in given:
        _require_same_texts(given["text"].iloc[positions], wanted["text"])
    if by == ["text"] and wanted["annotator"].nunique() > 1:
        _require_one_answer_a_text(given, decisions)
    return {str(name): positions[(wanted["split"] == name).to_numpy()] for name in wanted["split"].unique()}


def _identifying_columns(cells: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """Those of `id`, `text` and `annotator` that the table fills, read as they are for training."""
    has_own_columns = corpus.text_columns and all(name in cells for name in corpus.text_columns)
    text = corpus.text_columns if has_own_columns else "text"
    layout = Data(path="", text=text, id="id", annotator="annotator")
    rows = table_rows(cells if "text" in cells else cells.assign(text=""), layout)
    return rows[[name for name in ("id", "text", "annotator") if (rows[name] != "").any()]].copy()


def _columns_to_match(given: pd.DataFrame, stored: pd.DataFrame, origin: str) -> list[str]:
    if "text" not in given:
        if "id" not in given:
            raise UserError(f"{origin} needs the column `id`, or `text` and any `annotator`. {_EXPORT}")
        return ["id"]
    # A table may have ids of its own, which the version never knew.
    if "id" in given and given["id"].isin(stored["id"]).mean() > 0.5:
        return ["id"]
    has_annotators = (stored["annotator"] != "").any()
    return ["text", "annotator"] if has_annotators and "annotator" in given else ["text"]


def _keys(given: pd.DataFrame, stored: pd.DataFrame, by: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row of either table, equal where the columns `by` are."""
    both = pd.concat([given[by], stored[by]], ignore_index=True)
    numbers = both.groupby(by, sort=False).ngroup().to_numpy()
    return numbers[: len(given)], numbers[len(given) :]


def _covered_rows(given: pd.DataFrame, stored: pd.DataFrame, by: list[str], origin: str) -> pd.DataFrame:
    """The rows of the held-out splits that the table covers. Refuses any other row, and part of a split."""
    held_out = stored[stored["split"] != "train"]
    names = given[by[0]]
    is_known = given["key"].isin(stored["key"])
    and_other = f" and this {by[1]}" if len(by) > 1 else ""
    refuse(names, ~is_known, f"the version has no row with the {by[0]} {{}}{and_other}. {_EXPORT}")
    refuse(
        names,
        ~given["key"].isin(held_out["key"]),
        f"the {by[0]} {{}} is of a training row. Give predictions only for validation.csv and test.csv.",
    )

    is_given = held_out["key"].isin(given["key"])
    given_share = is_given.groupby(held_out["split"]).mean()
    covered = held_out[held_out["split"].isin(given_share.index[given_share == 1])]
    if not given["key"].isin(covered["key"]).all():
        split = given_share[given_share < 1].idxmax()
        missing = held_out[(held_out["split"] == split) & ~is_given]
        example = missing.iloc[0]
        raise UserError(
            f"{origin} has no prediction for {len(missing):,} of the {(held_out['split'] == split).sum():,} "
            f"{split} rows, such as the one with the id {example['id']!r} and the text "
            f"{example['text'][:80]!r}. Predict every row of a split, since leaving out the hard ones "
            "would raise the score."
        )
    return covered


def _positions(given: pd.DataFrame, wanted: pd.DataFrame, by: list[str]) -> np.ndarray:
    """Where several held-out rows look alike, the table has one row for them all, or one for each in turn."""
    times_given = given["key"].map(given["key"].value_counts())
    times_wanted = given["key"].map(wanted["key"].value_counts())
    refuse(
        given[by[0]],
        (times_given > 1) & (times_given != times_wanted),
        f"the {by[0]} {{}} is repeated. Give each held-out row one prediction, and each seed its own table.",
    )
    turn = wanted.groupby("key").cumcount()
    is_shared = wanted["key"].isin(given["key"][times_given == 1])
    places = pd.MultiIndex.from_arrays([given["key"], given.groupby("key").cumcount()])
    return places.get_indexer(pd.MultiIndex.from_arrays([wanted["key"], turn.mask(is_shared, 0)]))


def _require_same_texts(given: pd.Series, stored: pd.Series) -> None:
    differs = text_keys(given) != text_keys(stored).to_numpy()
    problem = (
        "the text {} is not the one that the version has under this id. Check that the ids are those of "
        "`rashomon export`. If you changed the texts on purpose, leave their column out."
    )
    refuse(given, differs, problem)


def _require_one_answer_a_text(given: pd.DataFrame, decisions: np.ndarray) -> None:
    answers = pd.Series(np.unique(decisions, axis=0, return_inverse=True)[1], given.index)
    problem = (
        "the text {} has different predictions, and nothing says whose ratings they are for. "
        "Add the column `annotator` or `id`."
    )
    refuse(given["text"], answers.groupby(given["key"]).transform("nunique") > 1, problem)
