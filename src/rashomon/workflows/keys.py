"""Hashes that tell whether stored work is the work that is being asked for."""

import numpy as np

from rashomon.data.upsampling import upsampled_rows
from rashomon.spec.recipe import Recipe, digest
from rashomon.training.setup import Setup


def effect(setup: Setup, recipe: Recipe, rows: np.ndarray) -> str:
    """Equal for recipes that train the same way, whatever their names, paths and upsampling thresholds."""
    resolved = {"loss": setup.task.loss(recipe.train.loss), "head_learning_rate": recipe.head_rate}
    return digest(setup.key, recipe.train.model_dump() | resolved, rows.tolist())


def training_key(setup: Setup, recipe: Recipe) -> str:
    """Known before any pilot has run."""
    rows = upsampled_rows(setup.corpus, (), 1)
    return digest(effect(setup, recipe, rows), recipe.upsampling and recipe.upsampling.model_dump())
