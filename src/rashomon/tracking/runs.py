"""One MLflow run: writing to it, reading from it, and finding others."""

import json
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import entities
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.name_utils import _GENERATOR_NOUNS, _GENERATOR_PREDICATES

from rashomon.spec.errors import LostError
from rashomon.spec.recipe import digest
from rashomon.spec.records import Split
from rashomon.spec.secrets import redact
from rashomon.tracking.notes import with_notes
from rashomon.tracking.outages import retried, with_retries
from rashomon.tracking.scratch import scratch_folder
from rashomon.tracking.store import TRAINING_VIEW, Store, local_path

log = logging.getLogger(__name__)

DESCRIPTION = "mlflow.note.content"
NAME = "mlflow.runName"
GIVEN_NAME = "rashomon.given_name"
"""The last name that Rashomon gave a run. If the run has another, the user chose it."""
# Our tags all start with "rashomon."; these are MLflow's own.
MLFLOW_TAGS = {"parent": "mlflow.parentRunId", "name": NAME, "description": DESCRIPTION}
LONGEST_TAG = 8000
LONGEST_PARAM = 6000
LONGEST_NAME = 250
IDS_IN_A_QUERY = 200
REFUSALS = (MlflowException,)
"""What a store raises when it will not answer a question."""
LOST_CURE = "Restore it from a backup, or train the model again."


@dataclass(frozen=True)
class Run:
    store: Store
    id: str
    artifact_uri: str
    experiment_id: str

    @classmethod
    def create(cls, store: Store, started: float | None = None, **tags: object) -> "Run":
        """`started` is in seconds since 1970. Of the tags, `name` and `parent` become MLflow's own."""
        return cls.of(
            store, store.client.create_run(store.experiment_id, _milliseconds(started), _tags(tags))
        )

    @classmethod
    def get(cls, store: Store, run_id: str) -> "Run":
        """A deleted run can still be read. One that `mlflow gc` has purged raises LostError."""
        found = if_it_exists(store.client.get_run, run_id)
        if found is None:
            raise LostError(f"Run {run_id} has been deleted from the store for good. {LOST_CURE}")
        return cls.of(store, found)

    @classmethod
    def of(cls, store: Store, run: entities.Run) -> "Run":
        return cls(store, run.info.run_id, run.info.artifact_uri, run.info.experiment_id)

    def tag(self, **tags: object) -> None:
        """Those that are None are left out."""
        self.store.client.log_batch(self.id, tags=[entities.RunTag(*tag) for tag in _tags(tags).items()])

    def describe(self, text: str) -> None:
        """Set the description, in Markdown. What the user has written in it stays, below the text."""
        current = self.store.client.get_run(self.id).data.tags.get(DESCRIPTION, "")
        description = with_notes(text, current, LONGEST_TAG)
        if description != current:
            self.store.client.set_tag(self.id, DESCRIPTION, description)

    def rename(self, name: str, formerly: str | None = None) -> None:
        """A name that the user gave stays. `formerly` is ours, for a run that has no record of its names."""
        tags = self.store.client.get_run(self.id).data.tags
        current = tags.get(NAME, "")
        is_ours = current == tags.get(GIVEN_NAME, formerly) or _is_random_name(current)
        if is_ours and current != name:
            self.tag(name=name)

    def link(self, artifact: str | None = None) -> str:
        """To the run's page or to one of its files, for a description. It holds for any port or server."""
        page = f"#/experiments/{self.experiment_id}/runs/{self.id}"
        if artifact is not None:
            page += f"/artifacts/{artifact}"
        return f"{page}?{TRAINING_VIEW}"

    def params(self) -> dict[str, str]:
        return self.store.client.get_run(self.id).data.params

    @retried
    def log_params(self, params: Mapping[str, Any]) -> None:
        """Those that a resumed run already has are left as they are."""
        known = self.params()
        new = [
            entities.Param(key, redact(str(value))[:LONGEST_PARAM])
            for key, value in params.items()
            if key not in known
        ]
        self.store.client.log_batch(self.id, params=new)

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0, model_id: str | None = None) -> None:
        """With a `model_id`, they are also shown as that logged model's."""
        now = _milliseconds()  # Fixed before any retry, so that the store sees a repeat as one.
        batch = [
            entities.Metric(_metric_key(key), value, now, step, model_id) for key, value in metrics.items()
        ]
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

    @retried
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

    def set_status(self, status: str, ended: float | None = None) -> None:
        """`ended` is in seconds since 1970, and by default now."""
        if status == "RUNNING":
            self.store.client.update_run(self.id, status)
        else:
            self.store.client.set_terminated(self.id, status, _milliseconds(ended))

    @contextmanager
    def file(self, path: str) -> Iterator[Path]:
        with fetched(self.store, self.artifact_uri, path) as file:
            yield file

    def location(self, path: str) -> str:
        """Where a person finds an artifact: a file, or a page of the UI."""
        folder = local_path(self.artifact_uri)
        if folder and not self.store.is_server:
            return str(folder / path)
        return f"{self.store.ui_address()}/{self.link(path)}"

    @property
    def _artifacts(self) -> ArtifactRepository:
        return _repository(self.store, self.artifact_uri)


@dataclass(frozen=True)
class RunState:
    """What the store held of a run at the moment when it was looked up."""

    run: Run
    status: str
    is_deleted: bool
    tags: Mapping[str, str]
    """Ours are without their prefix."""
    params: Mapping[str, str]
    metrics: Mapping[str, float]
    """The latest value of each."""

    @classmethod
    def of(cls, store: Store, run: entities.Run) -> "RunState":
        return cls(
            run=Run.of(store, run),
            status=run.info.status,
            is_deleted=run.info.lifecycle_stage != "active",
            tags={key.removeprefix("rashomon."): value for key, value in run.data.tags.items()},
            params=run.data.params,
            metrics=run.data.metrics,
        )


def state_of(store: Store, run_id: str) -> RunState | None:
    """None if this store never had the run, or has purged it."""
    found = if_it_exists(store.client.get_run, run_id)
    return None if found is None else RunState.of(store, found)


def find_runs(
    store: Store, status: str | None = None, everywhere: bool = False, **tags: object
) -> list[RunState]:
    """The runs that have all these tags and are not deleted, oldest first.

    Args:
        store: Where to look.
        status: Such as `FINISHED`; by default any.
        everywhere: Whether to look in the store's other experiments too.
        tags: Their values go into a query, so they are ids, hashes and our own words, never users' text.
    """
    conditions = [f"tags.`{key}` = '{value}'" for key, value in _tags(tags).items()]
    if status:
        conditions.append(f"attributes.status = '{status}'")
    found = all_pages(
        store.client.search_runs,
        experiment_ids=_all_experiments(store) if everywhere else [store.experiment_id],
        filter_string=" and ".join(conditions),
        order_by=["attributes.start_time ASC"],
    )
    return [RunState.of(store, run) for run in found]


def states_of(store: Store, run_ids: Sequence[str]) -> dict[str, RunState]:
    """By id, many runs in few queries. Those that have been purged are left out."""
    experiments = _all_experiments(store) if run_ids else []
    states: dict[str, RunState] = {}
    for start in range(0, len(run_ids), IDS_IN_A_QUERY):
        quoted = ", ".join(f"'{run_id}'" for run_id in run_ids[start : start + IDS_IN_A_QUERY])
        found = store.client.search_runs(experiments, f"run_id IN ({quoted})", entities.ViewType.ALL)
        states |= {run.info.run_id: RunState.of(store, run) for run in found}
    return states


def recent_metrics(store: Store) -> list[str]:
    """The headline metrics of the latest seed groups, newest first. Format 1 knew only F1."""
    groups = store.client.search_runs([store.experiment_id], "tags.`rashomon.kind` = 'group'", max_results=20)
    names = [group.data.params.get("recipe.train.metric", "f1") for group in groups]
    return list(dict.fromkeys(names)) or ["f1"]


def _all_experiments(store: Store) -> list[str]:
    return [experiment.experiment_id for experiment in all_pages(store.client.search_experiments)]


def all_pages(search: Callable[..., Any], **query: Any) -> Iterable[Any]:
    page = search(**query)
    yield from page
    while page.token:
        page = search(**query, page_token=page.token)
        yield from page


def if_it_exists(get: Callable[..., Any], *arguments: str) -> Any:
    """What one of the client's `get_` methods gives, or None where there is no such thing."""
    try:
        return get(*arguments)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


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


def _repository(store: Store, uri: str) -> ArtifactRepository:
    return with_retries(get_artifact_repository(uri, store.uri))


def _exists(artifacts: ArtifactRepository, path: str) -> bool:
    """By listing, since each kind of artifact store fails a download in its own way."""
    parent = path.rpartition("/")[0] or None
    return any(entry.path == path for entry in artifacts.list_artifacts(parent))


def _lost(uri: str, what: str) -> LostError:
    return LostError(f"The store has lost its artifacts: {what} is missing from {uri}. {LOST_CURE}")


def _tags(tags: Mapping[str, object]) -> dict[str, str]:
    """As they are stored."""
    stored = {
        MLFLOW_TAGS.get(key, f"rashomon.{key}"): redact(str(value))[:LONGEST_TAG]
        for key, value in tags.items()
        if value is not None
    }
    if NAME in stored:
        stored[NAME] = stored[NAME][:LONGEST_NAME]
        stored[GIVEN_NAME] = stored[NAME]
    return stored


def _is_random_name(name: str) -> bool:
    """Such as `mlflow run` gives without `--run-name`: `sedate-moose-123`."""
    words = re.fullmatch(r"([a-z]+)-([a-z]+)-\d+", name)
    return words is not None and words[1] in _GENERATOR_PREDICATES and words[2] in _GENERATOR_NOUNS


def _metric_key(key: str) -> str:
    """What follows the slash may be a user's label, and MLflow refuses most punctuation."""
    section, _, label = key.partition("/")
    safe = re.sub(r"[^\w\- :]", "_", label)[:150]
    return key if safe == label else f"{section}/{safe} {digest(label)[:4]}"


def _milliseconds(seconds: float | None = None) -> int:
    return int(1000 * (seconds or time.time()))
