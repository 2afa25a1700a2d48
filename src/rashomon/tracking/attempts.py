"""A command's hold on a run: starting it or taking it up again, keeping it alive, and ending it."""

import logging
import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil
from mlflow.exceptions import MlflowException
from requests import HTTPError

import rashomon
from rashomon.spec.errors import LostError, UserError
from rashomon.spec.state import machine_lock
from rashomon.tracking.outages import OutageError, cause_of, stop_waiting
from rashomon.tracking.runs import NAME, Run, RunState, find_runs, state_of
from rashomon.tracking.store import READ_ONLY_CURE, Store

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 10.0
SURELY_DEAD_SECONDS = 900
LIBRARIES = ("torch", "transformers", "mlflow", "numpy", "optuna", "pingouin")


@contextmanager
def attempt(
    store: Store, kind: str, name: str, key: str | None = None, parent: Run | None = None
) -> Iterator[Run]:
    """The run of this `key` that was left unfinished, or else a new one. A finished sweep also goes on."""
    with _plain_errors(store):
        run = _begin(store, kind, name, key, parent)
    stop = threading.Event()
    threading.Thread(target=_beat, args=(run, stop), daemon=True).start()
    try:
        with ending(run):
            yield run
    finally:
        stop.set()


def _begin(store: Store, kind: str, name: str, key: str | None, parent: Run | None) -> Run:
    tags: dict[str, Any] = {"kind": kind, "key": key, "parent": parent.id if parent else None}
    tags |= {"process": _process(), **_provenance()}
    # The run that `mlflow run` made belongs to the command itself, not to its parts.
    is_part = parent is not None or kind == "pilot"
    launcher_id = None if is_part else os.environ.pop("MLFLOW_RUN_ID", None)
    if key is None:
        settle_abandoned(store, kind)
    with machine_lock(store.uri, "attempt", key or ""):
        unfinished = _unfinished(store, kind, key) if key else None
        tags["heartbeat"] = time.time()
        if unfinished:
            run = unfinished.run
            _take_up(unfinished, launcher_id)
        elif launcher_id:
            run = Run.get(store, launcher_id)
            run.rename(name)
        else:
            # In one call, so that a kill cannot leave a run that no later command recognises.
            return Run.create(store, name=name, **tags)
        run.tag(**tags)
        return run


def _take_up(unfinished: RunState, launcher_id: str | None) -> None:
    """The run keeps its name and description, which the user may have changed."""
    run = unfinished.run
    name = unfinished.tags.get(NAME, "")
    log.info("Continuing %s (run %s).", name, run.id)
    settle(run)
    run.remove_partial_uploads()
    run.set_status("RUNNING")
    if "error" in unfinished.tags:
        run.store.client.delete_tag(run.id, "rashomon.error")
    if launcher_id:
        launcher = Run.get(run.store, launcher_id)
        launcher.rename(f"resumed {name}")
        launcher.describe(f"This command continued [an earlier run]({run.link()}), which holds the results.")
        launcher.tag(continued=run.id)


def _unfinished(store: Store, kind: str, key: str) -> RunState | None:
    for found in reversed(find_runs(store, kind=kind, key=key)):
        if (found.status != "FINISHED" or kind == "sweep") and not _is_alive(found):
            return found
    return None


@contextmanager
def ending(run: Run) -> Iterator[None]:
    """Ends the run, and any below it that are still running, by how the block ends."""
    try:
        with _plain_errors(run.store):
            yield
            settle(run)
            run.set_status("FINISHED")
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt | OutageError):
            stop_waiting()
        # The run may be deleted, or the store down. The error to report is still the first.
        with suppress(MlflowException, OutageError):
            settle(run)
            if isinstance(error, Exception):
                run.tag(error=error)
            run.set_status("FAILED" if isinstance(error, Exception) else "KILLED")
        raise


@contextmanager
def _plain_errors(store: Store) -> Iterator[None]:
    """Gives the store's refusals that a user can mend a message, in place of a traceback."""
    try:
        yield
    except (MlflowException, HTTPError) as error:
        cause = cause_of(error)
        if re.search(r"must be in (the )?'active'|Run with id=\w+ not found", cause):
            raise LostError(
                f"A run was deleted while this command was working on it. MLflow says: {cause}\n"
                "Run the same command to do the lost work again."
            ) from None
        if "readonly database" in cause:
            raise UserError(f"The store {store.uri} or its folder is read-only. {READ_ONLY_CURE}") from None
        if re.search("PERMISSION_DENIED|error code 403|403 Client Error", cause):
            raise UserError(
                f"The store refused: {cause}\nAsk for permission to edit this experiment and model, "
                "or set MLFLOW_EXPERIMENT_NAME to an experiment of your own."
            ) from None
        raise


def settle(run: Run, seed: int | None = None) -> None:
    """End the runs below this one that nobody is working on any more."""
    for child in find_runs(run.store, "RUNNING", parent=run.id, seed=seed):
        _end_as_killed(child.run)


def settle_abandoned(store: Store, kind: str) -> None:
    """End the runs whose process on this machine has died, for a kind that no command takes up again."""
    for found in find_runs(store, "RUNNING", kind=kind):
        if _host(found) == socket.gethostname() and not _is_alive(found):
            _end_as_killed(found.run)


def _end_as_killed(run: Run) -> None:
    settle(run)
    run.remove_partial_uploads()
    run.set_status("KILLED")


def _host(found: RunState) -> str:
    return found.tags.get("process", "").partition(" ")[0]


def _beat(run: Run, stop: threading.Event) -> None:
    while not stop.wait(HEARTBEAT_SECONDS):
        with suppress(Exception):  # The work itself reports a store that stays down.
            run.tag(heartbeat=time.time())


def _process(pid: int | None = None) -> str:
    """Unlike a bare process id, this is not used again."""
    process = psutil.Process(pid)
    if process.status() == psutil.STATUS_ZOMBIE:
        raise psutil.ZombieProcess(process.pid)
    return f"{socket.gethostname()} {process.pid} {process.create_time() - psutil.boot_time():.1f}"


def _is_alive(found: RunState) -> bool:
    if found.status != "RUNNING":
        return False
    host, pid, _ = found.tags["process"].split()
    if host == socket.gethostname():
        with suppress(psutil.Error):
            return _process(int(pid)) == found.tags["process"]
        return False
    # Clocks differ between machines, so watch whether a recent heartbeat goes on.
    if time.time() - float(found.tags["heartbeat"]) > SURELY_DEAD_SECONDS:
        return False
    log.info("Waiting to see whether run %s is still alive on %s.", found.run.id, host)
    time.sleep(3 * HEARTBEAT_SECONDS)
    now = state_of(found.run.store, found.run.id)
    return now is not None and now.tags["heartbeat"] != found.tags["heartbeat"]


def _provenance() -> dict[str, str]:
    tags = {"version": rashomon.__version__, "version.python": sys.version.split()[0]}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            tags[f"version.{library}"] = version(library)
    project = Path(rashomon.__file__).parents[2]
    if (project / "MLproject").exists():  # Not an installed copy inside some other repository.
        # The whole hash and never a tag's name, with "-dirty" after it if files were changed.
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        with suppress(OSError, subprocess.CalledProcessError):
            commit = subprocess.check_output(command, cwd=project, text=True, stderr=subprocess.DEVNULL)
            tags["commit"] = commit.strip()
    return tags
