"""A classifier as a pyfunc model that stands alone."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import Array, DataType

from rashomon.tracking.private_copy import copy_package
from rashomon.tracking.runs import Run, all_pages
from rashomon.tracking.scratch import scratch_folder
from rashomon.tracking.store import retried

log = logging.getLogger(__name__)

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
MODEL_NAME = "classifier"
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
    columns = [ColSpec(COLUMN_TYPES[kind], name) for name, kind in outputs.items()]
    with scratch_folder() as scratch:
        code = copy_package(scratch, extensions)
        folder = scratch / "model"
        mlflow.pyfunc.save_model(
            folder,
            loader_module=f"{code.name}.{loader.partition('.')[2]}",
            code_paths=[str(code)],
            signature=ModelSignature(outputs=Schema(columns)),
            input_example=example,
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
            uv_project_path=scratch,  # By default MLflow copies uv.lock from the user's own folder.
        )
        (folder / "README.md").write_text(card, encoding="utf-8")
        yield folder


@retried
def log_model(run: Run, folder: Path) -> str:
    """Gives the id of the logged model. A retry or a rerun completes the one that was begun."""
    description = Model.load(folder)
    description.model_size_bytes = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    description.save(folder / "MLmodel")

    client = run.store.client
    begun = _unregistered_models(run)
    model = begun[0] if begun else client.create_logged_model(run.store.experiment_id, MODEL_NAME, run.id)
    for spare in begun[1:]:
        _discard(run, spare)
    client.log_model_artifacts(model.model_id, str(folder))
    client.finalize_logged_model(model.model_id, "READY")
    return model.model_id


def _unregistered_models(run: Run) -> list[Any]:
    """The logged models that earlier attempts at this run left, and that no version uses."""
    client = run.store.client
    logged = all_pages(
        client.search_logged_models,
        experiment_ids=[run.store.experiment_id],
        filter_string=f"source_run_id = '{run.id}' AND name = '{MODEL_NAME}'",
    )
    sources = {made.source for made in client.search_model_versions(f"run_id = '{run.id}'")}
    unregistered = [model for model in logged if f"models:/{model.model_id}" not in sources]
    return sorted(unregistered, key=lambda model: model.creation_timestamp)


def _discard(run: Run, model: Any) -> None:
    try:
        get_artifact_repository(model.artifact_location, run.store.uri).delete_artifacts()
        run.store.client.delete_logged_model(model.model_id)
    except Exception as error:  # Each kind of artifact store refuses with an error of its own.
        log.warning("The unused logged model %s could not be deleted: %s", model.model_id, error)
