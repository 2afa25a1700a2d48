"""A classifier as a pyfunc model that stands alone, with its own copy of this package.

Python keeps one module for each name. A registered model that carried `rashomon` would run whichever
copy its process had imported first, so it carries the package under a name made from the code's hash.
Two copies then share a name only if they are the same code.
"""

import hashlib
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import Array, DataType

import rashomon
from rashomon.tracking import logged_models
from rashomon.tracking.runs import Run
from rashomon.tracking.scratch import scratch_folder

# Rashomon itself travels inside the model, so no index is ever asked for it.
REQUIREMENTS = (
    "mlflow",
    "torch",
    "transformers",
    "safetensors",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "pyyaml",
)
COLUMN_TYPES: dict[type, Any] = {
    str: DataType.string,
    list: Array(DataType.string),
    float: DataType.double,
    bool: DataType.boolean,
}

# `from rashomon...`, `import rashomon.module as name`, and `import_module("rashomon.module")`.
_NAMED_IN_IMPORT = re.compile(
    r"""(^\s*from\ |^\s*import\ (?=[\w.]+\ as\ )|\bimport_module\(\s*f?["'])rashomon\b""",
    re.MULTILINE | re.VERBOSE,
)
# `import rashomon` and `import rashomon.module`, after which the code goes on to say `rashomon`.
_IMPORT_THAT_BINDS = re.compile(r"^(\s*)import rashomon\b([\w.]*)", re.MULTILINE)


@contextmanager
def empty_model(
    loader: str,
    outputs: Mapping[str, type],
    example: pd.DataFrame,
    card: str,
    extensions: Sequence[Path] = (),
) -> Iterator[Path]:
    """A temporary folder with all of a model but its classifier, which is then saved straight into it.

    `loader` names the module of this package that has `_load_pyfunc`. `extensions` are the files from outside
    the package that the model needs.
    """
    # The signature gives only the outputs. MLflow drops whatever an input schema does not name, such as
    # a plain list of texts, and turns a dict of lists into one row. The loader checks the input instead.
    columns: list[Any] = [ColSpec(COLUMN_TYPES[kind], name) for name, kind in outputs.items()]
    with scratch_folder() as scratch:
        code = copy_package(scratch, extensions)
        folder = scratch / "model"
        mlflow.pyfunc.save_model(
            folder,
            loader_module=f"{code.name}.{loader.partition('.')[2]}",
            code_paths=[str(code)],
            signature=ModelSignature(outputs=Schema(columns)),
            input_example=example,
            pip_requirements=_requirements(),
            uv_project_path=scratch,  # By default MLflow copies uv.lock from the user's own folder.
        )
        (folder / "README.md").write_text(card, encoding="utf-8")
        yield folder


def _requirements() -> list[str]:
    """At the versions that are installed, without a local suffix such as `+cpu`, which no index has."""
    names = list(REQUIREMENTS)
    if find_spec("sentencepiece"):  # Some tokenizers need it. Without it, none of those was trained here.
        names.append("sentencepiece")
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]


def log_model(run: Run, folder: Path) -> str:
    """Store a model from `empty_model`, once it has its classifier. Gives the id of the logged model."""
    description = Model.load(folder)
    description.model_size_bytes = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    description.save(folder / "MLmodel")
    return logged_models.upload(run, folder)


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
