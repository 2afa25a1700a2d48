"""Tables that are already in memory: DataFrames, and the objects of the `datasets` library."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeAlias, Union

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rashomon.data.readers import hub
from rashomon.data.splits import split_name
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Overrides, with_option
from rashomon.spec.state import state_folder

if TYPE_CHECKING:
    from datasets import Dataset

Frame: TypeAlias = Union[pd.DataFrame, "Dataset"]
PathOrFrame: TypeAlias = str | Path | Frame
Frames: TypeAlias = Frame | Mapping[str, Frame]
"""One table, or one for each split, as in a `DatasetDict`."""


def to_arrow(frame: Frame) -> pa.Table:
    """A named index becomes a column, and a `ClassLabel` column holds its names."""
    if isinstance(frame, pd.DataFrame):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        columns = [_arrow_column(frame.iloc[:, position]) for position in range(frame.shape[1])]
        return pa.table(columns, names=[str(name) for name in frame.columns])
    if hasattr(frame, "features") and hasattr(frame, "num_rows"):  # Importing `datasets` takes seconds.
        return hub.named_table(frame)
    if isinstance(frame, Mapping) and frame and all(hasattr(part, "num_rows") for part in frame.values()):
        raise UserError(
            f"This takes one table, so give one of the splits, such as data[{list(frame)[-1]!r}]."
        )
    raise UserError(f"Give a file's path, a DataFrame or a Dataset, not a {type(frame).__name__}.")


def _arrow_column(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # pandas lets one column mix types, such as the labels 1 and "unsure". Every cell is read as text.
        return pa.array(column.map(str, na_action="ignore").astype("str"), from_pandas=True)


def with_table(overrides: Overrides | None, data: Frames | None) -> Overrides:
    """The overrides, with `data.path` set to a copy of the table, if one was given.

    The copy stays on this machine beside the checkpoints, so that the run's recipe can be run again.
    """
    path = None if data is None else save_frames(data, state_folder() / "tables")
    return with_option(overrides, "data.path", path)


def save_frames(frames: Frames, folder: Path, stem: str = "table") -> str | dict[str, str]:
    """Saves each table as Parquet, and gives the value for a recipe's `data.path`.

    A file's name holds a hash of its content. So the same table continues the same run, and a file that
    an earlier recipe points to never changes.
    """
    if not isinstance(frames, Mapping):
        return _save(frames, folder, stem)
    if len(frames) == 1:
        return _save(next(iter(frames.values())), folder, stem)

    splits = {name: split_name(str(name)) for name in frames}
    if None in splits.values() or len(set(splits.values())) < len(splits) or "train" not in splits.values():
        raise UserError(
            f"The tables are named {', '.join(map(repr, frames))}. "
            "Give one named train, and at most one each named validation and test."
        )
    return {str(split): _save(frames[name], folder, f"{stem}-{split}") for name, split in splits.items()}


def _save(frame: Frame, folder: Path, stem: str) -> str:
    table = to_arrow(frame).replace_schema_metadata(None).combine_chunks()
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".") as drafts:
        draft = Path(drafts) / "draft.parquet"
        try:
            pq.write_table(table, draft)
        except pa.ArrowException as error:
            raise UserError(f"The table has a column that cannot be saved. Drop it. ({error})") from None
        with draft.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        return str(draft.replace(folder / f"{stem}-{content}.parquet").resolve())
