import json
import re
import statistics
from pathlib import Path

import pytest

import rashomon
from rashomon.execution import workbench
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import load_recipe
from rashomon.sweeps import trials
from rashomon.training import loop
from rashomon.training.setup import TrainingSetup

ONLY = dict.fromkeys(
    [
        "search.train.learning_rate",
        "search.train.head_learning_rate",
        "search.upsampling.threshold",
        "search.upsampling.factor",
    ]
)


def test_a_sweep_tunes_on_validation_and_registers_the_best_on_fresh_seeds(workspace, monkeypatch):
    prepared: list[TrainingSetup] = []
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
    runs = workspace.runs("trial", "FINISHED")
    assert {run.data.tags["mlflow.parentRunId"] for run in runs} == {result.run_id}
    assert [[file.path for file in workspace.client.list_artifacts(r.info.run_id)] for r in runs] == [
        ["trial.json"]
    ] * 6
    best = max((trial for trial in result.trials if trial.state == "COMPLETE"), key=lambda trial: trial.value)
    assert load_recipe(result.best_recipe).train.learning_rate == best.params["train.learning_rate"]
    assert (result.model, [seed.seed for seed in result.retrained.seeds]) == ("tone/1", [43, 44])
    assert "It takes 10 trials" in workspace.artifact(result.run_id, "sweep.html").read_text()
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
    assert rashomon.sweep("recipe.yaml", trials=4, overrides=overrides).trials == result.trials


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
        ("train.metric: [accuracy]", "cannot tune"),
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


QUICK = {"train.epochs": 1, "search.upsampling.threshold": None, "search.upsampling.factor": None}
CUDA_FAULT = "CUDA error: unspecified launch failure"


def outcomes(swept):
    return [(trial.params, trial.state, trial.value, trial.same_as) for trial in swept.trials]


def fail_after(patch, healthy, error):
    """Every training after the first `healthy` raises `error`."""
    calls = []

    def train_seeds(*given):
        calls.append(given)
        if len(calls) > healthy:
            raise error
        return loop.train_seeds(*given)

    patch.setattr(trials, "train_seeds", train_seeds)


def test_the_sweeps_row_pairs_the_best_score_with_the_values_that_gave_it(workspace):
    overrides = ONLY | {"train.learning_rate": 1e-7, "search.train.learning_rate": ["5e-3"]}
    for count, rate in ((1, "1e-07"), (4, "0.005")):
        swept = rashomon.sweep("recipe.yaml", trials=count, overrides=overrides)
        row = workspace.client.get_run(swept.run_id).data
        assert row.metrics["validation/f1"] == max(trial.value for trial in swept.trials)
        assert row.tags["rashomon.best.train.learning_rate"] == rate
        assert "recipe.train.learning_rate" not in row.params
        assert row.params["recipe.train.batch_size"] == "16"


@pytest.mark.parametrize(
    "fault",
    [RuntimeError(CUDA_FAULT), UserError("The GPU's memory does not hold this model.")],
    ids=["cuda", "memory"],
)
def test_a_fault_of_the_machine_stops_the_sweep_and_costs_no_trial(workspace, monkeypatch, fault):
    with monkeypatch.context() as patch:
        fail_after(patch, 1, fault)
        with pytest.raises(UserError, match=r"(?s)Trial 1 was stopped.*Run the same command"):
            rashomon.sweep("recipe.yaml", trials=3, overrides=QUICK)
    assert len(workspace.runs("trial")) == 1
    resumed = rashomon.sweep("recipe.yaml", trials=3, overrides=QUICK)
    assert [trial.state for trial in resumed.trials] == ["COMPLETE"] * 3


def test_a_size_that_does_not_fit_in_memory_fails_its_trial_until_the_next_run(workspace, monkeypatch):
    overrides = QUICK | {"search.model.max_length": [32]}
    with monkeypatch.context() as patch:
        fail_after(patch, 1, UserError("The GPU's memory does not hold this model."))
        first = rashomon.sweep("recipe.yaml", trials=2, overrides=overrides)
    again = rashomon.sweep("recipe.yaml", trials=2, overrides=overrides)
    assert [trial.state for trial in (*first.trials, *again.trials)] == [
        "COMPLETE",
        "FAIL",
        "COMPLETE",
        "COMPLETE",
    ]


def test_trials_that_are_lost_or_were_stored_as_failed_by_a_fault_are_run_again(workspace):
    whole = rashomon.sweep("recipe.yaml", trials=6, overrides=QUICK)
    ids = [trial.run_id for trial in whole.trials]
    workspace.client.delete_run(ids[1])
    workspace.artifact(ids[2], "trial.json").unlink()
    for run_id in ids[3:]:  # As the first release stored them.
        file = workspace.artifact(run_id, "trial.json")
        failed = {"state": "FAIL", "value": None, "curve": [], "error": CUDA_FAULT}
        file.write_text(json.dumps(json.loads(file.read_text()) | failed))
        workspace.client.set_terminated(run_id, "FAILED")
    mended = rashomon.sweep("recipe.yaml", trials=6, overrides=QUICK)
    assert outcomes(mended) == outcomes(whole)
    assert [trial.run_id in ids for trial in mended.trials] == [True] + [False] * 5
    assert len(workspace.runs("trial", "FINISHED")) == 6
    assert workspace.runs("trial", "FAILED") == []


def test_a_deleted_trial_is_trained_again_though_its_repeats_remain(workspace):
    overrides = QUICK | ONLY | {"search.train.learning_rate": ["5e-3"]}
    whole = rashomon.sweep("recipe.yaml", trials=2, overrides=overrides)
    workspace.client.delete_run(whole.trials[0].run_id)
    mended = rashomon.sweep("recipe.yaml", trials=2, overrides=overrides)
    assert [trial.same_as for trial in mended.trials] == [None, 0]


def test_the_tuned_model_gives_the_pilots_reasons_for_its_labels(workspace):
    overrides = QUICK | {"upsampling.threshold": 1.0, "upsampling.factor": 2}
    swept = rashomon.sweep("recipe.yaml", trials=1, register="tone", seeds=1, overrides=overrides)
    reasons = workspace.client.get_run(swept.retrained.run_id).data.tags["rashomon.upsampled"]
    assert re.search(r"bad \(F1 [\d.]+ is at most 1\)", reasons)
    assert (
        "listed in the recipe"
        not in workspace.artifact(swept.retrained.run_id, "upsampling.html").read_text()
    )


@pytest.mark.parametrize("split", ["annotator", "text"])
def test_a_sweep_and_a_study_say_when_their_scores_rest_on_seen_texts(workspace, caplog, split):
    overrides = QUICK | {"data.split": split}
    swept = rashomon.sweep("recipe.yaml", trials=1, overrides=overrides)
    Path("study.yaml").write_text("models: [recipe.yaml]")
    captions = [caplog.text, workspace.artifact(swept.run_id, "sweep.html").read_text()]
    captions.append(rashomon.study("study.yaml", seeds=1, overrides=overrides).markdown)
    assert ["include texts seen in training" in caption for caption in captions] == [split == "annotator"] * 3


def test_a_sweep_for_a_loss_keeps_the_lowest_and_prunes_the_high(workspace):
    rates = {"search.train.learning_rate": {"low": 1e-6, "high": 5e-3, "log": True}}
    swept = rashomon.sweep(
        "recipe.yaml", trials=8, overrides=ONLY | rates | {"train.metric": "cross_entropy"}
    )
    complete = [trial.value for trial in swept.trials if trial.state == "COMPLETE"]
    pruned = [trial.value for trial in swept.trials if trial.state == "PRUNED"]
    row = workspace.client.get_run(swept.run_id).data.metrics
    assert row == {"validation/cross_entropy": min(complete)}
    assert swept.trials[swept.best_trial].value == min(complete) < max(complete)
    assert all(value > statistics.median(complete) for value in pruned)


def test_a_sweep_says_in_words_what_won_and_links_its_pilot_and_its_tuned_group(workspace):
    overrides = QUICK | {"upsampling.threshold": 1.0, "upsampling.factor": 2}
    swept = rashomon.sweep("recipe.yaml", trials=2, register="tone", seeds=1, overrides=overrides)
    description = workspace.client.get_run(swept.run_id).data.tags["mlflow.note.content"]
    linked = dict(re.findall(r"\[(.*?)\]\((.*?)\)", description))
    assert workspace.runs("pilot")[0].info.run_id in linked["Pilot"]
    assert swept.retrained.run_id in linked["Tuned group"]
    assert description.startswith(f"Trial {swept.best_trial} is the best of 2, with a validation f1 of")
    for trial, run in zip(swept.trials, workspace.runs("trial"), strict=True):
        assert run.data.tags["rashomon.upsampled"] == "bad; good; plain"
        assert run.info.end_time - run.info.start_time == pytest.approx(1000 * trial.seconds, abs=2)
