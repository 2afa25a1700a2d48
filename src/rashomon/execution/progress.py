"""Keeping a running group's page up to date with what its seeds have logged, wherever they train."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from statistics import fmean

from rashomon.reports.descriptions import SeedProgress, progress_description
from rashomon.spec.recipe import Recipe
from rashomon.tasks import Metric
from rashomon.tracking.formats import curve_key
from rashomon.tracking.runs import Run, find_runs

SECONDS_BETWEEN_LOOKS = 5.0
EPOCH_NUMBER = "number"
"""Logged with each epoch's scores, since a search of runs gives a metric's last value but not its step."""


@contextmanager
def showing_progress(group: Run, recipe: Recipe, metric: Metric) -> Iterator[None]:
    """While the block runs, the group's description and its `progress/` metrics follow its seeds."""
    display = _Display(group, recipe, metric)
    display.refresh()
    stop = threading.Event()

    def keep_refreshing() -> None:
        while not stop.wait(SECONDS_BETWEEN_LOOKS):
            with suppress(Exception):  # The work itself reports a store that stays down.
                display.refresh()

    thread = threading.Thread(target=keep_refreshing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
    thread.join()  # Or a late refresh could replace the finished group's description.
    display.refresh()


class _Display:
    def __init__(self, group: Run, recipe: Recipe, metric: Metric) -> None:
        self.group = group
        self.recipe = recipe
        self.metric = metric
        self.shown: list[SeedProgress] | None = None
        self.timed_from: tuple[float, int] | None = None
        """A moment, and the epochs that were left at that moment."""
        # A resumed seed logs the epochs of its checkpoint all at once, and they say nothing of its speed.
        if not find_runs(group.store, parent=group.id, kind="seed"):
            self.timed_from = time.monotonic(), self._epochs_left([])

    def refresh(self) -> None:
        begun = self._look()
        if begun == self.shown:
            return
        if self.timed_from is None and self.shown is not None:
            self.timed_from = time.monotonic(), self._epochs_left(begun)

        epochs_done = sum(seed.epochs for seed in begun)
        metrics: dict[str, float] = {
            "progress/seeds_done": sum(seed.is_finished for seed in begun),
            "progress/epochs_done": epochs_done,
        }
        if scores := [seed.score for seed in begun if seed.score is not None]:
            metrics[f"progress/validation_{self.metric.name}"] = fmean(scores)
        self.group.log_metrics(metrics, step=epochs_done)

        train = self.recipe.train
        seconds_left = self._seconds_left(begun)
        now = datetime.now(UTC)
        self.group.describe(
            progress_description(begun, train.seeds, train.epochs, self.metric, seconds_left, now)
        )
        self.shown = begun

    def _look(self) -> list[SeedProgress]:
        key = self.metric.key("validation")
        seeds: dict[int, SeedProgress] = {}
        for state in find_runs(self.group.store, parent=self.group.id, kind="seed"):
            number = int(state.tags["seed"])
            epochs = int(state.metrics.get(curve_key(EPOCH_NUMBER), 0))
            if state.status == "FINISHED":
                seeds[number] = SeedProgress(
                    number, epochs or self.recipe.train.epochs, True, state.metrics.get(key)
                )
            elif state.status == "RUNNING" and epochs:
                seeds.setdefault(
                    number, SeedProgress(number, epochs, False, state.metrics.get(curve_key(key)))
                )
        return [seeds[number] for number in sorted(seeds)]

    def _epochs_left(self, begun: list[SeedProgress]) -> int:
        """If none of the seeds that are left stops early."""
        train = self.recipe.train
        done = sum(train.epochs if seed.is_finished else seed.epochs for seed in begun)
        return train.seeds * train.epochs - done

    def _seconds_left(self, begun: list[SeedProgress]) -> float | None:
        if self.timed_from is None:
            return None
        then, left_then = self.timed_from
        left = self._epochs_left(begun)
        if not 0 < left < left_then:
            return None
        return (time.monotonic() - then) / (left_then - left) * left
