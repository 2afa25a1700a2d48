"""Each epoch's batches, rates and dropout seed: functions of the seed and the epoch, so no state is kept."""

import math

import numpy as np

from rashomon.spec.recipe import Recipe
from rashomon.training.steps.step import Plan


def steps_per_epoch(recipe: Recipe, rows: np.ndarray) -> int:
    return math.ceil(len(rows) / recipe.train.batch_size)


def plan_epoch(recipe: Recipe, rows: np.ndarray, seed: int, epoch: int) -> Plan:
    train, steps = recipe.train, steps_per_epoch(recipe, rows)
    batches = np.full(steps * train.batch_size, -1)
    order = np.random.default_rng([0, 0 if train.fixed_order else seed, epoch])
    batches[: len(rows)] = order.permutation(rows)

    total = steps * train.epochs
    warmup = math.ceil(total * train.warmup_ratio) if train.warmup_steps is None else train.warmup_steps
    step = epoch * steps + np.arange(steps)
    factor = np.where(step < warmup, step / max(1, warmup), (total - step) / max(1, total - warmup))
    return Plan(
        batches=batches.reshape(steps, -1),
        rates=factor[:, None] * [train.learning_rate, recipe.head_rate],
        steps_before=epoch * steps,
        weight_decay=train.weight_decay,
        max_grad_norm=train.max_grad_norm,
        dropout_seed=int(np.random.default_rng([1, seed, epoch]).integers(2**62)),
    )
