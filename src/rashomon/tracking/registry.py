"""Model versions: finding them, and making them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from rashomon.spec.errors import UserError, nearest
from rashomon.spec.secrets import redact
from rashomon.tracking.runs import Run, all_pages, fetched
from rashomon.tracking.store import Store, machine_lock, patiently, unless_it_exists


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run: Run
    tags: Mapping[str, str]

    def __str__(self) -> str:
        return f"{self.name}/{self.number}"

    @property
    def is_served(self) -> bool:
        return "rashomon.served_seed" in self.tags

    @contextmanager
    def classifier(self) -> Iterator[Path]:
        """The stored classifier's folder. None of the version's own code is run."""
        if not self.is_served:
            raise UserError(f"{self} was imported without weights, so it can only be compared.")
        store = self.run.store
        location = store.client.get_logged_model(self.tags["rashomon.model_id"]).artifact_location
        with fetched(store, location, "artifacts/classifier") as folder:
            if not folder.is_dir():
                raise UserError(f"{self} has lost its artifacts: there is no {folder}.")
            yield folder


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w([\w.\- ]{0,200}\w)?", name):
        raise UserError(
            f"{name!r} cannot name a model. Use letters and digits, with '-', '_', '.' or spaces between."
        )


def resolve(store: Store, reference: str) -> Version:
    """`NAME/3`, `NAME/latest`, `NAME@alias`, or any of them after `models:/`."""
    parts = re.fullmatch(r"(?:models:/)?([^/@]+)(?:/(\d+|latest)|@(.+))", reference.strip())
    if not parts:
        raise UserError(f"{reference!r} names no model version. Write NAME/3 or NAME@champion.")
    name, number, alias = parts.groups()
    known, found = aliases(store, name), {version.number: version for version in versions(store, name)}
    if alias is not None and alias not in known:
        raise UserError(f"{name} has no @{alias}. `rashomon models` lists its versions and aliases.")
    wanted = known[alias] if alias else max(found, default=0) if number == "latest" else int(number)
    if wanted not in found:
        raise UserError(f"{name} has no version {wanted} that Rashomon registered. It has: {list(found)}.")
    return found[wanted]


def model_names(store: Store) -> list[str]:
    return [model.name for model in all_pages(store.client.search_registered_models)]


def registered_model(store: Store, name: str) -> Any:
    check_name(name)
    try:
        return store.client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        raise UserError(
            f"There is no model {name!r} in {store.uri}. {nearest(name, model_names(store))}"
        ) from None


def aliases(store: Store, name: str) -> dict[str, int]:
    return {alias: int(number) for alias, number in registered_model(store, name).aliases.items()}


def versions(store: Store, name: str | None = None) -> list[Version]:
    """Rashomon's own, oldest first."""
    query = "tags.`rashomon.seeds` LIKE '%'"
    if name is not None:
        check_name(name)
        query += f" and name = '{name}'"
    found = [_version(store, v) for v in all_pages(store.client.search_model_versions, filter_string=query)]
    return sorted(found, key=lambda version: (version.name, version.number))


def version_of(run: Run, name: str) -> Version | None:
    """The version that an earlier attempt at this run has already made."""
    found = run.store.client.search_model_versions(f"run_id = '{run.id}'")
    return next((_version(run.store, version) for version in found if version.name == name), None)


@patiently
def register(run: Run, name: str, card: str, tags: Mapping[str, object], model_id: str | None) -> Version:
    """One call makes the version with all its tags, and only after its files are stored."""
    if existing := version_of(run, name):
        return existing
    client, source = run.store.client, f"models:/{model_id}" if model_id else f"{run.artifact_uri}/examples"
    given = {
        f"rashomon.{k}": redact(str(v)) for k, v in {**tags, "model_id": model_id}.items() if v is not None
    }
    with machine_lock(run.store.uri, name):
        unless_it_exists(client.create_registered_model, name)
        made = client.create_model_version(
            name, source, run.id, given, description=card[:5000], model_id=model_id
        )
    return _version(run.store, made)


def _version(store: Store, version: Any) -> Version:
    return Version(version.name, int(version.version), Run.get(store, version.run_id), version.tags)
