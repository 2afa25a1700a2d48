"""Ctrl-C at the store's worst moments."""

import signal
import sqlite3
import threading
from contextlib import closing

import pytest
from sqlalchemy import Engine, event

from rashomon.tracking import outages
from rashomon.tracking.attempts import attempt
from rashomon.tracking.runs import Run, find_runs
from rashomon.tracking.store import open_store


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def test_ctrl_c_during_a_read_leaves_the_database_unlocked_and_the_run_killed(workspace):
    store = open_store()
    for name in "abc":
        Run.create(store, name=name)
    pressed = []

    def with_rows_still_unread(connection, cursor, statement, *_):
        if "FROM runs" in statement and not pressed:
            pressed.append(cursor)  # As a traceback holds on to it.
            press_ctrl_c()
            threading.Event().wait(0.1)

    with pytest.raises(KeyboardInterrupt), attempt(store, "group", "a", "key"):
        event.listen(Engine, "after_cursor_execute", with_rows_still_unread)
        try:
            find_runs(store)
        finally:
            event.remove(Engine, "after_cursor_execute", with_rows_still_unread)
    with closing(sqlite3.connect("mlflow.db", timeout=0)) as someone_else:
        someone_else.execute("begin exclusive")
    assert [run.info.status for run in workspace.runs("group")] == ["KILLED"]


def test_after_ctrl_c_a_locked_store_is_given_up_and_the_next_command_goes_on(workspace, monkeypatch):
    monkeypatch.setattr(outages, "HURRIED_SECONDS", 0.1)
    with (
        closing(sqlite3.connect("mlflow.db")) as someone_else,
        pytest.raises(KeyboardInterrupt),
        attempt(open_store(), "group", "a", "key"),
    ):
        someone_else.execute("begin exclusive")
        raise KeyboardInterrupt
    with attempt(open_store(), "group", "b", "other key"):
        pass
    assert [run.info.status for run in workspace.runs("group")] == ["RUNNING", "FINISHED"]


def test_a_killed_run_that_no_command_takes_up_is_ended_by_the_next_of_its_kind(workspace):
    store = open_store()
    with attempt(store, "promotion", "alive") as alive:
        host, pid, _ = workspace.client.get_run(alive.id).data.tags["rashomon.process"].split()
        Run.create(store, kind="promotion", name="dead", process=f"{host} {pid} 0.0")
        Run.create(store, kind="promotion", name="far away", process="elsewhere 1 1.0")
        with attempt(store, "promotion", "next"):
            statuses = {run.info.run_name: run.info.status for run in workspace.runs()}
    assert statuses == {"alive": "RUNNING", "dead": "KILLED", "far away": "RUNNING", "next": "RUNNING"}
