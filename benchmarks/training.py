"""Rashomon against Trainer on the same data, model and hardware, one after another.

python -m benchmarks.training step RECIPE|SHAPE   # the first batches of the data
python -m benchmarks.training job RECIPE|SHAPE    # all seeds, from the start of the process

A SHAPE is synthetic: `base` or `large` for RoBERTa, or `mpnet`, `deberta`, `deberta-v3` or `modernbert`.
`benchmarks.gpu` runs the same contenders within a time limit.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.gpu import describe_machine
from benchmarks.parts import Part, results_table
from benchmarks.workloads import SHAPES, Workload, write_workload
from rashomon.data.corpus import load_corpus
from rashomon.spec.recipe import Overrides, load_recipe, parse_overrides

PART_LIMIT = 24 * 3600  # Seconds.


def prepare_workload(name: str, overrides: Overrides, folder: Path) -> None:
    if name in SHAPES:
        write_workload(name, folder)
        written = Workload.load(folder)
        Workload(written.recipe.replace(overrides), written.corpus).save(folder)
    else:
        recipe = load_recipe(name, overrides)
        Workload(recipe, load_corpus(recipe.data)).save(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("step", "job"))
    parser.add_argument("workload")
    parser.add_argument("--trainers", nargs="*", default=["defaults", "fused", "bf16", "bf16-compiled"])
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--out", type=Path, default=Path("build/benchmark"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    if options.what == "step":
        calls = {"rashomon": ("our_step", options.steps, 1)}
        calls |= {f"trainer-{name}": ("trainer_step", options.steps, name) for name in options.trainers}
    else:
        calls = {"rashomon": ("our_seeds",)}
        calls |= {f"trainer-{name}": ("trainer_seeds", name) for name in options.trainers}
    results = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        prepare_workload(options.workload, parse_overrides(options.set), folder)
        for name, (function, *arguments) in calls.items():
            target = f"benchmarks.contenders:{function}"
            part = Part(name, options.out, target, folder, *arguments, takes_turn=options.what == "step")
            results[name] = part.finish(time.time() + PART_LIMIT)
    print(options.what, options.workload, describe_machine())
    print(results_table(results, "ms" if options.what == "step" else "s", "rashomon"))


if __name__ == "__main__":
    main()
