"""How often a sweep's importance chart names the parameter that matters, when the truth is planted.

    python benchmarks/importance.py [--sweeps 100]

The sampler, the pruner and the default search space are the product's. Only the scores are synthetic.
"""

import argparse
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from tabulate import tabulate

from rashomon.spec.recipe import Recipe
from rashomon.spec.trials import Trial
from rashomon.sweeps.importance import importances
from rashomon.sweeps.sampler import propose, study_of
from rashomon.sweeps.search_space import search_space
from rashomon.tasks import make_task

RECIPE = Recipe.model_validate({"data": {"path": "synthetic.csv"}})
SPACE, OWN = search_space(RECIPE)
F1 = make_task("multi_class", ("no", "yes")).headline
SIZES = (6, 10, 20, 40)
EFFECT, NOISE = 0.05, 0.01
"""From a parameter's worst value to its best, and the deviation of one trial's luck."""
LEARNING = np.array([-0.10, -0.04, -0.01, 0.0])
"""How far each epoch lies below the last."""

Effect = Callable[[Mapping[str, Any]], float]
PLANTED: dict[str, Effect] = {
    "upsampling.factor": lambda params: EFFECT * math.log(params["upsampling.factor"], 8),
    "train.learning_rate": lambda params: -EFFECT * math.log(params["train.learning_rate"] / 5e-5, 5) ** 2,
    "nothing": lambda params: 0.0,
}


def simulated_sweep(effect: Effect, size: int, seed: int) -> list[Trial]:
    generator = np.random.default_rng(seed)
    trials: list[Trial] = []
    for first in range(0, size, RECIPE.sweep.wave):
        sampling, pruning = study_of(trials, F1, SPACE), study_of(trials, F1)
        for number in range(first, min(first + RECIPE.sweep.wave, size)):
            params = propose(sampling, SPACE, seed, number, OWN if number == 0 else None)
            level = 0.6 + effect(params) + generator.normal(0, NOISE)
            curve = (level + LEARNING + generator.normal(0, NOISE / 4, len(LEARNING))).tolist()
            judged = pruning.ask()
            for epoch, score in enumerate(curve[:-1]):
                judged.report(score, epoch)
                if judged.should_prune():
                    curve = curve[: epoch + 1]
                    break
            is_whole = len(curve) == len(LEARNING)
            trials.append(
                Trial(number, "COMPLETE" if is_whole else "PRUNED", params, max(curve), tuple(curve))
            )
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=100)
    count = parser.parse_args().sweeps
    rows = []
    for planted, effect in PLANTED.items():
        # Later trials do not change earlier ones, so a long sweep holds the shorter ones.
        sweeps = [simulated_sweep(effect, max(SIZES), seed) for seed in range(count)]
        charts = [[list(importances(trials[:size], SPACE, F1) or {}) for trials in sweeps] for size in SIZES]
        if planted in SPACE:
            first = [sum(chart[:1] == [planted] for chart in column) for column in charts]
            rows.append([planted, "It is drawn first", *first])
        false = [sum(bool(set(chart) - {planted}) for chart in column) for column in charts]
        rows.append([planted, "An idle parameter is drawn", *false])
    print(
        tabulate(
            rows, ["What matters", f"Of {count} sweeps", *(f"{size} trials" for size in SIZES)], "github"
        )
    )


if __name__ == "__main__":
    main()
