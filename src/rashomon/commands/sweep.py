"""`rashomon sweep`."""

from pathlib import Path

from rashomon.data.frames import Frames, with_table
from rashomon.execution import groups
from rashomon.execution.workbench import open_workbench
from rashomon.reports.outputs import output_folder, spare_folder
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Overrides, Recipe, load_recipe, with_option
from rashomon.spec.results import Swept
from rashomon.spec.state import state_folder
from rashomon.spec.trials import best_trial
from rashomon.sweeps.results import BEST_RECIPE, SWEEP_FILES, SweepRun
from rashomon.sweeps.search import Search
from rashomon.tracking.attempts import attempt

FRESH_SEEDS = 10


def sweep(
    recipe: str | Path | Recipe,
    *,
    trials: int | None = None,
    register: str | None = None,
    seeds: int | None = None,
    overrides: Overrides | None = None,
    data: Frames | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
) -> Swept:
    """Tune a recipe on its validation split with Optuna, or continue the same sweep.

    Args:
        recipe: A recipe, or the path of its YAML file.
        trials: How many trials the sweep has in all, earlier ones included.
        register: Train the best trial's recipe on fresh seeds, and register it under this name.
        seeds: How many fresh seeds; by default ten.
        overrides: Recipe keys to change, such as `{"train.epochs": 3}`.
        data: A DataFrame or Dataset, or one for each split, to use in place of `data.path`.
        workers: How many workers to start on this machine; by default one for each GPU.
        scheduler: The address of a Dask cluster to train on instead.
        out: A folder for copies of `best_recipe.yaml` and `sweep.html`.

    >>> import rashomon
    >>> swept = rashomon.sweep("recipe.yaml", trials=2, overrides={"train.epochs": 1})
    >>> [trial.number for trial in swept.trials]
    [0, 1]
    """
    overrides = with_table(overrides, data)
    recipe = load_recipe(recipe, with_option(overrides, "sweep.trials", trials))
    # The best trial's own seeds were lucky as well as good, so its recipe moves on to others.
    fresh = {
        "name": f"{recipe.name} tuned",
        "train.seed": recipe.train.seed + recipe.sweep.seeds,
        "train.seeds": FRESH_SEEDS if seeds is None else seeds,
    }
    recipe.replace(fresh)  # Refuses a bad --seeds now, not after the search.
    folder = output_folder(out, SWEEP_FILES)
    if register is not None:
        groups.check_registration(register)

    with open_workbench(workers, scheduler) as bench:
        search = Search(bench, recipe.replace({"train.seeds": recipe.sweep.seeds}))
        with attempt(bench.store, "sweep", f"{recipe.name} sweep", search.key) as run:
            record = SweepRun(run, search)
            record.log_start()
            done = search.run(run)
            best = best_trial(done, search.metric.higher_is_better)
            if best is None:
                raise UserError(f"All {len(done)} trials failed. The first: {done[0].error}")
            tuned = search.recipe_of(best).replace(fresh)
            folder = folder or spare_folder(state_folder() / "sweeps" / run.id, SWEEP_FILES)
            folder.write(record.log_best(done, best, tuned))

            retrained = None
            if register is not None:
                request = groups.Request(tuned, register, run, selections=search.selections_of(best))
                (retrained,) = groups.train_groups(bench, [request], tuned.name)
                record.describe(done, best, retrained)
    model = retrained.model if retrained else None
    return Swept(
        run.id, done, best.number, str(folder.path / BEST_RECIPE), model, retrained, search.metric.name
    )
