"""Does a command that is killed, and then run again, end as an unbroken one does?

python -m benchmarks.kills [--kills 100] [--seed 0]

The kills are dealt in turn to `train --register`, `sweep --register` and `promote`. Half come by the clock,
spread evenly over the time that the unbroken command takes. The clock would seldom hit a step as short as the
move of an alias, so the other half come just before a write to the database, spread evenly over the writes.

Everything is imported once, and each command runs in a fork, on a synthetic corpus with a tiny encoder.
"""

import argparse
import hashlib
import json
import logging
import multiprocessing
import os
import random
import re
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import yaml
from sqlalchemy import Engine, event
from tqdm import tqdm

from benchmarks.synthetic import random_texts, write_encoder
from rashomon import cli
from rashomon.tracking.runs import find_runs
from rashomon.tracking.store import open_store

NAME = "tone"
COMMANDS = {
    "train": ["train", "recipe.yaml", "--register", NAME],
    "sweep": ["sweep", "recipe.yaml", "--trials", "3", "--seeds", "2", "--register", NAME],
    "promote": ["promote", f"{NAME}/2"],
}
TRAIN_FOR_THE_GATE = [*COMMANDS["train"], "--seeds", "5"]  # The fewest that the default policy accepts.
CHAMPION_AND_CHALLENGER = [
    [*TRAIN_FOR_THE_GATE, "--set", "train.learning_rate=1e-7", "--set", "train.head_learning_rate=1e-7"],
    ["promote", f"{NAME}/1", "--override", "a weak first champion"],
    TRAIN_FOR_THE_GATE,
]
LEFTOVERS = (
    "tmp/*",
    "state/checkpoints/*",
    "mlruns/**/weights.safetensors",
    "mlruns/**/.artifact.uploading.*",
)
HUNG_SECONDS = 600
FORK = multiprocessing.get_context("fork")


@dataclass(frozen=True)
class Kill:
    """One of the two is given."""

    after_seconds: float | None = None
    before_write: int | None = None


@dataclass(frozen=True)
class Ended:
    status: int
    seconds: float
    writes: list[str]
    """The first table of each transaction that wrote, or was about to."""


def write_inputs(folder: Path, encoder_folder: Path) -> None:
    """The last word of a text gives its label."""
    words = [f"w{index}" for index in range(60)]
    labels = ["bad", "good"] * 150
    beginnings = random_texts(words, len(labels), mean_tokens=8, most=16)
    texts = [f"{beginning} {label}" for beginning, label in zip(beginnings, labels, strict=True)]
    size = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    recipe = {
        "data": {"path": "texts.csv"},
        "model": {"encoder": write_encoder(encoder_folder, "bert", [*words, "bad", "good"], **size)},
        "train": {"epochs": 3, "batch_size": 16, "learning_rate": 1e-2, "seeds": 3},
    }
    (folder / "tmp").mkdir(parents=True)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(folder / "texts.csv", index=False)
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))


def enter(folder: Path) -> None:
    """The store, the checkpoints and all temporary files are then inside it."""
    os.chdir(folder)
    os.environ["RASHOMON_STATE"] = str(folder / "state")
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder / "tmp")


def run_command(folder: Path, arguments: list[str], kill: Kill | None = None) -> Ended:
    writes = folder / "writes.txt"
    writes.write_text("")

    def command() -> None:
        enter(folder)
        with (folder / "output.txt").open("w") as output:
            os.dup2(output.fileno(), sys.stdout.fileno())
            os.dup2(output.fileno(), sys.stderr.fileno())
        watch_writes(writes, kill.before_write if kill else None)
        sys.exit(cli.main(arguments))

    start = time.monotonic()
    process = FORK.Process(target=command)
    process.start()
    process.join(kill.after_seconds if kill and kill.after_seconds is not None else HUNG_SECONDS)
    process.kill()
    process.join()
    return Ended(process.exitcode, time.monotonic() - start, writes.read_text().split())


def watch_writes(record: Path, fatal: int | None) -> None:
    """Notes each transaction that writes, and dies in place of committing the one numbered `fatal`."""
    tables = []

    @event.listens_for(Engine, "before_cursor_execute")
    def note(connection: Any, cursor: Any, statement: str, *_: object) -> None:
        if write := re.match(r"(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)", statement):
            connection.info.setdefault("written", write[1])

    @event.listens_for(Engine, "commit")
    def count(connection: Any) -> None:
        if table := connection.info.pop("written", None):
            tables.append(table)
            with record.open("a") as file:  # Added to, so that a kill at this moment cannot empty it.
                file.write(f"{table}\n")
            if len(tables) - 1 == fatal:
                os.kill(os.getpid(), signal.SIGKILL)


def in_a_fork(folder: Path, look: Callable[[], Any]) -> Any:
    """This process never opens the store, since its forks would share the connection."""
    answer = folder / "answer.json"

    def work() -> None:
        enter(folder)
        answer.write_text(json.dumps(look()))

    process = FORK.Process(target=work)
    process.start()
    process.join()
    assert process.exitcode == 0, "The store could not be read."
    return json.loads(answer.read_text())


def outcome() -> dict[str, Any]:
    """What a user is left with, less the ids, the times and the runs that were cut short."""
    # Before the store is opened, since opening it tidies up. Torch keeps an empty cache in the same folder.
    leftovers = [str(path) for pattern in LEFTOVERS for path in Path().glob(pattern)]
    leftovers = [path for path in leftovers if "torchinductor" not in path]
    store = open_store()
    runs = find_runs(store)
    # MLflow's own records, since Rashomon's readers would complete what a kill left half done.
    versions = store.client.search_model_versions(order_by=["version_number"])
    model = store.client.get_registered_model(NAME)
    history = json.loads(model.tags.get("rashomon.former_champions", "{}"))
    history.pop("run_id", None)
    results = [run for run in runs if run.status == "FINISHED" and run.tags["kind"] != "promotion"]
    models = Path("mlruns", store.experiment_id, "models")
    weights = models.rglob("*.safetensors")
    return {
        "scores": sorted((run.tags["mlflow.runName"], sorted(run.metrics.items())) for run in results),
        "versions": [(version.version, version.tags["rashomon.served_seed"]) for version in versions],
        "served weights": sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in weights),
        "aliases": model.aliases,
        "history": history,
        "decisions": [_decisions(version.tags) for version in versions],
        "running": [run.tags.get("mlflow.runName") for run in runs if run.status == "RUNNING"],
        "orphan models": len(store.client.search_logged_models([store.experiment_id])) - len(versions),
        "orphan model folders": sum(map(_has_files, models.glob("*"))) - len(versions),
        "leftovers": leftovers,
    }


def _decisions(tags: dict[str, str]) -> list[str | None]:
    """The outcome of each, and then the tag that sums up the last."""
    recorded = [json.loads(tags[key]) for key in sorted(tags) if key.startswith("rashomon.decision.")]
    return [*(decision["outcome"] for decision in recorded), tags.get("rashomon.decision")]


def _has_files(folder: Path) -> bool:
    return any(path.is_file() for path in folder.rglob("*"))


def plan(count: int, unbroken: Ended, rng: random.Random) -> Iterator[Kill]:
    """One kill at random in each of equal stretches, so that no stage of the command is left out."""
    by_clock = count // 2
    for stretch in range(by_clock):
        yield Kill(after_seconds=unbroken.seconds * (stretch + rng.random()) / by_clock)
    by_write = count - by_clock
    for stretch in range(by_write):
        yield Kill(before_write=int(len(unbroken.writes) * (stretch + rng.random()) / by_write))


def reset(folder: Path, start: Path) -> None:
    """Always to the same path, since MLflow records absolute ones."""
    shutil.rmtree(folder)
    shutil.copytree(start, folder)


def kill_repeatedly(folder: Path, start: Path, name: str, count: int, rng: random.Random) -> Counter[str]:
    arguments = COMMANDS[name]
    reset(folder, start)
    unbroken = run_command(folder, arguments)
    assert unbroken.status == 0, (folder / "output.txt").read_text()
    expected = in_a_fork(folder, outcome)
    faults = ("running", "orphan models", "orphan model folders", "leftovers")
    assert not any(expected[key] for key in faults), expected
    print(f"{name}: {unbroken.seconds:.1f} s and {len(unbroken.writes)} writes when unbroken", flush=True)

    tally = Counter[str]()
    for kill in plan(count, unbroken, rng):
        killed = kill_once(folder, start, name, kill)
        again = run_command(folder, arguments)
        found = in_a_fork(folder, outcome)
        differences = {key: found[key] for key in expected if found[key] != expected[key]}
        # Once the alias has moved, `promote` may answer that the version is the champion already.
        if again.status not in (0, cli.REFUSED):
            differences["output"] = (folder / "output.txt").read_text()[-2000:]
        tally["different" if differences else "same"] += 1
        verdict = f"DIFFERENT {differences}" if differences else "same"
        last_write = f"write {len(killed.writes)} {killed.writes[-1:]}"
        print(f"  killed after {killed.seconds:.2f} s, at {last_write}: {verdict}", flush=True)
    return tally


def kill_once(folder: Path, start: Path, name: str, kill: Kill) -> Ended:
    """A kill that comes when the work is done tests nothing, so it is tried again a little earlier."""
    while True:
        reset(folder, start)
        ended = run_command(folder, COMMANDS[name], kill)
        # The last write of `train` marks it as finished, and a finished `train` rightly starts anew.
        was_done = name == "train" and in_a_fork(folder, _has_finished_group)
        if ended.status == -signal.SIGKILL and not was_done:
            return ended
        assert ended.status in (0, -signal.SIGKILL), (folder / "output.txt").read_text()
        if kill.before_write is None:
            kill = Kill(after_seconds=0.9 * ended.seconds)
        else:
            kill = Kill(before_write=kill.before_write - 1)


def _has_finished_group() -> bool:
    """Without `open_store`, which would tidy up in place of the command under test."""
    with closing(sqlite3.connect("mlflow.db")) as database:
        query = "select 1 from runs join tags using (run_uuid) where status = 'FINISHED' and value = 'group'"
        return database.execute(query).fetchone() is not None


def warm_up(folder: Path) -> None:
    """Libraries import much only on first use. A sweep in this process spares each fork that time."""
    enter(folder)
    with (folder / "output.txt").open("w") as output, redirect_stdout(output), redirect_stderr(output):
        status = cli.main(COMMANDS["sweep"])
    for module in ("commands.train", "commands.promote", "reports.comparison"):
        import_module(f"rashomon.{module}")
    assert status == 0, (folder / "output.txt").read_text()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for variable in ("TRACKING_URI", "REGISTRY_URI", "EXPERIMENT_ID", "EXPERIMENT_NAME", "RUN_ID"):
        os.environ.pop(f"MLFLOW_{variable}", None)
    # A fork inherits neither threads nor a GPU.
    os.environ.update(CUDA_VISIBLE_DEVICES="", TOKENIZERS_PARALLELISM="false")
    torch.set_num_threads(1)
    tqdm.monitor_interval = 0
    logging.getLogger("mlflow").setLevel(logging.ERROR)

    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary).resolve()
        work = root / "work"
        write_inputs(work, root / "encoder")
        warm_up(shutil.copytree(work, root / "warm-up"))
        in_a_fork(work, lambda: open_store().uri)
        empty = shutil.copytree(work, root / "empty")
        for arguments in CHAMPION_AND_CHALLENGER:
            assert run_command(work, arguments).status == 0, (work / "output.txt").read_text()
        with_versions = shutil.copytree(work, root / "with versions")

        tally = Counter[str]()
        rng = random.Random(options.seed)
        for turn, name in enumerate(COMMANDS):
            count = len(range(turn, options.kills, len(COMMANDS)))
            tally += kill_repeatedly(work, with_versions if name == "promote" else empty, name, count, rng)
    print(f"{tally['same']} of {tally.total()} killed commands ended as an unbroken one does.")
    return 1 if tally["different"] else 0


if __name__ == "__main__":
    sys.exit(main())
