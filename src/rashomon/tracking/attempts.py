"""A command's hold on a run: starting it or taking it up again, keeping it alive, and ending it."""

import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

import rashomon
from rashomon.tracking.runs import Found, Run, find_runs
from rashomon.tracking.store import Store, machine_lock

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 10.0
SURELY_DEAD_SECONDS = 900
LIBRARIES = ("torch", "transformers", "mlflow", "numpy", "optuna", "pingouin")


@contextmanager
def attempt(
    store: Store, kind: str, name: str, key: str | None = None, parent: Run | None = None
) -> Iterator[Run]:
    """The run of this `key` that was left unfinished, or else a new one. A finished sweep also goes on."""
    tags = {"kind": kind, "name": name, "key": key, "parent": parent and parent.id, "process": _process()}
    # The run that `mlflow run` made belongs to the command itself, not to its parts.
    given = None if parent or kind == "pilot" else os.environ.pop("MLFLOW_RUN_ID", None)
    with machine_lock(store.uri, "attempt", key or ""):
        earlier = find_runs(store, kind=kind, key=key) if key else []
        unfinished = [found for found in earlier if found.status != "FINISHED" or kind == "sweep"]
        if run := next((found.run for found in reversed(unfinished) if not _is_alive(found)), None):
            log.info("Continuing %s (run %s).", name, run.id)
            settle(run)
            run.set_status("RUNNING")
            if given:
                pointer = f"Continued run [{run.id}]({store.link(run.id, '')}), which holds the results."
                Run.get(store, given).tag(name=f"{name} (resumed)", description=pointer, continued=run.id)
        else:
            run = Run.get(store, given) if given else Run.create(store, name=name)
        run.tag(**tags, heartbeat=time.time(), **_provenance())
    stop = threading.Event()
    threading.Thread(target=_beat, args=(run, stop), daemon=True).start()
    try:
        with ending(run):
            try:
                yield run
            finally:
                settle(run)
    finally:
        stop.set()


@contextmanager
def ending(run: Run) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        run.tag(error=error)
        run.set_status("FAILED")
        raise
    except BaseException:
        run.set_status("KILLED")
        raise
    run.set_status("FINISHED")


def settle(run: Run, seed: int | None = None) -> None:
    """End the runs below this one that nobody is working on any more."""
    for child in find_runs(run.store, "RUNNING", parent=run.id, seed=seed):
        settle(child.run)
        child.run.set_status("KILLED")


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


def _is_alive(found: Found) -> bool:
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
    now = find_runs(found.run.store, key=found.tags["key"])
    return any(f.run.id == found.run.id and f.tags["heartbeat"] != found.tags["heartbeat"] for f in now)


def _provenance() -> dict[str, str]:
    tags = {"version": rashomon.__version__, "version.python": sys.version.split()[0]}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            tags[f"version.{library}"] = version(library)
    project = Path(rashomon.__file__).parents[2]
    if (project / "MLproject").exists():  # Not an installed copy inside some other repository.
        with suppress(OSError, subprocess.CalledProcessError):
            command = [
                "git",
                "-C",
                str(project),
                "describe",
                "--always",
                "--dirty",
                "--abbrev=40",
                "--exclude=*",
            ]
            tags["commit"] = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    return tags
