"""The folder that `--out` names."""

from pathlib import Path

from rashomon.spec.errors import UserError


def output_folder(out: str | Path | None) -> Path | None:
    """Made before any work is done, so that a wrong name costs nothing."""
    if out is None:
        return None
    try:
        Path(out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"--out takes a folder, and {out} cannot be one: {error.strerror}.") from None
    return Path(out).resolve()
