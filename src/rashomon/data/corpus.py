"""From a recipe's `data` section to a corpus: read, filter, label, split, and say what happened."""

import numpy as np
import pandas as pd

from rashomon.data.findings import Findings, place, refuse
from rashomon.data.gold import Gold, from_columns, read_gold
from rashomon.data.identity import ID_DIGITS, example_ids, gold_names, make_split
from rashomon.data.idle_keys import refuse_idle_keys, refuse_if_set
from rashomon.data.limits import MAX_ANNOTATORS, require_at_most
from rashomon.data.readers import sources, valueeval
from rashomon.data.seen import is_seen, one_form, text_keys, text_numbers
from rashomon.data.splits import ADAPTATION, UNUSED, divide, hold_out_annotators, in_sample, seeded_draws
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import ADAPTATION_RATINGS, SLICE_PREFIX, SPLITS, Corpus, Split


def load_corpus(data: Data, rows: int | None = None) -> Corpus:
    """Read the examples that a recipe's `data` section describes, and split them.

    Args:
        data: The section.
        rows: Read only this many rows of each table, to try a reading quickly.

    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from rashomon.data.synthetic import annotated_corpus
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder) / "ratings.csv"
    ...     annotated_corpus(texts=50).to_csv(path, index=False)
    ...     corpus = load_corpus(Data(path=str(path), annotator="annotator"))
    >>> corpus.labels, len(corpus.splits["train"].rows)
    (('negative', 'neutral', 'positive'), 150)
    """
    data = sources.with_defaults(data)
    refuse_idle_keys(data)
    findings = Findings()
    if data.format in valueeval.EDITIONS:
        source = valueeval.read_source(data, findings)
        ratings = source.rows  # The official scores count every row, so none may go.
        findings.add("empty_texts_kept", (ratings["text"] == "").sum(), "Rows kept with an empty text")
    else:
        source = sources.read_source(data, findings, rows)
        ratings = _usable(source.rows, data, findings)

    label_columns = [name for name in ratings if name.startswith(sources.LABEL_PREFIX)]
    label_cells = ratings[label_columns].rename(columns=lambda name: name.removeprefix(sources.LABEL_PREFIX))
    if source.task:
        gold = from_columns(label_cells, source.task)
    else:
        gold = read_gold(label_cells, (ratings["split"] == "test").to_numpy(), data, findings)

    # Rows with no label are left out after splitting, so that gaps in a label column move no other row.
    ratings = ratings.drop(columns=label_columns).assign(
        split=_assign_splits(ratings, gold, data), gold_row=np.arange(len(ratings))
    )
    ratings = _labelled_sample(ratings, gold, data, findings)
    splits = _build_splits(ratings, gold, data, findings)
    adaptation = None
    if data.split == "new_annotators":
        adaptation = _adaptation_ratings(ratings, gold, data, findings)

    _count_overlaps(splits, findings)
    _count_missing_labels(splits, gold, findings)
    if data.majority_vote:
        splits["train"] = _majority_vote(splits["train"], gold, findings)
    findings.counts |= {f"{name}_rows": len(split.rows) for name, split in splits.items()}
    return Corpus(
        gold.task, gold.labels, splits, findings.counts, findings.notes, source.text_columns, adaptation
    )


def _usable(rows: pd.DataFrame, data: Data, findings: Findings) -> pd.DataFrame:
    """Without empty texts, copies of an id, and the rows of missing or rare annotators."""
    rows = findings.leave_out(rows, rows["text"] == "", "empty_texts", "Rows left out for an empty text")
    if data.id:
        rows = _with_unique_ids(rows, findings)
    if data.annotator:
        rows = _of_frequent_annotators(rows, data, findings)
    if rows.empty:
        path = data.path if isinstance(data.path, str) else data.path.train
        raise UserError(" ".join([f"{path} has no rows to train on.", *findings.notes]))
    return rows


def _with_unique_ids(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    # Slices do not count, so that naming one changes no example.
    copies = rows.duplicated([name for name in rows if not name.startswith(SLICE_PREFIX)])
    rows = findings.leave_out(rows, copies, "repeated_ids", "Rows merged with an equal row of the same id")
    clashes = rows.duplicated(["split", "id"])
    if clashes.any():
        first = place(rows.index, rows["id"] == rows["id"].iloc[clashes.to_numpy().argmax()])
        cure = "Make ids unique, or remove data.id; a column of text ids belongs in data.group."
        refuse(rows["id"], clashes, f"the id {{}} also names another example, at {first}. {cure}")
    return rows


def _of_frequent_annotators(rows: pd.DataFrame, data: Data, findings: Findings) -> pd.DataFrame:
    is_anonymous = rows["annotator"] == ""
    rows = findings.leave_out(rows, is_anonymous, "empty_annotators", "Rows left out for an empty annotator")
    ratings_by = rows["annotator"].value_counts()
    rare = ratings_by.index[ratings_by < (data.min_ratings or 1)]
    kept = len(ratings_by) - len(rare)
    cure = f"Check that {data.annotator!r} names people, or raise data.min_ratings."
    require_at_most(MAX_ANNOTATORS, kept, "annotators", cure)
    if len(rare) > 0 and kept == 0:
        raise UserError(
            f"No annotator has {data.min_ratings} ratings; the most is {ratings_by.max()}. "
            "Lower data.min_ratings."
        )
    findings.counts |= {"annotators": kept, "annotators_left_out": len(rare)}
    description = f"Rows left out from annotators with fewer than {data.min_ratings} ratings"
    return findings.leave_out(rows, rows["annotator"].isin(rare), "rows_of_rare_annotators", description)


def _assign_splits(rows: pd.DataFrame, gold: Gold, data: Data) -> np.ndarray:
    """(rows,): each row's split. Given splits stand; without a validation split, training rows give one."""
    splits = rows["split"].to_numpy(dtype=object, copy=True)
    given = set(rows["split"].unique())
    has_validation = "validation" in given or getattr(data.path, "validation", None)
    to_divide = (rows["split"] != "test").to_numpy()
    if not has_validation and to_divide.any():
        ratios = data.ratios if "" in given else data.ratios[:2]
        by_annotator = data.split == "annotator"
        splits[to_divide] = divide(
            rows[to_divide], gold.targets[to_divide], by_annotator, ratios, data.split_seed
        )
    if data.split == "new_annotators":
        return hold_out_annotators(rows, splits, data.ratios, data.split_seed)
    if has_validation:
        idle = ["split", "ratios"] if data.sample else ["split", "ratios", "split_seed"]
        refuse_if_set(data, idle, "the splits are given")
    return splits


def _labelled_sample(rows: pd.DataFrame, gold: Gold, data: Data, findings: Findings) -> pd.DataFrame:
    """The rows that have a label, or are of a test split that has none; of those, `data.sample` texts."""
    in_test = (rows["split"] == "test").to_numpy()
    withheld = in_test & gold.unlabelled[in_test].all()
    findings.add("unlabelled_test_rows", withheld.sum(), "Test rows that have no labels and get no scores")
    is_gap = gold.unlabelled & ~withheld
    rows = findings.leave_out(rows, is_gap, "empty_labels", "Rows left out for an empty label")
    if not data.sample:
        return rows
    # Drawn after splitting, so that a text has the split that it has in the whole corpus.
    units = rows["group"] if data.group and data.format != "lewidi" else text_keys(rows["text"])
    is_drawn = in_sample(units, data.sample, data.split_seed)
    findings.add("rows_outside_sample", (~is_drawn).sum(), "Rows left out by data.sample")
    return rows[is_drawn]


def _build_splits(rows: pd.DataFrame, gold: Gold, data: Data, findings: Findings) -> dict[str, Split]:
    splits = {}
    for name in SPLITS:
        part = rows[(rows["split"] == name).to_numpy()]
        if part.empty and name == "test":
            findings.note("There is no test split.")
            continue
        if part.empty or not gold.labels:
            cure = "Give it labelled rows: more data, or other data.ratios."
            raise UserError(" ".join([f"The {name} split is empty. {cure}", *findings.notes]))
        part = _in_order_of_ids(part, gold)
        targets = gold.targets[part["gold_row"]]
        if name == "train" and gold.has_one_class_a_row and targets.any(axis=0).sum() < 2:
            raise UserError(f"The training split has only one class of {data.label!r}. It needs two or more.")
        is_withheld = gold.unlabelled[part["gold_row"]].any()
        splits[name] = make_split(part, None if is_withheld else targets, gold.labels)
    return splits


def _in_order_of_ids(rows: pd.DataFrame, gold: Gold) -> pd.DataFrame:
    """Sorted, so that shuffling a file does not change training. Rows without ids get them first."""
    rows = rows.reset_index(drop=True)
    if (rows["id"] == "").all():
        rows["id"] = example_ids(rows["text"].tolist(), rows["annotator"].tolist())
        # Repeats are numbered again, in an order that their content gives and not the file.
        repeats = rows[rows["id"].str[:ID_DIGITS].duplicated(keep=False)]
        slices = [name for name in rows if name.startswith(SLICE_PREFIX)]
        repeats = repeats.assign(gold=gold_names(gold.targets[repeats["gold_row"]], gold.labels))
        repeats = repeats.sort_values(["gold", "context", "group", *slices])
        if not repeats.empty:
            rows.loc[repeats.index, "id"] = example_ids(
                repeats["text"].tolist(), repeats["annotator"].tolist()
            )
    return rows.sort_values("id")


def _adaptation_ratings(rows: pd.DataFrame, gold: Gold, data: Data, findings: Findings) -> Split:
    """The first few of each held-out annotator's ratings of training texts, in a seeded order."""
    held_out_people = rows["annotator"][rows["split"].isin(SPLITS[1:]).to_numpy()].unique()
    is_offered = (rows["split"] == ADAPTATION) & rows["annotator"].isin(held_out_people)
    offered = _in_order_of_ids(rows[is_offered.to_numpy()], gold)
    offered = offered.assign(draw=seeded_draws(data.split_seed, offered["id"]))
    chosen = offered.sort_values(["annotator", "draw"]).groupby("annotator").head(ADAPTATION_RATINGS)

    description = "Ratings by held-out annotators that a model may adapt to, and that are never scored"
    findings.add("adaptation_rows", len(chosen), description)
    unused = rows["split"].isin([ADAPTATION, UNUSED]).sum() - len(chosen)
    description = "Rows left out because their annotator and their text are in different splits"
    findings.add("rows_between_splits", unused, description)
    return make_split(chosen, gold.targets[chosen["gold_row"]], gold.labels)


def _count_overlaps(splits: dict[str, Split], findings: Findings) -> None:
    """What would mislead a reader of the scores: repeated ratings, seen texts and unknown annotators."""
    rows = pd.concat([split.rows[["text", "annotator"]] for split in splits.values()], ignore_index=True)
    texts = text_numbers(rows["text"])
    annotators = pd.factorize(rows["annotator"])[0]
    split_numbers = np.repeat(np.arange(len(splits)), [len(split.rows) for split in splits.values()])

    ratings = pd.DataFrame({"text": texts, "annotator": annotators, "split": split_numbers})
    within_split = ratings.duplicated()
    across_splits = ratings.duplicated(["text", "annotator"]) & ~within_split
    what = "repeat an annotator's text" if (rows["annotator"] != "").any() else "repeat a text"
    findings.add("repeats", within_split.sum(), f"Rows that {what} within a split, all kept")
    description = f"Held-out rows that {what} of an earlier split, all kept"
    findings.add("repeats_across_splits", across_splits.sum(), description)

    in_training = split_numbers == 0
    has_seen_text = is_seen(texts, in_training)
    has_unknown_annotator = ~np.isin(annotators, annotators[in_training])
    for number, name in list(enumerate(splits))[1:]:
        in_split = split_numbers == number
        seen_share = float(has_seen_text[in_split].mean())
        findings.counts[f"{name}_texts_seen_share"] = seen_share
        if seen_share:
            findings.note(f"{seen_share:.1%} of {name} rows have a text that is also in training.")
        description = f"{name.capitalize()} rows by annotators with no training row"
        findings.add(f"{name}_rows_of_unseen_annotators", has_unknown_annotator[in_split].sum(), description)


def _count_missing_labels(splits: dict[str, Split], gold: Gold, findings: Findings) -> None:
    for name, split in splits.items():
        if split.targets is not None:
            missing = [gold.labels[output] for output in np.flatnonzero(~split.targets.any(axis=0))]
            listed = ", ".join(map(repr, missing[:10])) + (", ..." if len(missing) > 10 else "")
            findings.add(f"{name}_missing_labels", len(missing), f"Labels with no {name} row ({listed})")


def _majority_vote(train: Split, gold: Gold, findings: Findings) -> Split:
    """One row a text. A tie goes to the class that is commoner in training, or to a label's presence."""
    ratings = train.rows.assign(text=one_form(train.rows["text"]))
    by_text = pd.DataFrame(train.targets).groupby([ratings["text"], ratings["context"]])
    shares = by_text.mean().to_numpy()  # (texts, labels)
    if gold.has_one_class_a_row:
        is_leading = shares == shares.max(axis=1, keepdims=True)
        winners = np.where(is_leading, 1 + shares.sum(axis=0), 0).argmax(axis=1)
        targets = np.eye(len(gold.labels))[winners]
        is_tied = is_leading.sum(axis=1) > 1
    else:
        targets = shares >= 0.5
        is_tied = (shares == 0.5).any(axis=1)

    rows = ratings.drop_duplicates(["text", "context"]).sort_values(["text", "context"])
    # A slice that differs among a text's ratings, such as the annotator's age, is not the text's own.
    for name in rows:
        if name.startswith(SLICE_PREFIX):
            values_in_text = ratings.groupby(["text", "context"])[name].nunique().to_numpy()
            rows[name] = rows[name].where(values_in_text == 1, "")
    rows = rows.assign(annotator="", id=example_ids(rows["text"], [""] * len(rows)))
    findings.add("rows_merged_by_vote", len(train.rows) - len(rows), "Training rows merged by majority vote")
    findings.add("tied_votes", is_tied.sum(), "Training texts with a tied vote")
    return make_split(rows, targets, gold.labels)
