"""From a recipe's `data` section to a corpus: read, filter, split, label, and say what happened."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rashomon.data.findings import Findings, place, refuse
from rashomon.data.identity import example_ids, gold_names, make_split
from rashomon.data.labels import Gold, from_columns, from_names
from rashomon.data.limits import MAX_ANNOTATORS, require_at_most
from rashomon.data.readers import sources, valueeval
from rashomon.data.seen import one_form, seen_share, text_keys
from rashomon.data.splits import divide
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import SPLITS, Corpus, Split, TaskKind


def load_corpus(data: Data) -> Corpus:
    data, findings = sources.with_defaults(data), Findings()
    _refuse_idle_keys(data)
    if data.format in valueeval.EDITIONS:
        source = valueeval.read_source(data, findings)
        # The official scores count every row, so none may go.
        findings.add("empty_texts_kept", (source.rows["text"] == "").sum(), "Rows kept with an empty text")
        rows = source.rows
    else:
        source = sources.read_source(data, findings)
        rows = _filtered(source.rows, data, findings)
    gold = _gold(rows, source.task, data, findings)
    # Rows with no label are left out after splitting, so that gaps in a label column move no other row.
    rows = rows.assign(split=_assigned(rows, gold, data))
    splits = _splits(rows, gold, data, findings)
    _describe(Corpus(gold.task, gold.labels, splits), findings)
    if data.majority_vote:
        splits["train"] = _voted(splits["train"], gold, findings)
    findings.counts |= {f"{name}_rows": len(split.rows) for name, split in splits.items()}
    return Corpus(gold.task, gold.labels, splits, findings.counts, tuple(findings.notes), data.text_columns)


def _refuse_idle_keys(data: Data) -> None:
    idle = {}
    if data.format in valueeval.EDITIONS:
        used = {"format", "path", "encoding", "ratios", "split_seed"}
        used |= {"context"} if data.format == "valueeval24" else set()
        idle = {key: f"{data.format} has a fixed layout" for key in Data.model_fields if key not in used}
    elif not data.group:
        idle["context"] = "data.group does not name a column of documents"
    if isinstance(data.label, tuple):
        idle |= dict.fromkeys(("label_separator", "classes"), "data.label already lists a column a label")
    if not data.annotator:
        unannotated = ("min_ratings", "split") if data.split == "annotator" else ("min_ratings",)
        idle = dict.fromkeys(unannotated, "data.annotator names no column") | idle
    _refuse_set(data, idle)


def _refuse_set(data: Data, idle: dict[str, str]) -> None:
    for key, reason in idle.items():
        if getattr(data, key) != Data.model_fields[key].default:
            raise UserError(f"data.{key} cannot apply, because {reason}. Remove it.")


def _filtered(rows: pd.DataFrame, data: Data, findings: Findings) -> pd.DataFrame:
    rows = findings.leave_out(rows, rows["text"] == "", "empty_texts", "Rows left out for an empty text")
    if data.id:
        copies = rows.duplicated()
        rows = findings.leave_out(
            rows, copies, "repeated_ids", "Rows merged with an equal row of the same id"
        )
        if (clash := rows.duplicated(["split", "id"])).any():
            first = place(rows["id"] == rows["id"][clash].iloc[0])
            cure = "Make ids unique, or remove data.id; a column of text ids belongs in data.group."
            refuse(rows["id"], clash, f"the id {{}} also names another example, at {first}. {cure}")
    if data.annotator:
        unknown = rows["annotator"] == ""
        rows = findings.leave_out(rows, unknown, "empty_annotators", "Rows left out for an empty annotator")
        ratings = rows["annotator"].value_counts()
        few = ratings.index[ratings < (data.min_ratings or 1)]
        cure = f"Check that {data.annotator!r} names people, or raise data.min_ratings."
        require_at_most(MAX_ANNOTATORS, len(ratings) - len(few), "annotators", cure)
        if len(few) == len(ratings) > 0:
            raise UserError(
                f"No annotator has {data.min_ratings} ratings; the most is {ratings.max()}. "
                "Lower data.min_ratings."
            )
        what = f"Rows left out from annotators with fewer than {data.min_ratings} ratings"
        rows = findings.leave_out(rows, rows["annotator"].isin(few), "rows_of_rare_annotators", what)
        findings.counts |= {"annotators": len(ratings) - len(few), "annotators_left_out": len(few)}
    if rows.empty:
        raise UserError(" ".join([f"{data.path} has no rows to train on.", *findings.notes]))
    return rows


def _assigned(rows: pd.DataFrame, gold: Gold, data: Data) -> np.ndarray:
    """Given splits stand. Without a validation split, one is taken from the training rows."""
    split = rows["split"].to_numpy(dtype=object, copy=True)
    given = set(rows["split"].unique()) | (
        {"validation"} if getattr(data.path, "validation", None) else set()
    )
    if "validation" in given:
        _refuse_set(data, dict.fromkeys(("split", "ratios", "split_seed"), "the splits are given"))
    elif (free := split != "test").any():
        ratios = data.ratios if "" in given else data.ratios[:2]
        split[free] = divide(
            rows[free], gold.targets[free], data.split == "annotator", ratios, data.split_seed
        )
    return split


def _gold(rows: pd.DataFrame, task: TaskKind | None, data: Data, findings: Findings) -> Gold:
    cells = rows.filter(regex=f"^{sources.LABEL}").rename(
        columns=lambda name: name.removeprefix(sources.LABEL)
    )
    if task:
        return from_columns(cells, task)
    gold = from_names(cells.iloc[:, 0], data.label_separator, data.classes, findings)
    if not data.label_separator:
        return gold
    # An empty list is an answer, unless a given test split has nothing else.
    test = (rows["split"] == "test").to_numpy()
    withheld = test & gold.blank[test].all()
    findings.add("empty_label_lists", (gold.blank & ~withheld).sum(), "Empty label cells read as no label")
    return replace(gold, blank=withheld)


def _splits(rows: pd.DataFrame, gold: Gold, data: Data, findings: Findings) -> dict[str, Split]:
    test = (rows["split"] == "test").to_numpy()
    withheld = test & gold.blank[test].all()
    findings.add("unlabelled_test_rows", withheld.sum(), "Test rows that have no labels and get no scores")
    unlabelled = pd.Series(gold.blank & ~withheld, rows.index)
    rows = rows.assign(at=np.arange(len(rows)), gold=gold_names(gold.targets, gold.labels))
    rows = findings.leave_out(rows, unlabelled, "empty_labels", "Rows left out for an empty label")
    splits = {}
    for name in SPLITS:
        part = rows[(rows["split"] == name).to_numpy()].reset_index(drop=True)
        if part.empty and name == "test":
            findings.notes.append("There is no test split.")
            continue
        if part.empty or not gold.labels:
            cure = "Give it labelled rows: more data, or other data.ratios."
            raise UserError(" ".join([f"The {name} split is empty. {cure}", *findings.notes]))
        if (part["id"] == "").all():
            # Repeats are numbered in an order of their own, not the file's.
            part = part.sort_values(["gold", "context", "group"])
            part["id"] = example_ids(part["text"].tolist(), part["annotator"].tolist())
        part = part.sort_values("id")
        targets = None if name == "test" and withheld.any() else gold.targets[part["at"]]
        if name == "train" and gold.task == "multi_class" and part["gold"].nunique() < 2:
            raise UserError(f"The training split has only one class of {data.label!r}. It needs two or more.")
        splits[name] = make_split(part, targets, gold.labels)
    return splits


def _describe(corpus: Corpus, findings: Findings) -> None:
    splits, labels = corpus.splits, corpus.labels
    rows = pd.concat({name: split.rows[["text", "annotator"]] for name, split in splits.items()})
    rows["text"] = text_keys(rows["text"])
    pairs = rows.reset_index(level=0, names=["split", "row"])
    repeats = pairs.duplicated()
    what = "repeat an annotator's text" if (rows["annotator"] != "").any() else "repeat a text"
    findings.add("repeats", repeats.sum(), f"Rows that {what} within a split, all kept")
    shared = rows.duplicated().to_numpy() & ~repeats.to_numpy()
    findings.add(
        "repeats_across_splits", shared.sum(), f"Held-out rows that {what} of an earlier split, all kept"
    )
    train = splits["train"].rows
    for name, split in splits.items():
        if name != "train":
            seen = seen_share(corpus, name)
            findings.counts[f"{name}_texts_seen_share"] = seen
            if seen:
                findings.notes.append(f"{seen:.1%} of {name} rows have a text that is also in training.")
            unseen = ~split.rows["annotator"].isin(train["annotator"].unique())
            what = f"{name.capitalize()} rows by annotators with no training row"
            findings.add(f"{name}_rows_of_unseen_annotators", unseen.sum(), what)
        if split.targets is not None:
            missing = [labels[index] for index in np.flatnonzero(split.targets.sum(axis=0) == 0)]
            listed = ", ".join(map(repr, missing[:10])) + (", ..." if len(missing) > 10 else "")
            findings.add(f"{name}_missing_labels", len(missing), f"Labels with no {name} row ({listed})")


def _voted(train: Split, gold: Gold, findings: Findings) -> Split:
    """One row a text. A tie goes to the class that is commoner in training, or to a label's presence."""
    ratings = train.rows.assign(text=one_form(train.rows["text"]))
    keys = [ratings["text"], ratings["context"]]
    shares = pd.DataFrame(train.targets).groupby(keys).mean().to_numpy()
    if gold.task == "multi_class":
        leading = shares == shares.max(axis=1, keepdims=True)
        winner = (leading * (1 + shares.sum(axis=0))).argmax(axis=1)
        targets, tied = np.eye(len(gold.labels))[winner], leading.sum(axis=1) > 1
    else:
        targets, tied = shares >= 0.5, (shares == 0.5).any(axis=1)
    rows = ratings.drop_duplicates(["text", "context"]).sort_values(["text", "context"])
    rows = rows.assign(annotator="", id=example_ids(rows["text"], [""] * len(rows)))
    findings.add("rows_merged_by_vote", len(train.rows) - len(rows), "Training rows merged by majority vote")
    findings.add("tied_votes", tied.sum(), "Training texts with a tied vote")
    return make_split(rows, targets, gold.labels)
