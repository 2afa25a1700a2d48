import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from simulated import LABELS, simulated_group
from sklearn.metrics import f1_score, log_loss

from rashomon.comparison.compare import compare_groups
from rashomon.reports.statements import mismatches, notes, summary
from rashomon.spec.errors import UserError
from rashomon.spec.records import Predictions

A, B = simulated_group("m/1", seeds=5), simulated_group("m/2", seeds=6, gain=0.2, seed=1)


def with_split(group, name, **changes):
    splits = {**group.corpus.splits, name: replace(group.corpus.splits[name], **changes)}
    return replace(group, corpus=replace(group.corpus, splits=splits))


def reversed_group(group):
    """The same group, with its rows and its labels in the opposite order."""

    def flip(seed):
        last_row, last_label = len(group.corpus.splits["train"].rows) - 1, len(group.corpus.labels) - 1
        return replace(
            seed,
            predictions={
                name: Predictions(np.flip(p.probabilities), np.flip(p.decisions))
                for name, p in seed.predictions.items()
            },
            dynamics=lambda: (
                replace(e, row=last_row - e.row, label=last_label - e.label) for e in seed.dynamics()
            ),
        )

    for name, split in group.corpus.splits.items():
        group = with_split(
            group, name, rows=split.rows[::-1].reset_index(drop=True), targets=np.flip(split.targets)
        )
    corpus = replace(group.corpus, labels=group.corpus.labels[::-1])
    return replace(group, corpus=corpus, seeds=[flip(seed) for seed in group.seeds])


@pytest.fixture(scope="module")
def plain():
    return compare_groups(A, B)


def test_a_clear_gain_is_better_on_the_test_split(plain):
    assert (plain.verdict, plain.split, plain.mismatches) == ("better", "test", ())
    assert summary(plain).startswith("m/2 is better than m/1 on test f1")
    assert plain.recipe_changes == {"model.architecture": ("baseline", "user_id")}


def test_scores_by_label_and_on_unseen_texts_are_scikit_learns(plain):
    test = B.corpus.splits["test"]
    gold, predicted = test.targets.argmax(1), B.seeds[0].predictions["test"].decisions.argmax(1)
    assert [d.b[0] for d in plain.labels.values()] == pytest.approx(f1_score(gold, predicted, average=None))
    unseen = test.rows["text"].str.contains("test").to_numpy()
    expected = f1_score(gold[unseen], predicted[unseen], average="macro")
    assert plain.slices["unseen texts"].b[0] == pytest.approx(expected)


def test_the_headline_is_unadjusted_and_labels_are_a_family(plain):
    assert plain.headline.verdict_p_holm == plain.headline.verdict_p
    least = min(plain.labels.values(), key=lambda found: found.verdict_p)
    assert least.verdict_p_holm / least.verdict_p == pytest.approx(3)


@pytest.mark.parametrize("task", LABELS)
def test_swapping_the_models_mirrors_everything_exactly(task):
    a, b = (
        simulated_group("a", task=task, seeds=6),
        simulated_group("b", task=task, seeds=6, gain=0.08, seed=1),
    )
    there, back = compare_groups(a, b), compare_groups(b, a)
    opposite = {"better": "worse", "worse": "better", "inconclusive": "inconclusive"}
    for part in ("metrics", "labels", "slices"):
        for x, y in zip(getattr(there, part).values(), getattr(back, part).values(), strict=True):
            assert x.probability_b_wins == pytest.approx(1 - y.probability_b_wins)
            assert x == replace(
                y,
                a=y.b,
                b=y.a,
                difference=-y.difference,
                interval=y.interval and (-y.interval[1], -y.interval[0]),
                verdict=opposite[y.verdict],
                probability_b_wins=x.probability_b_wins,
                paper=replace(
                    y.paper,
                    effect_size=-y.paper.effect_size,
                    interval=(-y.paper.interval[1], -y.paper.interval[0]),
                ),
            )
    assert there.maps.noise == back.maps.noise
    for table in ("examples", "annotators", "labels"):
        x, y = getattr(there.maps, table), getattr(back.maps, table)
        assert x["q_value"].equals(y["q_value"]) and x["confidence_change"].equals(-y["confidence_change"])


def test_a_model_against_itself_shows_nothing():
    found = compare_groups(A, A)
    assert found.verdict == "inconclusive" and "identical" in summary(found)
    assert not found.maps.examples["moved"].any() and "nan" not in repr(found.metrics)


def test_rows_and_labels_in_another_order_are_matched_by_name(plain):
    found = compare_groups(A, reversed_group(B))
    for name, expected in plain.metrics.items():
        assert found.metrics[name].interval == pytest.approx(expected.interval)
    assert "another order" in mismatches(found)[0]
    ours, theirs = (x.maps.examples.set_index("id")["confidence_change"].to_dict() for x in (found, plain))
    assert ours == pytest.approx(theirs)
    assert found.maps.labels["confidence_b"].tolist() == pytest.approx(plain.maps.labels["confidence_b"])


def test_other_training_labels_keep_the_scores_and_narrow_the_maps():
    targets = B.corpus.splits["train"].targets.copy()
    targets[:50] = np.roll(targets[:50], 1, axis=1)
    found = compare_groups(A, with_split(B, "train", targets=targets))
    assert found.verdict == "better" and "50 shared ids with other gold labels" in mismatches(found)[0]
    assert found.maps.examples["id"].tolist() == [f"train-{row}" for row in range(50, 600)]


@pytest.mark.parametrize("column", ["id", "text", "annotator"])
def test_one_other_test_row_is_left_out_of_the_verdict(column):
    rows = B.corpus.splits["test"].rows.copy()
    rows.loc[3, column] = "other"
    found = compare_groups(A, with_split(B, "test", rows=rows))
    assert found.verdict == "better" and "over 199 shared rows" in summary(found)
    assert "test splits differ" in mismatches(found)[0] and len(found.maps.examples) == 600


@pytest.mark.parametrize(
    ("other", "said"), [({"task": "multi_label"}, "tasks"), ({"labels": "xyz"}, "labels")]
)
def test_another_task_or_other_labels_share_nothing(other, said):
    found = compare_groups(A, simulated_group("b", seeds=2, **other))
    assert (found.split, found.maps) == (None, None) and f"The {said} differ" in mismatches(found)[0]


def test_without_test_labels_validation_is_scored_with_a_caution():
    found = compare_groups(*(with_split(group, "test", targets=None) for group in (A, B)), maps=False)
    assert found.split == "validation" and "also chose" in notes(found)[0]


def test_an_import_without_texts_gets_maps_and_borrows_the_texts():
    imported = simulated_group("i", seeds=1, splits=("train",), texts=[""], annotators=0)
    found = compare_groups(imported, A)
    assert found.split is None and found.maps.noise == {} and len(found.maps.annotators) == 20
    assert found.maps.examples["text"].equals(A.corpus.splits["train"].rows["text"])


def test_without_maps_dynamics_are_never_read():
    unreadable = replace(B, seeds=[replace(seed, dynamics=pytest.fail) for seed in B.seeds])
    assert compare_groups(A, unreadable, maps=False).maps is None


def test_collapsed_seeds_are_called_out():
    found = compare_groups(A, simulated_group("b", seeds=4, collapsed=1), maps=False)
    assert "1 of 4 seeds of b collapsed on test: seed 42 predicts 'impolite' for every example." in notes(
        found
    )


def trained_for(metric, group):
    return replace(group, recipe={**group.recipe, "train.metric": metric})


def without_probabilities(group):
    """Like an import of one run's labels."""
    seed = group.seeds[0]
    predictions = {name: Predictions(None, found.decisions) for name, found in seed.predictions.items()}
    return replace(group, recipe={}, seeds=[replace(seed, predictions=predictions, epochs=0)])


def test_the_models_own_metric_gives_the_verdict_and_a_lower_loss_is_better():
    found = compare_groups(trained_for("cross_entropy", A), trained_for("cross_entropy", B), count_seen=True)
    gold, predicted = B.corpus.splits["test"].targets, B.seeds[0].predictions["test"]
    assert found.headline.b[0] == pytest.approx(log_loss(gold, predicted.probabilities))
    assert (found.metric, found.verdict) == ("cross_entropy", "better")
    assert found.headline.difference < 0 and found.headline.probability_b_wins == 1
    assert compare_groups(A, trained_for("cross_entropy", B), maps=False).metric == "f1"


def test_one_run_of_labels_alone_gets_a_verdict_but_no_scores_of_probabilities():
    imported = without_probabilities(B)
    found = compare_groups(trained_for("cross_entropy", A), imported)
    assert (found.metric, found.verdict, found.maps) == ("f1", "better", None)
    assert "cross_entropy" not in found.metrics and found.profile_b.reliability is None
    with pytest.raises(UserError, match="m/2 has only labels"):
        compare_groups(A, imported, metric="cross_entropy")


def test_three_seeds_are_too_few_however_large_the_gain():
    headline = compare_groups(A, replace(B, seeds=B.seeds[:3]), maps=False).headline
    assert (headline.verdict, headline.untested, headline.seeds_needed) == ("inconclusive", "few_seeds", 4)


def test_an_ordinal_model_is_compared_with_a_plain_one_on_its_own_scale():
    ordinal = replace(B, corpus=replace(B.corpus, task="ordinal"))
    found = compare_groups(reversed_group(A), ordinal, maps=False)
    assert (found.metric, found.verdict) == ("absolute_distance", "better")
    assert tuple(found.labels) == B.corpus.labels


def test_one_runs_reliability_bins_add_up_to_its_calibration_error():
    found = compare_groups(A, replace(B, seeds=B.seeds[:1]), maps=False)
    bins = found.profile_b.reliability
    gaps = (bins["confidence"] - bins["observed"]).abs()
    assert np.average(gaps, weights=bins["forecasts"]) == pytest.approx(
        found.metrics["calibration_error"].b[0]
    )


@pytest.mark.parametrize(("steps", "unequal"), [(120, False), (300, True), (None, False)])
def test_a_large_difference_in_optimizer_steps_is_a_finding(steps, unequal):
    a = replace(A, seeds=[replace(A.seeds[0], steps=100)])
    b = replace(B, seeds=[replace(B.seeds[0], steps=steps)])
    assert compare_groups(a, b, maps=False).has_unequal_steps == unequal


def test_an_unknown_metric_suggests_the_nearest():
    with pytest.raises(UserError, match="Did you mean 'accuracy'"):
        compare_groups(A, B, metric="acuracy")


def test_importing_the_comparison_loads_nothing_slow():
    code = (
        "import sys, rashomon.comparison.compare; print({'pingouin', 'evaluate', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
