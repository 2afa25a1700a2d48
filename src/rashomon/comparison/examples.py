"""The held-out examples, with what most seeds of each model answer, and which B fixed or broke."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from rashomon.comparison.held_out import HeldOut
from rashomon.spec.records import SLICE_PREFIX
from rashomon.tasks import Answers, Task


def held_out_examples(held_out: HeldOut, slice_values: pd.DataFrame) -> pd.DataFrame:
    """`Comparison.held_out`."""
    task = held_out.task
    gold = task.present(held_out.targets)  # (rows, labels), like every array below but the last
    votes_a, correct_a = _votes(task, held_out.a, gold)
    votes_b, correct_b = _votes(task, held_out.b, gold)

    # A missing label is rightly left out by the seeds that do not give it.
    right_a = np.where(gold, votes_a, 1 - votes_a)
    right_b = np.where(gold, votes_b, 1 - votes_b)
    # With one class a row, swapping one wrong answer for another neither fixes nor breaks anything.
    is_judged = np.ones_like(gold) if task.has_thresholds else gold
    fixed = is_judged & (right_a < 0.5) & (right_b > 0.5)
    broken = is_judged & (right_a > 0.5) & (right_b < 0.5)
    agreement = np.where(fixed | broken, np.abs(right_b - right_a), 0).max(axis=1).round(6)

    table = held_out.rows[["id", "text", "context", "annotator", "seen"]].assign(
        labels=label_names(gold, task.scored_labels),
        prediction_a=label_names(_commonest_answer(task, held_out.a, votes_a), task.scored_labels),
        prediction_b=label_names(_commonest_answer(task, held_out.b, votes_b), task.scored_labels),
        correct_a=correct_a,
        correct_b=correct_b,
        fixed=label_names(fixed, task.scored_labels),
        broken=label_names(broken, task.scored_labels),
        agreement=agreement,
    )
    table = table.join(slice_values.add_prefix(SLICE_PREFIX))
    return table.sort_values("agreement", ascending=False, kind="stable", ignore_index=True)


def label_names(present: np.ndarray, labels: Sequence[str]) -> list[tuple[str, ...]]:
    """From (rows, labels) booleans to each row's names."""
    names = np.array(labels, dtype=object)[np.nonzero(present)[1]].tolist()  # Row after row.
    ends = present.sum(axis=1).cumsum().tolist()
    return [tuple(names[start:end]) for start, end in pairwise([0, *ends])]


def _votes(task: Task, seeds: Sequence[Answers], gold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of seeds that give each label, (rows, labels), and that are wholly right, (rows,)."""
    votes = np.zeros(gold.shape)
    correct = np.zeros(len(gold))
    for answers in seeds:
        predicted = task.present(answers.decisions)
        votes += predicted
        correct += (predicted == gold).all(axis=1)
    return votes / len(seeds), correct / len(seeds)


def _commonest_answer(task: Task, seeds: Sequence[Answers], votes: np.ndarray) -> np.ndarray:
    if task.has_thresholds:
        return votes > 0.5

    # A tie goes to the earliest seed's answer. Giving it to the first class would inflate its counts.
    is_commonest = votes == votes.max(axis=1, keepdims=True)
    answer = np.zeros(votes.shape, bool)
    for answers in reversed(seeds):
        predicted = task.present(answers.decisions)
        is_among_them = (predicted & is_commonest).any(axis=1)
        answer[is_among_them] = predicted[is_among_them]
    return answer
