"""Which workers of a cluster that someone else started are fit to train."""

import logging
import time
from collections.abc import Callable
from typing import Any

from distributed import Client

import rashomon
from rashomon.models.devices import best_device, describe_device
from rashomon.spec.errors import UserError
from rashomon.tracking.scratch import remove_abandoned_scratch
from rashomon.tracking.store import Store

log = logging.getLogger(__name__)

RECHECK_SECONDS = 120

Check = Callable[..., str]
"""Runs on a worker. It gives the worker's device in words, or raises UserError if the worker is unfit."""


class WorkerChecks:
    def __init__(self, client: Client, check: Check) -> None:
        self._client = client
        self._check = check
        self._fit: set[str] = set()
        self._next_check: dict[str, float] = {}  # By worker, for those that have failed one.

    def fit_among(self, workers: list[str]) -> list[str]:
        """Checks those that are new. One that failed is checked again, since an outage may be over."""
        now = time.monotonic()
        unproven = [worker for worker in workers if worker not in self._fit]
        due = [worker for worker in unproven if self._next_check.get(worker, now) <= now]
        for worker, outcome in _run_check(self._client, self._check, due).items():
            if isinstance(outcome, UserError):
                if worker not in self._next_check:
                    log.warning("%s It gets no work until it passes a later check.", outcome)
                self._next_check[worker] = time.monotonic() + RECHECK_SECONDS
            else:
                log.info("The worker %s trains on %s.", worker, outcome)
                self._fit.add(worker)
        return [worker for worker in workers if worker in self._fit]


def require_fit_workers(client: Client, check: Check) -> None:
    """For the first workers. A fault in one of them is most likely in all, so it stops the command."""
    for outcome in _run_check(client, check, list(client.nthreads())).values():
        if isinstance(outcome, UserError):
            raise outcome


def _run_check(client: Client, check: Check, workers: list[str]) -> dict[str, str | UserError]:
    """Each worker's device, or why it is unfit. They are checked at once, since each must import torch."""
    if not workers:
        return {}
    outcomes = client.run(check, workers=workers, on_error="return")
    for worker, outcome in outcomes.items():
        if isinstance(outcome, Exception) and not isinstance(outcome, UserError):
            outcomes[worker] = UserError(
                f"The worker {worker} could not be checked. It needs the same Python environment as this "
                f"command, and must still be running ({type(outcome).__name__}: {outcome})."
            )
    return outcomes


def check_worker(store: Store, release: str, dask_worker: Any) -> str:
    """Runs on a worker, and describes its device. Dask fills in `dask_worker`, by that name."""
    name = f"The worker {dask_worker.address}"
    if dask_worker.state.nthreads != 1:
        raise UserError(f"{name} has several threads, which would share a random state. Use `--nthreads 1`.")
    if rashomon.__version__ != release:
        raise UserError(f"{name} has Rashomon {rashomon.__version__}. Install {release} there.")
    remove_abandoned_scratch()
    try:
        store.ping()
    except UserError as error:
        raise UserError(f"{name} cannot reach the store. {error}") from None
    try:
        return describe_device(best_device())
    except UserError as error:
        raise UserError(f"{name} cannot use its GPU. {error}") from None
