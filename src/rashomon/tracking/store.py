"""Opening the user's MLflow store."""

import functools
import json
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import chdir, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.tracking._model_registry.client import ModelRegistryClient
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri
from sqlalchemy.exc import SQLAlchemyError

from rashomon.spec.errors import UserError
from rashomon.spec.state import machine_lock
from rashomon.tracking.outages import cause_of, in_own_thread, resume_waiting, retried, with_retries
from rashomon.tracking.scratch import remove_abandoned_scratch, scratch_folder

os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

DEFAULT_PORT = 5000
TRAINING_VIEW = "workflowType=machine_learning"  # MLflow's UI opens in its GenAI view otherwise.
COLUMNS_BESIDE_SCORES = (
    "tags.`rashomon.outcome`",
    "tags.`rashomon.verdict`",
    "params.`recipe.model.architecture`",
    "params.`recipe.train.learning_rate`",
    "tags.`rashomon.best.train.learning_rate`",
)
READ_ONLY_CURE = "Work in a folder that you may write to, or set MLFLOW_TRACKING_URI to another store."
SERVER_CURE = (
    "Start `mlflow server --backend-store-uri postgresql://... --artifacts-destination DIR` at an address "
    "that the workers reach, and set MLFLOW_TRACKING_URI to it. docs/clusters.md has the whole command."
)


@dataclass(frozen=True)
class Store:
    uri: str
    experiment_id: str

    @property
    def client(self) -> MlflowClient:
        """Its calls wait out an outage, and are safe from Ctrl-C."""
        return _retrying_client(self.uri)

    @property
    def registry_client(self) -> ModelRegistryClient:
        """For writes to the registry. Before each, `client` loads every version, to rule out a prompt."""
        return with_retries(self.client._get_registry_client())

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def ui_address(self, port: int = DEFAULT_PORT) -> str:
        """The server's without any password, or that of `rashomon ui`."""
        if self.is_server:
            return re.sub("(?<=://)[^/]+@", "", self.uri.rstrip("/"))
        return f"http://127.0.0.1:{port}"

    def table_link(self, port: int, metrics: Sequence[str]) -> str:
        """To the table of runs, in a saved view that shows their scores on these metrics."""
        keys = [key for name in metrics for key in (f"validation/{name}", f"test/{name}", f"test/{name}_std")]
        view = json.dumps(
            {"selectedColumns": [*(f"metrics.`{key}`" for key in keys), *COLUMNS_BESIDE_SCORES]}
        )
        self.client.set_experiment_tag(self.experiment_id, "mlflow.sharedViewState.rashomon", view)
        page = f"experiments/{self.experiment_id}/runs"
        return f"{self.ui_address(port)}/#/{page}?viewStateShareKey=rashomon&{TRAINING_VIEW}"

    def require_reachable_from_afar(self) -> None:
        if self.uri.startswith("sqlite") or is_local_uri(self.uri):
            raise UserError(f"Workers on other machines cannot reach the store {self.uri}. {SERVER_CURE}")
        location = self.client.get_experiment(self.experiment_id).artifact_location
        if local_path(location):
            raise UserError(
                f"Workers on other machines cannot reach the artifacts in {location}. {SERVER_CURE}"
            )

    def ping(self) -> None:
        """Fails at once, where MLflow's client would try a wrong address for minutes."""
        if self.is_server:
            try:
                requests.get(f"{self.uri.rstrip('/')}/health", timeout=10)
            except requests.exceptions.SSLError:
                pass  # It is there, and MLflow's client knows which certificates to use.
            except requests.RequestException:
                raise UserError(f"No MLflow server answers at {self.uri}. {SERVER_CURE}") from None


@functools.cache
def _client(uri: str) -> MlflowClient:
    return MlflowClient(uri, _registry_uri(uri))


@functools.cache
def _retrying_client(uri: str) -> MlflowClient:
    return with_retries(retried(in_own_thread)(_client, uri))


def _registry_uri(tracking_uri: str) -> str:
    return os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri


def require_supported_registry() -> None:
    """Rashomon finds versions by their tags and runs, which Unity Catalog cannot search by."""
    uri = _registry_uri(os.environ.get("MLFLOW_TRACKING_URI", ""))
    if uri.startswith(("databricks-uc", "uc:")):
        raise UserError(
            f"Rashomon cannot keep models in Unity Catalog ({uri}), which cannot search versions by tag. "
            "Unset MLFLOW_REGISTRY_URI, or set it to an MLflow server or database."
        )


def _named_store() -> tuple[str, Path | None]:
    """Its URI, and its file if it is a plain SQLite one."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    if not uri.startswith("sqlite:///") or "?" in uri:
        return uri, None
    database = Path(uri.removeprefix("sqlite:///")).resolve()
    return f"sqlite:///{database}", database


def store_exists() -> bool:
    """False if opening the store would create it."""
    _, database = _named_store()
    return database is None or database.exists()


def open_store(create: bool = True) -> Store:
    """The store that the MLFLOW_* variables name, or else mlflow.db in the current folder.

    A command that has nothing to do in an empty store does not `create` one: it was run in the wrong folder.
    """
    resume_waiting()
    remove_abandoned_scratch()
    uri, database = _named_store()
    if database and not database.exists():
        if not create:
            raise UserError(
                f"There is no store at {database}. Run this command in the folder where you trained, "
                "or set MLFLOW_TRACKING_URI to your store."
            )
        _require_creatable(database)
    Store(uri, "").ping()
    # Processes that create one SQLite store at once crash. And MLflow keeps artifacts in the folder where
    # it opened the store, which must be the database's: the current one may be temporary.
    with machine_lock(uri), chdir(database.parent if database else Path.cwd()):
        try:
            if database and not database.exists():
                _create(database)
            experiment = in_own_thread(lambda: _experiment(_client(uri)))
        except (MlflowException, SQLAlchemyError, ImportError) as error:
            cause = cause_of(error)
            raise UserError(f"Cannot open the store {uri}: {cause}\nCheck the MLFLOW_* variables.") from None
    if database:
        _refuse_a_copy(database, experiment)
    return Store(uri, experiment.experiment_id)


def _require_creatable(database: Path) -> None:
    """MLflow would try for minutes before it gave up."""
    with suppress(OSError):
        database.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(database.parent, os.W_OK):
        raise UserError(
            f"Cannot create the store {database}, since its folder is read-only. {READ_ONLY_CURE}"
        )


def _create(database: Path) -> None:
    """Whole or not at all: MLflow takes seconds to make its tables, and cannot finish a half-made store."""
    partial = database.with_name(f".{database.name}.partial")
    with scratch_folder() as folder:
        MlflowClient(f"sqlite:///{folder / 'new.db'}").search_experiments()
        shutil.copyfile(folder / "new.db", partial)
    partial.replace(database)


def _refuse_a_copy(database: Path, experiment: Any) -> None:
    """MLflow records absolute paths, so a copy of a store would write into the original's folder."""
    recorded = local_path(experiment.artifact_location)
    beside = database.parent / "mlruns" / experiment.experiment_id
    if recorded is None or recorded.resolve() == beside.resolve():
        return
    if beside.is_dir():
        raise UserError(
            f"This store was moved or copied: MLflow expects its artifacts in {recorded}, not {beside}. "
            "Move it back, or make the old path a symbolic link to the new."
        )
    # Artifacts may be kept elsewhere on purpose. It is a copy if the original still lies beside them.
    for other in recorded.parent.parent.glob(f"*{database.suffix or '.db'}"):
        if other.is_file() and not other.samefile(database) and _holds(other, experiment):
            raise UserError(
                f"{database} is a copy of {other}, and would write into that store's folder, {recorded}. "
                f"Set MLFLOW_TRACKING_URI=sqlite:///{other} to use the original, or remove the copy."
            )


def _holds(database: Path, experiment: Any) -> bool:
    """It is opened read-only and without MLflow, which would create its tables in any database."""
    query = "select 1 from experiments where creation_time = ? and artifact_location = ?"
    try:
        with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute(query, (experiment.creation_time, experiment.artifact_location))
            return rows.fetchone() is not None
    except sqlite3.Error:
        return False


def _experiment(client: MlflowClient) -> Any:
    """The same default as `mlflow run` has, so that runs land together however they were started."""
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "Default"
    if given := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        found: Any = client.get_experiment(given)
    elif (found := client.get_experiment_by_name(name)) is None:
        unless_it_exists(client.create_experiment, name)
        found = client.get_experiment_by_name(name)
    if found.lifecycle_stage != "active":
        raise UserError(
            f"The experiment {found.name!r} is deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME."
        )
    return found


def unless_it_exists(create: Callable[..., Any], *arguments: Any) -> None:
    try:
        create(*arguments)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def local_path(uri: str) -> Path | None:
    return Path(local_file_uri_to_path(uri)) if is_local_uri(uri, is_tracking_or_registry_uri=False) else None
