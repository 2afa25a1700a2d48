"""The job that trains some of a group's seeds and logs each as a child run. It may run on any worker."""

import logging
import shutil
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors.torch import save

from rashomon.execution.kept_weights import checkpoint_folder, discard_weights, has_weights, keep_weights
from rashomon.execution.pool import OnStep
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
        folder, journal = checkpoint_folder(self.group), _Journal(self, setup)
        # One thread does the logging, in order, so that training waits neither for it nor for an outage.
        with ThreadPoolExecutor(1) as logger:
            pending = deque[Future[None]]()
            try:
                for seed, record in train_seeds(
                    setup, self.recipe, self.rows, seeds, folder, on_step, engines
                ):
                    write: Callable[..., None] = (
                        journal.epoch if isinstance(record, Epoch) else journal.finish
                    )
                    pending.append(logger.submit(write, seed, record))
                    while pending and pending[0].done():
                        pending.popleft().result()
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
    """Each attempt at a seed has a run of its own, so no epoch is ever logged twice in one."""

    def __init__(self, job: SeedsJob, setup: TrainingSetup) -> None:
        self.job, self.corpus = job, setup.corpus
        self.headline = setup.task(job.recipe).headline
        self.runs: dict[int, Run] = {}
        self.curves: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def epoch(self, seed: int, epoch: Epoch) -> None:
        group, recipe = self.job.group, self.job.recipe
        if seed not in self.runs:
            settle(group, seed=seed)
            name = f"{recipe.name} seed {seed}"
            self.runs[seed] = Run.create(
                group.store, epoch.started, kind="seed", name=name, parent=group.id, seed=seed
            )
            self.runs[seed].log_params({"seed": seed} | recipe_params(recipe))
        formats.log_epoch(self.runs[seed], self.corpus, epoch.number, epoch.dynamics, epoch.metrics)
        for key, value in epoch.metrics.items():
            self.curves[seed][key].append(value)

    def finish(self, seed: int, trained: Trained) -> None:
        run, result, curves = self.runs[seed], trained.evaluation, dict(self.curves[seed])
        summary = SeedSummary(
            seed,
            run.id,
            trained.epochs,
            result.metrics,
            curves,
            result.thresholds,
            trained.steps,
            trained.seconds,
        )
        formats.log_seed(run, self.corpus, summary, result.predictions)
        run.log_metrics({"best_epoch": trained.best_epoch + 1})
        run.tag(path=trained.path, collapsed=result.collapse)
        group = self.job.group
        rivals = finished_seeds(group)
        scores = _scores(rivals, self.headline) | {seed: result.metrics[self.headline.key("validation")]}
        is_repeat = seed in rivals
        keeps_weights = self.job.keep_weights and not is_repeat and self.headline.best(scores) == seed
        if keeps_weights:
            weights = {name: tensor.clone() for name, tensor in trained.weights.items()}
            keep_weights(group, run, save(weights), in_store=self.job.is_remote)
        self.runs.pop(seed).set_status("KILLED" if is_repeat else "FINISHED")
        if keeps_weights:
            for overtaken in rivals.values():
                discard_weights(group, overtaken.run)
        for file in checkpoint_folder(group).glob(f"{seed}.*"):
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


def remove_checkpoints(run: Run) -> None:
    shutil.rmtree(checkpoint_folder(run), ignore_errors=True)


def recipe_params(recipe: Recipe) -> dict[str, Any]:
    """Prefixed, since `mlflow run` has already logged its own parameters, with their shell quotes."""
    return {f"recipe.{key}": value for key, value in recipe.settings().items()}
