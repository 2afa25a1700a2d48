"""What `models`, `predict` and `promote` cost in a store with many versions.

One tiny model is trained on synthetic texts, and its version is copied. Each command is then run in this
process, so that imports are not counted. The figure is the processor time of the fastest of three runs,
on SQLite. There is no champion, so `promote` compares nothing.
"""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from tabulate import tabulate

import rashomon
from benchmarks.kills import NAME, write_inputs
from rashomon.tracking.store import open_store

REPEATS = 3
CHAMPIONS = itertools.cycle([3, 4, 5])


def crown_the_next() -> None:
    """A new version each time, so that the model's page changes. The alias then goes, to leave no rival."""
    rashomon.promote(f"{NAME}/{next(CHAMPIONS)}", override="A benchmark.")
    open_store().registry_client.delete_registered_model_alias(NAME, "champion")


COMMANDS: dict[str, Callable[[], object]] = {
    "predict NAME/2": lambda: rashomon.predict(f"{NAME}/2", "texts.csv", out=f"{time.monotonic_ns()}.csv"),
    "predict NAME/latest": lambda: rashomon.predict(
        f"{NAME}/latest", "texts.csv", out=f"{time.monotonic_ns()}.csv"
    ),
    "promote NAME/2 --dry-run": lambda: rashomon.promote(f"{NAME}/2", dry_run=True),
    "promote NAME/2, refused": lambda: rashomon.promote(f"{NAME}/2"),
    "promote NAME/3, made champion": crown_the_next,
    "promote NAME --dry-run": lambda: rashomon.promote(NAME, dry_run=True),
    "models": rashomon.list_models,
}


def grow_to(versions: int) -> None:
    client = open_store().client
    first = client.get_model_version(NAME, "1")
    for _ in range(versions - len(client.search_model_versions())):
        client.create_model_version(
            NAME, first.source, first.run_id, first.tags, description=first.description
        )


def milliseconds(command: Callable[[], object]) -> int:
    readings = []
    for _ in range(REPEATS):
        start = time.process_time()
        command()
        readings.append(time.process_time() - start)
    return round(1000 * min(readings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", type=int, nargs="+", default=[6, 600])
    sizes = sorted(parser.parse_args().versions)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        write_inputs(Path(folder), Path(folder, "encoder"))
        rashomon.train("recipe.yaml", seeds=1, register=NAME)
        columns: dict[str, list[object]] = {"Milliseconds": list(COMMANDS)}
        for size in sizes:
            grow_to(size)
            columns[f"{size} versions"] = [milliseconds(command) for command in COMMANDS.values()]
    print(tabulate(columns, "keys", tablefmt="github"))


if __name__ == "__main__":
    main()
