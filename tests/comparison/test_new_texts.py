"""Verdicts and the gate rest on texts that neither model trained on, or say that they do not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from rashomon.comparison.compare import compare_groups
from rashomon.comparison.gate import judge
from rashomon.comparison.seed_scores import task_of
from rashomon.data.corpus import load_corpus
from rashomon.reports.card import Card, model_card
from rashomon.reports.comparison import write_comparison
from rashomon.reports.printing import as_text
from rashomon.reports.ruling import explain
from rashomon.reports.statements import notes, summary
from rashomon.reports.study import StudyCell, study_tables
from rashomon.reports.terminal import comparison_table
from rashomon.spec.policy import Policy
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import GroupSummary, Predictions, Seed, SeedGroup, SeedSummary
from rashomon.spec.results import Listed, Models
from rashomon.tasks.scoring import score_splits

TRUTH = np.random.default_rng(0).integers(2, size=2000)


def rated(texts, raters=5):
    """Synthetic texts, each with its number, on whose label all raters agree."""
    rows = [(f"Text {n}", f"rater-{(n + r) % 20}", TRUTH[n]) for n in range(texts) for r in range(raters)]
    return pd.DataFrame(rows, columns=["text", "annotator", "label"])


def numbers(split):
    return split.rows["text"].str.extract(r"(\d+)")[0].astype(int).to_numpy()


@pytest.fixture
def model(tmp_path):
    """Five seeds that get a text right with the chance `skill`, or always if they have memorised it."""

    def make(name, table, skill, memorises=False, **data):
        table.to_csv(tmp_path / "ratings.csv", index=False)
        data = {"path": str(tmp_path / "ratings.csv"), "annotator": "annotator", **data}
        recipe = Recipe.model_validate({"data": data})
        corpus, seeds = load_corpus(recipe.data), []
        for seed in range(5):
            right = np.random.default_rng([seed, round(100 * skill)]).random(len(TRUTH)) < skill
            right[numbers(corpus.splits["train"])] |= memorises
            answers = np.eye(2, dtype=np.float32)[np.where(right, TRUTH, 1 - TRUTH)]
            held_out = {split: answers[numbers(corpus.splits[split])] for split in ("validation", "test")}
            predictions = {split: Predictions(answer, answer) for split, answer in held_out.items()}
            seeds.append(Seed(seed, f"{name}-{seed}", 0, {}, predictions, pytest.fail))
        return SeedGroup(name, name, recipe.settings(), corpus, seeds)

    return make


def failures(challenger, champion=None, **policy):
    ruling = judge(Policy(**policy), challenger, champion)
    return {check.name: explain(check, ruling) for check in ruling.checks if not check.passed}


def rivals(model, texts=700, raters=5, **data):
    table = rated(texts, raters)
    return model("learner", table, 0.7, **data), model("memoriser", table, 0.45, memorises=True, **data)


def test_by_default_a_model_that_memorises_700_texts_is_worse_and_is_refused(model):
    learner, memoriser = rivals(model)
    said = summary(compare_groups(learner, memoriser))
    assert said.startswith("memoriser is worse than learner on test f1, over 700 rows of 140 new texts:")
    assert "better" in failures(memoriser, learner)
    assert failures(learner, memoriser) == {}


@pytest.mark.parametrize("vote", [False, True])
def test_split_by_annotator_it_wins_on_seen_texts_and_the_gate_finds_too_few_new_ones(model, vote):
    learner, memoriser = rivals(model, split="annotator", majority_vote=vote)
    trained_on = set(numbers(learner.corpus.splits["train"]))
    test = numbers(learner.corpus.splits["test"])
    seen = np.mean([number in trained_on for number in test])
    found = compare_groups(learner, memoriser)
    assert found.verdict == "better" and f"{seen:.0%} of them texts seen in training" in summary(found)
    for refused in (failures(memoriser, learner), failures(memoriser)):
        assert list(refused) == ["new texts"]
        assert f"leaves {len(set(test) - trained_on)} new texts" in refused["new texts"]


def test_with_enough_new_texts_the_gate_decides_on_them_unless_seen_texts_count(model):
    learner, memoriser = rivals(model, texts=1500, raters=3, split="annotator")
    assert compare_groups(learner, memoriser).verdict == "better"
    assert "memoriser is worse" in failures(memoriser, learner)["better"]
    assert list(failures(memoriser, floors={"f1": 0.7})) == ["floor f1"]
    assert failures(memoriser, learner, count_seen_texts=True, floors={"f1": 0.7}) == {}


@pytest.mark.parametrize("vote", [False, True])
@pytest.mark.parametrize(("count_seen", "check"), [(False, "new texts"), (True, "held out")])
def test_training_on_the_test_ratings_in_capitals_is_refused(model, vote, count_seen, check):
    table = rated(300).assign(part=np.repeat(["train", "dev", "test"], 500))
    leaked = table[table["part"] == "test"].assign(part="train", text=lambda rows: rows["text"].str.upper())
    honest = model("honest", table, 0.7, split_column="part")
    cheat = model("cheat", pd.concat([table, leaked]), 0.5, True, split_column="part", majority_vote=vote)
    assert list(failures(cheat, honest, count_seen_texts=count_seen)) == [check]
    assert summary(compare_groups(honest, cheat)).startswith("There is no verdict")


def test_a_few_leaked_texts_are_left_out_of_the_verdict_and_shown_beside_it(model):
    table = rated(300, raters=1).assign(part=np.repeat(["train", "dev", "test"], 100))
    honest = model("honest", table, 0.7, split_column="part")
    leaky = model(
        "leaky", pd.concat([table, table[270:].assign(part="train")]), 0.6, True, split_column="part"
    )
    found = compare_groups(honest, leaky)
    test = numbers(leaky.corpus.splits["test"])
    predicted = leaky.seeds[0].predictions["test"].decisions.argmax(axis=1)
    expected = f1_score(TRUTH[test[test < 270]], predicted[test < 270], average="macro")
    assert found.metrics["f1"].b[0] == pytest.approx(expected) and "over 70 new texts" in summary(found)
    assert found.slices["seen texts"].b[0] == 1 and "leaves out 30 of 100 test rows" in notes(found)[0]


@pytest.mark.parametrize("data", [{}, {"split_seed": 1}])
def test_on_grown_data_only_the_rows_in_both_test_splits_decide(model, data):
    old, new = model("old", rated(1000), 0.6), model("new", rated(1400), 0.9, **data)
    ours, theirs = ({name: set(numbers(s)) for name, s in x.corpus.splits.items()} for x in (old, new))
    shared = ours["test"] & theirs["test"]
    assert ours["validation"] & theirs["test"] or ours["test"] & theirs["validation"]
    found = compare_groups(old, new)
    assert f"over {5 * len(shared)} shared rows of {len(shared)} new texts" in summary(found)
    test = numbers(new.corpus.splits["test"])
    rows = np.isin(test, list(shared))
    predicted = new.seeds[0].predictions["test"].decisions.argmax(axis=1)
    assert found.metrics["accuracy"].b[0] == pytest.approx(np.mean(predicted[rows] == TRUTH[test[rows]]))
    assert failures(new, old) == {}
    assert list(failures(new, old, min_new_texts=len(shared) + 1)) == ["new texts"]


def test_another_question_about_the_same_texts_gets_no_verdict(model):
    table = rated(300)
    other = table.assign(label=np.where(table.index % 3 == 0, 1 - table["label"], table["label"]))
    refused = failures(model("other", other, 0.9), model("first", table, 0.6))
    assert list(refused) == ["same data"] and "other gold labels" in refused["same data"]


def test_the_forms_of_a_text_count_as_one_text_in_the_test(model):
    table = rated(300, raters=1).assign(part=np.repeat(["train", "dev", "test"], [200, 94, 6]))
    forms = [table["text"], table["text"].str.upper(), table["text"].str.lower()]
    table = pd.concat(table.assign(text=form) for form in [*forms, table["text"].str.replace(" ", "  ")])
    a, b = (model(name, table, skill, split_column="part") for name, skill in (("a", 0.2), ("b", 1)))
    found = compare_groups(a, b)
    assert found.verdict == "inconclusive" and "24 rows of 6 new texts" in summary(found)


def from_registered_encoder(group, inherited):
    return replace(group, recipe={**group.recipe, "model.encoder": "models:/tone/1"}, inherited=inherited)


def test_texts_that_a_registered_encoder_trained_on_are_not_new(model):
    table = rated(700)
    champion, challenger = model("champion", table, 0.6), model("challenger", table, 0.9)
    by_text = model("parent", table, 0.5).corpus.splits["train"]
    by_annotator = model("parent", table, 0.5, split="annotator").corpus.splits["train"]
    assert failures(from_registered_encoder(challenger, [by_text]), champion) == {}
    for rival in (champion, None):
        heir = from_registered_encoder(challenger, [by_text, by_annotator])
        assert list(failures(heir, rival)) == ["new texts"]
    assert list(failures(heir, champion, count_seen_texts=True)) == ["held out"]


def test_a_model_from_a_registered_encoder_whose_training_is_lost_is_refused(model):
    learner, other = rivals(model, texts=200)
    heir = from_registered_encoder(learner, None)
    assert list(failures(heir)) == ["known training"]
    assert any("models:/tone/1" in note for note in notes(compare_groups(other, heir)))


def test_against_a_champion_split_by_annotator_the_advice_is_to_train_the_champion_again(model):
    table = rated(700)
    refused = failures(model("new", table, 0.9), model("old", table, 0.6, split="annotator"))
    assert "Train the recipe of old again" in refused["new texts"]
    assert "count_seen_texts" not in refused["new texts"]


@pytest.mark.parametrize("split", ["annotator", "text"])
def test_every_table_says_so_exactly_when_it_rests_on_seen_texts(model, tmp_path, split):
    a, b = rivals(model, texts=200, split=split)
    comparison, metrics = compare_groups(a, b), score_splits(task_of(b), b.corpus, b.seeds[0].predictions)
    report = write_comparison(comparison, tmp_path)[0].read_text()
    cell = StudyCell((0.5,), None, b.corpus.counts["test_texts_seen_share"])
    study = study_tables(["b"], [""], "b", {("b", "", "f1"): cell}, "test")
    outputs = {
        "summary": summary(comparison),
        "terminal": comparison_table(comparison).removesuffix(summary(comparison)),
        "report": report.partition("<h1>")[2].partition("</h1>")[0],
        "card": model_card(Card(b.recipe, b.corpus, {0: metrics}), "m").partition("## Data")[0],
        "train": as_text(GroupSummary("run", None, metrics, [SeedSummary(0, "seed", 1, metrics, {})])),
        "models": as_text(Models([Listed("m/1", [], "recipe", 1, metrics, None)])),
        "markdown": study["table.md"],
        "latex": study["table.tex"],
    }
    saying = {name for name, output in outputs.items() if "texts seen in training" in output}
    assert saying == (set(outputs) if split == "annotator" else set())
