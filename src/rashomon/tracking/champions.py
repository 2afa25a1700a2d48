"""The `@champion` alias, its history, and the decisions recorded on versions."""

import json
from dataclasses import asdict, replace
from datetime import UTC, datetime

from rashomon.spec.errors import require_format
from rashomon.spec.results import Decision
from rashomon.spec.secrets import redact
from rashomon.tracking import registry
from rashomon.tracking.registry import Version
from rashomon.tracking.store import Store, machine_lock

FORMAT = 1
ALIAS = "champion"
HISTORY = "rashomon.former_champions"


def champion(store: Store, name: str) -> Version | None:
    return registry.resolve(store, f"{name}@{ALIAS}") if ALIAS in registry.aliases(store, name) else None


def former_champions(store: Store, name: str) -> list[int]:
    """Oldest first."""
    history = json.loads(
        registry.registered_model(store, name).tags.get(HISTORY, '{"format": 1, "versions": []}')
    )
    require_format(history["format"], FORMAT, f"The history of {name}")
    return history["versions"]


def move_champion(new: Version, expected: Version | None, former: list[int]) -> bool:
    """False, and nothing moves, if the champion is no longer the expected one."""
    store = new.run.store
    with machine_lock(store.uri, new.name):
        if registry.aliases(store, new.name).get(ALIAS) != (expected and expected.number):
            return False
        store.client.set_registered_model_alias(new.name, ALIAS, str(new.number))
        history = json.dumps({"format": FORMAT, "versions": former[-500:]})
        store.client.set_registered_model_tag(new.name, HISTORY, history)
    return True


def record(version: Version, decision: Decision) -> None:
    """A tag for each decision, and one that gives the last in a few words."""
    client, address = version.run.store.client, (version.name, str(version.number))
    now = datetime.now(UTC)
    # A tag holds 8,000 characters. The decision's run has the rest.
    brief = replace(decision, reasons=[reason[:400] for reason in decision.reasons[:8]])
    whole = json.dumps({"format": FORMAT, "time": now.isoformat(), **asdict(brief)}, ensure_ascii=False)
    client.set_model_version_tag(*address, f"rashomon.decision.{now:%Y%m%dT%H%M%S.%f}", redact(whole))
    client.set_model_version_tag(*address, "rashomon.decision", decision.outcome)


def decisions(version: Version) -> list[Decision]:
    stored = [json.loads(tag) for key, tag in version.tags.items() if key.startswith("rashomon.decision.")]
    for decision in stored:
        require_format(decision.pop("format"), FORMAT, f"A decision on {version}")
        del decision["time"]
    return [Decision(**decision) for decision in stored]
