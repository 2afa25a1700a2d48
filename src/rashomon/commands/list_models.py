"""`rashomon models`."""

from collections.abc import Mapping

from rashomon.spec.results import Listed, Models
from rashomon.tracking import registry
from rashomon.tracking.formats import headline_keys
from rashomon.tracking.store import open_store, store_exists


def list_models(name: str | None = None) -> Models:
    """List registered versions with their aliases, seeds, mean scores and last decision.

    Args:
        name: A registered model. By default, all of them.

    >>> first = list_models("tone").versions[0]
    >>> first.model, first.seeds, first.metric
    ('tone/1', 1, 'f1')
    """
    if name is None and not store_exists():
        return Models([])
    store = open_store(create=False)
    aliases = {name: registry.aliases(store, name)} if name else registry.all_aliases(store)
    ours = registry.versions(store, name)
    old_shares = registry.format_1_seen_shares(store, ours)
    versions = {(version.name, version.number): version for version in ours}
    # An alias that was given to someone else's version of one of these models must not seem to be gone.
    models = {version.name for version in ours}
    aliased = {(model, number) for model in models for number in aliases.get(model, {}).values()}

    listing = []
    for model, number in sorted(versions.keys() | aliased):
        held = [alias for alias, holder in aliases.get(model, {}).items() if holder == number]
        if version := versions.get((model, number)):
            listing.append(_listed(version, held, old_shares.get(version.run_id, {})))
        else:
            listing.append(Listed(f"{model}/{number}", held, "(not registered by Rashomon)", 0, {}, None))
    return Models(listing)


def _listed(version: registry.Version, aliases: list[str], seen_shares: Mapping[str, float]) -> Listed:
    tags = {key.removeprefix("rashomon."): value for key, value in version.tags.items()}
    metrics = {key: float(tags[key]) for key in headline_keys(version.metric) if key in tags}
    return Listed(
        model=str(version),
        aliases=aliases,
        recipe=tags.get("recipe", "(imported)"),
        seeds=int(tags["seeds"]),
        metrics={**metrics, **seen_shares},
        decision=tags.get("decision"),
        metric=version.metric,
    )
