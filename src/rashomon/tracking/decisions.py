"""Decisions about the champion, as they are recorded on versions and in runs."""

import json
from dataclasses import asdict, replace
from datetime import UTC, datetime

from rashomon.spec.errors import require_format
from rashomon.spec.results import Decision
from rashomon.spec.secrets import redact
from rashomon.tracking.formats import log_record
from rashomon.tracking.registry import Version
from rashomon.tracking.runs import Run

FORMAT = 1
FILE = "decision.json"
TAG = "rashomon.decision"


def as_tags(decision: Decision) -> dict[str, str]:
    """The outcome in a word, and then the record. In that order, a version that has the record has both."""
    now = datetime.now(UTC)
    # A tag holds 8,000 characters. The decision's run has the rest.
    brief = replace(decision, reasons=[reason[:400] for reason in decision.reasons[:8]])
    record = json.dumps({"format": FORMAT, "time": now.isoformat(), **asdict(brief)}, ensure_ascii=False)
    return {TAG: decision.outcome, f"{TAG}.{now:%Y%m%dT%H%M%S.%f}": redact(record)}


def recorded_on(version: Version) -> list[Decision]:
    """Oldest first."""
    found = []
    for key in sorted(version.tags):
        if key.startswith(f"{TAG}."):
            record = json.loads(version.tags[key])
            require_format(record.pop("format"), FORMAT, f"A decision on {version}")
            del record["time"]
            found.append(Decision(**record))
    return found


def made_by(version: Version, run_id: str | None) -> Decision | None:
    return next((decision for decision in recorded_on(version) if decision.run_id == run_id), None)


def announce(run: Run, decision: Decision) -> None:
    """Comes before the registry changes, so that a rerun knows on which version to look for the record."""
    log_record(run, FILE, decision)
    run.tag(model=decision.model)


def conclude(run: Run, decision: Decision) -> None:
    """Tell the run how it came out, and count its look at the held-out split."""
    log_record(run, FILE, decision)
    if decision.dry_run:
        run.tag(outcome=f"dry run: {decision.outcome}")
        return
    evidence = decision.evidence if decision.run_id == run.id else None
    run.tag(outcome=decision.outcome, gated=evidence.get("fingerprint") if evidence else None)
