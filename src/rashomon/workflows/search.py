"""A sweep's search.

Trials are proposed in waves, each from the results of the waves before it. So the same trials are run
however many workers there are, and however often the sweep is interrupted.
"""

import logging
import time
import warnings
from contextlib import closing
from dataclasses import replace
from typing import Any

import optuna
from optuna.distributions import distribution_to_json

from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Recipe, digest
from rashomon.spec.trials import Trial
from rashomon.tracking import formats
from rashomon.tracking.runs import Run, find_runs
from rashomon.training.schedule import steps_per_epoch
from rashomon.workflows import groups
from rashomon.workflows.keys import effect, training_key
from rashomon.workflows.pool import Job, Progress
from rashomon.workflows.search_space import search_space, with_params
from rashomon.workflows.seeds import remove_checkpoints
from rashomon.workflows.trials import STARTUP_TRIALS, TrialJob, study_of
from rashomon.workflows.workbench import Workbench

log = logging.getLogger(__name__)


class Search:
    def __init__(self, bench: Workbench, recipe: Recipe) -> None:
        self.bench, self.recipe = bench, recipe
        self.space, self.own = search_space(recipe)
        settings = recipe.sweep.model_dump(exclude={"trials"})
        self.key = digest(
            training_key(bench.setup(recipe, with_test=False), recipe),
            {key: distribution_to_json(value) for key, value in self.space.items()},
            settings,
        )

    def run(self, run: Run) -> list[Trial]:
        ended = [f.run for f in find_runs(run.store, parent=run.id, kind="trial") if f.status != "KILLED"]
        done = {trial.number: trial for trial in map(_read_trial, ended)}
        wanted, size = self.recipe.sweep.trials, self.recipe.sweep.wave
        upsampling = self.recipe.upsampling
        if (upsampling or "upsampling.factor" in self.space) and not (upsampling and upsampling.labels):
            groups.run_pilot(self.bench, self.recipe)  # Its failure is the sweep's, not each trial's.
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
        trial = replace(trial, effect=effect(setup, recipe, rows))
        steps = steps_per_epoch(recipe, rows) * recipe.train.epochs * recipe.train.seeds
        return trial, Job(TrialJob(run, trial, recipe, rows, earlier), setup, 1, steps)

    def importances(self, trials: list[Trial]) -> dict[str, float]:
        values = {trial.value for trial in trials if trial.state == "COMPLETE"}
        if len(values) < 3:
            return {}
        with warnings.catch_warnings(action="ignore"):
            return optuna.importance.get_param_importances(study_of(trials, self.space))


def _read_trial(run: Run) -> Trial:
    trial = Trial(**formats.read_record(run, "trial.json"))
    params = {key: tuple(value) if isinstance(value, list) else value for key, value in trial.params.items()}
    return replace(trial, params=params, curve=tuple(trial.curve))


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
