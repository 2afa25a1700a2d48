"""Hashes that tell whether stored work is the work that is being asked for."""

from dataclasses import replace

import numpy as np

from rashomon.data.upsampling import upsampled_rows
from rashomon.spec.recipe import Recipe, digest
from rashomon.tracking.runs import find_runs
from rashomon.tracking.store import Store
from rashomon.training.schedule import batches_by_text, head_rate
from rashomon.training.setup import TrainingSetup


def with_own_key(store: Store, setup: TrainingSetup) -> TrainingSetup:
    """Keep work on a changed config.json or tokenizer apart from the work that was done before the change.

    The plain key leaves those files out, and stored work is found by it. So the first configuration to
    be trained in a store keeps the plain key, and any other gets a key that includes its own digest.
    """
    configuration = setup.snapshot.configuration
    own_key = digest(setup.key, configuration)
    holders = find_runs(store, setup=setup.key)
    is_taken = any(found.tags["encoder_configuration"] != configuration for found in holders)
    if is_taken or find_runs(store, setup=own_key):
        return replace(setup, key=own_key)
    return setup


def effect(setup: TrainingSetup, recipe: Recipe, rows: np.ndarray) -> str:
    """Equal for recipes that train the same way, whatever their names, paths and upsampling thresholds."""
    task = setup.task(recipe)
    # A setting that is not given stays out of the key, so that adding one orphans no stored work.
    settings = recipe.train.model_dump(exclude_none=True, exclude={"metric", "batching"})
    settings["warmup_steps"] = recipe.train.warmup_steps
    settings["loss"] = task.loss(recipe.train.loss).name
    settings["head_learning_rate"] = head_rate(recipe)
    if task.headline.name != task.default_metric:
        settings["metric"] = task.headline.name
    if batches_by_text(setup, recipe):
        settings["batching"] = "texts"
    return digest(setup.key, settings, rows.tolist())


def training_key(setup: TrainingSetup, recipe: Recipe) -> str:
    """Known before any pilot has run."""
    rows = upsampled_rows(setup.corpus, (), 1)
    return digest(effect(setup, recipe, rows), recipe.upsampling and recipe.upsampling.model_dump())
