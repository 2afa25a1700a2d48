"""How often Rashomon's findings are right, on synthetic data whose truth is known.

    python -m benchmarks.simulation [verdicts advice annotators relabelling] [--comparisons 3000]
    python -m benchmarks.simulation --trained NAME/VERSION ...

Each comparison draws new test texts and new seeds, and is judged by the code that `rashomon compare` uses.
With `--trained`, both models are drawn from the seeds of one registered version, so they are truly equal.
"""

import argparse
from dataclasses import replace

import numpy as np
from tabulate import tabulate

from benchmarks.worlds import CROWDS, EQUAL_WORLDS, GAINS, Crowd, World, noisy_labels
from rashomon.comparison.alignment import align
from rashomon.comparison.held_out import hold_out, number_values
from rashomon.comparison.seed_scores import task_of
from rashomon.statistics.annotators import annotator_tests, q_values
from rashomon.statistics.maps import doubtful_labels
from rashomon.statistics.paper import paper_test
from rashomon.statistics.variance import Measurement
from rashomon.statistics.verdict import MIN_SEEDS, advise, directions, may_be_lucky_seeds, t_tests

ALPHA = 0.05
ROWS_AT_A_TIME = 50_000
PAPER_COMPARISONS = 400
"""The paper's test is slow, so it judges only the first comparisons, and only of the largest test sets."""


def simulate(world: World, comparisons: int, seed: int) -> list[Measurement]:
    """Batches of comparisons. Each score of a batch is one comparison."""
    rng = np.random.default_rng(seed)
    batch = max(ROWS_AT_A_TIME // (world.texts * world.ratings), 1)
    return [world.measure(min(batch, comparisons - done), rng) for done in range(0, comparisons, batch)]


def verdicts_of(world: World, batches: list[Measurement]) -> tuple[np.ndarray, np.ndarray]:
    """For each comparison, 1 for `better`, -1 for `worse` or 0, and whether it could be tested."""
    tests = [t_tests(batch) for batch in batches]
    p_values = np.concatenate([test.p_values for test in tests])
    differences = np.concatenate([test.difference for test in tests])
    return directions(differences, p_values, ALPHA, world.sign), ~np.isnan(p_values)


def plainly_better(world: World, batches: list[Measurement]) -> float:
    """The share of verdicts that are `better` with no caution that there are too few seeds."""
    found, _ = verdicts_of(world, batches)
    p_values = np.concatenate([t_tests(batch).p_values for batch in batches])
    cautioned = np.array([may_be_lucky_seeds(p_value, len(batches[0].b), ALPHA) for p_value in p_values])
    return float(np.mean((found > 0) & ~cautioned))


def paper_says_better(world: World, batches: list[Measurement]) -> float:
    a = np.hstack([batch.a for batch in batches]).T[:PAPER_COMPARISONS]
    b = np.hstack([batch.b for batch in batches]).T[:PAPER_COMPARISONS]
    tests = [paper_test(a_scores, b_scores, ALPHA) for a_scores, b_scores in zip(a, b, strict=True)]
    rejecting = [test for test in tests if test.p_value is not None and test.p_value <= ALPHA]
    return sum(world.sign * test.effect_size > 0 for test in rejecting) / len(tests)


def verdicts(comparisons: int) -> str:
    rows = []
    for number, world in enumerate(EQUAL_WORLDS + GAINS):
        count = comparisons // 3 if world.gain else comparisons
        batches = simulate(world, count, number)
        found, tested = verdicts_of(world, batches)
        shares = [np.mean(found > 0), plainly_better(world, batches), np.mean(found < 0), np.mean(~tested)]
        if world.texts >= 1000:
            shares.append(paper_says_better(world, batches))
        rows.append([world.name, count, *(f"{share:.1%}" for share in shares)])
    headers = ["Truth", "Comparisons", "`better`", "With no caution", "`worse`", "Too little data"]
    headers.append("Paper's test: better")
    return tabulate(rows, headers, "github")


def advice(comparisons: int) -> str:
    """Follow the median advice of pilots that are told the true gain, and see how often it is then found."""
    cases = (
        World("Unstable seeds; 3 points", gain=0.03, texts=500, seed_noise=0.15, quirk=0),
        World("A small test set; 3 points", gain=0.03, texts=200),
        World("Both; 3 points", gain=0.03, texts=200, seed_noise=0.1, quirk=0.5),
    )
    rows = []
    for number, world in enumerate(cases):
        batches = simulate(world, comparisons // 20, number)
        pilots = [batch.take([index]) for batch in batches for index in range(len(batch.texts))]
        told = [replace(pilot, b=pilot.b - pilot.difference + world.gain) for pilot in pilots]
        advised = [advise(pilot, ALPHA) for pilot in told]
        plans = {
            "seeds": [(one.seeds, world.texts) for one in advised if one.seeds and not one.needs_both],
            "texts": [(world.seeds, one.texts) for one in advised if one.texts and not one.needs_both],
            "both": [(one.seeds, one.texts) for one in advised if one.needs_both],
        }
        kind = max(plans, key=lambda name: len(plans[name]))
        seeds, texts = np.median(plans[kind], axis=0).astype(int)
        followed = replace(world, seeds=seeds, texts=texts)
        before = verdicts_of(world, batches)[0]
        after = verdicts_of(followed, simulate(followed, comparisons // 10, number + 100))[0]
        row = [world.name, world.seeds, world.texts, f"{np.mean(before > 0):.0%}"]
        rows.append([*row, seeds, texts, f"{np.mean(after > 0):.0%}"])
    headers = ["Limit and gain", "Seeds", "Texts", "Found", "Advised seeds", "Advised texts", "Then found"]
    return tabulate(rows, headers, "github")


def annotator_findings(crowd: Crowd, rng: np.random.Generator) -> tuple[float, float]:
    """In one comparison: the share of findings that are false, and the share of true changes found."""
    tests = annotator_tests(crowd.measure(rng))
    found = directions(tests.difference, q_values(tests.p_values, ALPHA), ALPHA)
    is_false = (found != 0) & (found != crowd.truth)
    changed = crowd.truth != 0
    power = np.mean(found[changed] == crowd.truth[changed]) if changed.any() else np.nan
    return is_false.sum() / max(np.count_nonzero(found), 1), power


def annotators(comparisons: int) -> str:
    rows = []
    for number, crowd in enumerate(CROWDS):
        rng = np.random.default_rng(number)
        count = comparisons // 10
        false, power = np.mean([annotator_findings(crowd, rng) for _ in range(count)], axis=0)
        rows.append([crowd.name, count, f"{false:.1%}", "" if np.isnan(power) else f"{power:.0%}"])
    return tabulate(rows, ["Truth", "Comparisons", "False discoveries", "Changes found"], "github")


def relabelling(comparisons: int) -> str:
    confidence, correctness, labels, is_wrong = noisy_labels(np.random.default_rng(0))
    flagged = doubtful_labels(confidence, correctness, labels)
    rows = []
    for label in np.unique(labels):
        own = labels == label
        shares = is_wrong[own], flagged[own], is_wrong[own & flagged], flagged[own & is_wrong]
        rows.append([own.sum(), *(f"{share.mean():.0%}" for share in shares)])
    headers = [
        "Label's examples",
        "Wrong",
        "Flagged",
        "Flagged that are wrong",
        "Wrong that are flagged",
    ]
    return tabulate(rows, headers, "github")


def trained(versions: list[str], comparisons: int) -> str:
    """How often real seeds of one recipe, put into two groups at random, are told apart."""
    from rashomon.tracking import registry  # MLflow is slow to import, and the other tables need none.
    from rashomon.tracking.formats import read_group
    from rashomon.tracking.store import open_store

    rng, rows = np.random.default_rng(0), []
    for version in versions:
        group = read_group(registry.resolve(open_store(), version).run, version)
        shared = align(group.corpus, group.corpus).splits["test"]
        pool, _ = hold_out(group, group, task_of(group), "test", shared, count_seen=None)
        whole = np.zeros(len(pool.rows), int)
        annotator, _ = number_values(pool.rows["annotator"])
        for seeds in range(MIN_SEEDS, len(group.seeds) // 2 + 1):
            better = any_annotator = 0
            count = comparisons // 10
            for _ in range(count):
                drawn = [pool.a[index] for index in rng.permutation(len(pool.a))]
                pair = replace(pool, a=drawn[:seeds], b=drawn[seeds : 2 * seeds])
                # Either group could have been B, so a finding in either direction counts half.
                better += (t_tests(pair.measure_headline(whole)).p_values[0] <= ALPHA) / 2
                if annotator.max() >= 0:
                    q = q_values(annotator_tests(pair.measure_headline(annotator)).p_values, ALPHA)
                    any_annotator += (q <= ALPHA).any()
            rows.append([version, seeds, count, f"{better / count:.1%}", f"{any_annotator / count:.1%}"])
    return tabulate(rows, ["Version", "Seeds a side", "Comparisons", "`better`", "Any annotator"], "github")


TABLES = {table.__name__: table for table in (verdicts, advice, annotators, relabelling)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help="which to print; by default all")
    parser.add_argument("--comparisons", type=int, default=3000, help="for equal models; others take fewer")
    parser.add_argument("--trained", nargs="+", metavar="VERSION", help="each needs at least eight seeds")
    options = parser.parse_args()
    if options.trained:
        print(trained(options.trained, options.comparisons))
        return
    for name in options.tables:
        print(TABLES[name](options.comparisons), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
