"""The registry's commands in a store that has been tidied. Only what needs the lost part may fail."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from registered import LENIENT, Snapshot, champion, crown, decisions, outcomes, train_versions
from sqlalchemy import Engine, event
from sqlalchemy.orm import Mapper
from tidying import collect_garbage

import rashomon
from rashomon import cli
from rashomon.execution import comparison_runs, promotion
from rashomon.spec.errors import LostError, UserError
from rashomon.spec.policy import Policy
from rashomon.tracking import registry
from rashomon.tracking.store import local_path, open_store


@pytest.fixture(scope="module")
def snapshot(shared_workspace, tmp_path_factory):
    """tone/2 has replaced tone/1 as champion. tone/3 and tone/4 have never been gated."""
    train_versions(4)
    crown(1, 2)
    pd.read_csv("ratings.csv").head(20).to_csv("few.csv", index=False)
    return Snapshot(shared_workspace, tmp_path_factory.mktemp("snapshot"))


@pytest.fixture
def store(snapshot, monkeypatch):
    """Drawing reports would take most of the time, and has its own tests."""
    monkeypatch.setattr(promotion, "log_comparison", lambda *_: None)
    monkeypatch.setattr(comparison_runs, "write_comparison", lambda *_: [])
    return snapshot.restore()


def group_of(store, number):
    return store.client.get_model_version("tone", number).run_id


def seed_of(store, number):
    return json.loads(store.artifact(group_of(store, number), "group.json").read_text())["seeds"][1]["run_id"]


def model_of(store, number):
    return store.client.get_model_version("tone", number).tags["rashomon.model_id"]


def model_file(store, number, path):
    location = store.client.get_logged_model(model_of(store, number)).artifact_location
    return local_path(location) / "artifacts/classifier" / path


def foreign_version(store):
    return int(store.client.create_model_version("tone", str(store.folder / "theirs")).version)


DELETIONS = {
    "group": lambda store, n: store.client.delete_run(group_of(store, n)),
    "seed": lambda store, n: store.client.delete_run(seed_of(store, n)),
    "logged model": lambda store, n: store.client.delete_logged_model(model_of(store, n)),
    "version": lambda store, n: store.client.delete_model_version("tone", n),
    "promotions": lambda store, n: [store.client.delete_run(r.info.run_id) for r in store.runs("promotion")],
    "manifest": lambda store, n: store.artifact(group_of(store, n), "group.json").unlink(),
    "examples": lambda store, n: store.artifact(group_of(store, n), "examples/test.parquet").unlink(),
    "predictions": lambda store, n: shutil.rmtree(store.artifact(seed_of(store, n), "predictions")),
    "dynamics": lambda store, n: shutil.rmtree(store.artifact(seed_of(store, n), "dynamics")),
    "one epoch": lambda store, n: store.artifact(seed_of(store, n), "dynamics/epoch_1.parquet").unlink(),
    "classifier": lambda store, n: shutil.rmtree(model_file(store, n, "")),
    "weights": lambda store, n: model_file(store, n, "encoder/model.safetensors").unlink(),
}
# What each case takes from a version. `mlflow gc` spares a logged model that a version uses.
LOSSES = {
    "group": set(),
    "group, purged": {"scores"},
    "seed": set(),
    "seed, purged": {"scores"},
    "logged model": set(),
    "logged model, purged": set(),
    "promotions, purged": set(),
    "manifest": {"scores"},
    "examples": {"scores"},
    "predictions": {"scores"},
    "dynamics": {"maps"},
    "one epoch": {"maps"},
    "classifier": {"model"},
    "weights": {"model"},
}
each_loss = pytest.mark.parametrize("case", LOSSES)


def tidy(store, case, number):
    DELETIONS[case.removesuffix(", purged")](store, number)
    if case.endswith("purged"):
        collect_garbage(store)


@contextmanager
def lost_if(condition, model):
    if condition:
        with pytest.raises(LostError, match=model):
            yield
    else:
        yield


def listed():
    return {entry.model: list(entry.aliases) for entry in rashomon.list_models().versions}


def pick():
    return rashomon.promote("tone", policy=LENIENT, dry_run=True).model


@each_loss
def test_a_former_champions_loss_costs_only_what_needs_it(store, case):
    tidy(store, case, 1)
    losses = LOSSES[case]

    assert listed() == {"tone/1": [], "tone/2": ["champion"], "tone/3": [], "tone/4": []}
    assert rashomon.predict("tone@champion", "few.csv", out="healthy.csv").model == "tone/2"
    assert rashomon.compare("tone/2", "tone/3").comparison.maps is not None
    assert pick() in ("tone/3", "tone/4")

    with lost_if("model" in losses, "tone/1"):
        rashomon.predict("tone/1", "few.csv", out="tidied.csv")
        assert len(pd.read_csv("tidied.csv")) == 20
    with lost_if("scores" in losses, "tone/1"):
        comparison = rashomon.compare("tone/1", "tone/2").comparison
        assert comparison.metrics["f1"].difference == decisions(store.client, 2)[0]["evidence"]["difference"]
        assert (comparison.maps is None) == ("maps" in losses)
    if "model" in losses:
        with pytest.raises(UserError, match=r"no earlier champion.*tone/1"):
            rashomon.rollback("tone")
        assert champion(store.client) == 2
    else:
        assert (rashomon.rollback("tone").outcome, champion(store.client)) == ("rolled back", 1)


@each_loss
def test_a_champion_with_a_loss_can_be_replaced(store, case):
    tidy(store, case, 2)
    with lost_if("scores" in LOSSES[case], r"(?s)tone/2.*--override"):
        assert "verdict" in rashomon.promote("tone/3", policy=LENIENT, dry_run=True).evidence
    assert (rashomon.promote("tone/3", override="tidied").outcome, champion(store.client)) == (
        "overridden",
        3,
    )
    assert outcomes(store.client, 3) == ["overridden"]


@each_loss
def test_a_challenger_is_picked_only_if_it_is_whole_and_promoted_only_if_it_can_be_served(store, case):
    means = {entry.model: entry.metrics["validation/f1"] for entry in rashomon.list_models().versions[2:]}
    best, second = sorted(means, key=means.get, reverse=True)
    tidy(store, case, int(best[-1]))
    is_retired = case == "group" or LOSSES[case] & {"scores", "model"}
    assert pick() == (second if is_retired else best)
    with lost_if("model" in LOSSES[case], best):
        rashomon.promote(best, override="tidied")
    assert champion(store.client) == (2 if "model" in LOSSES[case] else int(best[-1]))


@pytest.mark.parametrize("case", ["version", "version, purged"])
def test_a_deleted_version_is_named_in_a_message_and_passed_over(store, capsys, case):
    crown(3)
    tidy(store, case, 2)
    assert listed() == {"tone/1": [], "tone/3": ["champion"], "tone/4": []}
    for command in ("compare tone/1 tone/2", "promote tone/2", "predict tone/2 few.csv --out none.csv"):
        assert cli.main(command.split()) == 2
        assert "tone has no version 2" in capsys.readouterr().err
    assert pick() == "tone/4"
    assert rashomon.rollback("tone").reasons == ["tone/1 is the champion again.", "tone/2 has been deleted."]


def test_deleting_the_champions_version_leaves_the_one_before_to_restore(store):
    tidy(store, "version", 2)
    decision = rashomon.rollback("tone")
    assert (decision.outcome, decision.model, champion(store.client)) == ("restored", "tone/1", 1)


def test_rollback_undoes_a_move_by_hand_before_it_goes_further_back(store):
    store.client.set_registered_model_alias("tone", "champion", "3")
    decision = rashomon.rollback("tone", reason="It is rude.")
    assert (decision.model, champion(store.client)) == ("tone/3", 2)
    assert decision.reasons == ["tone/2 is the champion again.", "Reason: It is rude."]
    assert decisions(store.client, 2)[-1]["reasons"] == decisions(store.client, 3)[-1]["reasons"]
    assert (outcomes(store.client, 2)[-1], outcomes(store.client, 3)) == ("restored", ["rolled back"])
    assert [run.info.run_id for run in store.runs("rollback", "FINISHED")] == [decision.run_id]
    assert (rashomon.rollback("tone").model, champion(store.client)) == ("tone/2", 1)


@pytest.mark.parametrize("history", [None, '{"format": 1, "versions": [1]}'], ids=["now", "as released"])
def test_rollback_reports_nothing_where_a_hand_has_already_gone_back(store, history):
    if history:
        store.client.set_registered_model_tag("tone", "rashomon.former_champions", history)
    store.client.set_registered_model_alias("tone", "champion", "1")
    with pytest.raises(UserError, match="no earlier champion"):
        rashomon.rollback("tone")
    assert (champion(store.client), outcomes(store.client, 1)) == (1, ["overridden"])


def test_a_champion_that_was_chosen_by_hand_takes_its_place_in_the_history(store):
    store.client.set_registered_model_alias("tone", "champion", "3")
    crown(4)
    assert [rashomon.rollback("tone").model for _ in range(3)] == ["tone/4", "tone/3", "tone/2"]


def test_someone_elses_version_as_champion_is_listed_overridden_and_rolled_back(store):
    theirs = foreign_version(store)
    store.client.set_registered_model_alias("tone", "champion", theirs)
    assert listed()["tone/5"] == ["champion"]
    assert rashomon.predict("tone/latest", "few.csv", out="latest.csv").model == "tone/4"
    assert rashomon.compare("tone/1", "tone/2").comparison.metrics
    with pytest.raises(UserError, match="tone/5 was not registered by Rashomon"):
        rashomon.predict("tone@champion", "few.csv", out="none.csv")
    with pytest.raises(LostError, match=r"(?s)tone/5 was not registered by Rashomon.*--override"):
        rashomon.promote("tone")
    crown(3)
    assert (rashomon.rollback("tone").model, champion(store.client)) == ("tone/3", theirs)
    assert (rashomon.rollback("tone").model, champion(store.client)) == ("tone/5", 2)


def test_a_removed_alias_is_given_back_to_its_last_holder(store):
    store.client.delete_registered_model_alias("tone", "champion")
    assert not any(listed().values())
    with pytest.raises(UserError, match="no @champion"):
        rashomon.compare("tone/1", "tone@champion")
    decision = rashomon.rollback("tone")
    assert (decision.outcome, decision.model, champion(store.client)) == ("restored", "tone/2", 2)


def test_with_no_champion_each_version_is_tried_before_any_is_tried_again(store):
    store.client.delete_registered_model_alias("tone", "champion")
    for key in store.client.get_model_version("tone", 1).tags:
        if key.startswith("rashomon.decision"):
            store.client.delete_model_version_tag("tone", 1, key)
    tried = [rashomon.promote("tone", policy=Policy(floors={"f1": 1})) for _ in range(4)]
    assert {decision.outcome for decision in tried} == {"refused"}
    assert sorted(decision.model for decision in tried) == ["tone/1", "tone/2", "tone/3", "tone/4"]


def test_nothing_is_picked_when_every_group_is_deleted(store):
    store.client.delete_registered_model_alias("tone", "champion")
    for number in (1, 2, 3, 4):
        tidy(store, "group", number)
    with pytest.raises(UserError, match="no version to promote"):
        rashomon.promote("tone", policy=LENIENT)


def count_events(target, name, call):
    events = []

    def note(*_):
        events.append(name)

    event.listen(target, name, note)
    try:
        call()
    finally:
        event.remove(target, name, note)
    return len(events)


def test_more_versions_take_no_more_queries_and_naming_one_loads_no_more_rows(store):
    def name_versions():
        for reference in ("tone/3", "tone/latest", "tone@champion"):
            with registry.resolve(open_store(), reference).classifier() as folder:
                assert Path(folder, "classifier.json").exists()

    def costs():
        return (
            count_events(Engine, "before_cursor_execute", name_versions),
            count_events(Mapper, "load", name_versions),
            count_events(Engine, "before_cursor_execute", rashomon.list_models),
        )

    few = costs()
    last = store.client.get_model_version("tone", 4)
    for _ in range(12):
        store.client.create_model_version("tone", last.source, last.run_id, last.tags)
    assert costs() == few
    assert min(few) > 0
