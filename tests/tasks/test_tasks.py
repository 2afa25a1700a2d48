import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from rashomon.tasks import Answers, make_task

quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
VALUES = make_task("attained_constrained", ("X attained", "X constrained"))


@quick
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_multi_class_scores_are_scikit_learns(pairs):
    gold, predicted = np.array(pairs).T
    scores = make_task("multi_class", tuple("abcd")).score(Answers(np.eye(4)[gold], np.eye(4)[predicted]))
    f1 = metrics.f1_score(gold, predicted, average="macro", zero_division=0)
    assert scores == pytest.approx({"f1": f1, "accuracy": metrics.accuracy_score(gold, predicted)}, abs=1e-9)


def test_multi_label_f1_is_the_harmonic_mean_over_labels_that_occur():
    gold, predicted = np.random.default_rng(0).random((2, 80, 4)) < 0.3
    gold[:, 3] = False
    p, r, f1, _ = metrics.precision_recall_fscore_support(gold, predicted, labels=[0, 1, 2], average="macro")
    expected = {"f1": 2 * p * r / (p + r), "precision": p, "recall": r, "macro_f1": f1}
    assert make_task("multi_label", tuple("abcd")).score(Answers(gold, predicted)) == pytest.approx(
        expected, abs=1e-9
    )


@pytest.mark.parametrize("case", ["typical", "ties", "all-zero", "absent-values"])
def test_value_scores_are_the_organisers(reference, case):
    folder = reference / "valueeval24-scores" / case
    truth, run = (
        pd.read_csv(folder / f, sep="\t", index_col=[0, 1]) for f in ("truth/labels.tsv", "run/run.tsv")
    )
    task = make_task("attained_constrained", tuple(truth.columns))
    scores = task.score(Answers(truth.to_numpy(), run.loc[truth.index, truth.columns].to_numpy()))
    expected = json.loads((folder / "expected.json").read_text())
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_a_value_decided_absent_keeps_its_direction_and_stays_under_the_evaluators_threshold():
    present, absent = VALUES.decide(np.array([[0.1, 0.2], [0.4, 0.3]]), np.array([[0.25], [0.9]]))
    assert present.sum() >= 0.5 and present[1] > present[0]
    assert absent.sum() < 0.5 and absent[0] > absent[1]


def test_dynamics_average_copies_and_give_an_unlabelled_row_one_cell():
    p = np.array([[0.2, 0.3], [0.9, 0.4], [0.3, 0.2]])
    task, targets = make_task("multi_label", ("a", "b")), np.array([[1, 1], [0, 0]])
    cells = task.dynamics(np.log(p / (1 - p)), targets, np.array([1, 0, 0]))
    assert (cells.row.tolist(), cells.label.tolist()) == ([0, 0, 1], [0, 1, -1])
    assert cells.probability == pytest.approx([0.6, 0.3, 0.7])
    assert cells.correct.tolist() == [0.5, 0, 1]


@pytest.mark.parametrize(
    ("attained_found", "constrained_found", "threshold", "expected"),
    [
        (4, 2, 0.15, ["X constrained"]),
        (0, 1, 0.9, ["X attained"]),
        (4, 3, 0.15, []),
        (1, 1, 0.4, ["X attained", "X constrained"]),
        (0, 0, 0.15, ["X attained", "X constrained"]),
    ],
)
def test_upsampling_takes_the_weak_direction_else_both_of_a_weak_value(
    attained_found, constrained_found, threshold, expected
):
    targets = np.repeat(np.eye(2), 4, axis=0)
    decisions = np.repeat([[0, 0.25], [0.25, 0]], 4, axis=0)
    decisions[:attained_found], decisions[4 : 4 + constrained_found] = [1, 0], [0, 1]
    assert [weak.label for weak in VALUES.weak_labels(Answers(targets, decisions), threshold)] == expected


def test_one_answer_for_every_row_is_a_collapse():
    task = make_task("multi_label", ("a", "b"))
    assert "no label" in task.collapse(np.zeros((3, 2)))
    assert "'b' for every" in task.collapse(np.tile([0, 1], (3, 1)))
    assert task.collapse(np.eye(2)) is None
