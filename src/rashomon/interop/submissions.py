"""Shared tasks' submissions: writing ValueEval's and LeWiDi's, and reading LeWiDi's back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from rashomon.data.labels import label_key, numbers
from rashomon.data.readers import lewidi
from rashomon.data.readers.files import json_document, require_file, text_lines
from rashomon.spec.errors import UserError
from rashomon.spec.records import Predictions
from rashomon.tasks import Task
from rashomon.tasks.disagreement import median_cumulative_shares, median_shares, observed_shares

Kind = Literal["soft", "perspectivist"]

SUM_TOLERANCE = 0.05
"""How far a text's shares may be from adding up to 1, as when they are rounded."""
LEAST_SHARE = 1e-9
"""The 2023 cross-entropy takes a smaller share as this, so that it stays finite."""

_WHOLE_NUMBER = re.compile(r"-?\d+")
_LINE_OF_2025 = re.compile(r'"?([^\t"]+?)"?\s+"?\[(.*)\]"?')


def valueeval_run(ids: pd.DataFrame, labels: Sequence[str], decisions: np.ndarray) -> str:
    """`ids` has the task's own id columns."""
    run = ids.join(pd.DataFrame(decisions, columns=list(labels)))
    # The 2023 evaluator compares cells with the texts "0" and "1".
    return run.to_csv(sep="\t", index=False, float_format="%g")


def named_kind(path: Path) -> Kind | None:
    """What a file such as `CSC_test_pe.tsv` says that it is."""
    kinds: dict[str, Kind] = {"pe": "perspectivist", "soft": "soft"}
    return kinds.get(re.split(r"[\W_]", path.stem.lower())[-1])


def lewidi_submission(items: Sequence[lewidi.Item], task: Task, predictions: Predictions, kind: Kind) -> str:
    """`predictions` has a row for each annotator of each item, in the file's order."""
    probabilities = predictions.probabilities
    assert probabilities is not None
    texts = _text_numbers(items)
    if task.has_thresholds or not all(map(_WHOLE_NUMBER.fullmatch, task.labels)):
        raise UserError(
            f"A LeWiDi submission needs the task's own label numbers, and this model has "
            f"{', '.join(task.labels[:10])}. Train it without data.label_names, or write a .csv file."
        )
    if items[0].edition == 2023:
        if kind == "perspectivist":
            raise UserError("LeWiDi 2023 had no perspectivist task. Name a file that does not end in _pe.")
        return _submission_of_2023(task.labels, probabilities, texts)

    if kind == "perspectivist":
        labels = np.array(task.names(predictions.decisions))
        lists = [row.tolist() for row in np.split(labels, np.bincount(texts).cumsum()[:-1])]
    else:
        in_order = _for_every_step(probabilities, task.labels, items)
        lists = [[f"{share:.10g}" for share in row] for row in _best_shares(in_order, texts).round(10)]
    return "".join(f"{item.id}\t[{', '.join(row)}]\n" for item, row in zip(items, lists, strict=True))


def _for_every_step(
    probabilities: np.ndarray, labels: Sequence[str], items: Sequence[lewidi.Item]
) -> np.ndarray:
    """(ratings, steps), lowest first. A share is known by its place, so a step that the model lacks has 0."""
    steps = sorted({*map(int, labels), *map(int, _listed_classes(items))})
    in_order = np.zeros((len(probabilities), len(steps)), dtype=probabilities.dtype)
    in_order[:, [steps.index(int(label)) for label in labels]] = probabilities
    return in_order


def _listed_classes(items: Sequence[lewidi.Item]) -> list[str]:
    """The whole numbers that a 2025 file rates with or gives a share for, lowest first."""
    ratings = {label_key(label) for item in items for label in item.labels}
    listed = ratings | {label for item in items for label in item.soft_label}
    classes = sorted(filter(_WHOLE_NUMBER.fullmatch, listed), key=int)
    if len(classes) > 2 and classes[0] == "0" and "0" not in ratings:
        classes.pop(0)  # CSC's training file lists a share for 0, though its scale starts at 1.
    return classes


def _best_shares(probabilities: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """(texts, classes), nearest in the task's distance: Wasserstein on a scale, and else Manhattan."""
    if probabilities.shape[1] == 2:
        return median_shares(probabilities, texts)
    return np.diff(median_cumulative_shares(probabilities, texts), axis=1, prepend=0)


def binary_labels(ratings: Sequence[str]) -> list[str]:
    """The 2023 task's label for each step. Only ConvAbuse has a scale, and its negative steps are abuse."""
    if set(ratings) <= {"0", "1"}:
        return list(ratings)
    return ["1" if rating.startswith("-") else "0" for rating in ratings]


def _submission_of_2023(labels: Sequence[str], probabilities: np.ndarray, texts: np.ndarray) -> str:
    # This year's score is cross-entropy, which the mean of the annotators' probabilities makes least.
    mean = observed_shares(probabilities, texts)  # (texts, classes)
    share_of_1 = mean[:, np.array(binary_labels(labels)) == "1"].sum(axis=1).clip(0, 1)
    return "".join(f"{int(share > 0.5)}\t{1 - share:.8f}\t{share:.8f}\n" for share in share_of_1)


def _text_numbers(items: Sequence[lewidi.Item]) -> np.ndarray:
    return np.repeat(np.arange(len(items)), [len(item.annotators) for item in items])


def lewidi_truth(truth: Path, submission: Path) -> Path | None:
    """The file of gold ratings, if `truth` is one of LeWiDi's or their folder."""
    if not truth.is_dir():
        return truth if truth.name.lower().endswith((".json", ".json.gz")) else None
    words = re.split(r"[\W_]", submission.name.lower())
    split = next((word for word in ("dev", "train") if word in words), "test")
    files = sorted(truth.glob(f"[!.]*_{split}.json"))
    if len(files) > 1:
        raise UserError(f"{truth} holds both {files[0].name} and {files[1].name}. Name the file to score by.")
    return files[0] if files else None


@dataclass(frozen=True, eq=False)
class LewidiRatings:
    """A 2025 file's gold ratings."""

    classes: list[str]
    gold: np.ndarray
    """(ratings,): an index into `classes`."""
    texts: np.ndarray
    """(ratings,): the number of each rating's item."""

    @classmethod
    def of(cls, items: Sequence[lewidi.Item], path: Path) -> "LewidiRatings":
        ratings = [label_key(label) for item in items for label in item.labels]
        listed = {label for item in items for label in item.soft_label} | set(ratings)
        if not all(map(_WHOLE_NUMBER.fullmatch, listed)):
            raise UserError(f"{path} withholds its ratings, or they are not numbers, so it cannot score.")
        classes = _listed_classes(items)
        return cls(classes, np.array([classes.index(rating) for rating in ratings]), _text_numbers(items))


def read_lists(path: Path, items: Sequence[lewidi.Item], truth: Path) -> list[tuple[str, np.ndarray]]:
    """For each item, in the gold file's order: the place and the list of its line in a 2025 submission."""
    found = {}
    known = {item.id for item in items}
    for where, line in _lines(path):
        match = _LINE_OF_2025.fullmatch(line)
        if not match:
            raise UserError(f"{where}: write an id, a tab and a list in brackets, such as `7\t[0.25, 0.75]`.")
        if match[1] in found:
            raise UserError(f"{where}: the id {match[1]!r} is there twice. Keep one line for each.")
        if match[1] not in known:
            raise UserError(f"{where}: the id {match[1]!r} is not in {truth}. Are both of the same split?")
        found[match[1]] = (where, _numbers(re.split(r"[,\s'\"]+", match[2]), where))
    if missing := [item.id for item in items if item.id not in found]:
        raise UserError(f"{path} has no line for {len(missing):,} of the ids, such as {missing[0]!r}.")
    return [found[item.id] for item in items]


def guess_kind(lists: Sequence[tuple[str, np.ndarray]], classes: Sequence[str]) -> Kind:
    """For a file whose name does not say."""
    are_shares = [len(values) == len(classes) and _is_distribution(values) for _, values in lists]
    return "soft" if np.mean(are_shares) > 0.9 else "perspectivist"


def soft_scores(lists: Sequence[tuple[str, np.ndarray]], ratings: LewidiRatings) -> dict[str, float]:
    """Against the shares of the ratings themselves, since the files' own soft labels are rounded."""
    for where, values in lists:
        if len(values) != len(ratings.classes) or not _is_distribution(values):
            raise UserError(
                f"{where}: give a share for each of {', '.join(ratings.classes)}, adding up to 1."
            )
    observed = observed_shares(np.eye(len(ratings.classes))[ratings.gold], ratings.texts)
    errors = np.array([values for _, values in lists]) - observed  # (texts, classes)
    manhattan = {"manhattan": float(np.abs(errors).sum(axis=1).mean())}
    if len(ratings.classes) == 2:
        return manhattan
    return {"wasserstein": float(np.abs(errors.cumsum(axis=1)[:, :-1]).sum(axis=1).mean())} | manhattan


def predicted_classes(lists: Sequence[tuple[str, np.ndarray]], ratings: LewidiRatings) -> np.ndarray:
    """(ratings,): a perspectivist submission's labels, as indices into the classes."""
    steps = np.array(ratings.classes, dtype=float)
    for (where, values), count in zip(lists, np.bincount(ratings.texts), strict=True):
        if len(values) != count or not np.isin(values, steps).all():
            raise UserError(
                f"{where}: this text has {count} annotators. Give one of the labels "
                f"{', '.join(ratings.classes)} for each, in the order of the gold file."
            )
    return np.searchsorted(steps, np.concatenate([values for _, values in lists]))


def scores_of_2023(path: Path, items: Sequence[lewidi.Item], truth: Path) -> dict[str, float]:
    """The cross-entropy of the shares, and the micro F1 of the hard labels, which is their accuracy."""
    records = json_document(truth).values()
    hard_labels = numbers(pd.Series([str(record["hard_label"]) for record in records])).to_numpy()
    if np.isnan(hard_labels).any() or not all(item.soft_label for item in items):
        raise UserError(f"{truth} withholds its labels, so it cannot score.")
    rows = []
    for where, line in _lines(path):
        values = _numbers(line.split(), where)
        if len(values) != 3 or values[0] not in (0, 1) or not _is_distribution(values[1:]):
            raise UserError(f"{where}: write the label 0 or 1, the share of 0 and the share of 1, with tabs.")
        rows.append(values)
    if len(rows) != len(items):
        raise UserError(
            f"{path} has {len(rows):,} lines, and {truth} {len(items):,} texts. Give one for each."
        )

    predicted = np.array(rows)  # (texts, 3)
    observed = np.array([[item.soft_label.get(label, 0) for label in "01"] for item in items])
    cross_entropy = -(observed * np.log(predicted[:, 1:].clip(LEAST_SHARE, 1))).sum(axis=1).mean()
    return {"cross_entropy": float(cross_entropy), "f1": float((predicted[:, 0] == hard_labels).mean())}


def _lines(path: Path) -> list[tuple[str, str]]:
    """Each line that holds anything, after where it is."""
    require_file(path)
    numbered = enumerate(text_lines(path), 1)
    return [(f"{path}, line {number}", line.strip()) for number, line in numbered if line.strip()]


def _numbers(words: Sequence[str], where: str) -> np.ndarray:
    try:
        return np.array([float(word) for word in words if word])
    except ValueError:
        raise UserError(f"{where}: {' '.join(words)[:80]!r} should hold only numbers.") from None


def _is_distribution(values: np.ndarray) -> bool:
    return bool((values >= 0).all() and abs(values.sum() - 1) <= SUM_TOLERANCE)
