"""A copy of this package that can be imported beside any other.

Python keeps one module for each name. A registered model that carried `rashomon` would run whichever
copy its process had imported first, so it carries the package under a name made from the code's hash.
Two copies then share a name only if they are the same code.
"""

import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import rashomon

# `from rashomon...`, `import rashomon.module as name`, and `import_module("rashomon.module")`.
_NAMED_IN_IMPORT = re.compile(
    r"""(^\s*from\ |^\s*import\ (?=[\w.]+\ as\ )|\bimport_module\(\s*f?["'])rashomon\b""",
    re.MULTILINE | re.VERBOSE,
)
# `import rashomon` and `import rashomon.module`, after which the code goes on to say `rashomon`.
_IMPORT_THAT_BINDS = re.compile(r"^(\s*)import rashomon\b([\w.]*)", re.MULTILINE)


def copy_package(parent: Path, extensions: Sequence[Path] = ()) -> Path:
    """Copies the package into `parent`. The name of the folder that it gives is the name to import.

    `extensions` are Python files from elsewhere. They become modules of the copy's `extensions` package.
    """
    original = Path(rashomon.__file__).parent
    content = hashlib.sha256()
    for file in sorted(original.rglob("*.py")):
        content.update(file.relative_to(original).as_posix().encode() + b"\0" + file.read_bytes())
    for file in extensions:
        content.update(file.read_bytes())
    name = f"rashomon_{content.hexdigest()[:16]}"

    copy = parent / name
    shutil.copytree(
        original, copy, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile
    )
    for file in extensions:
        shutil.copyfile(file, copy / "extensions" / f"carried_{file.name}")
    for file in copy.rglob("*.py"):
        file.write_text(rename_imports(file.read_text(encoding="utf-8"), name), encoding="utf-8")
    return copy


def rename_imports(source: str, name: str) -> str:
    source = _NAMED_IN_IMPORT.sub(rf"\g<1>{name}", source)
    return _IMPORT_THAT_BINDS.sub(rf"\g<1>import {name}\g<2>, {name} as rashomon", source)
