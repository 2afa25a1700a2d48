from dataclasses import replace

import numpy as np
import pytest
from simulated import simulated_group
from sklearn.metrics import accuracy_score

from rashomon.comparison.gate import judge
from rashomon.reports.ruling import explain
from rashomon.spec.errors import UserError
from rashomon.spec.policy import Policy

CHAMPION, STRONG = simulated_group("m/1", seeds=5), simulated_group("m/2", seeds=5, gain=0.2, seed=1)


def failed(challenger, champion=None, **policy):
    ruling = judge(Policy(**policy), challenger, champion)
    assert all(explain(check, ruling).endswith(".") for check in ruling.checks)
    return [check.name for check in ruling.checks if not check.passed]


def test_a_floor_applies_to_the_mean_over_seeds():
    gold = STRONG.corpus.splits["test"].targets
    mean = np.mean([accuracy_score(gold, seed.predictions["test"].decisions) for seed in STRONG.seeds])
    assert failed(STRONG, floors={"accuracy": mean - 1e-6}, count_seen_texts=True) == []
    assert failed(STRONG, floors={"accuracy": mean + 1e-6}, count_seen_texts=True) == ["floor accuracy"]


def test_where_lower_is_better_a_gain_is_a_fall_and_a_floor_is_the_most_allowed():
    assert failed(STRONG, CHAMPION, metric="cross_entropy", min_gain=0.05, floors={"cross_entropy": 1}) == []
    refused = failed(CHAMPION, STRONG, metric="cross_entropy", floors={"cross_entropy": 0.01})
    assert refused == ["floor cross_entropy", "better", "gain"]


def test_a_better_model_that_harms_a_protected_slice_is_refused():
    def sliced(group):
        def add(split):
            minority = np.arange(len(split.rows)) % 4 == 0
            return replace(split, rows=split.rows.assign(**{"slice:dialect": np.where(minority, "b", "a")}))

        splits = {name: add(split) for name, split in group.corpus.splits.items()}
        return replace(group, corpus=replace(group.corpus, splits=splits))

    size = {"seeds": 5, "examples": 1800, "epochs": 1}
    champion = simulated_group("m/1", gain=-0.1, **size)
    challenger = sliced(simulated_group("m/2", gain=0.3, minority_gain=-0.55, seed=1, **size))
    assert failed(challenger, champion, protected_slices=["dialect=a"]) == []
    assert failed(challenger, champion, protected_slices=["dialect"]) == ["protected dialect=b"]
    assert failed(challenger, champion, protected_slices=["dialect=c"]) == ["protected dialect=c"]
    with pytest.raises(UserError, match=r"data\.slices"):
        failed(champion, protected_slices=["dialect"])


def test_a_fall_on_a_protected_label_too_rare_to_test_is_refused():
    def with_rare_label(group, found):
        test = group.corpus.splits["test"]
        targets = test.targets.copy()
        targets[:, 4] = np.isin(np.arange(len(targets)), [3, 9, 15])
        seeds = []
        for seed in group.seeds:
            decisions = seed.predictions["test"].decisions.copy()
            decisions[:, 4] = targets[:, 4] if found else 0
            predicted = replace(seed.predictions["test"], decisions=decisions)
            seeds.append(replace(seed, predictions={**seed.predictions, "test": predicted}))
        splits = {**group.corpus.splits, "test": replace(test, targets=targets)}
        return replace(group, corpus=replace(group.corpus, splits=splits), seeds=seeds)

    group = simulated_group("m", task="multi_label", seeds=5)
    finds, misses = with_rare_label(group, True), with_rare_label(group, False)
    assert "protected purity" in failed(misses, finds, protected_labels=["purity"])
    assert "protected purity" not in failed(finds, misses, protected_labels=["purity"])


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
