import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from simulated import LABELS, simulated_group
from sklearn.metrics import f1_score

from rashomon.comparison.compare import compare_groups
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
    assert plain.summary.startswith("m/2 is better than m/1 on test f1")
    assert plain.recipe_changes == {"model.architecture": ("baseline", "user_id")}


def test_scores_by_label_and_on_unseen_texts_are_scikit_learns(plain):
    test = B.corpus.splits["test"]
    gold, predicted = test.targets.argmax(1), B.seeds[0].predictions["test"].decisions.argmax(1)
    assert [d.b[0] for d in plain.labels.values()] == pytest.approx(f1_score(gold, predicted, average=None))
    unseen = test.rows["text"].str.contains("test").to_numpy()
    expected = f1_score(gold[unseen], predicted[unseen], average="macro")
    assert plain.slices["unseen texts"].b[0] == pytest.approx(expected)


def test_the_headline_is_unadjusted_and_labels_are_a_family(plain):
    assert plain.metrics["f1"].p_holm == plain.metrics["f1"].p_value
    least = min(plain.labels.values(), key=lambda found: found.p_value)
    assert least.p_holm == pytest.approx(3 * least.p_value)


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
                effect_size=-y.effect_size,
                interval=(-y.interval[1], -y.interval[0]),
                seed_interval=(-y.seed_interval[1], -y.seed_interval[0]),
                verdict=opposite[y.verdict],
                probability_b_wins=x.probability_b_wins,
                statement=x.statement,
            )
    assert there.maps.noise == back.maps.noise
    for table in ("examples", "annotators", "labels"):
        x, y = getattr(there.maps, table), getattr(back.maps, table)
        assert x["q_value"].equals(y["q_value"]) and x["confidence_change"].equals(-y["confidence_change"])


def test_a_model_against_itself_shows_nothing():
    found = compare_groups(A, A)
    assert found.verdict == "inconclusive" and "identical" in found.summary
    assert not found.maps.examples["moved"].any() and "nan" not in repr(found.metrics)


def test_rows_and_labels_in_another_order_are_matched_by_name(plain):
    found = compare_groups(A, reversed_group(B))
    assert found.metrics == plain.metrics and "another order" in found.mismatches[0]
    ours, theirs = (x.maps.examples.set_index("id")["confidence_change"].to_dict() for x in (found, plain))
    assert ours == pytest.approx(theirs)
    assert found.maps.labels["confidence_b"].tolist() == pytest.approx(plain.maps.labels["confidence_b"])


def test_other_training_labels_keep_the_scores_and_narrow_the_maps():
    targets = B.corpus.splits["train"].targets.copy()
    targets[:50] = np.roll(targets[:50], 1, axis=1)
    found = compare_groups(A, with_split(B, "train", targets=targets))
    assert found.verdict == "better" and "50 shared ids with other gold labels" in found.mismatches[0]
    assert found.maps.examples["id"].tolist() == [f"train-{row}" for row in range(50, 600)]


@pytest.mark.parametrize("column", ["id", "text", "annotator"])
def test_one_other_test_row_is_left_out_of_the_verdict(column):
    rows = B.corpus.splits["test"].rows.copy()
    rows.loc[3, column] = "other"
    found = compare_groups(A, with_split(B, "test", rows=rows))
    assert found.verdict == "better" and "over 199 shared rows" in found.summary
    assert "test splits differ" in found.mismatches[0] and len(found.maps.examples) == 600


@pytest.mark.parametrize(
    ("other", "said"), [({"task": "multi_label"}, "tasks"), ({"labels": "xyz"}, "labels")]
)
def test_another_task_or_other_labels_share_nothing(other, said):
    found = compare_groups(A, simulated_group("b", seeds=2, **other))
    assert (found.split, found.maps) == (None, None) and f"The {said} differ" in found.mismatches[0]


def test_without_test_labels_validation_is_scored_with_a_caution():
    found = compare_groups(*(with_split(group, "test", targets=None) for group in (A, B)), maps=False)
    assert found.split == "validation" and "also chose" in found.notes[0]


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
    assert (
        "1 of 4 seeds of b collapsed on test: seed 42 predicts 'impolite' for every example." in found.notes
    )


def test_a_minority_that_loses_is_found_and_counted():
    a = simulated_group("a", seeds=5, examples=3000, epochs=2)
    found = compare_groups(
        a, simulated_group("b", seeds=5, examples=3000, epochs=2, minority_gain=-0.25, seed=1)
    )
    worse = found.maps.annotators.query("served == 'worse'")["annotator"]
    assert set(worse) == {f"annotator-{number}" for number in range(0, 20, 4)}
    assert "significantly worse for 5 (25%)" in found.notes[-1]


def test_an_unknown_metric_suggests_the_nearest():
    with pytest.raises(UserError, match="Did you mean 'accuracy'"):
        compare_groups(A, B, metric="acuracy")


def test_importing_the_comparison_loads_nothing_slow():
    code = (
        "import sys, rashomon.comparison.compare; print({'pingouin', 'evaluate', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
