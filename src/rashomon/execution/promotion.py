"""A challenger's promotion: the gate's ruling, the decision, and the move of the alias."""

import logging
from dataclasses import replace
from typing import Any

from rashomon.comparison.gate import judge
from rashomon.execution.challengers import best_challenger
from rashomon.execution.comparison_runs import log_comparison
from rashomon.execution.decision_runs import conclude, finish_interrupted
from rashomon.reports.exports import basis_fields, difference_fields
from rashomon.reports.ruling import explain
from rashomon.spec.comparison import Comparison
from rashomon.spec.errors import LostError, UserError
from rashomon.spec.policy import Policy
from rashomon.spec.recipe import digest
from rashomon.spec.records import SeedGroup
from rashomon.spec.results import REPORT_FILE, Decision
from rashomon.tracking import champions, decisions, registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.champions import Reign
from rashomon.tracking.formats import read_group
from rashomon.tracking.registry import Version
from rashomon.tracking.runs import Run, find_runs
from rashomon.tracking.schemas import StoredHistory
from rashomon.tracking.store import Store

log = logging.getLogger(__name__)

RECORDED_RULES = {"metric", "split", "alpha", "min_gain", "count_seen_texts", "min_new_texts"}


def challenge(
    store: Store,
    name: str,
    challenger: Version | None,
    policy: Policy,
    *,
    dry_run: bool = False,
    override: str | None = None,
    parent: Run | None = None,
) -> Decision:
    """Put a version through the gate, and make it the champion if it passes.

    Args:
        store: Where the model is registered.
        name: The registered model.
        challenger: One of its versions, or None for the one that is best on validation.
        policy: What the challenger must show.
        dry_run: Whether to decide, but change nothing in the registry.
        override: A reason to promote it even if it fails.
        parent: The run of a larger command that this promotion is a part of.
    """
    # Asking for the best challenger is a new request once there is a new version to choose from.
    subject = str(challenger) if challenger else f"the best up to {registry.latest(store, name)}"
    request = digest("promote", name, subject, policy.model_dump(mode="json"), override, dry_run)
    if interrupted := finish_interrupted(store, "promotion", name, request):
        return interrupted

    reign = champions.reign(store, name)
    if challenger is None and reign.began_by(request) is None:
        challenger = best_challenger(store, name, reign.champion, policy)
    if challenger is None or challenger.number == reign.number:
        if reign.champion is None:
            raise UserError(f"{name} has no version to promote. Train one with --register {name}.")
        return replace(_already_champion(reign, request), dry_run=dry_run)

    with attempt(store, "promotion", f"promoting {challenger}", request, parent) as run:
        run.log_params({f"policy.{key}": value for key, value in policy.model_dump().items()})
        decision = replace(_decide(run, challenger, reign.champion, policy, override), dry_run=dry_run)
        if not dry_run:
            decisions.announce(run, decision)
            decision = _carry_out(decision, challenger, reign.champion, request)
        conclude(run, decision)
    return decision


def _decide(
    run: Run, challenger: Version, champion: Version | None, policy: Policy, override: str | None
) -> Decision:
    failed: list[str] = []
    passed = [] if champion else [f"{challenger} had no champion to beat, and meets the policy."]
    if challenger.is_served:
        challenger.require_model()
    else:
        failed.append("It was imported without weights, so it cannot be served.")
    group = _read(challenger, override, failed)
    rival = _read(champion, override, failed) if champion else None

    evidence: dict[str, Any] = {"policy": policy.model_dump(include=RECORDED_RULES)}
    comparison = None
    times_gated = None
    if group:
        ruling = judge(policy, group, rival)
        failed += [explain(check, ruling) for check in ruling.checks if not check.passed]
        # The verdict against the champion comes first, since it is why a version is promoted.
        verdict_first = sorted(ruling.checks, key=lambda check: check.kind != "better")
        passed += [explain(check, ruling) for check in verdict_first if check.passed]
        comparison = ruling.comparison
        if comparison:
            log_comparison(run, comparison)
            evidence["policy"]["metric"] = comparison.metric
            evidence |= _figures(comparison)
        held_out = group.corpus.splits.get(policy.split)
        fingerprint = held_out.fingerprint if held_out else "none"
        evidence |= {"seeds": len(group.seeds), "fingerprint": fingerprint}
        times_gated = len(find_runs(run.store, everywhere=True, gated=fingerprint))

    decision = Decision(
        outcome="refused" if failed else "promoted",
        model=str(challenger),
        champion=str(champion) if champion else None,
        reasons=failed or passed,
        evidence=evidence,
        report=run.location(REPORT_FILE) if comparison else None,
        run_id=run.id,
        times_gated_before=times_gated,
    )
    if failed and override:
        decision = replace(decision, reasons=[f"Override: {override}", *failed])
        if challenger.is_served:
            decision = replace(decision, outcome="overridden")
    return decision


def _figures(comparison: Comparison) -> dict[str, Any]:
    """The headline's test without each seed's score, and the rows that it rests on."""
    figures = {}
    if comparison.headline:
        fields = difference_fields(comparison.headline, comparison.alpha)
        figures = {key: value for key, value in fields.items() if key not in ("a", "b")}
    if comparison.basis:
        figures["basis"] = basis_fields(comparison.basis)
    return figures


def _read(version: Version, override: str | None, failed: list[str]) -> SeedGroup | None:
    """Without a version's scores there is nothing to decide on. An override goes on, with a failed check."""
    try:
        return read_group(version.run, str(version))
    except LostError as error:
        if not override:
            raise LostError(f"{error}\nTo promote without a comparison, give --override REASON.") from None
        failed.append(str(error))
        return None


def _carry_out(decision: Decision, challenger: Version, champion: Version | None, request: str) -> Decision:
    """Record a refusal or move the alias, unless the registry has changed since the decision was made."""
    store = challenger.store
    name = challenger.name
    with champions.holding(store, name) as reign:
        if reign.number == challenger.number:
            return _already_champion(reign, request)
        if registry.find(store, name, challenger.number) is None:
            raise LostError(f"{challenger} was deleted during the comparison. Promote another version.")
        if decision.outcome != "refused" and reign.number != (champion.number if champion else None):
            reasons = ["The champion changed during the comparison. Promote again to face the new one."]
            decision = replace(decision, outcome="refused", reasons=reasons)
        if decision.outcome == "refused":
            challenger.tag(decisions.as_tags(decision))
        else:
            former = [*reign.former, champion.number] if champion else reign.former
            history = StoredHistory(
                versions=former, champion=challenger.number, run_id=decision.run_id, request=request
            )
            champions.move(store, name, reign, history, [decision])
    return decision


def _already_champion(reign: Reign, request: str) -> Decision:
    """Nothing is recorded. The request that made the champion gets the same answer again."""
    if earlier := reign.began_by(request):
        log.info("The same command has already made %s the champion.", reign.champion)
        return earlier
    champion = str(reign.champion)
    return Decision("refused", champion, champion, ["It is already the champion."])
