import json
from pathlib import Path

import pandas as pd
import pytest
from registered import champion, decisions
from scipy import stats

import rashomon
from rashomon import cli
from rashomon.execution import promotion
from rashomon.spec.errors import UserError
from rashomon.spec.policy import Policy

PERSONAL = {"model.architecture": "user_id", "train.epochs": 6}


@pytest.fixture(scope="module")
def trained(shared_workspace):
    """1: text alone. 2: personalized, and better. 3: one lucky seed. 4: collapsed."""
    rashomon.train("recipe.yaml", seeds=5, register="tone")
    rashomon.train("recipe.yaml", seeds=5, register="tone", overrides=PERSONAL)
    rashomon.train("recipe.yaml", seeds=1, register="tone", overrides=PERSONAL | {"train.epochs": 10})
    rashomon.train(
        "recipe.yaml", seeds=5, register="tone", overrides={"train.epochs": 1, "train.learning_rate": 3}
    )
    return shared_workspace


@pytest.fixture
def client(trained):
    """With no champion and no decisions."""
    client = trained.client
    client.delete_registered_model_alias("tone", "champion")
    client.delete_registered_model_tag("tone", "rashomon.former_champions")
    for version in client.search_model_versions():
        for key in [key for key in version.tags if key.startswith("rashomon.decision")]:
            client.delete_model_version_tag("tone", version.version, key)
    return client


def test_compare_prints_scipys_p_value_and_writes_the_report(trained, capsys):
    assert cli.main(["compare", "tone/1", "models:/tone/2", "--out", "out", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["metrics"]["f1"]
    test = stats.ttest_ind if found["test"] == "t-test" else stats.mannwhitneyu
    assert found["p_value"] == pytest.approx(test(found["a"], found["b"]).pvalue)
    assert found["verdict"] == "better"
    gains = pd.read_csv("out/annotators.csv", index_col="annotator")["confidence_change"]
    assert set(gains.nlargest(2).index) == {"a0", "a1"}  # The two whose labels are shifted.
    assert set(pd.read_csv("out/examples.csv")["text"]) < set(pd.read_csv("ratings.csv")["text"])
    logged = trained.client.list_artifacts(trained.runs("comparison")[-1].info.run_id)
    assert {"report.html", "examples.csv", "annotators.csv"} <= {file.path for file in logged}


def test_the_better_challenger_is_picked_promoted_and_can_be_rolled_back(client):
    first = rashomon.promote("tone/1")
    assert (first.outcome, champion(client)) == ("promoted", 1)
    assert (rashomon.promote("tone", dry_run=True).outcome, champion(client)) == ("promoted", 1)
    assert decisions(client, 2) == []
    assert (rashomon.promote("tone").model, champion(client)) == ("tone/2", 2)
    (record,) = decisions(client, 2)
    assert (record["champion"], record["evidence"]["verdict"]) == ("tone/1", "better")
    assert record["times_gated_before"] == first.times_gated_before + 1
    assert f"{record['run_id']}/artifacts/report.html" in record["report"]
    listed = rashomon.list_models("tone").versions
    assert [(entry.aliases, entry.seeds) for entry in listed[:3]] == [([], 5), (["champion"], 5), ([], 1)]

    assert (rashomon.rollback("tone").outcome, champion(client)) == ("rolled back", 1)
    assert rashomon.promote("tone", dry_run=True).model != "tone/2"
    with pytest.raises(UserError, match="no earlier champion"):
        rashomon.rollback("tone")


def test_a_worse_challenger_is_refused_with_exit_3_and_the_refusal_is_recorded(client):
    rashomon.promote("tone/2")
    assert cli.main(["promote", "tone/1"]) == 3
    assert ([record["outcome"] for record in decisions(client, 1)], champion(client)) == (["refused"], 2)


@pytest.mark.parametrize(
    ("number", "policy", "reason"),
    [(3, Policy(), "seed"), (4, Policy(), "for every example"), (1, Policy(floors={"f1": 0.99}), "0.99")],
)
def test_a_first_champion_needs_seeds_floors_and_not_to_have_collapsed(client, number, policy, reason):
    decision = rashomon.promote(f"tone/{number}", policy=policy)
    assert (decision.outcome, champion(client)) == ("refused", 0)
    assert reason in " ".join(decision.reasons)


def test_a_policy_named_after_the_model_applies_by_itself(client):
    Path("registry").mkdir(exist_ok=True)
    (policy := Path("registry/tone.yaml")).write_text("min_seeds: 1\n")
    try:
        assert rashomon.promote("tone/3").outcome == "promoted"
    finally:
        policy.unlink()


def test_an_override_demands_a_reason_and_records_it(client):
    with pytest.raises(UserError, match="needs a reason"):
        rashomon.promote("tone/3", override=" ")
    assert (rashomon.promote("tone/3", override="deadline").outcome, champion(client)) == ("overridden", 3)
    assert decisions(client, 3)[0]["reasons"][0] == "Override: deadline"


def test_a_champion_that_changed_during_the_comparison_is_not_overwritten(client, monkeypatch):
    rashomon.promote("tone/1")
    judge = promotion.judge
    monkeypatch.setattr(
        promotion,
        "judge",
        lambda *given: client.set_registered_model_alias("tone", "champion", "3") or judge(*given),
    )
    assert (rashomon.promote("tone/2").outcome, champion(client)) == ("refused", 3)


def test_too_few_shared_held_out_rows_are_a_refusal(client):
    rashomon.promote("tone/1")
    other = rashomon.train(
        "recipe.yaml", seeds=5, register="tone", overrides=PERSONAL | {"data.split_seed": 1}
    )
    try:
        assert (rashomon.promote(other.model).outcome, champion(client)) == ("refused", 1)
        assert rashomon.compare("tone/1", other.model).comparison.mismatches
    finally:
        client.delete_model_version(*other.model.split("/"))


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("tune/1", "Did you mean 'tone'"),
        ("tone/9", "no version 9"),
        ("tone@best", "no @best"),
        ("tone", "NAME/3"),
        ("x' or '1/1", "cannot name"),
    ],
)
def test_an_unknown_version_is_exit_2_with_the_cure(trained, capsys, reference, message):
    assert cli.main(["compare", "tone/1", reference]) == 2
    assert message in capsys.readouterr().err


def test_a_challenger_that_trained_on_the_test_rows_is_refused(client, trained):
    rashomon.promote("tone/1")
    run_id, paths = client.get_model_version("tone", "1").run_id, {}
    for split in ("test", "validation", "train"):
        table = trained.table(run_id, f"examples/{split}.parquet")
        table["label"] = table.filter(like="gold:").idxmax(axis=1).str.removeprefix("gold:")
        leaked = [pd.read_csv("test.csv")] if split == "train" else []
        paths[split] = f"{split}.csv"
        pd.concat([table[["text", "annotator", "label"]], *leaked]).to_csv(paths[split], index=False)
    cheat = rashomon.train("recipe.yaml", seeds=5, register="tone", overrides=PERSONAL | {"data.path": paths})
    try:
        (reason,) = rashomon.promote(cheat.model).reasons
        assert (f"{cheat.model} trained on" in reason, champion(client)) == (True, 1)
    finally:
        client.delete_model_version(*cheat.model.split("/"))


def test_a_version_that_has_lost_does_not_block_the_others(client):
    rashomon.promote("tone/1")
    assert rashomon.promote("tone", policy=Policy(min_gain=0.9)).model == "tone/2"
    assert rashomon.promote("tone", dry_run=True).model != "tone/2"
