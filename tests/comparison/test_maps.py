from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from simulated import simulated_group

from rashomon.comparison.compare import compare_groups
from rashomon.comparison.maps import data_map
from rashomon.reports.statements import notes
from rashomon.spec.records import Corpus, Seed, SeedGroup, Split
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
    np.testing.assert_allclose(data_map(b)["confidence"], found.maps.examples["confidence_b"])
    by_cell = cells.groupby(["row", "label"])["probability"].mean()
    np.testing.assert_allclose(found.maps.gold_labels["confidence_a"], by_cell, atol=1e-6)
    first = found.maps.annotators.set_index("annotator").loc["annotator-0"]
    assert first["variability_a"] == pytest.approx(variability[::20].mean(), abs=1e-6)
    labels = cells.query("row % 20 == 0")["label"].value_counts()
    assert first["entropy"] == pytest.approx(entropy(labels, base=2))
    assert found.maps.epochs == 3 and any("first 3" in note for note in notes(found))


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


def test_a_label_that_both_models_doubt_throughout_does_not_fill_the_candidates():
    def doubting(group):
        def dynamics():
            for epoch in group.seeds[0].dynamics():
                trust = np.where(epoch.label == 0, 0.1, 1) * np.where(epoch.row % 50 == 0, 0.01, 1)
                yield replace(epoch, probability=epoch.probability * trust, correct=1.0 * (trust == 1))

        return replace(group, seeds=[replace(group.seeds[0], dynamics=dynamics)])

    group = doubting(simulated_group("m", seeds=1))
    examples = compare_groups(group, group).maps.examples
    planted = examples.index % 50 == 0
    assert examples["hard"][planted].all()
    assert examples["hard"][examples["labels"] == ("impolite",)].mean() < 0.11
