"""A sweep's trials as child runs, which are its whole state."""

import logging
import time
from dataclasses import replace

from rashomon.reports.sweep_descriptions import trial_description, trial_name
from rashomon.spec.errors import LostError
from rashomon.spec.trials import Trial
from rashomon.tasks import Metric
from rashomon.tracking import formats
from rashomon.tracking.runs import Run, find_runs

log = logging.getLogger(__name__)


def final_trials(sweep: Run) -> dict[int, Trial]:
    """By number. The other trials are run again, so their runs are set aside like interrupted ones."""
    final = {}
    for child in find_runs(sweep.store, parent=sweep.id, kind="trial"):
        if child.status == "KILLED":
            continue
        try:
            trial = formats.read_trial(child.run)
        except LostError:
            trial = None
        if trial and trial.is_final:
            final[trial.number] = trial
        else:
            child.run.set_status("KILLED")
    return final


def log_trial(sweep: Run, trial: Trial, metric: Metric) -> Trial:
    """A trial's run is made whole when it ends, so none is ever left stuck or counted twice."""
    ended = time.time()
    started = ended - (trial.seconds or 0)
    run = Run.create(sweep.store, started, kind="trial", name=trial_name(trial), parent=sweep.id)
    trial = replace(trial, run_id=run.id)
    upsampled = "; ".join(trial.upsampled or ()) or None
    run.tag(state=trial.state, same_as=trial.same_as, error=trial.error, upsampled=upsampled)
    run.describe(trial_description(trial, metric))
    run.log_params({f"recipe.{key}": value for key, value in trial.params.items()})
    for epoch, score in enumerate(trial.curve):
        formats.log_curves(run, epoch, {metric.key("validation"): score})
    if trial.value is not None:
        run.log_metrics({metric.key("validation"): trial.value})
    formats.log_trial(run, trial)
    run.set_status("FAILED" if trial.state == "FAIL" else "FINISHED", ended)
    if trial.error:
        log.warning("Trial %d failed, and the sweep goes on: %s", trial.number, trial.error)
    return trial
