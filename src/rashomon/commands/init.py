"""`rashomon init`."""

import os
from pathlib import Path

from rashomon.data.frames import Frames, save_frames
from rashomon.data.starter import draft_recipe
from rashomon.reports.starter import starter_message
from rashomon.spec.errors import UserError
from rashomon.spec.results import Started


def init(data: str | Path | Frames, *, out: str | Path | None = None) -> Started:
    """Write a commented starter recipe. Where the data allows two readings, it is left for you to choose.

    Args:
        data: A table of texts and labels, a folder with a table for each split, or a shared task's folder.
            A DataFrame, Dataset or DatasetDict is saved as Parquet beside the recipe.
        out: The recipe's file: by default the data's name with `.yaml`, or else `recipe.yaml`. An existing
            file is never replaced.

    >>> import rashomon
    >>> rashomon.init("ratings.csv", out="starter.yaml").unsettled
    []
    """
    name = Path(data).resolve().stem if isinstance(data, str | Path) else "recipe"
    target = Path(out or f"{name}.yaml")
    if os.path.lexists(target):  # Writing through a broken link would make a file that nobody named.
        raise UserError(f"{target} already exists. Name another file with --out.")
    folder = target.resolve().parent
    source = data if isinstance(data, str | Path) else save_frames(data, folder, target.stem)
    if isinstance(source, dict):
        draft = draft_recipe({split: Path(path) for split, path in source.items()})
    else:
        draft = draft_recipe(Path(source).resolve())

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(draft.to_yaml(folder))
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}. Name another file with --out.") from None

    unsettled = [f"data.{doubt.key}" for doubt in draft.doubts]
    return Started(starter_message(draft, target), str(target.resolve()), unsettled=unsettled)
