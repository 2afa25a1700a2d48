import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss

from rashomon.tasks import Answers, make_task


def test_cross_entropy_and_calibration_of_classes_are_scikit_learns():
    rng = np.random.default_rng(0)
    probabilities, gold = rng.dirichlet([1] * 3, 500), rng.integers(3, size=500)
    task = make_task("multi_class", "abc")
    scores = task.score(Answers(np.eye(3)[gold], task.decide(probabilities), probabilities))
    right, confidence = probabilities.argmax(axis=1) == gold, probabilities.max(axis=1)
    observed, stated = calibration_curve(right, confidence, n_bins=10, strategy="quantile")
    assert scores["cross_entropy"] == pytest.approx(log_loss(gold, probabilities))
    assert scores["calibration_error"] == pytest.approx(np.abs(observed - stated).mean())


def test_with_several_labels_a_row_each_label_is_a_forecast_of_its_own():
    rng = np.random.default_rng(0)
    probabilities, gold = rng.random((250, 2)), (rng.random((250, 2)) < 0.3).astype(float)
    task = make_task("multi_label", "ab")
    scores = task.score(Answers(gold, task.decide(probabilities), probabilities))
    observed, stated = calibration_curve(gold.ravel(), probabilities.ravel(), n_bins=10, strategy="quantile")
    assert scores["cross_entropy"] == pytest.approx(2 * log_loss(gold.ravel(), probabilities.ravel()))
    assert scores["calibration_error"] == pytest.approx(np.abs(observed - stated).mean())


def test_a_model_that_gave_only_labels_gets_no_score_for_its_probabilities():
    assert "cross_entropy" not in make_task("multi_class", "ab").score(Answers(np.eye(2), np.eye(2)))
