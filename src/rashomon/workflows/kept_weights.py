"""The weights of a group's best seed so far, which are kept from its training until registration.

They stay on this machine, beside the checkpoints, since many users may not delete from their store.
Only workers on other machines send them through the store.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rashomon.tracking import formats
from rashomon.tracking.runs import Run
from rashomon.tracking.store import state_folder


@contextmanager
def kept_weights(group: Run, seed_run_id: str) -> Iterator[Path]:
    """The safetensors file of a finished seed. Raises LostError if it is gone."""
    local = _local_file(group, seed_run_id)
    if local.exists():
        yield local
        return
    with Run.get(group.store, seed_run_id).file(formats.WEIGHTS) as file:
        yield file


def _local_file(group: Run, seed_run_id: str) -> Path:
    return state_folder() / "checkpoints" / group.id / f"weights-{seed_run_id}.safetensors"
