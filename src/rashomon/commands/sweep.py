"""`rashomon sweep`."""

import logging
from pathlib import Path
from typing import Any

from rashomon.data.seen import seen_share
from rashomon.execution import groups
from rashomon.execution.seeds import recipe_params
from rashomon.execution.workbench import open_workbench
from rashomon.reports.outputs import OutputFolder, output_folder, spare_folder
from rashomon.reports.statements import seen_caution
from rashomon.reports.sweep import sweep_report
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Overrides, Recipe, load_recipe, with_option
from rashomon.spec.results import Swept
from rashomon.spec.trials import Trial
from rashomon.sweeps.importance import importances
from rashomon.sweeps.search import Search
from rashomon.tracking.attempts import attempt
from rashomon.tracking.runs import Run
from rashomon.tracking.store import state_folder

log = logging.getLogger(__name__)

FRESH_SEEDS = 10
SWEEP_FILES = ("best_recipe.yaml", "sweep.html")


def sweep(
    recipe: str | Path | Recipe,
    *,
    trials: int | None = None,
    register: str | None = None,
    seeds: int | None = None,
    overrides: Overrides | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
) -> Swept:
    """Tune on validation until there are `trials` in all. `register` retrains the best on fresh `seeds`."""
    recipe = load_recipe(recipe, with_option(overrides, "sweep.trials", trials))
    # The best trial's own seeds were lucky as well as good, so its recipe moves on to others.
    fresh = {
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
            run.tag(**bench.setup(search.recipe, with_test=False).tags)
            run.log_params(_fixed_params(search))
            done = search.run(run)
            best = max((t for t in done if t.state == "COMPLETE"), key=lambda t: t.value or 0, default=None)
            if best is None:
                raise UserError(f"All {len(done)} trials failed. The first: {done[0].error}")
            tuned = search.recipe_of(best).replace(fresh | {"name": f"{recipe.name} tuned"})
            path = _publish(run, search, done, best, tuned, folder)
            retrained = None
            if register is not None:
                request = groups.Request(tuned, register, run, selections=search.selections_of(best))
                (retrained,) = groups.train_groups(bench, [request], tuned.name)
    return Swept(run.id, done, best.number, str(path), retrained.model if retrained else None, retrained)


def _fixed_params(search: Search) -> dict[str, Any]:
    """A parameter can never change, and the best values do when a sweep goes on. So those are tags."""
    tuned = {f"recipe.{key}" for key in search.space}
    return {key: value for key, value in recipe_params(search.recipe).items() if key not in tuned}


def _publish(
    run: Run, search: Search, trials: list[Trial], best: Trial, tuned: Recipe, out: OutputFolder | None
) -> Path:
    run.log_metrics({"validation/f1": best.value or 0.0}, len(trials))
    caution = seen_caution({"validation": seen_share(search.bench.corpus(tuned.data), "validation")})
    if caution:
        log.warning(caution)
    headline = f"Trial {best.number} of {len(trials)} is best on validation: {dict(best.params)}"
    run.tag(
        description=f"{headline}\n\n{caution}".strip(),
        **{f"best.{key}": str(value) for key, value in best.params.items()},
    )
    page = sweep_report(search.recipe.name, trials, importances(trials, search.space), caution)
    files = {"best_recipe.yaml": tuned.to_yaml(), "sweep.html": page}
    for name, text in files.items():
        run.log_text(name, text)
    folder = out or spare_folder(state_folder() / "sweeps" / run.id, SWEEP_FILES)
    folder.write(files)
    return folder.path / "best_recipe.yaml"
