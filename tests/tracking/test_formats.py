"""What is stored is what is read back."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rashomon.spec.records import Corpus, Predictions, SeedSummary, Split
from rashomon.spec.trials import Trial
from rashomon.tracking import formats
from rashomon.tracking.formats import Manifest
from rashomon.tracking.runs import Run
from rashomon.tracking.schemas import StoredGroup
from rashomon.tracking.store import open_store

SCALE = ("low", "middle", "high")
GOLD = np.eye(3, dtype=np.float32)[[2, 0]]


def split(name):
    rows = {"id": [f"{name}1", f"{name}2"], "text": ["a", "b"], "context": "", "annotator": "ann"}
    return Split(pd.DataFrame(rows | {"group": ["a", "b"], "slice:gold:age": ["007", ""]}), GOLD, name)


SPLITS = {name: split(name) for name in ("train", "validation", "test")}
CORPUS = Corpus("ordinal", SCALE, SPLITS, text_columns=("text",), adaptation=split("few"))


@pytest.fixture
def run(workspace):
    return Run.create(open_store())


def test_a_table_of_bare_labels_for_one_split_is_read_back_with_its_slices(run):
    seed_run = Run.create(run.store, parent=run.id)
    summary = SeedSummary(0, seed_run.id, 0, {"test/absolute_distance": 0.25}, {}, seconds=1.5)
    formats.log_corpus(run, CORPUS, "somewhere")
    formats.log_seed(seed_run, CORPUS, summary, {"test": Predictions(None, GOLD)})
    manifest = formats.log_manifest(run, CORPUS, {}, [summary], predicted=["test"])
    formats.require_scores(run, manifest)
    assert manifest.headline == {"test/absolute_distance": 0.25}

    group = formats.read_group(run, "imported")
    assert (group.corpus.task, group.corpus.labels) == ("ordinal", SCALE)
    pd.testing.assert_frame_equal(group.corpus.splits["train"].rows, split("train").rows)
    np.testing.assert_array_equal(group.corpus.splits["train"].targets, GOLD)
    assert (group.corpus.text_columns, list(group.corpus.adaptation.rows["id"])) == (
        ("text",),
        ["few1", "few2"],
    )
    (seed,) = group.seeds
    assert list(seed.predictions) == ["test"]
    assert seed.predictions["test"].probabilities is None
    np.testing.assert_array_equal(seed.predictions["test"].decisions, GOLD)
    assert (list(seed.dynamics()), seed.steps, seed.seconds) == ([], None, 1.5)


def test_a_trial_is_read_back_as_it_was(run):
    trial = Trial(3, "PRUNED", {"upsampling.labels": ("rude",)}, 0.5, (0.25, 0.5), run.id, "effect")
    for stored in (trial, replace(trial, seconds=2.5, upsampled=("rude",))):
        formats.log_trial(run, stored)
        assert formats.read_trial(run) == stored


@pytest.mark.parametrize(
    ("data", "meant"),
    [
        ({"data.path": "/a.csv", "data.annotator": "who"}, "annotator"),
        ({"data.path.train": "/a.csv", "data.annotator": "who"}, "annotator"),
        ({"data.path": "some/corpus", "data.format": "mhs"}, "annotator"),
        ({"data.path": "/a.csv", "data.annotator": "who", "data.split": "text"}, "text"),
        ({"data.path": "/a.csv", "data.annotator": "who", "data.split_column": "part"}, None),
        ({"data.path": "/a.csv"}, None),
    ],
)
def test_a_format_1_recipe_keeps_the_split_and_metric_that_it_meant(run, data, meant):
    recipe = {"data.format": "table"} | data
    stored = StoredGroup(format=1, task="multi_class", labels=[], fingerprints={}, recipe=recipe, seeds=[])
    formats.log_document(run, "group.json", stored)
    manifest = formats.read_manifest(run)
    assert (manifest.recipe.get("data.split"), manifest.recipe["train.metric"]) == (meant, "f1")


def test_a_group_is_summarised_by_the_metrics_that_all_its_seeds_have():
    scores = [{"test/f1": 0.25, "test_seen/share": 1.0}, {"test/f1": 0.75}]
    seeds = [SeedSummary(seed, "run", 1, metrics, {}) for seed, metrics in enumerate(scores)]
    manifest = Manifest("multi_class", ["a", "b"], "f1", {}, ["test"], {}, seeds)
    assert manifest.means == {"test/f1": 0.5}
    assert list(manifest.deviations) == ["test/f1"]
