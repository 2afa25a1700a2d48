"""Rashomon on a GPU: its tests, its commands, and its step and a ten-seed job beside the best Trainer.

python -m benchmarks.gpu              # needs no network, and stops within nine minutes
python -m benchmarks.gpu --rehearse   # the same at a tiny size, for a CPU

Each part leaves NAME.json and NAME.log in --out as it ends. The status is 1 if any part failed.
"""

import argparse
import os
import platform
import signal
import sqlite3
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.parts import Part, Result, results_table

PROJECT = Path(__file__).parents[1]
STAGES = ("tests", "commands", "steps", "job")
# Shares of the whole time limit: for all that comes before the timing, for one step's turn, for our job.
UNTIMED_SHARE = 0.42
TURN_SHARE = 0.06
OUR_JOB_SHARE = 0.2


@dataclass(frozen=True)
class Size:
    trainers: Mapping[str, tuple[str, ...]]
    """Trainer's settings for each workload. The commands and the job use the first workload."""
    batches: int
    seeds_at_once: tuple[int, ...]


FULL = Size(
    trainers={
        "base": ("bf16-graphs-buckets", "bf16-graphs-one-length", "bf16", "tf32"),
        "large": ("bf16-graphs-one-length", "bf16"),
    },
    batches=50,
    seeds_at_once=(1, 4),
)
REHEARSAL = Size(trainers={"tiny": ("traced",)}, batches=3, seeds_at_once=(1,))


class Benchmark:
    def __init__(self, size: Size, epochs: int, out: Path, limit: float, stack: ExitStack) -> None:
        self.size = size
        self.epochs = epochs
        self.out = out
        self.limit = limit
        self.began = time.time()
        self.deadline = self.began + limit
        self.untimed_deadline = self.began + UNTIMED_SHARE * limit
        self.stack = stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.main_workload = next(iter(size.trainers))
        self.results: dict[str, Result] = {}

    def run(self, stages: list[str]) -> None:
        """Tests, commands and compiling overlap. What is timed then has the machine to itself."""
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{self.scratch / 'mlflow.db'}"
        os.environ["RASHOMON_STATE"] = str(self.scratch / "state")
        machine = self.start("machine", "benchmarks.gpu:describe_machine")
        tests = [self.start_tests()] if "tests" in stages else []
        names = list(self.size.trainers) if "steps" in stages else [self.main_workload]
        writers = {name: self.start_workload(name) for name in names}
        store = [self.start_command("store", "rashomon", "models")] if "commands" in stages else []
        self.finish_untimed(machine)
        if self.size is FULL and self.results["machine"].get("device") == "CPU":
            sys.exit("torch finds no GPU here. --rehearse runs a tiny size on the CPU.")

        contenders = []
        for name, writer in writers.items():
            self.finish(writer, self.untimed_deadline)
            if "steps" in stages:
                contenders += self.start_steps(name)
        if "commands" in stages:
            self.finish_untimed(*store)
            self.run_commands()
        self.finish_untimed(*tests)
        for part in contenders:
            part.wait_until_ready(self.untimed_deadline)

        # Ours come last: they ask how much memory is free, and the others have then given theirs back.
        for part in sorted(contenders, key=lambda part: "rashomon" in part.name):
            self.finish(part, time.time() + TURN_SHARE * self.limit)
        if "job" in stages:
            self.run_jobs()

    def start_tests(self) -> Part:
        # Only these files are collected, since others import what a GPU machine may lack, such as a browser.
        files = [str(file) for file in PROJECT.glob("tests/**/test_*.py") if "mark.gpu" in file.read_text()]
        return self.start("tests", "benchmarks.parts:run_command", PROJECT, "pytest", "-m", "gpu", *files)

    def start_workload(self, name: str) -> Part:
        return self.start(
            f"workload-{name}", "benchmarks.workloads:write_workload", name, self.scratch / name, self.epochs
        )

    def start_steps(self, workload: str) -> list[Part]:
        variants = [("trainer", "trainer_step", setting) for setting in self.size.trainers[workload]]
        variants += [("rashomon", "our_step", seeds) for seeds in self.size.seeds_at_once]
        return [
            self.start(
                f"step-{workload}-{contender}-{variant}",
                f"benchmarks.contenders:{function}",
                self.scratch / workload,
                self.size.batches,
                variant,
                takes_turn=True,
            )
            for contender, function, variant in variants
        ]

    def run_commands(self) -> None:
        """These show that the commands work. They share the machine, so their seconds are no benchmark."""
        recipe = f"{self.main_workload}/recipe.yaml"
        texts = f"{self.main_workload}/texts.csv"
        project = ("mlflow", "run", str(PROJECT), "--env-manager=local")
        train = ("-e", "train", f"-Precipe={recipe}", "-Pseeds=3", "-Pregister=plain")
        sweep = ("sweep", recipe, "--trials=3", "--seeds=2", "--register=tuned", "--set=train.epochs=2")
        self.finish_untimed(
            self.start_command("train", *project, *train),
            self.start_command("sweep", "rashomon", *sweep),
        )
        self.finish_untimed(
            self.start_command("compare", "rashomon", "compare", "plain/1", "tuned/1", "--out=compared"),
            self.start_command("predict", "rashomon", "predict", "plain/1", texts, "--out=predicted.csv"),
        )
        stored = self.start("stored", "benchmarks.gpu:read_back", self.scratch, texts)
        self.finish(stored, time.time() + TURN_SHARE * self.limit)

    def run_jobs(self) -> None:
        """Trainer gets the setting whose step was the fastest, and the compiler's caches from that timing."""
        folder = self.scratch / self.main_workload

        def milliseconds(setting: str) -> float:
            return self.results.get(f"step-{self.main_workload}-trainer-{setting}", {}).get(
                "ms", float("inf")
            )

        best = min(self.size.trainers[self.main_workload], key=milliseconds)
        ours = self.start("job-rashomon", "benchmarks.contenders:our_seeds", folder)
        self.finish(ours, time.time() + OUR_JOB_SHARE * self.limit)
        theirs = self.start(f"job-trainer-{best}", "benchmarks.contenders:trainer_seeds", folder, best)
        self.finish(theirs, self.deadline)

    def start_command(self, name: str, *command: str) -> Part:
        return self.start(f"command-{name}", "benchmarks.parts:run_command", self.scratch, *command)

    def start(self, name: str, function: str, *arguments: object, takes_turn: bool = False) -> Part:
        part = Part(name, self.out, function, *arguments, takes_turn=takes_turn)
        self.stack.callback(part.stop)
        return part

    def finish_untimed(self, *parts: Part) -> None:
        for part in parts:
            self.finish(part, self.untimed_deadline)

    def finish(self, part: Part, deadline: float) -> None:
        result = part.finish(min(deadline, self.deadline))
        self.results[part.name] = result
        print(f"{time.time() - self.began:4.0f} s  {part.name}: {result.get('error', 'done')}", flush=True)

    def summary(self) -> str:
        sections = [str(self.results["machine"])]
        tables = [(f"step-{name}-", "ms", "rashomon-1") for name in self.size.trainers]
        for prefix, unit, ours in [*tables, ("job-", "s", "rashomon")]:
            rows = {name: result for name, result in self.results.items() if name.startswith(prefix)}
            if rows:
                sections.append(results_table(rows, unit, prefix + ours))
        return "\n\n".join(sections)


def describe_machine() -> Result:
    import torch

    return {
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU",
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("torch", "transformers", "accelerate", "mlflow")},
    }


def read_back(folder: Path, texts: str) -> Result:
    """What the commands left: the paths that their seeds trained on, and how well `predict` did."""
    import pandas as pd

    with closing(sqlite3.connect(folder / "mlflow.db")) as store:
        paths = store.execute("select value, count(*) from tags where key = 'rashomon.path' group by value")
        seeds_by_path = dict(paths.fetchall())
    right = pd.read_csv(folder / "predicted.csv")["prediction"] == pd.read_csv(folder / texts)["label"]
    return {
        "seeds by path": seeds_by_path,
        "rows predicted": len(right),
        "accuracy": right.mean(),
        "report MB": (folder / "compared/report.html").stat().st_size / 1e6,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("build/benchmark"))
    parser.add_argument("--limit", type=float, default=530, help="seconds for the whole run")
    parser.add_argument("--epochs", type=int, default=3, help="for each seed of the job")
    parser.add_argument("--only", nargs="+", choices=STAGES, default=list(STAGES))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true")
    os.environ.setdefault("OMP_NUM_THREADS", "4")  # Many parts share the cores at first.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the parts are stopped too.
    with ExitStack() as stack:
        size = REHEARSAL if options.rehearse else FULL
        benchmark = Benchmark(size, options.epochs, options.out, options.limit, stack)
        benchmark.run(options.only)
    summary = benchmark.summary()
    (options.out / "summary.txt").write_text(summary + "\n")
    print(f"\n{summary}")
    return int(any("error" in result for result in benchmark.results.values()))


if __name__ == "__main__":
    sys.exit(main())
