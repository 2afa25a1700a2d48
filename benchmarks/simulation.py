"""How often each way of comparing two models says `better`, when the truth is known.

    python benchmarks/simulation.py [--comparisons 1000]

Each comparison draws a new test set and new seeds, and is judged by the code that `rashomon compare` uses.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from tabulate import tabulate

from rashomon.comparison.significance import Trial, differences, measure
from rashomon.tasks import make_task

TASK = make_task("multi_class", ("a", "b", "c"))
TEXTS, ACCURACY, ALPHA = 1000, 0.65, 0.05
DRAWS = 399  # Fewer than the product takes, for speed. One test at 0.05 needs no more.
WOBBLE = 0.3
"""The deviation of one seed's luck on one text, where the texts' own difficulty has 1."""


@dataclass(frozen=True)
class World:
    name: str
    gain: float = 0.0
    seeds: int = 10
    seed_noise: float = 0.02
    """The deviation of a seed's luck on all texts at once."""
    quirk: float = 0.3
    """The deviation of a model's own strength on a text, which all its seeds share."""


WORLDS = (
    World("Equal; only seeds differ", quirk=0),
    World("Equal; each has its own easy texts"),
    World("Equal; 5 unstable seeds", seeds=5, seed_noise=0.1),
    World("B gains 0.5 points", gain=0.005),
    World("B gains 1 point", gain=0.01),
    World("B gains 2 points", gain=0.02),
)


def simulate(world: World, rng: np.random.Generator) -> Trial:
    gold, ease, one_hot = rng.integers(3, size=TEXTS), rng.normal(size=TEXTS), np.eye(3, dtype=np.float32)
    mistake = (gold + rng.integers(1, 3, size=TEXTS)) % 3

    def model(accuracy: float) -> list[np.ndarray]:
        skill = ease + rng.normal(0, world.quirk, TEXTS) + rng.normal(0, WOBBLE, (world.seeds, TEXTS))
        skill += rng.normal(0, world.seed_noise, (world.seeds, 1))
        # Skill is normal, so this bar gives exactly that accuracy over all texts and seeds.
        bar = ndtri(1 - accuracy) * np.linalg.norm([1, world.quirk, WOBBLE, world.seed_noise])
        return list(one_hot[np.where(skill > bar, gold, mistake)])

    return Trial(TASK, one_hot[gold], np.arange(TEXTS), model(ACCURACY), model(ACCURACY + world.gain))


def says_better(trial: Trial) -> tuple[bool, bool, bool]:
    """By our verdict, by the paper's test alone, and by one run of each."""
    [outcome] = measure(trial, lambda counts: trial.scores(counts)["f1"][..., None], DRAWS)
    found = differences({"f1": outcome}, ALPHA)["f1"]
    return (
        found.verdict == "better",
        found.p_value <= ALPHA and found.effect_size > 0,
        found.b[0] > found.a[0],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--comparisons", type=int, default=1000, help="for equal models; half for a gain")
    comparisons, rows = parser.parse_args().comparisons, []
    for number, world in enumerate(WORLDS):
        rng, count = np.random.default_rng(number), max(comparisons // 2, 1) if world.gain else comparisons
        rates = np.mean([says_better(simulate(world, rng)) for _ in range(count)], axis=0)
        rows.append([world.name, count, *(f"{rate:.1%}" for rate in rates)])
    print(tabulate(rows, ["Truth", "Comparisons", "Rashomon", "Paper's test", "Single runs"], "github"))


if __name__ == "__main__":
    main()
