"""`rashomon rollback`."""

from rashomon.spec.errors import UserError
from rashomon.spec.results import Decision
from rashomon.tracking import champions, registry
from rashomon.tracking.store import open_store


def rollback(name: str) -> Decision:
    """Give `@champion` back to the version that had it before. Each call goes one further back."""
    store = open_store()
    current, versions = champions.champion(store, name), {v.number: v for v in registry.versions(store, name)}
    former = [number for number in champions.former_champions(store, name) if number in versions]
    if current is None or not former:
        raise UserError(f"{name} has no earlier champion to go back to.")
    restored = versions[former.pop()]
    if not champions.move_champion(restored, current, former):
        raise UserError(f"The champion of {name} has just changed. Look at `rashomon models` and try again.")
    decision = Decision("rolled back", str(current), str(current), [f"{restored} is the champion again."])
    champions.record(current, decision)
    return decision
