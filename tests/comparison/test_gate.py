from dataclasses import replace

import numpy as np
import pytest
from simulated import simulated_group
from sklearn.metrics import accuracy_score

from rashomon.comparison.compare import compare_groups
from rashomon.comparison.gate import judge
from rashomon.comparison.seed_scores import mean_score
from rashomon.spec.errors import UserError
from rashomon.spec.policy import Policy

CHAMPION, STRONG = simulated_group("m/1", seeds=5), simulated_group("m/2", seeds=5, gain=0.2, seed=1)


def failed(challenger, champion=None, **policy):
    comparison = champion and compare_groups(champion, challenger, split="test", maps=False)
    return [
        check.name for check in judge(Policy(**policy), challenger, comparison).checks if not check.passed
    ]


def test_the_mean_score_is_over_seeds_and_none_without_predictions():
    gold = STRONG.corpus.splits["test"].targets
    expected = np.mean([accuracy_score(gold, seed.predictions["test"].decisions) for seed in STRONG.seeds])
    assert mean_score(STRONG, "test", "accuracy") == pytest.approx(expected)
    assert mean_score(simulated_group("i", splits=("train",)), "test", "f1") is None


def test_a_first_champion_needs_seeds_floors_and_predictions():
    assert failed(CHAMPION, floors={"f1": 0.7}) == []
    assert failed(CHAMPION, min_seeds=6, floors={"f1": 0.95}) == ["seeds", "floor f1"]
    assert failed(simulated_group("i", splits=("train",))) == ["predictions"]


@pytest.mark.parametrize(("collapsed", "expected"), [(2, []), (3, ["not collapsed"])])
def test_a_group_may_have_collapsed_seeds_but_not_mostly(collapsed, expected):
    assert failed(simulated_group("m", seeds=5, collapsed=collapsed)) == expected


def test_a_group_whose_served_seed_collapsed_is_refused():
    always_wrong = simulated_group("m", seeds=5, collapsed=1, gain=-2)
    assert failed(always_wrong) == ["not collapsed"]


def test_a_challenger_must_be_better_by_enough_on_the_same_data():
    assert failed(STRONG, CHAMPION) == []
    assert failed(STRONG, CHAMPION, min_gain=0.5) == ["gain"]
    assert failed(CHAMPION, CHAMPION) == ["better"]
    assert failed(simulated_group("m/3", seeds=5, gain=0.3, labels="xyz"), CHAMPION) == ["same data"]


def test_a_better_model_that_gives_up_a_protected_label_is_refused():
    def without_purity(seed):
        test = seed.predictions["test"]
        test = replace(test, decisions=test.decisions * (np.arange(5) < 4))
        return replace(seed, predictions={**seed.predictions, "test": test})

    champion = simulated_group("m/1", task="multi_label", seeds=5, gain=-0.1)
    strong = simulated_group("m/2", task="multi_label", seeds=5, gain=0.6, seed=1)
    challenger = replace(strong, seeds=[without_purity(seed) for seed in strong.seeds])
    protected = {"protected_labels": ("care", "purity"), "protected_metrics": ("recall",)}
    assert failed(challenger, champion, **protected) == ["protected purity"]


@pytest.mark.parametrize(
    ("policy", "meant"),
    [({"floors": {"acuracy": 0.5}}, "accuracy"), ({"protected_labels": ["polit"]}, "polite")],
)
def test_an_unknown_name_in_a_policy_suggests_the_nearest(policy, meant):
    with pytest.raises(UserError, match=f"Did you mean '{meant}'"):
        failed(CHAMPION, **policy)
