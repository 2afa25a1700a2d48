"""Annotators, slices, held-out examples and trivial rules, on answers that are written out by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from rashomon.comparison.compare import compare_groups
from rashomon.reports.findings import size
from rashomon.spec.errors import UserError
from rashomon.spec.records import Corpus, Predictions, Seed, SeedGroup, Split

LABELS = ("fine", "hate")


def split(name, annotators, targets, **slices):
    ids = [f"{name} {row}" for row in range(len(targets))]
    columns = {"id": ids, "text": ids, "context": "", "annotator": annotators, "group": ids}
    return Split(
        pd.DataFrame(columns | {f"slice:{key}": value for key, value in slices.items()}), targets, ""
    )


def one_hot(classes):
    return np.eye(2, dtype=np.float32)[np.asarray(classes, int)]


def model(name, test, answers, train=None, task="multi_class"):
    """`answers` has each seed's decisions."""
    train = train or split("train", "", one_hot([0, 0, 1]))
    corpus = Corpus(task, LABELS, {"train": train, "test": test})
    seeds = [
        Seed(number, "", 0, {}, {"test": Predictions(None, decisions)}, pytest.fail)
        for number, decisions in enumerate(answers)
    ]
    return SeedGroup(name, name, {}, corpus, seeds)


@pytest.fixture(scope="module")
def rivals():
    """B stops finding hate for two people who rarely mark it, which raises its accuracy for them."""
    rng = np.random.default_rng(0)
    sizes = {"rare-0": 300, "rare-1": 300} | {f"usual-{n}": 100 for n in range(4)}
    sizes |= {f"brief-{n}": 2 for n in range(100)}
    annotator = np.repeat(list(sizes), list(sizes.values()))
    is_rare = np.char.startswith(annotator, "rare")
    gold = rng.random(len(annotator)) < np.where(is_rare, 0.08, 0.5)
    test = split("test", annotator, one_hot(gold), source=np.where(is_rare, "forum", "news"))
    a, b = gold ^ (rng.random((2, 5, len(gold))) < 0.12)
    return model("a", test, one_hot(a)), model("b", test, one_hot(b & ~is_rare))


def test_those_for_whom_hate_is_no_longer_found_lead_the_table_though_their_accuracy_rose(rivals):
    a, b = rivals
    table = compare_groups(a, b).annotators
    assert set(table["annotator"][:2]) == {"rare-0", "rare-1"}
    assert table["verdict"].tolist() == ["worse"] * 2 + ["inconclusive"] * 104
    assert table["score_p"].isna().tolist() == [False] * 6 + [True] * 100

    gold = a.corpus.splits["test"].targets[:300, 1]
    before, after = ([seed.predictions["test"].decisions[:300, 1] for seed in x.seeds] for x in rivals)
    assert np.mean(after == gold) > np.mean(before == gold)
    first = table.set_index("annotator").loc["rare-0"]
    assert first["score_a"] == pytest.approx(np.mean([f1_score(gold, x, average="macro") for x in before]))
    assert first["score_low"] < first["score_change"] < first["score_high"] < 0


def test_stored_slices_are_scored_with_their_sizes(rivals):
    slices = compare_groups(*rivals).slices
    found = {name: (one.verdict, one.rows, one.annotators) for name, one in slices.items()}
    assert found == {"source=forum": ("worse", 600, 2), "source=news": ("inconclusive", 600, 104)}


def test_traits_group_annotators_and_many_numbers_become_quartiles(rivals):
    names = ["rare-0", "rare-1", *(f"brief-{n}" for n in range(98))]
    views = ["lenient"] * 2 + ["strict"] * 97 + [None]
    traits = pd.DataFrame({"annotator": names, "view": views, "age": range(1, 101), "nickname": names})
    found = compare_groups(*rivals, traits=traits)
    people = {name: one.annotators for name, one in found.slices.items() if one.is_trait}
    ages = {"age=1 to 25": 25, "age=26 to 50": 25, "age=51 to 75": 25, "age=76 to 100": 25}
    assert people == {"view=lenient": 2, "view=strict": 97} | ages
    assert found.slices["view=lenient"].verdict == "worse" and found.annotators_without_traits == 6
    assert (found.held_out["slice:view"] == "lenient").sum() == 600
    assert list(compare_groups(*rivals, traits=traits, by=["view"]).slices) == ["view=lenient", "view=strict"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ["sorce"]}, "Did you mean 'source'"),
        ({"traits": pd.DataFrame({"annotator": ["Ann0"], "age": [1]})}, "none of the held-out annotators"),
        ({"traits": pd.DataFrame({"annotator": ["rare-0"] * 2, "age": [1, 2]})}, "two different rows"),
    ],
)
def test_columns_and_traits_that_cannot_apply_are_refused(rivals, options, message):
    with pytest.raises(UserError, match=message):
        compare_groups(*rivals, **options)


def test_examples_that_b_fixed_or_broke_are_ranked_by_how_many_seeds_agree():
    test = split("test", "", one_hot([0, 1, 1, 0]))
    a = model("a", test, one_hot([[0, 1, 0, 1], [0, 1, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0]]))
    b = model("b", test, one_hot([[0, 0, 1, 0]] * 4))
    columns = ["id", "prediction_a", "prediction_b", "correct_a", "correct_b", "fixed", "broken", "agreement"]
    assert compare_groups(a, b).held_out[columns].to_numpy().tolist() == [
        ["test 2", ("fine",), ("hate",), 0, 1, ("hate",), (), 1],
        ["test 1", ("hate",), ("fine",), 0.75, 0, (), ("hate",), 0.75],
        ["test 0", ("fine",), ("fine",), 1, 1, (), (), 0],
        ["test 3", ("hate",), ("fine",), 0.5, 1, (), (), 0],
    ]


@pytest.mark.parametrize(("groups", "said"), [("aabbcc", "6 rows, 3 groups of texts"), ("abcdef", "6 texts")])
def test_conversations_are_not_counted_as_texts(groups, said):
    test = split("test", "", one_hot([0, 1] * 3))
    test.rows["group"] = list(groups)
    single = model("a", test, [test.targets])
    assert size(compare_groups(single, single).headline) == said


def test_a_tie_between_seeds_favours_no_class():
    test = split("test", "", one_hot([0, 1]))
    torn = model("a", test, one_hot([[1, 0], [0, 1], [0, 1], [1, 0]]))
    assert compare_groups(torn, torn).held_out["prediction_a"].tolist() == [("hate",), ("fine",)]


def test_with_several_labels_one_example_can_be_both_fixed_and_broken():
    test = split("test", "", np.float32([[1, 0]]))
    a, b = (
        model(name, test, np.float32([[x]]), task="multi_label") for name, x in (("a", [0, 0]), ("b", [1, 1]))
    )
    found = compare_groups(a, b)
    assert found.held_out[["fixed", "broken", "correct_b"]].iloc[0].tolist() == [("fine",), ("hate",), 0]
    assert (found.trivial["every_label"]["recall"], found.trivial["majority"]["f1"]) == (1, 1)


def test_trivial_rules_use_the_ratings_even_against_a_model_of_majority_votes():
    ratings = split("train", ["strict"] * 2 + ["lenient"] * 4, one_hot([1, 1, 0, 0, 0, 1]))
    test = split("test", ["strict", "strict", "lenient", "new"], one_hot([1, 1, 1, 0]))
    answers = one_hot([[0, 1, 0, 1]])
    found = compare_groups(model("vote", test, answers), model("personal", test, answers, ratings))
    accuracies = {rule: scores["accuracy"] for rule, scores in found.trivial.items()}
    assert accuracies == {"majority": 0.25, "annotator_majority": 0.75}
    assert set(found.annotators["annotator"]) == {"strict", "lenient", "new"}
