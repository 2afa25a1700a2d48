"""`rashomon train`."""

from pathlib import Path

from rashomon.data.frames import Frames, with_table
from rashomon.execution.groups import Request, train_groups
from rashomon.execution.workbench import open_workbench
from rashomon.spec.recipe import Overrides, Recipe, load_recipe, with_option
from rashomon.spec.records import GroupSummary


def train(
    recipe: str | Path | Recipe,
    *,
    seeds: int | None = None,
    register: str | None = None,
    overrides: Overrides | None = None,
    data: Frames | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> GroupSummary:
    """Train a recipe once for each seed, or continue an unfinished attempt at the same.

    Args:
        recipe: A YAML file, or a recipe that is already loaded.
        data: A DataFrame or a `datasets` object, to read in place of the recipe's `data.path`.
        seeds: How many seeds to train, in place of the recipe's `train.seeds`.
        register: The name of a registered model, of which the group becomes a new version.
        overrides: Dotted recipe keys, such as `train.epochs`, and the values to give them.
        workers: How many processes to train in. By default one for each GPU.
        scheduler: The address of a Dask scheduler, to train on its workers instead.

    >>> group = train("recipe.yaml", seeds=2, overrides={"train.epochs": 1})
    >>> [seed.seed for seed in group.seeds], group.metric
    ([42, 43], 'f1')
    """
    overrides = with_table(overrides, data)
    request = Request(load_recipe(recipe, with_option(overrides, "train.seeds", seeds)), register)
    with open_workbench(workers, scheduler) as bench:
        bench.setup(request.recipe)
        return train_groups(bench, [request], request.recipe.name)[0]
