"""LeWiDi's submission files, written from known probabilities and scored against known ratings."""

import json
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.stats import wasserstein_distance
from sklearn.metrics import log_loss

import rashomon
from rashomon.data.readers.lewidi import read_items
from rashomon.interop.submissions import lewidi_submission
from rashomon.spec.errors import UserError
from rashomon.spec.records import Predictions
from rashomon.tasks import make_task

OF_2025 = {
    "9": {"text": "a", "annotations": {"Ann1": "1", " Ann2": "3", "Ann3": "3"}},
    "4": {"text": "b", "annotations": {"Ann2": "2"}},
}
OF_2023 = {
    "1": {"text": "a", "annotators": "A,B", "annotations": "1,-2", "hard_label": "1"},
    "2": {"text": "b", "annotators": "A", "annotations": "0", "hard_label": "0"},
}
OF_2023["1"]["soft_label"] = {"0": 0.5, "1": 0.5}
OF_2023["2"]["soft_label"] = {"0.0": 1.0, "1.0": 0.0}


@pytest.fixture
def submit(tmp_path):
    def submit(items, content, name):
        (tmp_path / "X_test.json").write_text(json.dumps(items))
        (tmp_path / name).write_text(content)
        return rashomon.score(tmp_path, tmp_path / name)

    return submit


def written(tmp_path, items, labels, probabilities, kind):
    (tmp_path / "X_test.json").write_text(json.dumps(items))
    task = make_task("ordinal", labels)
    probabilities = np.array(probabilities)
    predictions = Predictions(probabilities, task.decide(probabilities))
    return lewidi_submission(read_items(tmp_path / "X_test.json"), task, predictions, kind)


def test_2025_files_hold_medians_in_the_order_of_the_items(tmp_path):
    chances = [[0.9, 0.1, 0], [0.4, 0.2, 0.4], [0, 0.1, 0.9], [0.3, 0.3, 0.4]]
    assert written(tmp_path, OF_2025, "123", chances, "perspectivist") == "9\t[1, 2, 3]\n4\t[2]\n"
    third = "0.3333333333"
    assert (
        written(tmp_path, OF_2025, "123", chances, "soft")
        == f"9\t[{third}, {third}, {third}]\n4\t[0, 1, 0]\n"
    )


def test_a_step_that_the_model_never_saw_has_a_share_of_0_in_its_place(tmp_path, submit):
    shares = {"-1.0": 0.0, "0.0": 0.5, "1.0": 0.5, "2.0": 0.0}
    items = {"9": {"text": "a", "annotations": {"Ann1": "0", "Ann2": "1"}, "soft_label": shares}}
    content = written(tmp_path, items, "01", [[0.9, 0.1], [0.1, 0.9]], "soft")
    assert content == "9\t[0, 0.5, 0.5, 0]\n"
    assert submit(items, content, "X_test_soft.tsv")["wasserstein"] == 0


def test_a_2023_file_holds_the_mean_chance_of_a_negative_rating(tmp_path):
    chances = [[0.5, 0.4, 0.1], [0.1, 0.4, 0.5], [0.1, 0.1, 0.8]]
    lines = written(tmp_path, OF_2023, ["-2", "-1", "0"], chances, "soft").splitlines()
    assert [list(map(float, line.split("\t"))) for line in lines] == [[1, 0.3, 0.7], [0, 0.8, 0.2]]


def test_scores_are_those_of_scipy_and_scikit_learn(submit):
    soft = submit(OF_2025, "4\t[0.2, 0.7, 0.1]\r\n9\t[0.5,0.5,0]\r\n", "any.tsv")
    steps = [1, 2, 3]
    distances = [
        wasserstein_distance(steps, steps, [0.2, 0.7, 0.1], [0, 1, 0]),
        wasserstein_distance(steps, steps, [0.5, 0.5, 0], [1, 0, 2]),
    ]
    assert soft == pytest.approx({"wasserstein": np.mean(distances), "manhattan": (0.6 + 4 / 3) / 2})
    assert submit(OF_2025, "9\t[1, 1, 3]\n4\t['3']\n", "X_test_pe.tsv") == pytest.approx(
        {"absolute_distance": (2 / 3 + 1) / 2 / 3, "error_rate": (1 / 3 + 1) / 2}
    )
    expected = log_loss([0, 1, 0], [0.7, 0.7, 0.2], sample_weight=[0.5, 0.5, 1])
    assert submit(OF_2023, "0\t0.3\t0.7\n0\t0.8\t0.2\n", "X_results.tsv") == pytest.approx(
        {"cross_entropy": expected, "f1": 0.5}
    )


@pytest.mark.parametrize(
    ("items", "content", "name", "message"),
    [
        (OF_2025, "9\t[1, 1, 3]\n", "pe.tsv", "no line for 1 of the ids, such as '4'"),
        (OF_2025, "9\t[1, 1, 3]\n9\t[1, 1, 3]\n", "pe.tsv", "line 2: the id '9' is there twice"),
        (OF_2025, "5\t[1]\n", "pe.tsv", "the id '5' is not in"),
        (OF_2025, "9\t[1, 1]\n4\t[1]\n", "pe.tsv", "line 1: this text has 3 annotators"),
        (OF_2025, "9\t[1, 1, 7]\n4\t[1]\n", "pe.tsv", "one of the labels 1, 2, 3"),
        (OF_2025, "9\t[1, 0, 0]\n4\t[1, 1, 0]\n", "soft.tsv", "line 2: give a share for each"),
        (OF_2025, "9\t[nan, 0, 1]\n4\t[1, 0, 0]\n", "soft.tsv", "line 1: give a share for each"),
        (OF_2025, "9,1\n", "soft.tsv", "write an id, a tab and a list"),
        ({"9": {"text": "a", "annotators": "A", "annotations": ""}}, "9\t[1]\n", "pe.tsv", "withholds"),
        (OF_2023, "0\t0.3\t0.7\n", "results.tsv", "has 1 lines"),
        (OF_2023, "0.3\t0.7\n0.3\t0.7\n", "results.tsv", "write the label 0 or 1"),
    ],
)
def test_a_submission_that_does_not_fit_is_refused(submit, items, content, name, message):
    with pytest.raises(UserError, match=message):
        submit(items, content, name)


def test_each_annotators_commonest_label_gets_the_published_score_on_csc(real_data, tmp_path):
    folder = real_data / "lewidi" / "CSC"
    train, test = (json.loads((folder / f"CSC_{split}.json").read_text()) for split in ("train", "test"))
    ratings = defaultdict(Counter)
    for item in train.values():
        for annotator, label in item["annotations"].items():
            ratings[annotator.strip()][int(label)] += 1
    everybodys = sum(ratings.values(), Counter())
    lines = []
    for key, item in test.items():
        labels = [(ratings[who] or everybodys).most_common(1)[0][0] for who in item["annotations"]]
        lines.append(f"{key}\t{labels}\n")
    (tmp_path / "CSC_test_pe.tsv").write_text("".join(lines))
    assert round(rashomon.score(folder, tmp_path / "CSC_test_pe.tsv")["absolute_distance"], 3) == 0.239
