from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import entropy
from simulated import simulated_group

from rashomon.comparison.compare import compare_groups
from rashomon.spec.records import Corpus, Seed, SeedGroup, Split
from rashomon.statistics.movement import q_values, seed_noise
from rashomon.tasks import make_task


def cartography_run(folder):
    files = sorted(folder.glob("training_dynamics/*.jsonl"))
    epochs = [pd.read_json(file, lines=True).sort_values("guid", ignore_index=True) for file in files]
    task, targets = make_task("multi_class", tuple("012")), np.eye(3)[epochs[0]["gold"]]
    rows = pd.DataFrame({"id": epochs[0]["guid"].astype(str), "text": "", "annotator": "", "group": ""})
    dynamics = [
        task.dynamics(np.array(epoch[f"logits_epoch_{number}"].tolist()), targets, np.arange(len(rows)))
        for number, epoch in enumerate(epochs)
    ]
    corpus = Corpus("multi_class", task.labels, {"train": Split(rows, targets, "")})
    return SeedGroup(
        folder.name, folder.name, {}, corpus, [Seed(0, "", len(epochs), {}, {}, lambda: iter(dynamics))]
    )


def skewed(rng, seeds, shift=0.0):
    """Measures piled up near 1, with a luck that each seed shares among all its rows."""
    base = np.random.default_rng(0).normal(3, 2, (3, 500))
    return expit(base + shift + rng.normal(0, 0.3, (seeds, 1, 1)) + rng.normal(0, 0.5, (seeds, 3, 500)))


def test_measures_are_those_of_the_original_program(reference):
    folder = reference / "data-maps"
    found = compare_groups(cartography_run(folder / "a"), cartography_run(folder / "b")).maps
    expected = pd.read_csv(folder / "expected.csv", dtype={"id": str}).set_index("id")
    ours = found.examples.set_index("id").loc[expected.index, expected.columns]
    np.testing.assert_allclose(ours, expected, atol=1e-5)
    assert found.annotators is None and not found.examples["moved"].any()


def test_multi_label_maps_follow_the_definitions_over_the_common_epochs():
    a, b = (simulated_group(f"m/{n}", task="multi_label", seeds=2, examples=90, epochs=n) for n in (5, 3))
    found = compare_groups(a, b)
    cells = pd.concat(
        pd.DataFrame(vars(epoch)).assign(seed=seed.seed, epoch=number)
        for seed in a.seeds
        for number, epoch in enumerate(list(seed.dynamics())[:3])
    )
    rows = cells.groupby(["row", "seed", "epoch"])["probability"].mean().groupby(["row", "seed"])
    variability = rows.std(ddof=0).groupby("row").mean()
    np.testing.assert_allclose(found.maps.examples["variability_a"], variability, atol=1e-6)
    by_label = cells.groupby(["label", "row", "seed"])["probability"].std(ddof=0).groupby("label").mean()
    np.testing.assert_allclose(found.maps.labels["variability_a"], np.roll(by_label, -1), atol=1e-6)
    first = found.maps.annotators.set_index("annotator").loc["annotator-0"]
    assert first["variability_a"] == pytest.approx(variability[::20].mean(), abs=1e-6)
    labels = cells.query("row % 20 == 0")["label"].value_counts()
    assert first["entropy"] == pytest.approx(entropy(labels, base=2))
    assert found.maps.epochs == 3 and any("first 3" in note for note in found.notes)


def test_an_example_is_hard_only_if_both_models_fail_it():
    def failing(group, rows):
        def dynamics():
            for epoch in group.seeds[0].dynamics():
                kept = ~np.isin(epoch.row, rows)
                yield replace(epoch, probability=epoch.probability * kept, correct=1.0 * kept)

        return replace(group, seeds=[replace(group.seeds[0], dynamics=dynamics)])

    group = simulated_group("m", seeds=1, examples=60)
    examples = compare_groups(failing(group, [1, 2]), failing(group, [2, 3])).maps.examples
    assert examples.query("hard")["id"].tolist() == ["train-2"]


@pytest.mark.parametrize("seeds", [(4, 4), (4, 10), (10, 10)])
def test_seeds_of_one_model_seldom_move_anything_despite_skew_and_shared_luck(seeds):
    rng = np.random.default_rng(1)
    alarms = [(q_values(*(skewed(rng, n) for n in seeds), 0.05) <= 0.05).any() for _ in range(100)]
    assert sum(alarms) <= 10  # A true rate of 5% exceeds this once in a hundred.


def test_rows_that_really_moved_are_found_with_few_false_ones():
    rng, real = np.random.default_rng(2), np.arange(500) < 100
    moved = q_values(skewed(rng, 10), skewed(rng, 10, shift=-2.0 * real), 0.05) <= 0.05
    assert moved[real].mean() > 0.9 and (~real)[moved].mean() < 0.1


def test_noise_is_the_change_that_one_row_in_twenty_exceeds():
    rng = np.random.default_rng(3)
    a, b = rng.normal(0, rng.uniform(0.01, 0.1, 5000), (2, 10, 3, 5000))
    exceeding = np.abs(b.mean(axis=0) - a.mean(axis=0)) > seed_noise(a, b)[:, None]
    assert exceeding.mean() == pytest.approx(0.05, abs=0.01)
