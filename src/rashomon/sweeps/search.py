"""A sweep's search.

Trials are proposed in waves, each from the results of the waves before it. So the same trials are run
however many workers there are, and however often the sweep is interrupted.
"""

import logging
import time
from contextlib import closing
from dataclasses import replace

from optuna.distributions import distribution_to_json

from rashomon.execution import groups
from rashomon.execution.keys import effect, training_key
from rashomon.execution.pool import Job, Progress
from rashomon.execution.seeds import remove_checkpoints
from rashomon.execution.workbench import Workbench
from rashomon.spec.errors import LostError, UserError
from rashomon.spec.recipe import Recipe, digest
from rashomon.spec.records import Selection
from rashomon.spec.trials import Trial
from rashomon.sweeps.sampler import propose, study_of
from rashomon.sweeps.search_space import search_space, with_params
from rashomon.sweeps.trials import TrialJob
from rashomon.tracking import formats
from rashomon.tracking.runs import Run, find_runs
from rashomon.training.schedule import steps_per_epoch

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
        done = _final_trials(run)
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
            if number in done:
                propose(study, self.space, self.recipe.train.seed, number, done[number].params)
                continue
            fixed = self.own if number == 0 else None
            trial = Trial(number, "FAIL", propose(study, self.space, self.recipe.train.seed, number, fixed))
            try:
                trial, job = self._job(run, trial, earlier)
            except UserError as error:
                record(replace(trial, error=str(error)))
                progress.skip(1)
                continue
            if trial.effect in jobs or trial.effect in _trained(done):
                repeats.append(trial)
                progress.skip(1)
            else:
                jobs[trial.effect] = job
        for _, trial in self.bench.pool.run(jobs.values(), progress):
            record(trial)
        for trial in repeats:
            first = _trained(done)[trial.effect]
            record(replace(first, number=trial.number, params=trial.params, same_as=first.number))

    def selections_of(self, trial: Trial) -> list[Selection]:
        """The labels that it upsamples, and why. One pilot serves all trials."""
        recipe = with_params(self.recipe, dict(trial.params))
        return groups.select_labels(self.bench, recipe, pilot=self.recipe)

    def recipe_of(self, trial: Trial) -> Recipe:
        """It lists the labels that the pilot selects, so that training it again needs no other."""
        recipe = with_params(self.recipe, dict(trial.params))
        labels = [selection.label for selection in self.selections_of(trial)]
        return recipe.replace({"upsampling.labels": labels} if labels else {"upsampling": None})

    def _job(self, run: Run, trial: Trial, earlier: list[Trial]) -> tuple[Trial, Job]:
        recipe = self.recipe_of(trial)
        setup = self.bench.setup(recipe, with_test=False)
        rows = groups.training_rows(setup, recipe, groups.select_labels(self.bench, recipe))
        trial = replace(trial, effect=effect(setup, recipe, rows))
        steps = steps_per_epoch(recipe, rows) * recipe.train.epochs * recipe.train.seeds
        return trial, Job(TrialJob(run, trial, recipe, rows, earlier), setup, 1, steps)


def _trained(done: dict[int, Trial]) -> dict[str, Trial]:
    """By their effects, the trials that did not take another's result."""
    return {trial.effect: trial for trial in done.values() if trial.same_as is None}


def _final_trials(sweep: Run) -> dict[int, Trial]:
    """By number. The other trials are run again, so their runs are set aside like interrupted ones."""
    final = {}
    for found in find_runs(sweep.store, parent=sweep.id, kind="trial"):
        if found.status == "KILLED":
            continue
        try:
            trial = formats.read_trial(found.run)
        except LostError:
            trial = None
        if trial and trial.is_final:
            final[trial.number] = trial
        else:
            found.run.set_status("KILLED")
    return final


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
    formats.log_trial(run, trial)
    run.set_status("FAILED" if trial.state == "FAIL" else "FINISHED")
    if trial.error:
        log.warning("Trial %d failed, and the sweep goes on: %s", trial.number, trial.error)
    return trial
