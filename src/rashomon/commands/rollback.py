"""`rashomon rollback`."""

from dataclasses import replace

from rashomon.execution.decision_runs import conclude, finish_interrupted
from rashomon.spec.errors import LostError, UserError
from rashomon.spec.recipe import digest
from rashomon.spec.results import Decision
from rashomon.tracking import champions, decisions, registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.champions import Reign
from rashomon.tracking.registry import Version
from rashomon.tracking.schemas import StoredHistory
from rashomon.tracking.store import Store, open_store


def rollback(name: str, *, reason: str | None = None) -> Decision:
    """Give `@champion` back to the version that had it before. Each call goes one further back.

    Args:
        name: The registered model.
        reason: Why. It is recorded on both versions.

    >>> import rashomon
    >>> for _ in range(2):
    ...     version = rashomon.train("recipe.yaml", seeds=1, register="mood").model
    ...     promoted = rashomon.promote(version, override="An example.")
    >>> rollback("mood", reason="It misreads sarcasm.").reasons
    ['mood/1 is the champion again.', 'Reason: It misreads sarcasm.']
    """
    store = open_store(create=False)
    request = digest("rollback", name)
    if interrupted := finish_interrupted(store, "rollback", name, request):
        return interrupted
    reign = champions.reign(store, name)
    restored, earlier, passed_over = _previous_champion(store, name, reign)
    reasons = [f"{restored} is the champion again.", *passed_over]
    if reason and reason.strip():
        reasons.insert(1, f"Reason: {reason}")

    with attempt(store, "rollback", f"rolling back to {restored}", request) as run:
        ousted = str(reign.champion) if reign.champion else None
        records = [Decision("restored", str(restored), ousted, reasons, run_id=run.id)]
        if ousted:
            records.insert(0, replace(records[0], outcome="rolled back", model=ousted))
        decision = records[0]
        decisions.announce(run, decision)
        with champions.holding(store, name) as now:
            if (now.number, now.history) != (reign.number, reign.history):
                raise UserError(
                    f"The champion of {name} has just changed. Look at `rashomon models` and try again."
                )
            history = StoredHistory(
                versions=earlier, champion=restored.number, run_id=run.id, request=request
            )
            champions.move(store, name, now, history, records)
        conclude(run, decision)
    return decision


def _previous_champion(store: Store, name: str, reign: Reign) -> tuple[Version, list[int], list[str]]:
    """The latest that can still be served, the champions before it, and why any were passed over."""
    earlier = reign.former
    passed_over = []
    while earlier:
        number = earlier.pop()
        if number == reign.number:
            continue
        version = registry.find(store, name, number)
        if version is None:
            passed_over.append(f"{name}/{number} has been deleted.")
            continue
        try:
            if version.is_ours:
                version.require_model()
        except LostError as error:
            passed_over.append(str(error))
            continue
        return version, earlier, passed_over
    raise UserError(" ".join([f"{name} has no earlier champion to go back to.", *passed_over]))
