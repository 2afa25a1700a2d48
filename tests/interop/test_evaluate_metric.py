import pytest

from rashomon.analysis.evaluate_metric import TaskMetric
from rashomon.spec.errors import UserError


@pytest.mark.parametrize("predictions", [[0, 1, 2], [[0.4, 0.3, 0.3], [0.1, 0.9, 0.0], [0.2, 0.35, 0.45]]])
def test_classes_may_be_numbers_or_probabilities(predictions, tmp_path):
    metric = TaskMetric("multi_class", "abc", cache_dir=tmp_path)
    scores = metric.compute(predictions=predictions, references=[0, 1, 1])
    assert scores == pytest.approx({"f1": (1 + 2 / 3 + 0) / 3, "accuracy": 2 / 3})


def test_probabilities_in_batches_are_not_cut_to_integers(tmp_path):
    metric = TaskMetric("multi_label", "ab", cache_dir=tmp_path)
    metric.add_batch(predictions=[[1, 0]], references=[[1, 0]])
    metric.add_batch(predictions=[[0.1, 0.9]], references=[[0, 1]])
    assert metric.compute()["f1"] == 1


def test_a_row_of_the_wrong_width_is_refused(tmp_path):
    with pytest.raises(UserError, match="row of 2 numbers"):
        TaskMetric("multi_label", "ab", cache_dir=tmp_path).compute(predictions=[[1]], references=[[1]])
