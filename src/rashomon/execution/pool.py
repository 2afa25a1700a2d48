"""Where training runs: in this process, or on the workers of a Dask cluster."""

import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tqdm import tqdm

from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.engine import EngineCache

OnStep = Callable[[], object]


@dataclass(frozen=True, eq=False)
class Job:
    work: Callable[[TrainingSetup, OnStep, EngineCache], Any]
    setup: TrainingSetup
    size: int
    """Seeds or trials, for the progress bar."""
    steps: int
    """The most optimizer steps that it takes."""


class Progress:
    def __init__(self, description: str, total: int, unit: str) -> None:
        self._steps = Counter[int]()
        self._bar: Any = tqdm(
            desc=description,
            total=total,
            unit=unit,
            bar_format="{l_bar}{bar}| {n:.1f}/{total} {unit} [{elapsed}, {remaining} left]",
            mininterval=0.5 if sys.stderr.isatty() else 15,
            miniters=0,
            smoothing=0,
        )

    def advance(self, job: Job, steps: int = 1) -> None:
        if not self._bar.n:  # Loading and pilots say nothing about the time left.
            self._bar.reset()
        steps = min(steps, job.steps - self._steps[id(job)])
        self._steps[id(job)] += steps
        self._bar.update(min(job.size * steps / job.steps, self._bar.total - self._bar.n))

    def finish(self, job: Job) -> None:
        self.advance(job, job.steps)
        del self._steps[id(job)]

    def skip(self, size: int) -> None:
        """Work that was done earlier does not count toward the time left."""
        self._bar.total -= size
        self._bar.n = min(self._bar.n, self._bar.total)  # Shares of a step add up with rounding.

    def close(self) -> None:
        self._bar.leave = self._bar.total > 0
        self._bar.close()


class Pool:
    """This process alone."""

    is_remote = False
    """Whether jobs may run on other machines."""

    def __init__(self) -> None:
        self.engines = EngineCache()

    def share_out(self, seeds: list[int]) -> list[list[int]]:
        """The seeds of each job. Those of one job may share a GPU."""
        return [seeds] if seeds else []

    def run(self, jobs: Iterable[Job], progress: Progress) -> Generator[tuple[Job, Any], None, None]:
        """Takes jobs only as there is room for them, and yields each result as it comes."""
        for job in jobs:
            result = job.work(job.setup, partial(progress.advance, job), self.engines)
            progress.finish(job)
            yield job, result
