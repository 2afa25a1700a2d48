"""`rashomon models`."""

from rashomon.spec.results import Listed, Models
from rashomon.tracking import registry
from rashomon.tracking.formats import headline_keys
from rashomon.tracking.store import open_store


def list_models(name: str | None = None) -> Models:
    """The versions of one model, or of all, with their aliases, seeds and mean scores."""
    store = open_store()
    aliases = {name: registry.aliases(store, name)} if name else registry.all_aliases(store)
    versions = {(version.name, version.number): version for version in registry.versions(store, name)}
    # An alias that was given to someone else's version of one of these models must not seem to be gone.
    models = {model for model, _ in versions}
    aliased = {(model, number) for model in models for number in aliases.get(model, {}).values()}

    listing = []
    for model, number in sorted(versions.keys() | aliased):
        held = [alias for alias, holder in aliases.get(model, {}).items() if holder == number]
        if version := versions.get((model, number)):
            listing.append(_listed(version, held))
        else:
            listing.append(Listed(f"{model}/{number}", held, "(not registered by Rashomon)", 0, {}, None))
    return Models(listing)


def _listed(version: registry.Version, aliases: list[str]) -> Listed:
    tags = {key.removeprefix("rashomon."): value for key, value in version.tags.items()}
    return Listed(
        model=str(version),
        aliases=aliases,
        recipe=tags.get("recipe", "(imported)"),
        seeds=int(tags["seeds"]),
        metrics={key: float(tags[key]) for key in headline_keys(version.metric) if key in tags},
        decision=tags.get("decision"),
        metric=version.metric,
    )
