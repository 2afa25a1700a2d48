"""Outlasting the store's bad moments, without making a user who presses Ctrl-C wait for them."""

import functools
import logging
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import ContextVar, copy_context
from typing import Any, ParamSpec, TypeVar, cast

from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from rashomon.spec.errors import UserError

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 600
HURRIED_SECONDS = 5.0
"""How long a command that is stopping waits for an answer from the store."""
PASSING_TROUBLE = re.compile(
    # A full disk, or a busy SQLite file.
    r"No space left|quota exceeded|disk is full|disk I/O error|database is locked"
    # A server that is down, or a proxy in front of one.
    r"|failed with (timeout )?exception|Connection (aborted|broken|refused|reset)|Max retries exceeded"
    r"|50[234] Server Error|error code 50[234]"
    # A database server that is restarting, as its driver or an MLflow server reports it.
    r"|TEMPORARILY_UNAVAILABLE|server closed the connection|terminating connection|the database system is"
    r"|\((?!sqlite3)[\w.]+\.(Operational|Interface)Error\)"
)

P = ParamSpec("P")
T = TypeVar("T")

_retrying = ContextVar("retrying", default=False)
# These two are for all threads, since one logs while another trains.
_hurried = threading.Event()
_given_up = threading.Event()


class OutageError(UserError):
    """Its argument is the store's last error."""

    def __str__(self) -> str:
        return f"The store stayed out of order: {self.args[0]}\nMend it and run the same command to go on."


def cause_of(error: Exception) -> str:
    """One line of it. SQLAlchemy may begin with advice for programmers, and ends with the statement."""
    lines = str(error).splitlines()
    return next((line for line in lines if "Query-invoked autoflush" not in line), "")


def stop_waiting() -> None:
    """The command is ending. From now on nothing is tried twice, and a silent store is given up."""
    _hurried.set()


def resume_waiting() -> None:
    """A new command begins."""
    _hurried.clear()
    _given_up.clear()


def retried(call: Callable[P, T]) -> Callable[P, T]:
    """Try again while the server is down or the disk is full.

    Of nested calls only the outermost is repeated. So a function that looks before it writes looks again,
    and does not repeat a write of which only the answer was lost.
    """

    @functools.wraps(call)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        if _retrying.get():
            return call(*args, **kwargs)
        token = _retrying.set(True)
        try:
            return _retry(functools.partial(call, *args, **kwargs))
        except KeyboardInterrupt:
            stop_waiting()
            raise
        finally:
            _retrying.reset(token)

    return retrying


def _retry(call: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    pause = 1.0
    while True:
        try:
            return call()
        except (OSError, MlflowException, SQLAlchemyError) as error:
            if not PASSING_TROUBLE.search(str(error)):
                raise
            cause = cause_of(error)
        if _hurried.is_set() or time.monotonic() > deadline:
            raise OutageError(cause)
        if pause == 1.0:
            log.warning("Waiting for the store: %s", cause)
        _hurried.wait(pause)
        pause = min(2 * pause, 15)


def in_own_thread(call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Python raises KeyboardInterrupt only in the main thread, so it cannot land inside this call.

    Inside a read it would leave a cursor open, and SQLite locked against everyone. And a call that hangs
    on a server that is down can be left behind.
    """
    if _given_up.is_set():
        raise OutageError("It does not answer.")
    answer = Future[T]()

    def work() -> None:
        try:
            answer.set_result(call(*args, **kwargs))
        except BaseException as error:
            answer.set_exception(error)

    try:
        threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
        while not answer.done() and not _hurried.is_set():
            wait([answer], timeout=0.2)
    except KeyboardInterrupt:
        stop_waiting()
        _wait_briefly(answer)  # So that a write under way does not come after the clean-up's.
        raise
    _wait_briefly(answer)
    if not answer.done():
        raise OutageError("It does not answer.")
    return answer.result()


def _wait_briefly(answer: Future[Any]) -> None:
    if not wait([answer], timeout=HURRIED_SECONDS).done:
        _given_up.set()


def with_retries(client: T) -> T:
    """The same MLflow client or artifact repository, with every call `retried` and in its own thread."""
    return cast(T, _Retrying(client))


class _Retrying:
    def __init__(self, client: object) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._client, name)
        if not callable(member):
            return member
        return retried(functools.partial(in_own_thread, member))
