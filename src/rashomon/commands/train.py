"""`rashomon train`."""

from pathlib import Path

from rashomon.commands.tables import with_table
from rashomon.data.frames import Frames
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
    """Train a recipe once for each seed, or continue an unfinished attempt at the same."""
    overrides = with_table(overrides, data)
    request = Request(load_recipe(recipe, with_option(overrides, "train.seeds", seeds)), register)
    with open_workbench(workers, scheduler) as bench:
        bench.setup(request.recipe)
        return train_groups(bench, [request], request.recipe.name)[0]
