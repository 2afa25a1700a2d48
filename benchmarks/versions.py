"""What `models`, `predict` and `promote` cost in a store with many versions.

One tiny model is trained on synthetic texts, and its version is copied. Each command is then run in this
process, so that imports are not counted. The figure is the processor time of the fastest of three runs,
on SQLite. There is no champion, so `promote` compares nothing.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from tabulate import tabulate

import rashomon
from benchmarks.kills import NAME, write_inputs
from rashomon.tracking.champions import ALIAS, HISTORY
from rashomon.tracking.store import open_store

REPEATS = 3


def label(version: object) -> None:
    rashomon.predict(f"{NAME}/{version}", "texts.csv", out=f"{time.monotonic_ns()}.csv")


def crown(number: int) -> None:
    """The alias and its history then go, so that the next reading has the same work to do."""
    rashomon.promote(f"{NAME}/{number}", override="A benchmark.")
    client = open_store().registry_client
    client.delete_registered_model_alias(NAME, ALIAS)
    client.delete_registered_model_tag(NAME, HISTORY)


# Each reading is given a new version, since a page that lists earlier decisions takes longer to write.
COMMANDS: dict[str, Callable[[int], object]] = {
    "predict NAME/N": label,
    "predict NAME/latest": lambda _: label("latest"),
    "promote NAME/N --dry-run": lambda number: rashomon.promote(f"{NAME}/{number}", dry_run=True),
    "promote NAME/N, refused": lambda number: rashomon.promote(f"{NAME}/{number}"),
    "promote NAME/N, made champion": lambda number: crown(number - REPEATS),
    "promote NAME --dry-run": lambda _: rashomon.promote(NAME, dry_run=True),
    "models": lambda _: rashomon.list_models(),
}


def grow_to(versions: int) -> None:
    client = open_store().client
    first = client.get_model_version(NAME, "1")
    for _ in range(versions - len(client.search_model_versions())):
        client.create_model_version(
            NAME, first.source, first.run_id, first.tags, description=first.description
        )


def milliseconds(command: Callable[[int], object], newest: int) -> int:
    readings = []
    for repeat in range(REPEATS):
        start = time.process_time()
        command(newest - repeat)
        readings.append(time.process_time() - start)
    return round(1000 * min(readings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", type=int, nargs="+", default=[6, 600], help="at least 6 each")
    sizes = sorted(parser.parse_args().versions)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        write_inputs(Path(folder), Path(folder, "encoder"))
        rashomon.train("recipe.yaml", seeds=1, register=NAME)
        columns: dict[str, list[object]] = {"Milliseconds": list(COMMANDS)}
        for size in sizes:
            grow_to(size)
            columns[f"{size} versions"] = [milliseconds(command, size) for command in COMMANDS.values()]
    print(tabulate(columns, "keys", tablefmt="github"))


if __name__ == "__main__":
    main()
