"""Jobs on Dask distributed: a local cluster with a worker for each GPU, or one that already runs."""

import logging
import math
import os
import pickle
import time
import uuid
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import dask
import torch
from distributed import Client, Future, Nanny, Scheduler, SpecCluster, get_worker, wait

import rashomon
from rashomon.execution.pool import Job, Pool, Progress
from rashomon.execution.worker_checks import Check, WorkerChecks, check_worker, require_fit_workers
from rashomon.models.devices import best_device, describe_device
from rashomon.spec.errors import UserError
from rashomon.tracking.store import Store
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.engine import MAX_SEEDS_AT_ONCE, EngineCache

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
FETCH_SECONDS = 30
MOST_WORKERS_LOST = 3
SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1TB",
    # Each of these would take the interpreter's lock from the training thread many times a second.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    # Dask's default makes the allocator return memory at once, which slows torch's CPU steps.
    "distributed.nanny.pre-spawn-environ": {"PYTHONHASHSEED": 6640},
}


@contextmanager
def local_cluster(workers: int) -> Iterator[Pool]:
    loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = loopback | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.ERROR}
    gpus = torch.cuda.device_count()
    threads = torch.get_num_threads()
    log.info(
        "Starting %d workers on %s.", workers, f"{gpus} GPUs" if gpus else describe_device(best_device())
    )
    specification = {
        index: {"cls": Nanny, "options": options | {"env": environment}}
        for index, environment in enumerate(worker_environments(workers, gpus, threads))
    }
    scheduler = {"cls": Scheduler, "options": loopback | {"port": 0}}
    with (
        dask.config.set(SETTINGS),
        SpecCluster(specification, scheduler, silence_logs=logging.ERROR) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        # These workers are all there will be, so the seeds of one job may share a GPU.
        yield Cluster(client, seeds_a_job=MAX_SEEDS_AT_ONCE if gpus else 1)


def worker_environments(workers: int, gpus: int, threads: int) -> list[dict[str, str]]:
    """CPU threads are shared out, and the visible GPUs dealt in turn."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else [str(index) for index in range(gpus)]
    devices = names[:gpus] or [""]  # The empty name hides every GPU.
    threads_each = str(max(1, threads // workers))
    share = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), threads_each)
    return [share | {"CUDA_VISIBLE_DEVICES": devices[index % len(devices)]} for index in range(workers)]


@contextmanager
def remote_cluster(address: str, store: Store) -> Iterator[Pool]:
    with dask.config.set(SETTINGS), ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=15, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"Cannot join the Dask scheduler at {address}: {error}") from None
        if not client.nthreads():
            log.info("Waiting for a worker to join %s.", address)
            client.wait_for_workers(1)
        check = partial(check_worker, store, rashomon.__version__)
        require_fit_workers(client, check)
        yield Cluster(client, check=check)


@dataclass(eq=False)
class _Assignment:
    job: Job
    worker: str
    future: Future
    workers_lost: int
    """How many workers have gone while they had this job."""


@dataclass(frozen=True)
class _SentSetup:
    key: str
    worker: str
    future: Future


class Cluster(Pool):
    """Gives each idle worker one job, whenever it has joined.

    Left to choose, Dask keeps jobs near the worker that already holds the encoder's weights, and so leaves
    workers that join later idle. Hence every job is tied to a worker, and moved if that worker goes.
    """

    def __init__(self, client: Client, seeds_a_job: int = 1, check: Check | None = None) -> None:
        """`check` runs on each worker before its first job. Local workers need none."""
        super().__init__()
        self.client = client
        self.seeds_a_job = seeds_a_job
        self.is_remote = check is not None
        self._checks = WorkerChecks(client, check) if check else None
        self._latest: dict[str, Future] = {}  # By worker. A pilot's run may begin inside another run.
        self._sent: _SentSetup | None = None

    def share_out(self, seeds: list[int]) -> list[list[int]]:
        even_share = math.ceil(len(seeds) / max(1, len(self.client.nthreads())))
        size = max(1, min(self.seeds_a_job, even_share))
        return [seeds[start : start + size] for start in range(0, len(seeds), size)]

    def run(self, jobs: Iterable[Job], progress: Progress) -> Generator[tuple[Job, Any], None, None]:
        unstarted = iter(jobs)
        waiting = deque[tuple[Job, int]]()  # Each with the number of workers that it has lost.
        running: dict[Any, _Assignment] = {}
        topic = uuid.uuid4().hex

        def advance(event: tuple[float, tuple[str, int]]) -> None:
            _, (key, steps) = event
            if assignment := running.get(key):
                progress.advance(assignment.job, steps)

        def start_jobs() -> None:
            while True:
                # Taking a job opens its group's run, so that waits until the job can start.
                if not waiting and (self._idle_worker() or not running):
                    waiting.extend((job, 0) for job in islice(unstarted, 1))
                worker = self._idle_worker()
                if not waiting or worker is None:
                    return
                job, workers_lost = waiting.popleft()
                future = self._submit(job, worker, topic)
                running[future.key] = _Assignment(job, worker, future, workers_lost)

        self.client.subscribe_topic(topic, advance)
        try:
            start_jobs()
            while running or waiting:
                _pause([assignment.future for assignment in running.values()])
                present = self.client.nthreads()
                results = []
                for key, assignment in list(running.items()):
                    if assignment.future.status == "finished":
                        # Dask would wait for ever for a result whose worker has just gone.
                        with suppress(TimeoutError):
                            results.append((assignment.job, assignment.future.result(FETCH_SECONDS)))
                            progress.finish(running.pop(key).job)
                    elif assignment.worker not in present:
                        # Even after an error, since Dask may have rebuilt the setup on an unfit worker.
                        waiting.appendleft(_taken_back(running.pop(key)))
                    elif assignment.future.status in ("error", "cancelled"):
                        assignment.future.result()  # Raises what the job raised.
                start_jobs()  # First, so that the workers are busy while the caller registers a model.
                yield from results
        finally:
            self.client.cancel([assignment.future for assignment in running.values()])

    def _idle_worker(self) -> str | None:
        present = list(self.client.nthreads())
        for worker in self._checks.fit_among(present) if self._checks else present:
            if worker not in self._latest or self._latest[worker].done():
                return worker
        return None

    def _submit(self, job: Job, worker: str, topic: str) -> Future:
        """Both parts travel as bytes, so that the scheduler imports nothing of ours."""
        setup = self._send(job.setup, worker)
        future = self.client.submit(_work, pickle.dumps(job.work), setup, topic, pure=False, workers=[worker])
        self._latest[worker] = future
        return future

    def _send(self, setup: TrainingSetup, worker: str) -> Future:
        """Sends a setup to one worker, from which the others copy it.

        It is sent again once that worker has gone, since Dask would not rebuild it on one that joins later.
        """
        sent = self._sent
        if sent is None or sent.key != setup.key or sent.worker not in self.client.nthreads():
            # As a task, not scattered data, so that jobs which wait for it survive the loss of its worker.
            future = self.client.submit(
                pickle.loads, pickle.dumps(setup), pure=False, workers=[worker], allow_other_workers=True
            )
            sent = self._sent = _SentSetup(setup.key, worker, future)
        return sent.future


def _pause(futures: list[Future]) -> None:
    """Until a job ends, or it is time to look for workers that have joined or left."""
    if not futures:
        time.sleep(POLL_SECONDS)
        return
    with futures[0].client.as_current(), suppress(TimeoutError):
        wait(futures, POLL_SECONDS, return_when="FIRST_COMPLETED")


def _taken_back(assignment: _Assignment) -> tuple[Job, int]:
    assignment.future.cancel()
    workers_lost = assignment.workers_lost + 1
    if workers_lost > MOST_WORKERS_LOST:
        raise UserError(
            f"{workers_lost} workers in turn died during one job, most likely because it used up their "
            "memory. Use fewer workers a machine, and run the same command to go on."
        )
    log.warning("The worker %s has gone. Its job goes to the next one that is free.", assignment.worker)
    return assignment.job, workers_lost


class _Cancelled(BaseException):
    """Ends a job's runs as KILLED."""


def _work(work: bytes, setup: TrainingSetup, topic: str) -> Any:
    worker = get_worker()
    key = worker.get_current_task()
    steps = 0
    reported = time.monotonic()

    def on_step() -> None:
        nonlocal steps, reported
        steps += 1
        if time.monotonic() - reported > 1:
            if key not in worker.state.tasks or worker.state.tasks[key].state == "cancelled":
                raise _Cancelled
            worker.log_event(topic, (key, steps))
            steps = 0
            reported = time.monotonic()

    engines = worker.extensions.setdefault("rashomon_engines", EngineCache())
    try:
        return pickle.loads(work)(setup, on_step, engines)
    except _Cancelled:
        return None
