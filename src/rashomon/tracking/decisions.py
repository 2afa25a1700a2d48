"""Decisions about the champion, as they are recorded on versions and in runs."""

from dataclasses import replace
from datetime import UTC, datetime

from rashomon.spec.results import Decision
from rashomon.spec.secrets import redact
from rashomon.tracking.formats import log_document, read_document
from rashomon.tracking.registry import Version
from rashomon.tracking.runs import Run
from rashomon.tracking.schemas import StoredDecision

FILE = "decision.json"
TAG = "rashomon.decision"


def as_tags(decision: Decision) -> dict[str, str]:
    """The outcome in a word, and then the record. In that order, a version that has the record has both."""
    now = datetime.now(UTC)
    # A tag holds 8,000 characters. The decision's run has the rest.
    brief = replace(decision, reasons=[reason[:400] for reason in decision.reasons[:8]])
    record = _stored(brief, now.isoformat()).to_json()
    return {TAG: decision.outcome, f"{TAG}.{now:%Y%m%dT%H%M%S.%f}": redact(record)}


def dated(version: Version) -> list[tuple[datetime, Decision]]:
    """The decisions that are recorded on a version, with their times, oldest first."""
    found = []
    for key in sorted(version.tags):
        if key.startswith(f"{TAG}."):
            stored = StoredDecision.parse(version.tags[key], f"A decision on {version}")
            assert stored.time is not None
            found.append((datetime.fromisoformat(stored.time), _decision(stored)))
    return found


def recorded_on(version: Version) -> list[Decision]:
    """Oldest first."""
    return [decision for _, decision in dated(version)]


def read(run: Run) -> Decision:
    """What a promotion or a rollback last announced."""
    return _decision(read_document(run, FILE, StoredDecision))


def made_by(version: Version, run_id: str | None) -> Decision | None:
    return next((decision for decision in recorded_on(version) if decision.run_id == run_id), None)


def announce(run: Run, decision: Decision) -> None:
    """Comes before the registry changes, so that a rerun knows on which version to look for the record."""
    log_document(run, FILE, _stored(decision))
    run.tag(model=decision.model)


def conclude(run: Run, decision: Decision) -> None:
    """Tell the run how it came out, and count its look at the held-out split."""
    log_document(run, FILE, _stored(decision))
    if decision.dry_run:
        run.tag(outcome=f"dry run: {decision.outcome}")
        return
    evidence = decision.evidence if decision.run_id == run.id else None
    run.tag(outcome=decision.outcome, gated=evidence.get("fingerprint") if evidence else None)


def _stored(decision: Decision, time: str | None = None) -> StoredDecision:
    return StoredDecision(
        time=time,
        outcome=decision.outcome,
        model=decision.model,
        champion=decision.champion,
        reasons=list(decision.reasons),
        dry_run=decision.dry_run,
        evidence=None if decision.evidence is None else dict(decision.evidence),
        report=decision.report,
        run_id=decision.run_id,
        times_gated_before=decision.times_gated_before,
    )


def _decision(stored: StoredDecision) -> Decision:
    return Decision(
        outcome=stored.outcome,
        model=stored.model,
        champion=stored.champion,
        reasons=stored.reasons,
        dry_run=stored.dry_run,
        evidence=stored.evidence,
        report=stored.report,
        run_id=stored.run_id,
        times_gated_before=stored.times_gated_before,
    )
