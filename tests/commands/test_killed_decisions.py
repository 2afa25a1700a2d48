"""`promote` and `rollback`, killed at each of their writes to the store and then run again."""

import itertools
import json
import multiprocessing
import os
import signal

import pytest
from mlflow.tracking._model_registry.client import ModelRegistryClient
from registered import LENIENT, Snapshot, champion, crown, decisions, outcomes, train_versions
from sqlalchemy import Engine, event

import rashomon
from rashomon.comparison import gate
from rashomon.execution import promotion
from rashomon.spec.policy import Policy
from rashomon.tracking import registry
from rashomon.tracking.formats import read_group
from rashomon.tracking.store import open_store


@pytest.fixture(scope="module")
def snapshot(shared_workspace, tmp_path_factory):
    """Four versions of one group, of which the first two have been champions."""
    train_versions(1)
    first = shared_workspace.client.get_model_version("tone", 1)
    for _ in range(3):
        shared_workspace.client.create_model_version(
            "tone", first.source, first.run_id, first.tags, description=first.description
        )
    crown(1, 2)
    return Snapshot(shared_workspace, tmp_path_factory.mktemp("snapshot"))


@pytest.fixture
def store(snapshot, monkeypatch):
    """The comparison and its report would take most of the time, and write nothing to the registry."""
    group = read_group(registry.resolve(open_store(), "tone/1").run, "tone/1")
    comparison = gate.compare_groups(group, group, maps=False)
    monkeypatch.setattr(gate, "compare_groups", lambda *_, **__: comparison)
    monkeypatch.setattr(promotion, "log_comparison", lambda *_: None)
    return snapshot.restore_database()


def stopped_before_write(number, command, stop):
    """Runs the command in a copy of this process. False if it has fewer writes, and so came to its end."""

    def run():
        writes = itertools.count()

        def count(connection, cursor, statement, *_):
            # A transaction is all or nothing, so only its first write counts.
            if statement.startswith(("INSERT", "UPDATE", "DELETE")) and not connection.info.get("writing"):
                if next(writes) == number:
                    stop()
                connection.info["writing"] = True

        event.listen(Engine, "before_cursor_execute", count)
        event.listen(Engine, "commit", lambda connection: connection.info.pop("writing", None))
        try:
            command()
        except KeyboardInterrupt:
            kill()

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def interrupt():
    raise KeyboardInterrupt


def state(store, decision):
    """All that an unbroken run leaves, without its ids and times."""
    history = json.loads(store.client.get_registered_model("tone").tags["rashomon.former_champions"])
    runs = [*store.runs("promotion"), *store.runs("rollback")]
    finished = [run for run in runs if run.info.status == "FINISHED"]
    assert decision.run_id == finished[-1].info.run_id
    assert json.loads(store.artifact(decision.run_id, "decision.json").read_text())["model"] == decision.model
    return {
        "answer": (decision.outcome, decision.model, list(decision.reasons), decision.times_gated_before),
        "champion": champion(store.client),
        "history": (history["versions"], "pending" in history),
        "records": [outcomes(store.client, number) for number in (1, 2, 3, 4)],
        "pages": [
            store.client.get_model_version("tone", number).description.split(" on ")[0]
            for number in (1, 2, 3, 4)
        ],
        "listing": rashomon.list_models(),
        "runs": [(run.data.tags["rashomon.outcome"], "rashomon.gated" in run.data.tags) for run in finished],
        "unfinished": len(runs) - len(finished) + len(store.runs(status="RUNNING")),
    }


COMMANDS = {
    "the best": lambda: rashomon.promote("tone", policy=LENIENT, override="a test"),
    "a named version": lambda: rashomon.promote("tone/4", override="a test"),
    "a refusal": lambda: rashomon.promote("tone"),
    "a rollback": lambda: rashomon.rollback("tone"),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stop"),
    [*((name, kill) for name in COMMANDS), ("the best", interrupt), ("a rollback", interrupt)],
)
def test_stopped_at_any_write_and_run_again_it_ends_as_an_unbroken_run_does(snapshot, store, name, stop):
    command = COMMANDS[name]
    unbroken = state(store, command())
    assert unbroken["unfinished"] == 0
    champions_left = set()
    for write in itertools.count():
        snapshot.restore_database()
        if not stopped_before_write(write, command, stop):
            break
        champions_left.add(champion(store.client))
        assert state(store, command()) == unbroken, f"stopped before write {write}"
    assert champions_left == {2, unbroken["champion"]}


def stop_once_the_alias_has_moved(command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ModelRegistryClient, "set_model_version_tag", lambda *_: interrupt())
        with pytest.raises(KeyboardInterrupt):
            command()


def test_another_command_completes_a_stopped_move_and_a_late_rerun_is_a_new_command(store, monkeypatch):
    stop_once_the_alias_has_moved(COMMANDS["a rollback"], monkeypatch)
    crown(3)
    assert outcomes(store.client, 2) == ["overridden", "rolled back"]
    assert (rashomon.rollback("tone").model, champion(store.client)) == ("tone/3", 1)
    assert [run.info.status for run in store.runs("rollback")] == ["FINISHED", "FINISHED"]


@pytest.mark.parametrize("name", ["the best", "a named version"])
def test_a_promotion_that_has_finished_gives_the_same_answer_again(store, name):
    first = COMMANDS[name]()
    before = state(store, first)
    again = COMMANDS[name]()
    assert (again.outcome, again.model, again.run_id) == (first.outcome, first.model, first.run_id)
    assert state(store, first) == before


@pytest.mark.parametrize(("override", "outcome"), [("a test", "overridden"), (None, "refused")])
def test_two_at_once_leave_the_champion_with_one_record(store, monkeypatch, override, outcome):
    judge = promotion.judge

    def overtaken(*given):
        monkeypatch.setattr(promotion, "judge", judge)
        crown(3)
        return judge(*given)

    monkeypatch.setattr(promotion, "judge", overtaken)
    assert rashomon.promote("tone/3", policy=Policy(), override=override).outcome == outcome
    assert (champion(store.client), len(decisions(store.client, 3))) == (3, 1)
    assert rashomon.list_models().versions[2].decision == "overridden"
    assert [rashomon.rollback("tone").model for _ in range(2)] == ["tone/3", "tone/2"]
