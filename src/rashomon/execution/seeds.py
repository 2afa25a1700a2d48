"""The job that trains some of a group's seeds and logs each as a child run. It may run on any worker."""

import logging
from collections import defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors.torch import save

from rashomon.execution.kept_weights import checkpoint_folder, discard_weights, has_weights, keep_weights
from rashomon.execution.pool import OnStep
from rashomon.execution.progress import EPOCH_NUMBER
from rashomon.reports.descriptions import seed_name
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Corpus, SeedSummary
from rashomon.tasks import Metric
from rashomon.tracking import formats
from rashomon.tracking.attempts import settle
from rashomon.tracking.outages import OutageError, stop_waiting
from rashomon.tracking.runs import Run, RunState, find_runs
from rashomon.training.checkpoints import Epoch
from rashomon.training.loop import Trained, train_seeds
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.engine import EngineCache

log = logging.getLogger(__name__)


def finished_seeds(group: Run) -> dict[int, RunState]:
    """Should a worker that was given up for lost finish a seed again, the first run counts."""
    runs = find_runs(group.store, "FINISHED", parent=group.id, kind="seed")
    return {int(found.tags["seed"]): found for found in reversed(runs)}


@dataclass(frozen=True, eq=False)
class SeedsJob:
    group: Run
    recipe: Recipe
    rows: np.ndarray
    seeds: list[int]
    keep_weights: bool
    is_remote: bool
    """Whether it may run on another machine than the command."""

    def __call__(self, setup: TrainingSetup, on_step: OnStep, engines: EngineCache) -> None:
        # A lost worker may have finished some of them before this job was sent again.
        seeds = sorted(set(self.seeds) - finished_seeds(self.group).keys())
        folder = checkpoint_folder(self.group)
        journal = _Journal(self, setup)
        records = train_seeds(setup, self.recipe, self.rows, seeds, folder, on_step, engines)
        # One thread does the logging, in order, so that training waits neither for it nor for an outage.
        with ThreadPoolExecutor(1) as logger:
            pending = deque[Future[None]]()
            try:
                for seed, record in records:
                    pending.append(logger.submit(journal.write, seed, record))
                    while pending and pending[0].done():
                        pending.popleft().result()  # Raises what the write raised.
                for future in pending:
                    future.result()
            except OutageError:
                logger.shutdown(cancel_futures=True)  # Or each write would wait as long again.
                raise
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt):
                    stop_waiting()
                logger.submit(journal.abandon, error)
                raise
        if self.is_remote:  # The command removes the folder on its own machine.
            with suppress(OSError):  # Another worker on this machine may still be using it.
                folder.rmdir()


class _Journal:
    """Logs one job's seeds. Each try at a seed has a run of its own, so no run has an epoch twice."""

    def __init__(self, job: SeedsJob, setup: TrainingSetup) -> None:
        self.job = job
        self.group = job.group
        self.corpus = setup.corpus
        self.headline = setup.task(job.recipe).headline
        self.runs: dict[int, Run] = {}
        self.curves: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def write(self, seed: int, record: Epoch | Trained) -> None:
        if isinstance(record, Epoch):
            self._log_epoch(seed, record)
        else:
            self._finish(seed, record)

    def _begin(self, seed: int, started: float | None) -> Run:
        recipe = self.job.recipe
        settle(self.group, seed=seed)
        earlier_tries = find_runs(self.group.store, parent=self.group.id, kind="seed", seed=seed)
        for number, earlier in enumerate(earlier_tries, start=1):
            if earlier.status != "FINISHED":
                earlier.run.rename(
                    seed_name(seed, recipe.name, number), formerly=f"{recipe.name} seed {seed}"
                )
        name = seed_name(seed, recipe.name)
        run = Run.create(self.group.store, started, kind="seed", name=name, parent=self.group.id, seed=seed)
        self.runs[seed] = run
        run.log_params({"seed": seed} | recipe_params(recipe))
        return run

    def _log_epoch(self, seed: int, epoch: Epoch) -> None:
        run = self.runs.get(seed) or self._begin(seed, epoch.started)
        metrics = {**epoch.metrics, EPOCH_NUMBER: epoch.number + 1}
        formats.log_epoch(run, self.corpus, epoch.number, epoch.dynamics, metrics)
        for key, value in epoch.metrics.items():
            self.curves[seed][key].append(value)

    def _finish(self, seed: int, trained: Trained) -> None:
        run = self.runs[seed]
        result = trained.evaluation
        summary = SeedSummary(
            seed=seed,
            run_id=run.id,
            epochs=trained.epochs,
            metrics=result.metrics,
            curves=dict(self.curves[seed]),
            thresholds=result.thresholds,
            adapted_thresholds=result.adapted_thresholds,
            steps=trained.steps,
            seconds=trained.seconds,
        )
        formats.log_seed(run, self.corpus, summary, result.predictions)
        run.log_metrics({"best_epoch": trained.best_epoch + 1})
        run.tag(path=trained.path, collapsed=result.collapse)

        rivals = finished_seeds(self.group)
        scores = _scores(rivals, self.headline) | {seed: result.metrics[self.headline.key("validation")]}
        is_repeat = seed in rivals
        keeps_weights = self.job.keep_weights and not is_repeat and self.headline.best(scores) == seed
        if keeps_weights:
            weights = {name: tensor.clone() for name, tensor in trained.weights.items()}
            keep_weights(self.group, run, save(weights), in_store=self.job.is_remote)
        self.runs.pop(seed).set_status("KILLED" if is_repeat else "FINISHED")
        if keeps_weights:
            for overtaken in rivals.values():
                discard_weights(self.group, overtaken.run)
        for file in checkpoint_folder(self.group).glob(f"{seed}.*"):
            file.unlink(missing_ok=True)

    def abandon(self, error: BaseException) -> None:
        for run in self.runs.values():
            run.set_status("FAILED" if isinstance(error, Exception) else "KILLED")


def _scores(seeds: dict[int, RunState], metric: Metric) -> dict[int, float]:
    return {seed: found.metrics[metric.key("validation")] for seed, found in seeds.items()}


def write_off_damaged_seeds(group: Run, corpus: Corpus, headline: Metric, needs_weights: bool) -> None:
    """Finished seeds that have lost a file stop counting, so that they are trained again."""
    seeds = finished_seeds(group)
    predicted = formats.held_out(corpus)
    damaged = [found.run for found in seeds.values() if not formats.has_results(found.run, predicted)]
    if needs_weights and seeds and not damaged:
        best = seeds[headline.best(_scores(seeds, headline))].run
        if not has_weights(group, best):
            damaged.append(best)
    for run in damaged:
        log.warning("Run %s has lost some of its files, so its seed is trained again.", run.id)
        run.tag(error="Some of its files were deleted, so the seed was trained again.")
        run.set_status("FAILED")


def recipe_params(recipe: Recipe) -> dict[str, Any]:
    """Prefixed, since `mlflow run` has already logged its own parameters, with their shell quotes."""
    return {f"recipe.{key}": value for key, value in recipe.settings().items()}
