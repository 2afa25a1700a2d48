"""The folder that `--out` names. Nothing in it is replaced or removed unless Rashomon wrote it.

A record in the folder holds a hash of each file written there. A file that no longer has its hash was
edited, and is the user's from then on.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from rashomon.spec.errors import UserError, require_format
from rashomon.spec.state import machine_lock

FORMAT = 1
RECORD = ".rashomon-files.json"
DRAFT = ".rashomon-draft"


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    names: Sequence[str]
    """Every file that the command may write."""

    def write(self, files: Mapping[str, str | Path]) -> None:
        """Each file is a text, or a file to copy.

        One of `names` that is not given is removed, lest an earlier command's pass for this one's.
        """
        assert set(files) <= set(self.names), "a file that was not checked before the work began"
        with machine_lock("output", str(self.path)):
            self.require_free()  # Hours may have passed.
            hashes = self._read_record()
            for name in self.names:
                if name not in files:
                    (self.path / name).unlink(missing_ok=True)
                    hashes.pop(name, None)
                    continue
                with _opened(files[name]) as content:
                    new = _hash(content)
                    # Both hashes stand while the file is replaced, so a kill leaves it ours either way.
                    self._write_record(hashes | {name: [*hashes.get(name, []), new]})
                    content.seek(0)
                    self._replace(name, content)
                hashes[name] = [new]
            self._write_record(hashes)

    def require_free(self) -> None:
        if taken := self.users_files():
            raise UserError(
                f"{self.path} holds {', '.join(taken)}, which this command would replace and which may be "
                "your own work: Rashomon has no record of writing that content. Name another folder with "
                "--out, or move what is in the way. What an earlier release wrote can simply be deleted."
            )

    def users_files(self) -> list[str]:
        """Those of `names` that are there, and not as Rashomon wrote them."""
        hashes = self._read_record()
        present = [name for name in self.names if os.path.lexists(self.path / name)]
        return [name for name in present if not _is_one_of(self.path / name, hashes.get(name, []))]

    def _read_record(self) -> dict[str, list[str]]:
        file = self.path / RECORD
        if not file.exists():
            return {}
        try:
            record = json.loads(file.read_bytes())
            require_format(record["format"], FORMAT, str(file))
            return dict(record["sha256"])
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{file} is damaged. Delete it, or name another folder with --out.") from None

    def _write_record(self, hashes: Mapping[str, list[str]]) -> None:
        self._replace(RECORD, _opened(json.dumps({"format": FORMAT, "sha256": hashes}, indent=1)))

    def _replace(self, name: str, content: BinaryIO) -> None:
        """A reader, or a rerun after a kill, finds the old file or the new one and never half of one."""
        draft = self.path / DRAFT
        draft.unlink(missing_ok=True)
        try:
            with draft.open("xb") as file:
                shutil.copyfileobj(content, file)
            draft.replace(self.path / name)
        finally:
            draft.unlink(missing_ok=True)


def output_folder(out: str | Path | None, names: Sequence[str]) -> OutputFolder | None:
    """Made and checked before any work is done, so that a wrong name costs nothing."""
    if out is None:
        return None
    require_writable_folder(Path(out))
    folder = OutputFolder(Path(out).resolve(), names)
    folder.require_free()
    return folder


def spare_folder(path: Path, names: Sequence[str]) -> OutputFolder:
    """For a folder that the user did not name: `path`, or else the first free of `path-2`, `path-3`, ..."""
    folder, numbers = OutputFolder(path, names), count(2)
    while folder.users_files():
        folder = OutputFolder(path.with_name(f"{path.name}-{next(numbers)}"), names)
    folder.path.mkdir(parents=True, exist_ok=True)
    return folder


def require_writable_folder(path: Path) -> None:
    """Makes it if it is not there."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path).close()
    except OSError as error:
        cause = "It is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise UserError(f"Cannot write into {path}: {cause}. Name another place with --out.") from None


def _opened(content: str | Path) -> BinaryIO:
    return content.open("rb") if isinstance(content, Path) else BytesIO(content.encode())


def _hash(content: BinaryIO) -> str:
    return hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]


def _is_one_of(file: Path, hashes: Sequence[str]) -> bool:
    # Rashomon makes no links, so a link is the user's whatever it leads to.
    if not hashes or file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as content:
        return _hash(content) in hashes
