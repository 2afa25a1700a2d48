"""An architecture and a metric from outside the package, from training to a verdict."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tiny import tiny_corpus, tiny_recipe

import rashomon
from rashomon import tasks
from rashomon.extensions import load_extensions
from rashomon.models import architectures, encoders
from rashomon.spec.errors import UserError
from rashomon.training.loop import train_seeds
from rashomon.training.setup import prepare

TOY = {"model.architecture": "gated", "train.metric": "mistakes", "train.epochs": 6}
SERVE = """
import sys, mlflow, pandas
mlflow.set_tracking_uri(sys.argv[1])
answers = mlflow.pyfunc.load_model("models:/toy/2").predict(pandas.read_csv("ratings.csv")[:40])
assert "toy" not in sys.modules and "rashomon" not in sys.modules
print(answers.to_json())
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The toy as pip would install it. The registries are put back afterwards."""
    site = tmp_path_factory.mktemp("site")
    shutil.copy(Path(__file__).with_name("toy.py"), site)
    (site / "toy-1.dist-info").mkdir()
    (site / "toy-1.dist-info/METADATA").write_text("Name: toy\nVersion: 1\n")
    (site / "toy-1.dist-info/entry_points.txt").write_text("[rashomon.extensions]\ntoy = toy\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setattr(tasks, "METRICS", list(tasks.METRICS))
        patch.setattr(architectures, "ARCHITECTURES", list(architectures.ARCHITECTURES))
        load_extensions.cache_clear()
        yield
    del sys.modules["toy"]


@pytest.fixture(scope="module")
def trained(shared_workspace, installed):
    barely_trained = {"train.metric": "mistakes", "train.epochs": 1, "train.learning_rate": 1e-5}
    rashomon.train("recipe.yaml", register="toy", seeds=4, overrides=barely_trained)
    return rashomon.train("recipe.yaml", register="toy", seeds=4, overrides=TOY)


def test_the_epoch_with_the_lowest_value_of_the_metric_is_kept(trained):
    for seed in trained.seeds:
        curve = seed.curves["validation/mistakes"]
        assert seed.metrics["validation/mistakes"] == pytest.approx(min(curve), abs=0.02)
        assert min(curve) < max(curve) - 0.1
        assert seed.metrics["test/mistakes"] == pytest.approx(1 - seed.metrics["test/accuracy"])


def test_fewer_mistakes_are_better_in_a_comparison(trained):
    tested = rashomon.compare("toy/1", "toy/2").comparison.metrics["mistakes"]
    assert np.mean(tested.b) < np.mean(tested.a) - 0.1
    assert tested.verdict == "better"


@pytest.mark.slow
def test_the_model_serves_where_neither_the_extension_nor_rashomon_is_imported(trained, shared_workspace):
    rashomon.predict("toy/2", "ratings.csv", out="here.csv")
    here = pd.read_csv("here.csv")[:40]
    printed = shared_workspace.run(sys.executable, "-c", SERVE, shared_workspace.uri).stdout
    there = pd.DataFrame(json.loads(printed))
    assert there["prediction"].tolist() == here["prediction"].tolist()
    np.testing.assert_allclose(there["p(good)"], here["probability_good"], atol=1e-5)


def test_an_architecture_that_a_script_registered_is_not_packaged_without_its_code(monkeypatch):
    monkeypatch.setattr(architectures, "ARCHITECTURES", list(architectures.ARCHITECTURES))
    script = "register_architecture(Architecture('scripted', Head))"
    exec(script, vars(architectures) | {"__name__": "__main__"})
    with pytest.raises(UserError, match="into a module"):
        architectures.files_to_carry("scripted")


def test_the_manuals_examples_train_together(encoder, monkeypatch):
    for package, registry in ((tasks, "METRICS"), (tasks, "LOSSES"), (encoders, "FAMILIES")):
        monkeypatch.setattr(package, registry, list(getattr(package, registry)))
    monkeypatch.setattr(architectures, "ARCHITECTURES", [])
    monkeypatch.setattr(architectures, "_REGISTERED_BY", {})
    manual = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, {"__name__": "__main__"})
    recipe = tiny_recipe(encoder, model_architecture="gated", train_loss="focal", train_metric="brier")
    *_, (_, trained) = train_seeds(prepare(tiny_corpus(), recipe.model), recipe, np.arange(150), [0])
    assert trained.evaluation.metrics["test/brier"] < 0.6  # Even odds on three classes score 2/3.
