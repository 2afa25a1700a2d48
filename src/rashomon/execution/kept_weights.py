"""What waits on this machine while a group trains: its checkpoints, and the weights of its best seed so far.

The weights are kept until registration, and not in the store, since many users may not delete from theirs.
Only workers on other machines send them through the store.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rashomon.spec.recipe import digest
from rashomon.spec.state import state_folder
from rashomon.tracking import formats
from rashomon.tracking.outages import retried
from rashomon.tracking.runs import REFUSALS, Run, state_of
from rashomon.tracking.store import Store

STORE_FILE = "store"


@contextmanager
def kept_weights(group: Run, seed_run_id: str) -> Iterator[Path]:
    """The safetensors file of a finished seed. Raises LostError if it is gone."""
    local = _local_file(group, seed_run_id)
    if local.exists():
        yield local
        return
    with Run.get(group.store, seed_run_id).file(formats.WEIGHTS) as file:
        yield file


def keep_weights(group: Run, seed_run: Run, content: bytes, in_store: bool) -> None:
    """Call it before the seed's run is marked as finished, so that a partial file is never read."""
    if in_store:
        seed_run.log_file(formats.WEIGHTS, lambda file: file.write_bytes(content))
    else:
        _write(_local_file(group, seed_run.id), content)


def has_weights(group: Run, seed_run: Run) -> bool:
    return _local_file(group, seed_run.id).exists() or seed_run.has_file(formats.WEIGHTS)


def discard_weights(group: Run, seed_run: Run) -> None:
    _local_file(group, seed_run.id).unlink(missing_ok=True)
    seed_run.discard_file(formats.WEIGHTS)


@retried
def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def checkpoint_folder(run: Run) -> Path:
    return state_folder() / "checkpoints" / run.id


def claim_checkpoints(run: Run) -> None:
    """Note which store the run is in, so that its files can be told from others' once it is purged."""
    _write(checkpoint_folder(run) / STORE_FILE, digest(run.store.uri).encode())


def remove_checkpoints(run: Run) -> None:
    shutil.rmtree(checkpoint_folder(run), ignore_errors=True)


def remove_orphaned_checkpoints(store: Store) -> None:
    """Remove what killed commands left for runs that have since been deleted or finished."""
    for folder in (state_folder() / "checkpoints").glob("?" * 32):
        # The folder may go meanwhile, or be another user's, whose run we may not read.
        with suppress(OSError, *REFUSALS):
            claim = folder / STORE_FILE
            if claim.exists() and claim.read_text() != digest(store.uri):
                continue
            state = state_of(store, folder.name)
            is_purged = state is None and claim.exists()
            if is_purged or (state is not None and (state.is_deleted or state.status == "FINISHED")):
                shutil.rmtree(folder)


def _local_file(group: Run, seed_run_id: str) -> Path:
    return checkpoint_folder(group) / f"weights-{seed_run_id}.safetensors"
