"""A classifier's folder as a pyfunc model that stands alone."""

import shutil
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import Array, DataType

import rashomon
from rashomon.tracking.runs import Run
from rashomon.tracking.store import patiently

# Rashomon itself travels inside the model, so no index is ever asked for it.
REQUIREMENTS = ("mlflow", "torch", "transformers", "safetensors", "numpy", "pandas", "pydantic", "pyyaml")


@patiently
def log_model(run: Run, classifier: Path, card: str, outputs: Mapping[str, type], personalized: bool) -> str:
    """Gives the id of the logged model. The input example is made up, so no training text travels."""
    kinds: dict[type, Any] = {
        str: DataType.string,
        list: Array(DataType.string),
        float: DataType.double,
        bool: DataType.boolean,
    }
    inputs: list[Any] = [
        ColSpec("string", name, required=name == "text") for name in ("text", "annotator", "context")
    ]
    example = {"text": ["Thank you, that is very kind."]} | (
        {"annotator": ["someone"]} if personalized else {}
    )
    package, client = Path(rashomon.__file__).parent, run.store.client
    with TemporaryDirectory() as temporary:
        code = shutil.copytree(
            package, Path(temporary, "rashomon"), ignore=shutil.ignore_patterns("__pycache__")
        )
        mlflow.pyfunc.save_model(
            folder := Path(temporary, "model"),
            python_model=str(code / "serving.py"),
            artifacts={"classifier": str(classifier)},
            code_paths=[str(code)],
            signature=ModelSignature(
                Schema(inputs), Schema([ColSpec(kinds[kind], name) for name, kind in outputs.items()])
            ),
            input_example=pd.DataFrame(example),
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
        )
        (folder / "README.md").write_text(card, encoding="utf-8")
        model = client.create_logged_model(run.store.experiment_id, "classifier", run.id)
        client.log_model_artifacts(model.model_id, str(folder))
    client.finalize_logged_model(model.model_id, "READY")
    return model.model_id
