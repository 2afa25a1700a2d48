"""Whole commands, as users run them, in a scratch store.

python -m benchmarks.commands compare [--examples 30000]
python -m benchmarks.commands workers RECIPE [--set KEY=VALUE]...
python -m benchmarks.commands interfaces RECIPE [--set KEY=VALUE]... [--texts 10000] [--synthetic RATINGS]
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import pandas as pd

import rashomon
from benchmarks import reading
from rashomon.spec.cells import split_parts
from rashomon.spec.recipe import Recipe, load_recipe, parse_overrides

PROJECT = Path(__file__).parents[1]


def run(*command: object, status: int = 0, **environment: str) -> tuple[float, float]:
    """Seconds, and the process's peak memory in GB."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, env=os.environ | environment
        )
        _, code, usage = os.wait4(process.pid, 0)
        log.seek(0)
        assert os.waitstatus_to_exitcode(code) == status, log.read()
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(examples: int) -> None:
    """10 + 10 seeds and 30 epochs of synthetic dynamics, stored as training stores them."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # A child inherits its parent's peak memory.
        pool.map(_store_simulated, [(examples, 0), (examples, 1)])
    for _ in range(2):
        elapsed, peak = run("rashomon", "compare", "simulated/1", "simulated/2", "--out", "out")
        size = Path("out/report.html").stat().st_size / 1e6
        print(f"compare, {examples:,} examples: {elapsed:.1f} s, {peak:.2f} GB, a report of {size:.1f} MB")


def _store_simulated(which: tuple[int, int]) -> None:
    sys.path.append(str(PROJECT / "tests"))
    from simulated import simulated_group

    from rashomon.execution.registration import register_imported
    from rashomon.spec.records import SeedSummary
    from rashomon.tracking import formats
    from rashomon.tracking.runs import Run
    from rashomon.tracking.store import open_store

    group = simulated_group(
        "simulated", examples=which[0], epochs=30, annotators=500, gain=0.1 * which[1], seed=which[1]
    )
    parent, summaries = Run.create(open_store(), name=group.name), []
    formats.log_corpus(parent, group.corpus, "synthetic")
    for seed in group.seeds:
        child = Run.create(parent.store, parent=parent.id)
        for number, dynamics in enumerate(seed.dynamics()):
            formats.log_epoch(child, group.corpus, number, dynamics, {})
        summaries.append(
            SeedSummary(seed.seed, child.id, seed.epochs, {}, {k: list(v) for k, v in seed.curves.items()})
        )
        formats.log_seed(child, group.corpus, summaries[-1], seed.predictions)
    register_imported(
        parent, group.name, formats.log_manifest(parent, group.corpus, {}, summaries), group.corpus
    )


def _distinct_texts(recipe: Recipe, count: int) -> pd.DataFrame:
    """In the recipe's text columns. They are numbered, since repeated texts would cost us nothing."""
    from rashomon.data.corpus import load_corpus

    corpus = load_corpus(recipe.data)
    texts = corpus.splits["train"].rows["text"].sample(count, replace=True, random_state=0)
    rows = [split_parts(f"{number} {text}") for number, text in enumerate(texts)]
    return pd.DataFrame(rows, columns=corpus.text_columns)


def workers() -> None:
    one, two = (
        run("rashomon", "train", "recipe.yaml", "--workers", n, OMP_NUM_THREADS=str(n))[0] for n in (1, 2)
    )
    print(f"one single-thread worker {one:.1f} s, two {two:.1f} s: {one / two:.2f}x")


def interfaces(recipe: Recipe, texts: int) -> None:
    Path("bad.yaml").write_text("data: {pth: x}")
    for name, arguments, status in (("--help", ["--help"], 0), ("a recipe error", ["train", "bad.yaml"], 2)):
        times = [run("rashomon", *arguments, status=status)[0] for _ in range(5)]
        print(f"{name}: {statistics.median(times):.2f} s")
    _distinct_texts(recipe, texts).to_csv("texts.csv", index=False)
    commands = [
        ("check", {"recipe": "recipe.yaml"}, {}),
        ("train", {"recipe": "recipe.yaml"}, {"seeds": 1, "register": "timed"}),
        ("models", {}, {}),
        ("compare", {"a": "timed/1", "b": "timed/2"}, {}),
        ("predict", {"model": "timed/1", "input": "texts.csv"}, {"out": "out.csv"}),
    ]
    print("| Command | `mlflow run` | Command line | Python, once imported |")
    for name, arguments, options in commands:
        parameters = [f"-P{key}={value}" for key, value in (arguments | options).items()]
        project = run("mlflow", "run", PROJECT, "-e", name, "--env-manager", "local", *parameters)[0]
        line = run(
            "rashomon", name, *arguments.values(), *(f"--{key}={value}" for key, value in options.items())
        )[0]
        function = getattr(rashomon, rashomon.COMMANDS[name])
        python = seconds(partial(function, **arguments, **options))
        print(f"| `{name}` | {project:.1f} s | {line:.1f} s | {python:.1f} s |", flush=True)
    _served(_distinct_texts(recipe, 1000))


def _served(texts: pd.DataFrame) -> None:
    import requests

    sys.path.append(str(PROJECT / "tests"))
    from workspace import Workspace, free_port

    port, options = free_port(), ("--env-manager", "local")
    with Workspace(Path.cwd(), "").serving(
        port, "mlflow", "models", "serve", "-m", "models:/timed/1", "--port", port, *options, health="ping"
    ):
        for count in (1, 1000):
            body = {"dataframe_records": texts.head(count).to_dict("records")}
            request = partial(requests.post, f"http://127.0.0.1:{port}/invocations", json=body)
            request().raise_for_status()
            times = [seconds(request) for _ in range(5)]
            print(f"served, {count} texts: {1000 * statistics.median(times):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("compare", "workers", "interfaces"))
    parser.add_argument("recipe", nargs="?")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--examples", type=int, default=30_000)
    parser.add_argument("--texts", type=int, default=10_000, help="how many to predict")
    parser.add_argument("--synthetic", type=int, help="this many ratings, in place of the recipe's data")
    options = parser.parse_args()
    recipe = options.recipe and load_recipe(options.recipe, parse_overrides(options.set))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        run("rashomon", "models")  # Creates the store.
        if options.what == "compare":
            compare(options.examples)
            return
        if options.synthetic:
            reading.write(Path("ratings.csv"), options.synthetic)
            data = {"path": f"{folder}/ratings.csv", "annotator": "annotator"}
            recipe = recipe.replace({"data": data})
        Path("recipe.yaml").write_text(recipe.to_yaml())
        if options.what == "workers":
            workers()
        else:
            interfaces(recipe, options.texts)


if __name__ == "__main__":
    main()
