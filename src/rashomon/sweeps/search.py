"""A sweep's search.

Trials are proposed in waves, each from the results of the waves before it. So the same trials are run
however many workers there are, and however often the sweep is interrupted.
"""

from contextlib import closing
from dataclasses import replace

from optuna.distributions import distribution_to_json

from rashomon.execution import groups
from rashomon.execution.kept_weights import remove_checkpoints
from rashomon.execution.keys import effect, training_key
from rashomon.execution.pool import Job, Progress
from rashomon.execution.workbench import Workbench
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Recipe, digest
from rashomon.spec.records import Selection
from rashomon.spec.trials import Trial
from rashomon.sweeps.runs import final_trials, log_trial
from rashomon.sweeps.sampler import propose, study_of
from rashomon.sweeps.search_space import search_space, with_params
from rashomon.sweeps.trials import TrialJob
from rashomon.tracking.runs import Run
from rashomon.training.schedule import steps_per_epoch


class Search:
    """The trials of one recipe, whose `train.seeds` is the number of seeds that a trial trains."""

    def __init__(self, bench: Workbench, recipe: Recipe) -> None:
        self.bench = bench
        self.recipe = recipe
        self.space, self.own_values = search_space(recipe)
        self.setup = bench.setup(recipe, with_test=False)
        self.metric = self.setup.task(recipe).headline
        self.pilot_run_id: str | None = None
        # The number of trials is left out, so that asking for more continues the same sweep.
        self.key = digest(
            training_key(self.setup, recipe),
            {key: distribution_to_json(value) for key, value in self.space.items()},
            recipe.sweep.model_dump(exclude={"trials"}),
        )

    def run(self, sweep: Run) -> list[Trial]:
        """Run the trials that the sweep lacks, and give all of them in order."""
        done = final_trials(sweep)
        wanted = self.recipe.sweep.trials
        wave_size = self.recipe.sweep.wave
        if self._needs_pilot():
            # Before any trial, since a pilot that fails is the sweep's failure and not each trial's.
            self.pilot_run_id = groups.run_pilot(self.bench, self.recipe).run_id
        missing = set(range(wanted)) - done.keys()
        with closing(Progress(self.recipe.name, len(missing), "trials")) as progress:
            for first in range(0, wanted, wave_size):
                wave = range(first, min(first + wave_size, wanted))
                if missing.intersection(wave):
                    self._run_wave(sweep, wave, done, progress)
        remove_checkpoints(sweep)
        return [done[number] for number in sorted(done)]

    def selections_of(self, trial: Trial) -> list[Selection]:
        """The labels that it upsamples, and why. All trials share one pilot."""
        recipe = with_params(self.recipe, dict(trial.params))
        return groups.select_labels(self.bench, recipe, pilot=self.recipe)

    def recipe_of(self, trial: Trial) -> Recipe:
        """It lists the labels that the pilot selects, so that training it again needs no other."""
        recipe = with_params(self.recipe, dict(trial.params))
        labels = [selection.label for selection in self.selections_of(trial)]
        return recipe.replace({"upsampling.labels": labels} if labels else {"upsampling": None})

    def _needs_pilot(self) -> bool:
        if self.recipe.upsampling is None:
            return "upsampling.factor" in self.space
        return not self.recipe.upsampling.labels

    def _run_wave(self, sweep: Run, wave: range, done: dict[int, Trial], progress: Progress) -> None:
        """Adds the wave's trials to `done`."""

        def record(trial: Trial) -> None:
            done[trial.number] = log_trial(sweep, trial, self.metric)

        earlier = [done[number] for number in range(wave.start)]
        jobs: dict[str, Job] = {}  # By effect.
        repeats = []
        for proposed in self._propose_missing(wave, earlier, done):
            try:
                trial, job = self._job(sweep, proposed, earlier)
            except UserError as error:  # Its values do not go together.
                record(replace(proposed, error=str(error)))
                progress.skip(1)
                continue
            if trial.effect in jobs or trial.effect in _trained_by_effect(done):
                repeats.append(trial)
                progress.skip(1)
            else:
                jobs[trial.effect] = job

        for _, trial in self.bench.pool.run(jobs.values(), progress):
            record(trial)
        for trial in repeats:
            first = _trained_by_effect(done)[trial.effect]
            record(
                replace(first, number=trial.number, params=trial.params, same_as=first.number, seconds=None)
            )

    def _propose_missing(self, wave: range, earlier: list[Trial], done: dict[int, Trial]) -> list[Trial]:
        """Each counts as failed until it has a result. Trial 0 has the recipe's own values."""
        study = study_of(earlier, self.metric, self.space)
        proposed = []
        for number in wave:
            fixed = self.own_values if number == 0 else None
            if number in done:
                fixed = dict(done[number].params)
            params = propose(study, self.space, self.recipe.train.seed, number, fixed)
            if number not in done:
                proposed.append(Trial(number, "FAIL", params))
        return proposed

    def _job(self, sweep: Run, trial: Trial, earlier: list[Trial]) -> tuple[Trial, Job]:
        recipe = self.recipe_of(trial)
        setup = self.bench.setup(recipe, with_test=False)
        selections = groups.select_labels(self.bench, recipe)
        rows = groups.training_rows(setup, recipe, selections)
        upsampled = tuple(selection.label for selection in selections)
        trial = replace(trial, effect=effect(setup, recipe, rows), upsampled=upsampled)
        steps = steps_per_epoch(recipe, rows) * recipe.train.epochs * recipe.train.seeds
        return trial, Job(TrialJob(sweep, trial, recipe, rows, earlier), setup, 1, steps)


def _trained_by_effect(done: dict[int, Trial]) -> dict[str, Trial]:
    """The trials that did not take another's result."""
    return {trial.effect: trial for trial in done.values() if trial.same_as is None}
