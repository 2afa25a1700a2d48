"""The examples in the commands' docstrings and in the manual, run on one small trained model."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score
from workspace import PROJECT

import rashomon
from rashomon import cli
from rashomon.spec.errors import UserError

MODULES = ["analysis.evaluate_metric", "callback", "commands.export", "commands.import_runs"]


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
