"""`rashomon sweep`."""

from pathlib import Path

from rashomon.reports.sweep import sweep_report
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Overrides, Recipe, load_recipe, with_option
from rashomon.spec.results import Swept
from rashomon.spec.trials import Trial
from rashomon.tracking.attempts import attempt
from rashomon.tracking.registry import check_name
from rashomon.tracking.runs import Run
from rashomon.tracking.store import state_folder
from rashomon.workflows import groups
from rashomon.workflows.outputs import output_folder
from rashomon.workflows.search import Search
from rashomon.workflows.seeds import recipe_params
from rashomon.workflows.workbench import open_workbench

FRESH_SEEDS = 10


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
    out = output_folder(out)
    if register is not None:
        check_name(register)
    with open_workbench(workers, scheduler) as bench:
        search = Search(bench, recipe.replace({"train.seeds": recipe.sweep.seeds}))
        with attempt(bench.store, "sweep", f"{recipe.name} sweep", search.key) as run:
            run.log_params(recipe_params(search.recipe))
            done = search.run(run)
            best = max((t for t in done if t.state == "COMPLETE"), key=lambda t: t.value or 0, default=None)
            if best is None:
                raise UserError(f"All {len(done)} trials failed. The first: {done[0].error}")
            tuned = search.recipe_of(best).replace(fresh | {"name": f"{recipe.name} tuned"})
            path = _publish(run, search, done, best, tuned, out)
            retrained = None
            if register is not None:
                (retrained,) = groups.train_groups(bench, [groups.Request(tuned, register, run)], tuned.name)
    return Swept(run.id, done, best.number, str(path), retrained.model if retrained else None, retrained)


def _publish(
    run: Run, search: Search, trials: list[Trial], best: Trial, tuned: Recipe, out: Path | None
) -> Path:
    run.log_metrics({"validation/f1": best.value or 0.0}, len(trials))
    run.tag(description=f"Trial {best.number} of {len(trials)} is best on validation: {dict(best.params)}")
    page = sweep_report(search.recipe.name, trials, search.importances(trials))
    folder = out or state_folder() / "sweeps" / run.id
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (("best_recipe.yaml", tuned.to_yaml()), ("sweep.html", page)):
        run.log_text(name, text)
        (folder / name).write_text(text, encoding="utf-8")
    return folder / "best_recipe.yaml"
