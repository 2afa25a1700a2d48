"""`rashomon init`."""

import os
import shlex
from pathlib import Path

from rashomon.data.starter import starter_recipe
from rashomon.spec.errors import UserError
from rashomon.spec.results import Written


def init(data: str | Path, *, out: str | Path | None = None) -> Written:
    """Write a commented starter recipe for a table. An existing file is never replaced."""
    target = Path(out or f"{Path(data).stem}.yaml")
    if os.path.lexists(target):  # Writing through a broken link would make a file that nobody named.
        raise UserError(f"{target} already exists. Name another file with --out.")
    recipe = starter_recipe(Path(data).resolve(), target.resolve().parent)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(recipe)
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}. Name another file with --out.") from None
    message = f"Wrote {target}. Read it, then run: rashomon check {shlex.quote(str(target))}"
    return Written(message, str(target.resolve()))
