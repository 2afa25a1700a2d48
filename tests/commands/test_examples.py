"""The examples in the commands' docstrings and in the manual, run on one small trained model."""

import doctest
import json
import re
from importlib import import_module
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from tiny import CUES, ratings
from workspace import PROJECT

import rashomon
from rashomon import cli
from rashomon.models.storage import load_classifier
from rashomon.spec.errors import UserError

# `demo` and `ui` have no example.
COMMANDS = [name for name in rashomon.COMMANDS.values() if name not in ("demo", "ui")]
MODULES = ["analysis.evaluate_metric", "callback", *(f"commands.{name}" for name in COMMANDS)]


@pytest.fixture(scope="module")
def trained(shared_workspace):
    return rashomon.train("recipe.yaml", seeds=1, register="tone")


@pytest.mark.parametrize("name", MODULES)
def test_a_docstrings_example_gives_what_it_shows(trained, name):
    outcome = doctest.testmod(import_module(f"rashomon.{name}"))
    assert outcome.attempted and not outcome.failed


def test_the_manuals_tf_idf_model_gets_the_score_that_scikit_learn_gives_it(trained):
    assert cli.main(["export", "tone/1", "--to", "splits", "--out", "splits"]) == 0
    script = re.search(r"```python\n(.*?)```", (PROJECT / "docs/other-models.md").read_text(), re.DOTALL)[1]
    exec(script, names := {})
    assert cli.main(["import", "tfidf.csv", "--like", "tone/1", "--register", "tfidf"]) == 0

    f1 = rashomon.compare("tfidf/1", "tone/1").comparison.metrics["f1"]
    test = names["test"]
    expected = f1_score(test["label"], names["model"].predict(test["text"]), average="macro")
    assert (*f1.a, *f1.b) == pytest.approx((expected, trained.metrics["test/f1"]))
    with pytest.raises(UserError, match="can only be compared"):
        rashomon.predict("tfidf/1", "ratings.csv", out="none.csv")


@pytest.mark.parametrize("kind", ["csv", "xlsx", "jsonl"])
def test_a_models_own_predictions_come_back_with_its_own_scores(trained, shared_workspace, kind):
    rashomon.export("tone/1", to="splits", out="splits")
    rashomon.predict("tone/1", "splits/test.csv", out=f"own.{kind}")
    imported = rashomon.import_runs(f"own.{kind}", like="tone/1", register="own")
    scores = shared_workspace.client.get_run(imported.run_id).data.metrics
    for key in ("test/f1", "test/cross_entropy"):
        assert scores[key] == pytest.approx(trained.metrics[key], abs=1e-3)
    assert "validation/f1" not in scores


def test_export_replaces_no_file_of_the_users(trained):
    Path("mine").mkdir()
    pd.DataFrame({"text": ["mine"]}).to_csv("mine/train.csv", index=False)
    with pytest.raises(UserError, match="your own work"):
        rashomon.export("tone/1", to="splits", out="mine")
    assert Path("mine/train.csv").read_text() == "text\nmine\n"


def test_a_table_without_like_is_refused(trained):
    with pytest.raises(UserError, match="with --like"):
        rashomon.import_runs(["ratings.csv"], register="none")


def test_results_are_short_at_a_prompt_and_tables_in_a_notebook(trained):
    checked = rashomon.check("recipe.yaml", data=ratings(300).replace({"label": {"bad": "<b>bad"}}))
    compared = rashomon.compare("tone/1", "tone/1")
    for result in (trained, checked, compared, compared.comparison, rashomon.list_models()):
        assert len(repr(result)) < 120
        assert "<table" in result._repr_html_() and "<b>bad" not in result._repr_html_()
        assert all(isinstance(table, pd.DataFrame) for table in result.dataframes().values())
    assert checked.dataframes()["labels"].sum().sum() == 300
    assert trained.dataframes()["seeds"]["test/f1"].tolist() == [trained.metrics["test/f1"]]
    assert re.search(rf"f1 \(%\) .* {100 * trained.metrics['test/f1']:.2f}", str(trained))


@pytest.fixture(scope="module")
def lewidi(shared_workspace, encoder):
    """A personal model of a synthetic scale in LeWiDi-2025's layout, where `a0` and `a1` rate higher."""
    Path("task").mkdir()
    for seed, (split, count) in enumerate({"train": 200, "dev": 40, "test": 40}.items()):
        items = {}
        for number, text in enumerate(ratings(count, seed)["text"]):
            step = CUES.index(text.split()[-1]) + 1
            annotations = {f"a{who}": str(step + (who < 2)) for who in range(4)}
            items[str(number)] = {"text": {"context": "w1 w2", "response": text}, "annotations": annotations}
        Path(f"task/X_{split}.json").write_text(json.dumps(items))
    settings = {"model.encoder": encoder, "train.learning_rate": 5e-3, "train.epochs": 3}
    settings["train.class_weights"] = "balanced"
    return rashomon.train(rashomon.init("task").path, seeds=1, register="scale", overrides=settings)


@pytest.mark.parametrize(("kind", "metric"), [("pe", "absolute_distance"), ("soft", "wasserstein")])
def test_a_lewidi_submission_scores_what_training_logged(lewidi, kind, metric):
    rashomon.predict("scale/1", "task/X_test.json", out=f"X_test_{kind}.tsv")
    scores = rashomon.score("task", f"X_test_{kind}.tsv")
    assert scores[metric] == pytest.approx(lewidi.metrics[f"test/{metric}"], abs=1e-6)
    assert "absolute_distance (lower is better)" in str(rashomon.list_models("scale"))


def test_a_model_keeps_the_class_weights_under_which_it_fits_new_annotators(lewidi):
    items = json.loads(Path("task/X_train.json").read_text()).values()
    counts = pd.Series([label for item in items for label in item["annotations"].values()]).value_counts()
    folder = Path(mlflow.artifacts.download_artifacts("models:/scale/1"))
    *_, description = load_classifier(folder / "artifacts/classifier")
    assert description.label_weights.given == pytest.approx(list(counts.mean() / counts.sort_index()), 1e-5)


def test_a_new_annotator_who_rates_high_is_learned_from_a_few_ratings(lewidi):
    texts = ratings(12, seed=7)[["text"]].rename(columns={"text": "response"}).assign(context="w1 w2")
    texts.assign(annotator="new", label=4).to_csv("few.csv", index=False)
    texts.assign(annotator="new").to_csv("asked.csv", index=False)
    before = rashomon.predict("scale/1", "asked.csv")
    assert cli.main(["predict", "scale/1", "asked.csv", "--out", "after.csv", "--ratings", "few.csv"]) == 0
    after = pd.read_csv("after.csv")
    assert before["unseen_annotator"].all() and not after["unseen_annotator"].any()
    assert (after["probability_4"] > before["probability_4"]).all()


def test_the_test_split_of_a_folder_is_not_learned_as_ratings(lewidi):
    with pytest.raises(UserError, match="task is a folder"):
        rashomon.predict("scale/1", "task", out="X_test_pe.tsv", ratings="task")


def test_predict_names_ratings_that_change_no_answer_or_give_one_away(lewidi):
    few = pd.DataFrame({"response": ["w1 bad", "w2 good", "w3 bad", "w4 bad"], "context": "w1", "label": 4})
    few["annotator"] = ["7.0", "7.0", "Zoe", "a0"]
    asked = pd.DataFrame({"response": ["W1  bad", "w5 good", "w3 bad", "w4 bad"], "context": "w1"})
    asked["annotator"] = ["7", "7", "zoe", "a0"]
    message = rashomon.predict("scale/1", asked, out="asked.parquet", ratings=few).message
    assert "no row of the input names, such as 'Zoe': 1." in message
    assert "Rows whose own rating was learned: 1." in message
    assert "unknown one: 1. They got the mean probabilities of the known annotators." in message
