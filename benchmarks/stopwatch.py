"""Where a job's time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

import torch


def now() -> float:
    """The time once the GPU has done all that was asked of it."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


class Stopwatch:
    """Seconds by phase. A phase within another counts for the inner one alone."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._open: list[str] = []
        self._since = 0.0

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._charge()
        self._open.append(name)
        try:
            yield
        finally:
            self._charge()
            self._open.pop()

    def watching(self, owner: type, method: str, name: str) -> AbstractContextManager[Any]:
        """Within this context, each call of the method counts as the phase `name`."""
        return patch.object(owner, method, self.phase(name)(getattr(owner, method)))

    def _charge(self) -> None:
        moment = now()
        if self._open:
            self.seconds[self._open[-1]] += moment - self._since
        self._since = moment
