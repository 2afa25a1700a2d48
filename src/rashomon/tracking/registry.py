"""Model versions: finding them, and making them.

MLflow's `get_registered_model` loads every version of the model, so nothing here calls it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rashomon.spec.errors import LostError, UserError, nearest
from rashomon.spec.records import CLASSIFIER, SEEN_SHARES
from rashomon.spec.secrets import redact
from rashomon.spec.state import machine_lock
from rashomon.tracking.notes import with_notes
from rashomon.tracking.outages import retried
from rashomon.tracking.runs import (
    LOST_CURE,
    Run,
    all_pages,
    fetched,
    file_names,
    if_it_exists,
    state_of,
    states_of,
)
from rashomon.tracking.store import TRAINING_VIEW, Store, unless_it_exists

OURS = "tags.`rashomon.seeds` LIKE '%'"
LONGEST_DESCRIPTION = 5000


@dataclass(frozen=True)
class Version:
    """What the registry says of a version. Its run and its model may have been deleted since."""

    store: Store
    name: str
    number: int
    run_id: str
    tags: Mapping[str, str]
    description: str

    def __str__(self) -> str:
        return f"{self.name}/{self.number}"

    @property
    def is_ours(self) -> bool:
        return "rashomon.seeds" in self.tags

    @property
    def is_served(self) -> bool:
        return "rashomon.served_seed" in self.tags

    @property
    def model_id(self) -> str:
        """Of the logged model that it is served from."""
        return self.tags["rashomon.model_id"]

    @property
    def metric(self) -> str:
        """The name of its headline metric. Format 1 knew only one."""
        return self.tags.get("rashomon.metric", "f1")

    @property
    def run(self) -> Run:
        """The seed group's, fetched on each use."""
        if not self.is_ours:
            raise LostError(f"{self} was not registered by Rashomon, so it has no stored scores.")
        try:
            return Run.get(self.store, self.run_id)
        except LostError as error:
            raise LostError(f"{self} has lost its seed group. {error}") from None

    def undeleted_run(self) -> Run | None:
        """Unlike `run`, this leaves out one that is deleted but not yet purged."""
        state = state_of(self.store, self.run_id)
        return None if state is None or state.is_deleted else state.run

    @property
    def link(self) -> str:
        """To its page, for a description."""
        return link(str(self))

    def describe(self, text: str, below: str | None = None) -> None:
        """Put Markdown at the top of its description. The rest stays, unless `below` replaces it."""
        description = with_notes(text, self.description if below is None else below, LONGEST_DESCRIPTION)
        if description != self.description:
            self.store.registry_client.update_model_version(self.name, str(self.number), description)

    def tag(self, tags: Mapping[str, str]) -> None:
        """One by one, in their order."""
        for key, value in tags.items():
            self.store.registry_client.set_model_version_tag(self.name, str(self.number), key, value)

    def require_model(self) -> None:
        """Raises LostError unless the files that it is served from are there."""
        self._require_files(self._model_location())

    @contextmanager
    def classifier(self) -> Iterator[Path]:
        """The stored classifier's folder. None of the version's own code is run."""
        if not self.is_served:
            raise UserError(f"{self} was imported without weights, so it can only be compared.")
        location = self._model_location()
        self._require_files(location)
        with fetched(self.store, location, CLASSIFIER) as folder:
            yield folder

    def _model_location(self) -> str:
        client = self.store.client
        if model := if_it_exists(client.get_logged_model, self.model_id):
            return model.artifact_location
        # `mlflow gc` keeps a deleted model's files while a version uses them. This way there is slower.
        return client.get_model_version_download_uri(self.name, str(self.number))

    def _require_files(self, location: str) -> None:
        head = file_names(self.store, location, CLASSIFIER)
        encoder = file_names(self.store, location, f"{CLASSIFIER}/encoder")
        has_weights = any(name.endswith(".safetensors") for name in encoder)
        if not ({"classifier.json", "head.safetensors"} <= head and "config.json" in encoder and has_weights):
            raise LostError(
                f"{self} has lost its artifacts: the model in {location} is missing files. {LOST_CURE}"
            )


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w([\w.\- ]{0,200}\w)?", name):
        raise UserError(
            f"{name!r} cannot name a model. Use letters and digits, with '-', '_', '.' or spaces between."
        )


def resolve(store: Store, reference: str) -> Version:
    """`NAME/3`, `NAME/latest`, `NAME@alias`, or any of them after `models:/`."""
    parts = re.fullmatch(r"(?:models:/)?([^/@]+)(?:/([0-9]{1,9}|latest)|@(.+))", reference.strip())
    if not parts:
        raise UserError(f"{reference!r} names no model version. Write NAME/3 or NAME@champion.")
    name, number, alias = parts.groups()
    check_name(name)
    if alias is not None:
        holder = aliases(store, name).get(alias)
        version = None if holder is None else find(store, name, holder)
    elif number == "latest":
        version = latest(store, name)
    else:
        version = find(store, name, int(number))
    if version is None:
        registered_model(store, name)  # The name may be what is wrong.
        wanted = f"@{alias}" if alias else f"version {number}"
        raise UserError(f"{name} has no {wanted}. `rashomon models` lists its versions and aliases.")
    if not version.is_ours:
        raise UserError(f"{version} was not registered by Rashomon. `rashomon models` lists those that were.")
    return version


def address(model: str) -> tuple[str, int]:
    """The name and the number in `str(version)`."""
    name, number = model.split("/")
    return name, int(number)


def link(model: str) -> str:
    """To the page of `NAME/3`, for a description. It holds for any port or server."""
    name, number = address(model)
    return f"#/models/{quote(name)}/versions/{number}?{TRAINING_VIEW}"


def find(store: Store, name: str, number: int) -> Version | None:
    """Whoever registered it."""
    found = if_it_exists(store.client.get_model_version, name, str(number))
    return _version(store, found) if found else None


def latest(store: Store, name: str) -> Version | None:
    """Of Rashomon's own."""
    check_name(name)
    found = store.client.search_model_versions(
        f"{OURS} and name = '{name}'", max_results=1, order_by=["version_number DESC"]
    )
    return _version(store, found[0]) if found else None


def registered_model(store: Store, name: str) -> Any:
    check_name(name)
    found = store.client.search_registered_models(f"name = '{name}'")
    if not found:
        raise UserError(f"There is no model {name!r} in {store.uri}. {nearest(name, all_aliases(store))}")
    return found[0]


def describe_model(store: Store, name: str, text: str) -> None:
    """Put Markdown at the top of a registered model's description. What the user has written stays."""
    current = registered_model(store, name).description or ""
    description = with_notes(text, current, LONGEST_DESCRIPTION)
    if description != current:
        store.registry_client.update_registered_model(name, description)


def aliases(store: Store, name: str) -> dict[str, int]:
    return _aliases(registered_model(store, name))


def all_aliases(store: Store) -> dict[str, dict[str, int]]:
    """By model, for every model."""
    return {model.name: _aliases(model) for model in all_pages(store.client.search_registered_models)}


def versions(store: Store, name: str | None = None) -> list[Version]:
    """Rashomon's own, oldest first."""
    query = OURS
    if name is not None:
        check_name(name)
        query += f" and name = '{name}'"
    found = [_version(store, v) for v in all_pages(store.client.search_model_versions, filter_string=query)]
    return sorted(found, key=lambda version: (version.name, version.number))


def version_of(run: Run, name: str) -> Version | None:
    """The version that an earlier attempt at this run has already made."""
    found = run.store.client.search_model_versions(f"run_id = '{run.id}'")
    return next((_version(run.store, version) for version in found if version.name == name), None)


def format_1_seen_shares(store: Store, listed: Sequence[Version]) -> dict[str, dict[str, float]]:
    """By run id, the shares of held-out rows whose texts were seen, for versions with no tag for them."""
    run_ids = {version.run_id for version in listed if "rashomon.metric" not in version.tags}
    found = {}
    for run_id, state in states_of(store, sorted(run_ids)).items():
        shares = {
            key: float(state.params.get(f"count.{split}_texts_seen_share", 0))
            for split, key in SEEN_SHARES.items()
        }
        found[run_id] = {key: share for key, share in shares.items() if share}
    return found


@retried
def register(
    run: Run, name: str, status: str, card: str, tags: Mapping[str, object], model_id: str | None
) -> Version:
    """Make a version of a group whose files are all stored. One call does it, so none is ever half made.

    Args:
        run: The group's run.
        name: The registered model, which is created if need be.
        status: What its description opens with, until a decision replaces it.
        card: The rest of its description.
        tags: Ours, without their prefix. Those that are None are left out.
        model_id: The logged model that it is served from, or None for an imported group.
    """
    if existing := version_of(run, name):
        return existing
    client = run.store.client
    source = f"models:/{model_id}" if model_id else f"{run.artifact_uri}/examples"
    tags = {**tags, "model_id": model_id}
    stored = {f"rashomon.{key}": redact(str(value)) for key, value in tags.items() if value is not None}
    description = with_notes(status, card, LONGEST_DESCRIPTION)
    with machine_lock(run.store.uri, name):
        unless_it_exists(client.create_registered_model, name)
        made = client.create_model_version(
            name, source, run.id, stored, description=description, model_id=model_id
        )
    return _version(run.store, made)


def _version(store: Store, version: Any) -> Version:
    return Version(
        store, version.name, int(version.version), version.run_id, version.tags, version.description or ""
    )


def _aliases(model: Any) -> dict[str, int]:
    return {alias: int(number) for alias, number in model.aliases.items()}
