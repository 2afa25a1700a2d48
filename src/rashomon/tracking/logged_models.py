"""MLflow's logged models, which hold the files that versions are served from."""

import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path

from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from rashomon.spec.records import CLASSIFIER
from rashomon.tracking.outages import retried
from rashomon.tracking.registry import Version
from rashomon.tracking.runs import DESCRIPTION, Run, all_pages, file_names, if_it_exists

log = logging.getLogger(__name__)

OURS = {"rashomon.kind": "classifier"}
FORMAT_1_NAME = "classifier"


@retried
def upload(run: Run, folder: Path) -> str:
    """Gives the id of the logged model. A retry or a rerun completes the one that was begun."""
    client = run.store.client
    begun = _unregistered(run)
    model = begun[0] if begun else _create(run)
    for spare in begun[1:]:
        _discard(run, spare)
    client.log_model_artifacts(model.model_id, str(folder))
    client.finalize_logged_model(model.model_id, "READY")
    return model.model_id


@retried
def tie_to_version(
    run: Run, version: Version, description: str, seed_run: Run, scores: Mapping[str, float]
) -> None:
    """Show a version's logged model as registered, with the scores of its seed, and as its group's output."""
    client = run.store.client
    model = if_it_exists(client.get_logged_model, version.model_id)
    if model is None or DESCRIPTION in model.tags:  # The description is written last.
        return
    seed_run.log_metrics(scores, model_id=model.model_id)
    outputs = client.get_run(run.id).outputs
    if outputs is None or all(output.model_id != model.model_id for output in outputs.model_outputs):
        client.log_outputs(run.id, [LoggedModelOutput(model.model_id, step=0)])
    # The UI finds a logged model's versions by this tag alone, and only a server sets it by itself.
    versions = json.dumps([{"name": version.name, "version": version.number}])
    tags = {MLFLOW_MODEL_VERSIONS: model.tags.get(MLFLOW_MODEL_VERSIONS, versions), DESCRIPTION: description}
    client.set_logged_model_tags(model.model_id, tags)


def is_whole(version: Version) -> bool:
    """Whether its logged model is neither deleted nor has lost its classifier."""
    model = if_it_exists(version.store.client.get_logged_model, version.model_id)
    return model is not None and bool(file_names(version.store, model.artifact_location, CLASSIFIER))


def _create(run: Run) -> LoggedModel:
    """It takes its group's name and recipe. Its version's number is not known yet, and names are final."""
    client = run.store.client
    group = client.get_run(run.id)
    name = re.sub(r"""[/:.%"']""", "_", group.info.run_name or run.id)  # MLflow refuses these characters.
    recipe = {key: value for key, value in group.data.params.items() if key.startswith("recipe.")}
    return client.create_logged_model(run.experiment_id, name, run.id, tags=OURS, params=recipe)


def _unregistered(run: Run) -> list[LoggedModel]:
    """The logged models that earlier attempts at this run left, and that no version uses."""
    client = run.store.client
    logged = all_pages(
        client.search_logged_models,
        experiment_ids=[run.experiment_id],
        filter_string=f"source_run_id = '{run.id}'",
    )
    ours = [model for model in logged if OURS.items() <= model.tags.items() or model.name == FORMAT_1_NAME]
    sources = {version.source for version in client.search_model_versions(f"run_id = '{run.id}'")}
    unregistered = [model for model in ours if f"models:/{model.model_id}" not in sources]
    return sorted(unregistered, key=lambda model: model.creation_timestamp)


def _discard(run: Run, model: LoggedModel) -> None:
    try:
        get_artifact_repository(model.artifact_location, run.store.uri).delete_artifacts()
        run.store.client.delete_logged_model(model.model_id)
    except Exception as error:  # Each kind of artifact store refuses with an error of its own.
        log.warning("The unused logged model %s could not be deleted: %s", model.model_id, error)
