"""Rashomon against Trainer on the same data, model and hardware, each in a process of its own.

python -m benchmarks.training step large|base   # synthetic; no network, no MLflow
python -m benchmarks.training step RECIPE       # the first batches of a recipe's data
python -m benchmarks.training job base|RECIPE   # all seeds, from the start of the process
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks import contenders
from rashomon.spec.recipe import Recipe, load_recipe, parse_overrides
from rashomon.spec.records import ROW_COLUMNS, Corpus, Split

ROBERTA = {
    "base": {"layers": 12, "hidden": 768, "batch": 32, "mean": 37, "most": 192},
    "large": {"layers": 24, "hidden": 1024, "batch": 8, "mean": 30, "most": 128},
}


def synthetic_workload(name: str, folder: Path) -> tuple[Recipe, Corpus]:
    """RoBERTa's shape with random weights, and as many texts as the politeness corpus has ratings.

    Words are drawn evenly, so all of the vocabulary is in use and leaving rows out gains us nothing.
    """
    from benchmarks.synthetic import random_texts, write_encoder

    size, words = ROBERTA[name], [f"w{index}" for index in range(50_261)]
    encoder = write_encoder(
        *(folder, "roberta", words),
        num_hidden_layers=size["layers"],
        hidden_size=size["hidden"],
        num_attention_heads=size["hidden"] // 64,
        intermediate_size=4 * size["hidden"],
        max_position_embeddings=514,
        type_vocab_size=1,
    )
    splits = {}
    for seed, (split, count) in enumerate({"train": 13_056, "validation": 4352, "test": 4352}.items()):
        rows = pd.DataFrame({"text": random_texts(words, count, size["mean"], size["most"], seed)})
        targets = np.eye(3, dtype=np.float32)[np.random.default_rng(seed).integers(3, size=count)]
        splits[split] = Split(rows.reindex(columns=ROW_COLUMNS, fill_value=""), targets, split)
    train = {"batch_size": size["batch"], "learning_rate": 2e-5}
    recipe = Recipe.model_validate({"data": {"path": name}, "model": {"encoder": encoder}, "train": train})
    return recipe, Corpus("multi_class", ("a", "b", "c"), splits)


def first_batches(corpus: Corpus, count: int) -> Corpus:
    """Moves the other training rows to the test split, where their words still count as in use."""
    train = corpus.splits["train"]
    order = np.random.default_rng(0).permutation(len(train.rows))
    kept, rest = (
        Split(train.rows.iloc[part].reset_index(drop=True), train.targets[part], "")
        for part in (order[:count], order[count:])
    )
    return replace(corpus, splits={**corpus.splits, "train": kept, "test": rest})


@contextmanager
def take_turn(barrier: Any, lock: Any) -> Iterator[None]:
    """On a GPU all contenders compile at once, then are timed one by one while the others wait."""
    barrier.wait()
    try:
        with lock:
            yield
    finally:
        barrier.wait()


def _guarded(call: Any, turn: Any) -> dict[str, Any]:
    """A contender that fails still takes its turn, so that the others are not left waiting."""
    taken = []
    try:
        return call(lambda: taken.append(True) or turn())
    except Exception as error:
        if not taken:
            with turn():
                pass
        return {"error": repr(error)[:200]}


def time_steps(recipe: Recipe, corpus: Corpus, settings: list[str], steps: int) -> dict[str, dict[str, Any]]:
    corpus, gpu = first_batches(corpus, steps * recipe.train.batch_size), torch.cuda.is_available()
    calls = {f"Trainer {name}": partial(contenders.trainer_step, recipe, corpus, name) for name in settings}
    calls["Rashomon"] = partial(contenders.our_step, recipe, corpus, 1)
    if gpu:
        calls["Rashomon, seeds sharing"] = partial(contenders.our_step, recipe, corpus, 4)
    context = multiprocessing.get_context("spawn")
    with (
        context.Manager() as shared,
        ProcessPoolExecutor(len(calls) if gpu else 1, context, max_tasks_per_child=1) as pool,
    ):
        turn = partial(take_turn, shared.Barrier(len(calls)), shared.Lock()) if gpu else nullcontext
        futures = {name: pool.submit(_guarded, call, turn) for name, call in calls.items()}
        return {name: future.result() for name, future in futures.items()}


def time_jobs(recipe: Recipe, corpus: Corpus, settings: list[str]) -> dict[str, dict[str, Any]]:
    calls = {"Rashomon": partial(contenders.our_seeds, recipe, corpus)}
    calls |= {f"Trainer {name}": partial(contenders.trainer_seeds, recipe, corpus, name) for name in settings}
    results = {}
    for name, call in calls.items():
        start = time.perf_counter()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            result = pool.submit(call).result()
            seconds = time.perf_counter() - start
        scores = result.pop("test f1")
        results[name] = {
            "s": seconds,
            "test f1": np.mean(scores),
            "deviation": np.std(scores, ddof=1),
            **result,
        }
        print(name, results[name], flush=True)
    return results


def main() -> None:
    gpu = torch.cuda.is_available()
    unsuited = (
        ("fused", "bf16-compiled") if gpu else ("tf32", "bf16-graphs-one-length", "bf16-graphs-buckets")
    )
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("step", "job"))
    parser.add_argument("workload")
    parser.add_argument(
        "--trainers", nargs="*", default=[t for t in contenders.TRAINERS if t not in unsuited]
    )
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.workload in ROBERTA:
            recipe, corpus = synthetic_workload(options.workload, Path(folder))
            recipe = recipe.replace(parse_overrides(options.set))
        else:
            from rashomon.data.corpus import load_corpus

            recipe = load_recipe(options.workload, parse_overrides(options.set))
            corpus = load_corpus(recipe.data)
        if options.what == "step":
            results = time_steps(recipe, corpus, options.trainers, options.steps)
        else:
            results = time_jobs(recipe, corpus, options.trainers)
    table = pd.DataFrame(results).T.infer_objects()
    if (unit := "ms" if options.what == "step" else "s") in table:
        table["times ours"] = table[unit] / table.loc["Rashomon", unit]
    device = torch.cuda.get_device_name() if gpu else f"CPU, {torch.get_num_threads()} threads"
    print(f"{options.what} {options.workload}: {device}, torch {torch.__version__}")
    print(table.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
