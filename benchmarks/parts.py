"""A benchmark's parts: each has a process, a log and a result file, so one that fails loses nothing else."""

import json
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import psutil

Result = dict[str, Any]
SPAWN = multiprocessing.get_context("spawn")


class Part:
    """Calls `function`, given as `module:name` so that only the part's own process pays for the import.

    With `takes_turn`, the function gets a `wait_for_turn` to call between getting ready and being timed.
    Deadlines are readings of `time.time()`.
    """

    def __init__(
        self, name: str, out: Path, function: str, *arguments: object, takes_turn: bool = False
    ) -> None:
        self.name = name
        self.file = out / f"{name}.json"
        self.file.unlink(missing_ok=True)
        self._ready = SPAWN.Event()
        self._go = SPAWN.Event()
        turn = (self._ready, self._go) if takes_turn else None
        self._started = time.time()
        self._process = SPAWN.Process(
            target=_work, args=(function, arguments, turn, self.file, self._started)
        )
        self._process.start()

    def wait_until_ready(self, deadline: float) -> None:
        """A part that is late is stopped, since it would disturb those that are timed."""
        while self._process.is_alive() and not self._ready.wait(0.1):
            if time.time() > deadline:
                self.stop()

    def finish(self, deadline: float) -> Result:
        """Gives the part its turn and waits for its result, which has an `error` if it failed."""
        if self._process.is_alive():
            self._go.set()
        self._process.join(max(0, deadline - time.time()))
        self.stop()
        if not self.file.exists():
            self._fail(f"Its process ended with status {self._process.exitcode}.")
        return json.loads(self.file.read_text())

    def stop(self) -> None:
        """Ends the part's process and all that it started."""
        if not self._process.is_alive():
            return
        process = psutil.Process(self._process.pid)
        # The part goes first, or it would report the death of its command as the failure.
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self._process.join()
        if not self.file.exists():
            self._fail(f"It was stopped at its time limit, after {time.time() - self._started:.0f} s.")

    def _fail(self, reason: str) -> None:
        self.file.write_text(json.dumps({"error": reason}))


def run_command(folder: Path, *command: str) -> Result:
    """A part that runs `python -m COMMAND` in `folder`."""
    subprocess.run([sys.executable, "-m", *command], cwd=folder, check=True)
    return {}


def results_table(results: dict[str, Result], unit: str, ours: str) -> str:
    """A row for each contender, with its time relative to Rashomon's, then where each job's time went."""
    import pandas as pd

    columns = [unit, "relative time", "GB a seed", "seeds", "test f1", "deviation", "path", "error"]
    table = pd.DataFrame(list(results.values()), list(results)).reindex(columns=columns)
    table[unit] = table[unit].where(table["error"].isna())
    table["relative time"] = table[unit] / table.loc[ours, unit]
    lines = [table.dropna(axis="columns", how="all").round(3).to_string(na_rep="")]
    for name, result in results.items():
        if "phases" in result:
            phases = {"imports": result["s"] - sum(result["phases"].values()), **result["phases"]}
            lines.append(f"{name}: " + ", ".join(f"{phase} {s:.1f} s" for phase, s in phases.items()))
    return "\n".join(lines)


def _work(
    function: str, arguments: tuple[object, ...], turn: tuple[Event, Event] | None, file: Path, started: float
) -> None:
    with file.with_suffix(".log").open("w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())

    def wait_for_turn() -> None:
        assert turn is not None
        ready, go = turn
        print(f"Ready after {time.time() - started:.0f} s.", flush=True)
        ready.set()
        go.wait()

    try:
        call: Callable[..., Result] = pkgutil.resolve_name(function)
        result = call(*arguments, wait_for_turn) if turn else call(*arguments)
    except Exception as error:
        traceback.print_exc()
        result = {"error": repr(error)[:300]}
    unfinished = file.with_suffix(".partial")
    unfinished.write_text(json.dumps({"s": time.time() - started, **result}, indent=1))
    unfinished.replace(file)
