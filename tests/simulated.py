"""Seed groups made of random numbers, for testing what reads them without training anything."""

from functools import cache, partial

import numpy as np
import pandas as pd

from rashomon.spec.recipe import digest
from rashomon.spec.records import SPLITS, Corpus, Predictions, Seed, SeedGroup, Split
from rashomon.tasks import Answers, make_task
from rashomon.tasks.thresholds import cross_fitted_decisions, fit_thresholds

LABELS = {
    "multi_class": ("impolite", "neutral", "polite"),
    "multi_label": ("care", "fairness", "loyalty", "authority", "purity"),
    "attained_constrained": tuple(
        f"{value} {way}" for value in ("Face", "Hedonism", "Tradition") for way in ("attained", "constrained")
    ),
}


def simulated_group(
    name,
    *,
    task="multi_class",
    seeds=10,
    examples=600,
    epochs=5,
    annotators=20,
    gain=0.0,
    seed=0,
    texts=None,
    labels=None,
    minority_gain=0.0,
    seed_noise=0.01,
    collapsed=0,
    splits=SPLITS,
    recipe=None,
):
    """A group with `examples` training rows and a third as many in each other split.

    `gain` adds roughly that much to the score; `minority_gain` adds more for every fourth annotator
    (`annotator-0`, `annotator-4`, ...). Groups with the same `seed` share their noise. `texts` are used
    in turn. The first `collapsed` seeds give every row one answer. `splits=("train",)` is like an import.
    """
    corpus = _corpus(task, tuple(labels or LABELS[task]), examples, annotators, tuple(texts or ()), splits)
    scorer = make_task(task, corpus.labels)

    def logits(split, number, epoch):
        targets, index = corpus.splits[split].targets, SPLITS.index(split)
        if number < collapsed:
            return np.tile(np.linspace(-3, -4, targets.shape[1], dtype=np.float32), (len(targets), 1))
        ease = np.random.default_rng(index).normal(1.6, 1.0, len(targets))
        minority = np.arange(len(targets)) % max(annotators, 1) % 4 == 0
        luck = np.random.default_rng([seed, number]).normal(0, seed_noise)
        skill = (ease + 6 * (gain + luck + minority_gain * minority)) * (epoch + 1) / epochs
        noise = np.random.default_rng([seed, number, index, epoch, 1]).normal(0, 0.7, targets.shape)
        return (skill[:, None] * (targets > 0) - 1 + noise).astype(np.float32)

    def dynamics(number):
        for epoch in range(epochs):
            targets = corpus.splits["train"].targets
            yield scorer.dynamics(logits("train", number, epoch), targets, np.arange(examples))

    def trained(number):
        predictions, curves = {}, {}
        for split in (split for split in splits if split != "train"):
            held_out = corpus.splits[split]
            probabilities = scorer.probabilities(logits(split, number, epochs - 1))
            if split == "validation" and number >= collapsed:
                thresholds = fit_thresholds(scorer, held_out.targets, probabilities)
                groups = held_out.rows["group"].to_numpy()
                decisions = cross_fitted_decisions(scorer, held_out.targets, probabilities, groups)
            elif number >= collapsed and "validation" in splits:
                decisions = scorer.decide(probabilities, thresholds)
            else:
                decisions = scorer.decide(probabilities)
            predictions[split] = Predictions(probabilities, decisions)
        if "validation" in predictions:
            f1 = scorer.score(Answers.on(corpus.splits["validation"], predictions["validation"]))["f1"]
            rising = f1 * np.sqrt(np.arange(1, epochs + 1) / epochs)
            curves = {"train/loss": (1.3 - rising).tolist(), "validation/f1": rising.tolist()}
        return Seed(42 + number, digest(name, number), epochs, curves, predictions, partial(dynamics, number))

    if recipe is None:
        recipe = {"model.architecture": "user_id" if gain else "baseline", "train.epochs": epochs}
        recipe["data.split"] = "annotator"
    return SeedGroup(name, digest(name), recipe, corpus, [trained(number) for number in range(seeds)])


@cache
def _corpus(task, labels, examples, annotators, texts, splits):
    made = {}
    for split in splits:
        size = examples if split == "train" else examples // 3
        # Three rows share a text, and half of the held-out texts also occur in training.
        numbers = [(row // 3, split == "train" or row // 3 % 2 == 0) for row in range(size)]
        groups = [f"Synthetic {'train' if seen else split} text {number}" for number, seen in numbers]
        columns = {
            "id": [f"{split}-{row}" for row in range(size)],
            "text": [texts[row % len(texts)] for row in range(size)] if texts else groups,
            "context": "",
            "annotator": [f"annotator-{row % annotators}" for row in range(size)] if annotators else "",
            "group": groups,
        }
        targets = _targets(task, len(labels), size, np.random.default_rng([SPLITS.index(split), 1]))
        fingerprint = digest(split, task, labels, size, annotators, texts)
        made[split] = Split(pd.DataFrame(columns), targets.astype(np.float32), fingerprint)
    return Corpus(task, labels, made)


def _targets(task, outputs, size, rng):
    if task == "multi_class":
        return np.eye(outputs)[rng.integers(outputs, size=size)]
    values = outputs if task == "multi_label" else outputs // 2
    present = rng.random((size, values)) < np.geomspace(0.4, 0.1, values) * min(1, 8 / values)
    if task == "multi_label":
        return present
    attained = rng.choice([1, 0, 0.5], present.shape, p=[0.6, 0.3, 0.1])
    return np.stack([present * attained, present * (1 - attained)], axis=2).reshape(size, outputs)
