"""Jobs on Dask distributed: a local cluster with a worker for each GPU, or one that already runs."""

import logging
import math
import os
import pickle
import time
import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import dask
import torch
from distributed import Client, Future, KilledWorker, Nanny, Scheduler, SpecCluster, as_completed, get_worker

import rashomon
from rashomon.execution.pool import Job, Pool, Progress
from rashomon.spec.errors import UserError
from rashomon.tracking.scratch import remove_abandoned_scratch
from rashomon.tracking.store import Store
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.engine import MAX_SEEDS_AT_ONCE, EngineCache

log = logging.getLogger(__name__)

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
    gpus, threads = torch.cuda.device_count(), torch.get_num_threads()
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
        yield Cluster(client, has_gpus=gpus > 0, is_remote=False)


def worker_environments(workers: int, gpus: int, threads: int) -> list[dict[str, str]]:
    """CPU threads are shared out, and the visible GPUs dealt in turn."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = (visible.split(",") if visible else [str(index) for index in range(gpus)])[:gpus] or [""]
    share = dict.fromkeys(
        ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), str(max(1, threads // workers))
    )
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
        has_gpus = all(client.run(_check_worker, store, rashomon.__version__).values())
        yield Cluster(client, has_gpus, is_remote=True)


class Cluster(Pool):
    def __init__(self, client: Client, has_gpus: bool, is_remote: bool) -> None:
        self.client = client
        self.has_gpus = has_gpus
        self.is_remote = is_remote
        self._sent: dict[str, Future] = {}

    @property
    def workers(self) -> int:
        return max(1, len(self.client.nthreads()))

    def share_out(self, seeds: list[int]) -> list[list[int]]:
        size = min(MAX_SEEDS_AT_ONCE, math.ceil(len(seeds) / self.workers) or 1) if self.has_gpus else 1
        return [seeds[start : start + size] for start in range(0, len(seeds), size)]

    def run(self, jobs: Iterable[Job], progress: Progress) -> Generator[tuple[Job, Any], None, None]:
        waiting, running, done, topic = (
            iter(jobs),
            dict[Any, Job](),
            as_completed(loop=self.client.loop),
            uuid.uuid4().hex,
        )

        def advance(event: tuple[float, tuple[str, int]]) -> None:
            if job := running.get(event[1][0]):
                progress.advance(job, event[1][1])

        self.client.subscribe_topic(topic, advance)
        try:
            while True:
                for job in islice(waiting, max(0, 2 * self.workers - len(running))):
                    work = pickle.dumps(job.work)  # As bytes, so that the scheduler imports nothing of ours.
                    future = self.client.submit(_work, work, self._send(job.setup), topic, pure=False)
                    running[future.key] = job
                    done.add(future)
                if not running:
                    return
                future = next(done)
                progress.finish(job := running.pop(future.key))
                yield job, future.result()
        except KilledWorker:
            raise UserError(
                "A job killed every worker that tried it, most likely by using up their memory. "
                "Use fewer workers a machine, and run the same command to go on."
            ) from None
        finally:
            self.client.cancel([Future(key, self.client) for key in running])

    def _send(self, setup: TrainingSetup) -> Future:
        """As a task, not scattered data, so that it survives the loss of the workers that hold it."""
        if setup.key not in self._sent:
            self._sent = {setup.key: self.client.submit(pickle.loads, pickle.dumps(setup), pure=False)}
        return self._sent[setup.key]


class _Cancelled(BaseException):
    """Ends a job's runs as KILLED."""


def _work(work: bytes, setup: TrainingSetup, topic: str) -> Any:
    worker = get_worker()
    key, steps, reported = worker.get_current_task(), 0, time.monotonic()

    def on_step() -> None:
        nonlocal steps, reported
        steps += 1
        if time.monotonic() - reported > 1:
            if key not in worker.state.tasks or worker.state.tasks[key].state == "cancelled":
                raise _Cancelled
            worker.log_event(topic, (key, steps))
            steps, reported = 0, time.monotonic()

    engines = worker.extensions.setdefault("rashomon_engines", EngineCache())
    try:
        return pickle.loads(work)(setup, on_step, engines)
    except _Cancelled:
        return None


def _check_worker(store: Store, release: str, dask_worker: Any) -> bool:
    """Whether the worker has a GPU, once it is known to be fit for work."""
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
    return torch.cuda.is_available()
