"""A classifier as a pyfunc model that stands alone."""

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

from rashomon.tracking import logged_models
from rashomon.tracking.private_copy import copy_package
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
