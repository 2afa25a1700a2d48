from pathlib import Path

import pytest

import rashomon
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import load_recipe
from rashomon.training.setup import Setup
from rashomon.workflows import workbench

ONLY = dict.fromkeys(
    [
        "search.train.learning_rate",
        "search.train.head_learning_rate",
        "search.upsampling.threshold",
        "search.upsampling.factor",
    ]
)


def test_a_sweep_tunes_on_validation_and_registers_the_best_on_fresh_seeds(workspace, monkeypatch):
    prepared: list[Setup] = []
    prepare = workbench.prepare
    monkeypatch.setattr(workbench, "prepare", lambda *given: prepared.append(prepare(*given)) or prepared[-1])
    result = rashomon.sweep(
        "recipe.yaml", trials=6, register="tone", seeds=2, overrides={"model.architecture": "user_id"}
    )
    assert result.trials[0].params == {
        "train.learning_rate": 0.005,
        "train.head_learning_rate": 0.005,
        "upsampling.threshold": 0.15,
        "upsampling.factor": 1,
    }
    assert [set(setup.corpus.splits) for setup in prepared] == [
        {"train", "validation"},
        {"train", "validation", "test"},
    ]
    assert len(workspace.runs("pilot")) == 1
    trials = workspace.runs("trial", "FINISHED")
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {result.run_id}
    assert [[file.path for file in workspace.client.list_artifacts(r.info.run_id)] for r in trials] == [
        ["trial.json"]
    ] * 6
    best = max((trial for trial in result.trials if trial.state == "COMPLETE"), key=lambda trial: trial.value)
    assert load_recipe(result.best_recipe).train.learning_rate == best.params["train.learning_rate"]
    assert (result.model, [seed.seed for seed in result.retrained.seeds]) == ("tone/1", [43, 44])
    assert workspace.artifact(result.run_id, "sweep.html").exists()
    again = rashomon.train(result.best_recipe, seeds=1, overrides={"train.seed": 42})
    assert again.metrics["validation/f1"] == pytest.approx(best.value, abs=0.02)


def test_running_it_again_continues_and_a_changed_recipe_starts_anew(workspace):
    first, more = (rashomon.sweep("recipe.yaml", trials=count) for count in (3, 5))
    assert more.run_id == first.run_id
    assert [trial.run_id for trial in more.trials[:3]] == [trial.run_id for trial in first.trials]
    assert len({str(trial.params) for trial in more.trials}) == len(workspace.runs("trial")) == 5
    assert rashomon.sweep("recipe.yaml", trials=1, overrides={"train.epochs": 2}).run_id != first.run_id


def test_thresholds_that_select_the_same_labels_are_trained_once(workspace):
    overrides = ONLY | {"upsampling.threshold": 0.0, "search.upsampling.threshold": {"low": 0, "high": 0.01}}
    result = rashomon.sweep("recipe.yaml", trials=5, overrides=overrides)
    assert [trial.same_as for trial in result.trials] == [None, 0, 0, 0, 0]
    assert len({trial.value for trial in result.trials}) == 1


def test_a_diverged_trial_is_recorded_and_the_sweep_goes_on(workspace):
    overrides = ONLY | {"train.learning_rate": 1e30, "search.train.learning_rate": ["5e-3", "2e-3"]}
    result = rashomon.sweep("recipe.yaml", trials=4, overrides=overrides)
    assert result.trials[0].state == "FAIL"
    assert "NaN" in workspace.runs("trial", "FAILED")[0].data.tags["rashomon.error"]
    assert load_recipe(result.best_recipe).train.learning_rate < 1


def test_a_trial_far_below_earlier_waves_is_pruned(workspace):
    overrides = ONLY | {
        "train.epochs": 5,
        "search.train.learning_rate": {"low": 1e-6, "high": 5e-3, "log": True},
    }
    pruned = [
        t for t in rashomon.sweep("recipe.yaml", trials=12, overrides=overrides).trials if t.state == "PRUNED"
    ]
    assert pruned
    assert all(trial.number >= 4 and len(trial.curve) < 5 for trial in pruned)


def test_a_trial_of_several_seeds_is_worth_their_mean(workspace):
    (trial,) = rashomon.sweep("recipe.yaml", trials=1, overrides={"sweep.seeds": 2}).trials
    assert trial.value == pytest.approx(
        rashomon.train("recipe.yaml", seeds=2).metrics["validation/f1"], abs=0.01
    )


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ("data.split_seed: [1, 2]", "cannot tune"),
        ("train.epochs: [0]", "greater than 0"),
        ("train.loss: {low: 0, high: 1}", "train.loss"),
    ],
)
def test_a_bad_search_is_refused_before_any_trial(workspace, search, message):
    Path("recipe.yaml").write_text(f"{Path('recipe.yaml').read_text()}search:\n  {search}\n")
    with pytest.raises(UserError, match=message):
        rashomon.sweep("recipe.yaml")
    assert workspace.runs() == []


def test_a_sweep_over_lists_of_labels_continues(workspace):
    overrides = ONLY | {"upsampling.labels": ["bad"], "search.upsampling.labels": [["good"], ["bad", "good"]]}
    first, more = (rashomon.sweep("recipe.yaml", trials=count, overrides=overrides) for count in (2, 5))
    assert more.trials[:2] == first.trials
