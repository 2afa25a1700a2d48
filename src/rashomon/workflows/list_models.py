"""`rashomon models`."""

from rashomon.spec.records import HEADLINE
from rashomon.spec.results import Listed, Models
from rashomon.tracking import registry
from rashomon.tracking.store import open_store


def list_models(name: str | None = None) -> Models:
    """The versions of one model, or of all, with their aliases, seeds and mean scores."""
    store = open_store()
    versions = registry.versions(store, name)
    aliases = {
        model: registry.aliases(store, model) for model in ({name} if name else {v.name for v in versions})
    }
    return Models([_listed(version, aliases[version.name]) for version in versions])


def _listed(version: registry.Version, aliases: dict[str, int]) -> Listed:
    tags = {key.removeprefix("rashomon."): value for key, value in version.tags.items()}
    return Listed(
        model=str(version),
        aliases=[alias for alias, number in aliases.items() if number == version.number],
        recipe=tags.get("recipe", "(imported)"),
        seeds=int(tags["seeds"]),
        metrics={key: float(tags[key]) for key in HEADLINE if key in tags},
        decision=tags.get("decision"),
    )
