"""Temporary folders that the next command removes, should their own be killed.

Each has a lock file beside it, which the operating system releases however its process ends.
"""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = "rashomon-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty, private folder in the system's temporary one, which is removed afterwards."""
    folder = Path(tempfile.gettempdir(), PREFIX + uuid.uuid4().hex)
    with _owning(folder):
        folder.mkdir(mode=0o700)
        yield folder


@contextmanager
def libraries_use_scratch() -> Iterator[None]:
    """Sends the temporary files that libraries make into a scratch folder. It holds for all threads."""
    with scratch_folder() as folder:
        usual = tempfile.tempdir
        tempfile.tempdir = str(folder)
        try:
            yield
        finally:
            tempfile.tempdir = usual


def remove_abandoned_scratch() -> None:
    for lock_file in Path(tempfile.gettempdir()).glob(f"{PREFIX}*.lock"):
        # The error is a timeout if the folder is in use, or a refusal if it is another user's.
        with suppress(OSError), _owning(lock_file.with_suffix(""), timeout=0):
            pass


@contextmanager
def _owning(folder: Path, timeout: float = -1) -> Iterator[None]:
    """Holds the folder's lock, and at the end removes both."""
    lock_file = folder.with_suffix(".lock")
    with FileLock(lock_file, timeout=timeout, mode=0o600):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            lock_file.unlink(missing_ok=True)
