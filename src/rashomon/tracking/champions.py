"""The `@champion` alias and its history.

MLflow cannot move an alias and write a tag in one step. So a move first writes down all that it is about to
record, then sets the alias, and then records it. Setting the alias is the moment that counts: a move that was
killed before it never happened, and one that was killed after it is completed by whoever comes next.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rashomon.spec.results import Decision
from rashomon.spec.state import machine_lock
from rashomon.tracking import decisions, registry
from rashomon.tracking.registry import Version
from rashomon.tracking.schemas import PendingMove, StoredChampions, StoredHistory
from rashomon.tracking.store import Store

ALIAS = "champion"
HISTORY = "rashomon.former_champions"
LONGEST_HISTORY = 500


@dataclass(frozen=True)
class Reign:
    """Who holds the alias now, beside the history. They disagree once it is moved or removed by hand."""

    champion: Version | None
    history: StoredHistory

    @property
    def number(self) -> int | None:
        return self.champion.number if self.champion else None

    @property
    def former(self) -> list[int]:
        """The champions before this one, oldest first."""
        line = list(self.history.versions)
        if self.history.champion is None or self.history.champion == self.number:
            return line
        line.append(self.history.champion)
        if self.number not in line:
            return line
        # Giving the alias back to a former champion by hand is a rollback to it.
        last_reign = max(place for place, number in enumerate(line) if number == self.number)
        return line[:last_reign]

    def began_by(self, request: str) -> Decision | None:
        """The decision that made this champion, if that very request led to it."""
        if self.champion is None:
            return None
        if (self.history.champion, self.history.request) != (self.number, request):
            return None
        return decisions.made_by(self.champion, self.history.run_id)

    def follows_from(self, decision: Decision) -> bool:
        """Whether the alias is still where this decision left it."""
        if decision.outcome == "refused":
            return decision.champion == (str(self.champion) if self.champion else None)
        return (self.history.champion, self.history.run_id) == (self.number, decision.run_id)


def champion(store: Store, name: str) -> Version | None:
    """It may be a version that Rashomon did not register."""
    number = registry.aliases(store, name).get(ALIAS)
    return None if number is None else registry.find(store, name, number)


@contextmanager
def holding(store: Store, name: str) -> Iterator[Reign]:
    """The reign, with any killed move completed. No other command on this machine moves it meanwhile."""
    with machine_lock(store.uri, name):
        current = champion(store, name)
        stored = _read_history(store, name)
        history: StoredHistory = stored
        if stored.pending and current and stored.pending.history.champion == current.number:
            _complete(store, name, stored.pending)
            current = champion(store, name)  # With the tags that it has just been given.
            history = stored.pending.history
        yield Reign(current, history)


def reign(store: Store, name: str) -> Reign:
    with holding(store, name) as current:
        return current


def move(store: Store, name: str, before: Reign, after: StoredHistory, records: Sequence[Decision]) -> None:
    """Call it while `holding` the reign. Each record goes on the version that it is about."""
    tags = [(decision.model, decisions.as_tags(decision)) for decision in records]
    pending = PendingMove(history=_shortened(after), records=tags)
    _write_history(store, name, before.history, pending)
    store.registry_client.set_registered_model_alias(name, ALIAS, str(after.champion))
    _complete(store, name, pending)


def _complete(store: Store, name: str, pending: PendingMove) -> None:
    """Doing it twice writes the same tags twice."""
    for model, tags in pending.records:
        if version := registry.find(store, *registry.address(model)):
            version.tag(tags)
    _write_history(store, name, pending.history)


def _shortened(history: StoredHistory) -> StoredHistory:
    """A tag holds 8,000 characters."""
    return history.model_copy(update={"versions": history.versions[-LONGEST_HISTORY:]})


def _read_history(store: Store, name: str) -> StoredChampions:
    tag = registry.registered_model(store, name).tags.get(HISTORY)
    return StoredChampions() if tag is None else StoredChampions.parse(tag, f"The history of {name}")


def _write_history(
    store: Store, name: str, history: StoredHistory, pending: PendingMove | None = None
) -> None:
    stored = StoredChampions(
        versions=_shortened(history).versions,
        champion=history.champion,
        run_id=history.run_id,
        request=history.request,
        pending=pending,
    )
    store.registry_client.set_registered_model_tag(name, HISTORY, stored.to_json())
