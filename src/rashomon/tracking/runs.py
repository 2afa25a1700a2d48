"""One MLflow run: writing to it, reading from it, and finding others."""

import json
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import entities
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from rashomon.spec.errors import LostError
from rashomon.spec.recipe import digest
from rashomon.spec.records import Split
from rashomon.spec.secrets import redact
from rashomon.tracking.outages import patient, patiently
from rashomon.tracking.scratch import scratch_folder
from rashomon.tracking.store import Store, local_path

log = logging.getLogger(__name__)

# Our tags all start with "rashomon."; these three are MLflow's own.
MLFLOW_TAGS = {"parent": "mlflow.parentRunId", "name": "mlflow.runName", "description": "mlflow.note.content"}
LOST_CURE = "Restore it from a backup, or train the model again."


@dataclass(frozen=True)
class Run:
    store: Store
    id: str
    artifact_uri: str

    @classmethod
    def create(cls, store: Store, started: float | None = None, **tags: object) -> "Run":
        run = store.client.create_run(store.experiment_id, _milliseconds(started), _tags(tags))
        return cls(store, run.info.run_id, run.info.artifact_uri)

    @classmethod
    def get(cls, store: Store, run_id: str) -> "Run":
        """A deleted run can still be read. One that `mlflow gc` has purged raises LostError."""
        try:
            run = store.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            raise LostError(f"Run {run_id} has been deleted from the store for good. {LOST_CURE}") from None
        return cls(store, run_id, run.info.artifact_uri)

    def is_deleted(self) -> bool:
        try:
            return self.store.client.get_run(self.id).info.lifecycle_stage != "active"
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return True

    def tag(self, **tags: object) -> None:
        self.store.client.log_batch(self.id, tags=[entities.RunTag(*tag) for tag in _tags(tags).items()])

    def params(self) -> dict[str, str]:
        return self.store.client.get_run(self.id).data.params

    @patiently
    def log_params(self, params: Mapping[str, Any]) -> None:
        """Those that a resumed run already has are left as they are."""
        known = self.params()
        new = [
            entities.Param(key, redact(str(value))[:6000])
            for key, value in params.items()
            if key not in known
        ]
        self.store.client.log_batch(self.id, params=new)

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        now = _milliseconds()  # Fixed before any retry, so that the store sees a repeat as one.
        batch = [entities.Metric(_metric_key(key), value, now, step) for key, value in metrics.items()]
        self.store.client.log_batch(self.id, metrics=batch)

    def log_datasets(self, splits: Mapping[str, Split], source: str) -> None:
        """So that the UI shows each split's origin, size and fingerprint."""
        inputs = []
        for name, split in splits.items():
            dataset = entities.Dataset(
                name=name,
                digest=split.fingerprint[:36],
                source_type="local",
                source=json.dumps({"uri": redact(source)}),
                profile=json.dumps({"num_rows": len(split.rows)}),
            )
            inputs.append(entities.DatasetInput(dataset, [entities.InputTag("mlflow.data.context", name)]))
        self.store.client.log_inputs(self.id, inputs)

    @patiently
    def log_file(self, path: str, write: Callable[[Path], object]) -> None:
        with scratch_folder() as folder:
            file = folder / Path(path).name
            write(file)
            self._artifacts.log_artifact(str(file), path.rpartition("/")[0] or None)

    def log_text(self, path: str, text: str) -> None:
        self.log_file(path, lambda file: file.write_text(text, encoding="utf-8"))

    def has_file(self, path: str) -> bool:
        return _exists(self._artifacts, path)

    def files_in(self, folder: str) -> set[str]:
        """Their paths from the run's root."""
        return {entry.path for entry in self._artifacts.list_artifacts(folder)}

    def discard_file(self, path: str) -> None:
        """A file that cannot be deleted only takes up room, so that is no failure."""
        if not self.has_file(path):
            return
        try:
            self._artifacts.delete_artifacts(path)
        except Exception as error:  # Each kind of artifact store refuses with errors of its own.
            log.warning("%s is no longer needed, but could not be deleted: %s", self.location(path), error)

    def remove_partial_uploads(self) -> None:
        """MLflow copies a local artifact under a hidden name first, and a kill leaves that file."""
        if folder := local_path(self.artifact_uri):
            for file in folder.rglob(".artifact.uploading.*"):
                with suppress(OSError):
                    file.unlink()

    def set_status(self, status: str) -> None:
        if status == "RUNNING":
            self.store.client.update_run(self.id, status)
        else:
            self.store.client.set_terminated(self.id, status)

    @contextmanager
    def file(self, path: str) -> Iterator[Path]:
        with fetched(self.store, self.artifact_uri, path) as file:
            yield file

    def location(self, path: str) -> str:
        """Where a person finds an artifact: a file, or a page of the UI."""
        folder = local_path(self.artifact_uri)
        return str(folder / path) if folder and not self.store.is_server else self.store.link(self.id, path)

    @property
    def _artifacts(self) -> ArtifactRepository:
        return _repository(self.store, self.artifact_uri)


@dataclass(frozen=True)
class Found:
    run: Run
    status: str
    tags: Mapping[str, str]
    """Ours, without their prefix."""
    metrics: Mapping[str, float]


def find_runs(
    store: Store, status: str | None = None, everywhere: bool = False, **tags: object
) -> list[Found]:
    """Oldest first. Tag values are ids, hashes and our own words, never users' text."""
    conditions = [f"tags.`{key}` = '{value}'" for key, value in _tags(tags).items()]
    conditions += [f"attributes.status = '{status}'"] if status else []
    ids = (
        [e.experiment_id for e in store.client.search_experiments()] if everywhere else [store.experiment_id]
    )
    query = {"filter_string": " and ".join(conditions), "order_by": ["attributes.start_time ASC"]}
    return [
        Found(
            Run(store, run.info.run_id, run.info.artifact_uri),
            run.info.status,
            {key.removeprefix("rashomon."): value for key, value in run.data.tags.items()},
            run.data.metrics,
        )
        for run in all_pages(store.client.search_runs, experiment_ids=ids, **query)
    ]


def all_pages(search: Callable[..., Any], **query: Any) -> Iterable[Any]:
    yield from (page := search(**query))
    while page.token:
        yield from (page := search(**query, page_token=page.token))


@contextmanager
def fetched(store: Store, uri: str, path: str) -> Iterator[Path]:
    """An artifact file or folder on this machine. A local one is not copied.

    Raises LostError if it is missing, or if the block misses a file inside the folder.
    """
    with ExitStack() as stack:
        folder = local_path(uri)
        if folder is None:
            artifacts = _repository(store, uri)
            if not _exists(artifacts, path):
                raise _lost(uri, path)
            folder = stack.enter_context(scratch_folder())
            artifacts.download_artifacts(path, str(folder))
        if not (folder / path).exists():
            raise _lost(uri, path)
        try:
            yield folder / path
        except FileNotFoundError as error:
            # Arrow and safetensors name the file only in the message.
            if str(folder / path) not in str(error):
                raise
            raise _lost(uri, f"a file in {path}") from error


def file_names(store: Store, uri: str, folder: str) -> set[str]:
    """What a folder of artifacts holds: nothing, if it is gone."""
    return {entry.path.rpartition("/")[2] for entry in _repository(store, uri).list_artifacts(folder)}


def has_logged_model(store: Store, model_id: str) -> bool:
    """Whether it is neither deleted nor has lost its files."""
    try:
        location = store.client.get_logged_model(model_id).artifact_location
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return False
    return _exists(_repository(store, location), "artifacts/classifier")


def _repository(store: Store, uri: str) -> ArtifactRepository:
    return patient(get_artifact_repository(uri, store.uri))


def _exists(artifacts: ArtifactRepository, path: str) -> bool:
    """By listing, since each kind of artifact store fails a download in its own way."""
    parent = path.rpartition("/")[0] or None
    return any(entry.path == path for entry in artifacts.list_artifacts(parent))


def _lost(uri: str, what: str) -> LostError:
    return LostError(f"The store has lost its artifacts: {what} is missing from {uri}. {LOST_CURE}")


def _tags(tags: Mapping[str, object]) -> dict[str, str]:
    given = {key: value for key, value in tags.items() if value is not None}
    return {
        MLFLOW_TAGS.get(key, f"rashomon.{key}"): redact(str(value))[:8000] for key, value in given.items()
    }


def _metric_key(key: str) -> str:
    """What follows the slash may be a user's label, and MLflow refuses most punctuation."""
    section, _, label = key.partition("/")
    safe = re.sub(r"[^\w\- :]", "_", label)[:150]
    return key if safe == label else f"{section}/{safe} {digest(label)[:4]}"


def _milliseconds(seconds: float | None = None) -> int:
    return int(1000 * (seconds or time.time()))
