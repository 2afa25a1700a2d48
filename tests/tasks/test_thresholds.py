import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from rashomon.tasks import make_task
from rashomon.tasks.thresholds import cross_fitted_decisions, fit_thresholds

TASK = make_task("multi_label", ("a",))


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9)), max_size=20))
def test_no_threshold_has_a_higher_f1_even_with_ties(pairs):
    gold, p = (np.array([*pairs, (1, 2), (1, 5), (1, 5)]) / [1, 10]).T
    [threshold] = fit_thresholds(TASK, gold[:, None], p[:, None])
    assert f1_score(gold, p >= threshold) == pytest.approx(max(f1_score(gold, p >= cut) for cut in set(p)))


@pytest.mark.parametrize("positives", [0, 2])
def test_a_label_with_hardly_any_positives_keeps_one_half(positives):
    gold = np.arange(20)[:, None] < positives
    assert fit_thresholds(TASK, gold, np.linspace(0.01, 0.4, 20)[:, None]).tolist() == [0.5]


def test_a_groups_own_labels_never_change_its_decisions():
    rng = np.random.default_rng(0)
    p, groups = rng.random((60, 1)), np.repeat(list("uvwxyz"), 10)
    gold, own = p > 0.8, groups == "w"
    before, after = (cross_fitted_decisions(TASK, g, p, groups) for g in (gold, gold | own[:, None]))
    assert (before[own] == after[own]).all()
    assert f1_score(gold, before) > 0.9
