"""`rashomon promote`: the challenger is chosen on validation, and gated on the held-out split."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rashomon.comparison.gate import judge
from rashomon.execution.challengers import best_challenger
from rashomon.execution.comparison_runs import log_comparison
from rashomon.reports.ruling import explain
from rashomon.reports.statements import difference_fields
from rashomon.spec.comparison import Comparison
from rashomon.spec.errors import LostError, UserError
from rashomon.spec.policy import Policy, load_policy
from rashomon.spec.recipe import digest
from rashomon.spec.records import SeedGroup
from rashomon.spec.results import Decision
from rashomon.tracking import champions, decisions, registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.champions import Reign
from rashomon.tracking.formats import read_group
from rashomon.tracking.registry import Version
from rashomon.tracking.runs import Run, find_runs
from rashomon.tracking.schemas import StoredHistory
from rashomon.tracking.store import open_store

log = logging.getLogger(__name__)

RECORDED_RULES = {"metric", "split", "alpha", "min_gain", "count_seen_texts", "min_new_texts"}


def promote(
    model: str,
    *,
    policy: str | Path | Policy | None = None,
    dry_run: bool = False,
    override: str | None = None,
) -> Decision:
    """Move `@champion` to `NAME/VERSION`, or to `NAME`'s best challenger, if the policy allows it."""
    if override is not None and not override.strip():
        raise UserError("--override needs a reason, which is recorded on the version.")
    store = open_store()
    named = registry.resolve(store, model) if "/" in model or "@" in model else None
    name = named.name if named else model
    registry.check_name(name)
    rules = _policy(policy, name)
    # Asking for the best challenger is a new request once there is a new version to choose from.
    subject = str(named) if named else f"the best up to {registry.latest(store, name)}"
    request = digest("promote", name, subject, rules.model_dump(mode="json"), override)

    if not dry_run and (interrupted := champions.finish_interrupted(store, "promotion", name, request)):
        return interrupted
    reign = champions.reign(store, name)
    challenger = named
    if challenger is None and reign.began_by(request) is None:
        challenger = best_challenger(store, name, reign.champion, rules)
    if challenger is None or challenger.number == reign.number:
        if reign.champion is None:
            raise UserError(f"{name} has no version to promote. Train one with --register {name}.")
        return _already_champion(reign, request, dry_run)
    key = digest(request, "dry run") if dry_run else request
    with attempt(store, "promotion", f"promote {challenger}", key) as run:
        return gate(run, challenger, reign.champion, rules, dry_run, override, request)


def gate(
    run: Run,
    challenger: Version,
    champion: Version | None,
    policy: Policy,
    dry_run: bool = False,
    override: str | None = None,
    request: str | None = None,
) -> Decision:
    run.log_params({f"policy.{key}": value for key, value in policy.model_dump().items()})
    decision = replace(_decide(run, challenger, champion, policy, override), dry_run=dry_run)
    if not dry_run:
        decisions.announce(run, decision)
        decision = _carry_out(decision, challenger, champion, request)
    decisions.conclude(run, decision)
    return decision


def _decide(
    run: Run, challenger: Version, champion: Version | None, policy: Policy, override: str | None
) -> Decision:
    failed: list[str] = []
    passed: list[str] = []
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
        for check in ruling.checks:
            (passed if check.passed else failed).append(explain(check, ruling))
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
        report=run.location("report.html") if comparison else None,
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
        figures["basis"] = asdict(comparison.basis)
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


def _carry_out(
    decision: Decision, challenger: Version, champion: Version | None, request: str | None
) -> Decision:
    store, name = challenger.store, challenger.name
    with champions.holding(store, name) as reign:
        if reign.number == challenger.number:
            return _already_champion(reign, request, dry_run=False)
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


def _already_champion(reign: Reign, request: str | None, dry_run: bool) -> Decision:
    """Nothing is recorded. The request that made the champion gets the same answer again."""
    if earlier := reign.began_by(request):
        log.info("The same command has already made %s the champion.", reign.champion)
        return replace(earlier, dry_run=dry_run)
    champion = str(reign.champion)
    return Decision("refused", champion, champion, ["It is already the champion."], dry_run)


def _policy(given: str | Path | Policy | None, name: str) -> Policy:
    if isinstance(given, Policy):
        return given
    usual = (Path("registry", f"{stem}.yaml") for stem in (name, "default"))
    path = given or next((file for file in usual if file.is_file()), None)
    log.info("Policy: %s.", path or "the defaults")
    return load_policy(path) if path else Policy()
