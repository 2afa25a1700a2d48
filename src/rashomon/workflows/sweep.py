"""`rashomon sweep`.

Trials are proposed in waves, each from the results of the waves before it. So the same trials are run
however many workers there are, and however often the sweep is interrupted.
"""

import logging
import time
import warnings
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import distribution_to_json

from rashomon.reports.sweep import sweep_report
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Overrides, Recipe, digest, load_recipe, with_option
from rashomon.spec.results import Swept
from rashomon.spec.trials import Trial
from rashomon.tracking import formats
from rashomon.tracking.attempts import attempt
from rashomon.tracking.registry import check_name
from rashomon.tracking.runs import Run, find_runs
from rashomon.tracking.store import state_folder
from rashomon.training.schedule import steps_per_epoch
from rashomon.workflows import groups
from rashomon.workflows.pool import Job, Progress
from rashomon.workflows.search_space import search_space, with_params
from rashomon.workflows.seeds import recipe_params, remove_checkpoints
from rashomon.workflows.trials import STARTUP_TRIALS, TrialJob, study_of
from rashomon.workflows.workbench import Workbench, open_workbench

log = logging.getLogger(__name__)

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
    recipe.replace(fresh)
    if register is not None:
        check_name(register)
    with open_workbench(workers, scheduler) as bench:
        search = _Search(bench, recipe.replace({"train.seeds": recipe.sweep.seeds}))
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


class _Search:
    def __init__(self, bench: Workbench, recipe: Recipe) -> None:
        self.bench, self.recipe = bench, recipe
        self.space, self.own = search_space(recipe)
        settings = recipe.sweep.model_dump(exclude={"trials"})
        self.key = digest(
            groups.training_key(bench.setup(recipe, with_test=False), recipe),
            {key: distribution_to_json(value) for key, value in self.space.items()},
            settings,
        )

    def run(self, run: Run) -> list[Trial]:
        stored = [
            f.run
            for f in find_runs(run.store, parent=run.id, kind="trial")
            if f.status in ("FINISHED", "FAILED")
        ]
        done = {
            trial.number: trial for trial in (Trial(**formats.read_record(r, "trial.json")) for r in stored)
        }
        wanted, size = self.recipe.sweep.trials, self.recipe.sweep.wave
        with closing(Progress(self.recipe.name, len(set(range(wanted)) - done.keys()), "trials")) as progress:
            for first in range(0, wanted, size):
                if not set(numbers := range(first, min(first + size, wanted))) <= done.keys():
                    self._run_wave(run, numbers, done, progress)
        remove_checkpoints(run)
        return [done[number] for number in sorted(done)]

    def _run_wave(self, run: Run, numbers: range, done: dict[int, Trial], progress: Progress) -> None:
        def record(trial: Trial) -> None:
            done[trial.number] = _log_trial(run, trial, started)

        earlier, started = [done[number] for number in range(numbers[0])], time.time()
        study, jobs, repeats = study_of(earlier, self.space), dict[str, Job](), []
        for number in numbers:
            trial = Trial(number, "FAIL", self._propose(study, number, done.get(number)))
            if number in done:
                continue
            try:
                trial, job = self._job(run, trial, earlier)
            except UserError as error:
                record(replace(trial, error=str(error)))
                progress.skip(1)
                continue
            if trial.effect in jobs or any(other.effect == trial.effect for other in done.values()):
                repeats.append(trial)
                progress.skip(1)
            else:
                jobs[trial.effect] = job
        for _, trial in self.bench.pool.run(jobs.values(), progress):
            record(trial)
        for trial in repeats:
            first = min(
                (other for other in done.values() if other.effect == trial.effect), key=lambda t: t.number
            )
            record(replace(first, number=trial.number, params=trial.params, same_as=first.number))

    def _propose(self, study: optuna.Study, number: int, stored: Trial | None) -> dict[str, Any]:
        if stored or number == 0:
            study.enqueue_trial(dict(stored.params) if stored else self.own)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            seed = int(digest(self.recipe.train.seed, number)[:7], 16)
            study.sampler = optuna.samplers.TPESampler(
                n_startup_trials=STARTUP_TRIALS, constant_liar=True, seed=seed
            )
            return study.ask(self.space).params

    def recipe_of(self, trial: Trial) -> Recipe:
        """It lists the labels that the one pilot selects, so that training it again needs no other."""
        recipe = with_params(self.recipe, dict(trial.params))
        labels = [
            selection.label for selection in groups.select_labels(self.bench, recipe, pilot=self.recipe)
        ]
        return recipe.replace({"upsampling.labels": labels} if labels else {"upsampling": None})

    def _job(self, run: Run, trial: Trial, earlier: list[Trial]) -> tuple[Trial, Job]:
        recipe = self.recipe_of(trial)
        setup = self.bench.setup(recipe, with_test=False)
        rows = groups.training_rows(setup, recipe, groups.select_labels(self.bench, recipe))
        trial = replace(trial, effect=groups.effect(setup, recipe, rows))
        steps = steps_per_epoch(recipe, rows) * recipe.train.epochs * recipe.train.seeds
        return trial, Job(TrialJob(run, trial, recipe, rows, earlier), setup, 1, steps)

    def importances(self, trials: list[Trial]) -> dict[str, float]:
        values = {trial.value for trial in trials if trial.state == "COMPLETE"}
        if len(values) < 3:
            return {}
        with warnings.catch_warnings(action="ignore"):
            return optuna.importance.get_param_importances(study_of(trials, self.space))


def _log_trial(sweep: Run, trial: Trial, started: float) -> Trial:
    """A trial's run is made whole when it ends, so none is ever left stuck or counted twice."""
    run = Run.create(sweep.store, started, kind="trial", name=f"trial {trial.number}", parent=sweep.id)
    trial = replace(trial, run_id=run.id)
    run.tag(state=trial.state, same_as=trial.same_as, error=trial.error)
    run.log_params({f"recipe.{key}": value for key, value in trial.params.items()})
    for number, value in enumerate(trial.curve):
        formats.log_curves(run, number, {"validation/f1": value})
    if trial.value is not None:
        run.log_metrics({"validation/f1": trial.value})
    formats.log_record(run, "trial.json", trial)
    run.set_status("FAILED" if trial.state == "FAIL" else "FINISHED")
    if trial.error:
        log.warning("Trial %d failed, and the sweep goes on: %s", trial.number, trial.error)
    return trial


def _publish(
    run: Run, search: _Search, trials: list[Trial], best: Trial, tuned: Recipe, out: str | Path | None
) -> Path:
    run.log_metrics({"validation/f1": best.value or 0.0}, len(trials))
    run.tag(description=f"Trial {best.number} of {len(trials)} is best on validation: {dict(best.params)}")
    page = sweep_report(search.recipe.name, trials, search.importances(trials))
    folder = Path(out).resolve() if out else state_folder() / "sweeps" / run.id
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (("best_recipe.yaml", tuned.to_yaml()), ("sweep.html", page)):
        run.log_text(name, text)
        (folder / name).write_text(text, encoding="utf-8")
    return folder / "best_recipe.yaml"
