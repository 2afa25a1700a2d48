"""Workers that join and leave, on a real Dask scheduler whose workers are threads of this process."""

import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest
from distributed import Client, Future, LocalCluster, get_worker
from workspace import wait_for

from rashomon.execution import cluster, worker_checks
from rashomon.execution.pool import Job, Progress
from rashomon.spec.errors import UserError

# Dask would rather queue a job behind others than copy this much to an idle worker.
HEAVY_SETUP = SimpleNamespace(key="setup", weights=bytes(30_000_000))
STARTS = defaultdict(list)
MAY_END = threading.Event()
STORE_IS_UP = threading.Event()


class Work:
    def __init__(self, number):
        self.number = number

    def __call__(self, *_):
        STARTS[self.number].append(get_worker().name)
        assert MAY_END.wait(120)
        return get_worker().name


def refuse_worker_one(dask_worker):
    if dask_worker.name == 1:
        raise UserError("It has another release.")


def require_store():
    if not STORE_IS_UP.is_set():
        raise UserError("It cannot reach the store.")


def lack_rashomon(*_):
    raise ModuleNotFoundError("No module named 'rashomon'")


class SetupThatWorkerOneCannotLoad:
    key = "setup"

    def __reduce__(self):
        return load_except_on_worker_one, ()


def load_except_on_worker_one():
    if get_worker().name == 1:
        lack_rashomon()


@pytest.fixture
def workers():
    STARTS.clear()
    STORE_IS_UP.clear()
    MAY_END.clear()
    options = {"processes": False, "threads_per_worker": 1, "host": "127.0.0.1", "protocol": "tcp://"}
    options |= dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with LocalCluster(n_workers=1, **options) as workers:
        yield workers
        MAY_END.set()


@pytest.fixture
def start(workers):
    """Runs jobs in the background, and gives a future of the worker that finished each."""

    def run(count, check=lambda: None, setup=HEAVY_SETUP):
        jobs = [Job(Work(number), setup, 1, 1) for number in range(count)]
        with closing(Progress("jobs", count, "seeds")) as progress:
            finished = cluster.Cluster(client, check=check).run(jobs, progress)
            return [(job.work.number, worker) for job, worker in finished]

    with ThreadPoolExecutor(1) as background, Client(workers, set_as_default=False) as client:
        yield partial(background.submit, run)
        MAY_END.set()


def remove(workers, name):
    workers.sync(workers.workers.pop(name).close, executor_wait=False)


def test_workers_that_join_late_get_work_while_the_first_is_still_busy(workers, start):
    finished = start(10)
    wait_for(lambda: STARTS or (finished.done() and finished.result()), 60)
    workers.scale(8)
    wait_for(lambda: len(STARTS) == 8, 60)
    assert len({names[0] for names in STARTS.values()}) == 8
    MAY_END.set()
    assert sorted(number for number, _ in finished.result(60)) == list(range(10))


def test_a_late_worker_that_is_unfit_is_named_and_gets_no_work(workers, start, caplog):
    finished = start(4, refuse_worker_one)
    wait_for(lambda: STARTS or (finished.done() and finished.result()), 60)
    workers.scale(3)
    wait_for(lambda: len(STARTS) == 2 and "It has another release" in caplog.text, 60)
    MAY_END.set()
    assert {worker for _, worker in finished.result(60)} == {0, 2}


def test_the_job_of_the_last_worker_to_leave_waits_for_the_next_to_join(workers, start):
    finished = start(2)
    wait_for(lambda: STARTS or (finished.done() and finished.result()), 60)
    remove(workers, 0)
    workers.scale(2)
    wait_for(lambda: len(STARTS[0]) == 2, 60)
    MAY_END.set()
    assert Counter(number for number, _ in finished.result(60)) == {0: 1, 1: 1}


def test_a_job_that_outlives_worker_after_worker_stops_the_command(workers, start, monkeypatch):
    monkeypatch.setattr(cluster, "MOST_WORKERS_LOST", 0)
    finished = start(1)
    wait_for(lambda: STARTS or (finished.done() and finished.result()), 60)
    remove(workers, 0)
    with pytest.raises(UserError, match="died during one job"):
        finished.result(60)


def test_a_worker_that_leaves_while_idle_does_not_take_the_setup_with_it(workers):
    MAY_END.set()
    with ThreadPoolExecutor(1) as background, Client(workers, set_as_default=False) as client:
        pool = cluster.Cluster(client)

        def run(number):
            with closing(Progress("jobs", 1, "seeds")) as progress:
                return [worker for _, worker in pool.run([Job(Work(number), HEAVY_SETUP, 1, 1)], progress)]

        assert run(0) == [0]
        remove(workers, 0)  # As between a sweep's trials and the seeds of its winner.
        wait_for(lambda: not client.nthreads(), 60)
        workers.scale(2)
        assert background.submit(run, 1).result(20) in ([0], [1])


def test_a_worker_that_joins_during_an_outage_gets_work_after_it(start, monkeypatch, caplog):
    monkeypatch.setattr(worker_checks, "RECHECK_SECONDS", 0)
    MAY_END.set()
    finished = start(1, require_store)
    wait_for(lambda: "cannot reach the store" in caplog.text, 60)
    STORE_IS_UP.set()
    assert finished.result(20) == [(0, 0)]


def test_an_unfit_worker_does_not_fail_the_job_of_one_that_leaves(workers, start, monkeypatch, caplog):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 2)  # Dask then moves the setup before the loss is seen.
    finished = start(1, refuse_worker_one, SetupThatWorkerOneCannotLoad())
    wait_for(lambda: STARTS or (finished.done() and finished.result()), 60)
    workers.scale(2)
    workers.wait_for_workers(2, 60)
    remove(workers, 0)
    wait_for(lambda: "has gone" in caplog.text or (finished.done() and finished.result()), 60)
    workers.scale(3)
    MAY_END.set()
    assert finished.result(60) in ([(0, 0)], [(0, 2)])


def test_a_worker_that_leaves_with_its_result_does_not_hang_the_command(workers, start, monkeypatch):
    fetch = Future.result

    def leave_and_fetch(future, *arguments):
        monkeypatch.setattr(Future, "result", fetch)
        remove(workers, 0)
        workers.scale(2)
        return fetch(future, *arguments)

    monkeypatch.setattr(cluster, "FETCH_SECONDS", 1)
    monkeypatch.setattr(Future, "result", leave_and_fetch)
    MAY_END.set()
    assert start(1).result(20) in ([(0, 0)], [(0, 1)])
    assert len(STARTS[0]) == 2


def test_a_first_worker_without_rashomon_is_named_with_the_cure(workers, monkeypatch):
    monkeypatch.setattr(cluster, "check_worker", lack_rashomon)
    message = r"The worker tcp://127.0.0.1.*same Python environment.*No module named 'rashomon'"
    with pytest.raises(UserError, match=message), cluster.remote_cluster(workers.scheduler_address, None):
        pass
