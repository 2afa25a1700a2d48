"""What Rashomon keeps on this machine, outside any store: `RASHOMON_STATE` and its locks."""

import os
from pathlib import Path

from filelock import FileLock

from rashomon.spec.recipe import digest


def state_folder() -> Path:
    """This machine's checkpoints and locks."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RASHOMON_STATE") or cache / "rashomon").resolve()


def machine_lock(*about: str) -> FileLock:
    """A lock that every process on this machine shares, if it names the same things."""
    return FileLock(state_folder() / "locks" / digest(about))
