"""The end of a promotion or a rollback: what its run and the registry's pages then say."""

import json

from rashomon.execution.registration import shortened_old_card
from rashomon.reports import descriptions
from rashomon.reports.descriptions import PastDecision
from rashomon.spec.errors import LostError
from rashomon.spec.results import REPORT_FILE, Decision
from rashomon.tracking import champions, decisions, registry
from rashomon.tracking.attempts import settle_abandoned
from rashomon.tracking.registry import Version
from rashomon.tracking.runs import Run, find_runs, state_of
from rashomon.tracking.store import Store


def conclude(run: Run, decision: Decision) -> None:
    """Record how it came out. It is safe to repeat."""
    decisions.conclude(run, decision)
    links = {"Open the comparison report": run.link(REPORT_FILE) if decision.report else None}
    other = _restored(run, decision) if decision.outcome == "rolled back" else decision.champion
    for model in filter(None, (decision.model, other)):
        links[f"Open {model}"] = registry.link(model)
    run.rename(descriptions.decision_name(decision))
    run.describe(descriptions.decision_description(decision, links))
    if not decision.dry_run:
        _update_pages(run.store, decision)


def _restored(run: Run, rollback: Decision) -> str | None:
    """The version that a rollback gave the alias back to, unless the alias has moved on since."""
    name, _ = registry.address(rollback.model)
    champion = champions.champion(run.store, name)
    return str(champion) if champion and decisions.made_by(champion, run.id) else None


def finish_interrupted(store: Store, kind: str, name: str, request: str) -> Decision | None:
    """Finish the runs of this request that were stopped after their decision had taken effect.

    Gives that decision, unless the alias has moved on since. The command then has nothing left to do.
    """
    reign = champions.reign(store, name)
    settle_abandoned(store, kind)
    standing = None
    for state in find_runs(store, everywhere=True, key=request):
        if state.status == "FINISHED" or "model" not in state.tags:
            continue
        decision = _in_effect(state.run, state.tags["model"])
        if decision is None:
            continue
        conclude(state.run, decision)
        state.run.set_status("FINISHED")
        if reign.follows_from(decision):
            standing = decision
    return standing


def _in_effect(run: Run, model: str) -> Decision | None:
    """The run's decision, if it has been recorded on its version."""
    version = registry.find(run.store, *registry.address(model))
    recorded = decisions.made_by(version, run.id) if version else None
    if recorded is None:
        return None
    # The version's record may be cut short. The run has it whole, unless it was overturned at the last.
    try:
        announced = decisions.read(run)
    except (LostError, json.JSONDecodeError):  # The kill may have caught it half written.
        return recorded
    return announced if announced.outcome == recorded.outcome else recorded


def _update_pages(store: Store, decision: Decision) -> None:
    """Of the model, and of each version whose status may have changed."""
    name, subject = registry.address(decision.model)
    with champions.holding(store, name) as reign:
        # A champion or two before, since a move by hand or a killed command leaves their pages behind.
        numbers = {subject, reign.number, *reign.former[-2:]}
        for number in sorted(filter(None, numbers)):
            version = registry.find(store, name, number)
            if version is None or not version.is_ours:
                continue
            past = _past_decisions(version)
            if past:
                status = descriptions.version_status(past, is_champion=number == reign.number)
                version.describe(status, below=shortened_old_card(version))
            if past and number == reign.number and decision.outcome != "refused":
                registry.describe_model(
                    store, name, descriptions.model_status(str(version), version.link, past[0])
                )


def _past_decisions(version: Version) -> list[PastDecision]:
    """As many as its page shows, newest first."""
    past = []
    for time, decision in decisions.dated(version)[::-1][: 1 + descriptions.MOST_EARLIER_DECISIONS]:
        state = state_of(version.store, decision.run_id) if decision.run_id else None
        run_link = state.run.link() if state else None
        report_link = state.run.link(REPORT_FILE) if state and decision.report else None
        past.append(PastDecision(time, decision, run_link, report_link))
    return past
