"""A table in memory, as the data of a command that takes a recipe."""

from rashomon.data.frames import Frames, save_frames
from rashomon.spec.recipe import Overrides, with_option
from rashomon.spec.state import state_folder


def with_table(overrides: Overrides | None, data: Frames | None) -> Overrides:
    """The overrides, with `data.path` set to a copy of the table, if one was given.

    The copy stays on this machine beside the checkpoints, so that the run's recipe can be run again.
    """
    path = None if data is None else save_frames(data, state_folder() / "tables")
    return with_option(overrides, "data.path", path)
