"""Each epoch's batches, rates and dropout seed: functions of the seed and the epoch, so no state is kept."""

import math

import numpy as np
import pandas as pd

from rashomon.models.adaptation import LabelWeights
from rashomon.models.architectures import find_architecture
from rashomon.spec.recipe import Recipe, Train
from rashomon.tasks.metric import ratio
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.step import Plan

FROZEN_HEAD_RATE = 8e-3
OFFSET_RATE = 2e-2
MIN_RATINGS_A_TEXT = 1.5
"""With fewer on average, batching by text would save next to nothing."""
MIN_TEXTS_A_BATCH = 4


def head_rate(recipe: Recipe) -> float:
    """`train.head_learning_rate`, or its default for the recipe's model."""
    architecture = find_architecture(recipe.model.architecture)
    if recipe.train.head_learning_rate:
        return recipe.train.head_learning_rate
    if recipe.model.frozen:
        return FROZEN_HEAD_RATE
    return architecture.head_learning_rate or recipe.train.learning_rate


def batches_by_text(setup: TrainingSetup, recipe: Recipe) -> bool:
    """Whether a text's ratings go into a batch together. It never depends on the architecture."""
    texts = setup.inputs["train"].text
    return recipe.train.batching == "texts" and len(texts) >= MIN_RATINGS_A_TEXT * (texts.max() + 1)


def steps_per_epoch(recipe: Recipe, rows: np.ndarray) -> int:
    return math.ceil(len(rows) / recipe.train.batch_size)


def plan_epoch(setup: TrainingSetup, recipe: Recipe, rows: np.ndarray, seed: int, epoch: int) -> Plan:
    """The plan that visits `rows` of the training split, in which an upsampled row stands several times."""
    train = recipe.train
    order_seed = 0 if train.fixed_order else seed
    generator = np.random.default_rng([0, order_seed, epoch])
    order = generator.permutation(rows)
    by_text = batches_by_text(setup, recipe)
    if by_text:
        order = _bring_texts_together(order, setup.inputs["train"].text, train.batch_size, generator)

    steps = steps_per_epoch(recipe, rows)
    empty_places = steps * train.batch_size - len(rows)
    batches = np.pad(order, (0, empty_places), constant_values=-1).reshape(steps, train.batch_size)
    peak_rates = [train.learning_rate, head_rate(recipe), train.offset_learning_rate or OFFSET_RATE]
    return Plan(
        batches=batches,
        rates=np.outer(_share_of_peak_rate(train, steps, epoch), peak_rates),
        steps_before=epoch * steps,
        weight_decay=train.weight_decay,
        max_grad_norm=train.max_grad_norm,
        dropout_seed=int(np.random.default_rng([1, seed, epoch]).integers(2**62)),
        shares_texts=by_text,
        weights=_class_weights(setup, recipe, rows),
    )


def label_weights(setup: TrainingSetup, recipe: Recipe, rows: np.ndarray) -> LabelWeights | None:
    """How much an epoch over `rows` favours each label, or None if it favours none."""
    targets = setup.targets.numpy()
    class_weights = _class_weights(setup, recipe, rows)
    if class_weights is None and len(rows) == len(targets):
        return None
    visits = np.bincount(rows, minlength=len(targets))[:, None]
    weights = visits if class_weights is None else visits * class_weights
    weights = weights / weights.mean()

    def mean_weight(chosen: np.ndarray) -> list[float]:
        counts = chosen.sum(axis=0)
        means = ratio((weights * chosen).sum(axis=0), counts)
        return np.where(counts > 0, means, 1.0).tolist()  # A new annotator may give what nobody has yet.

    return LabelWeights(given=mean_weight(targets), withheld=mean_weight(1 - targets))


def _class_weights(setup: TrainingSetup, recipe: Recipe, rows: np.ndarray) -> np.ndarray | None:
    if recipe.train.class_weights is None:
        return None
    return setup.task(recipe).balanced_weights(setup.targets.numpy(), rows)


def _bring_texts_together(
    shuffled: np.ndarray, texts: np.ndarray, batch_size: int, generator: np.random.Generator
) -> np.ndarray:
    """The same rows in bundles, each of one text's ratings, with the bundles in random order.

    A text with hundreds of ratings would fill whole batches, and the model would take step after step
    towards it alone. So it is dealt into many bundles. The copies of an upsampled row go to different
    bundles too, or they would only be one heavier rating.
    """
    largest_bundle = max(1, batch_size // MIN_TEXTS_A_BATCH)
    visits = pd.DataFrame({"row": shuffled, "text": texts[shuffled]})
    visits["copy"] = visits.groupby("row").cumcount()
    visits["bundle"] = visits.groupby(["text", "copy"]).cumcount() // largest_bundle
    bundles = visits.groupby(["text", "copy", "bundle"]).ngroup().to_numpy()
    bundle_places = generator.permutation(bundles.max() + 1)
    return shuffled[np.argsort(bundle_places[bundles], kind="stable")]


def _share_of_peak_rate(train: Train, steps: int, epoch: int) -> np.ndarray:
    """(steps,): it rises linearly from 0 to 1 during warm-up, and falls back to 0 by the last epoch's end."""
    total = steps * train.epochs
    warmup = train.warmup_steps
    if warmup is None:
        warmup = math.ceil(total * train.warmup_ratio)
    step = epoch * steps + np.arange(steps)
    rising = step / max(1, warmup)
    falling = (total - step) / max(1, total - warmup)
    return np.where(step < warmup, rising, falling)
