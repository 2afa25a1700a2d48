"""`rashomon promote`: the challenger is chosen on validation, and gated on the held-out split."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rashomon.analysis.compare import compare_groups
from rashomon.analysis.gate import judge
from rashomon.spec.comparison import Check
from rashomon.spec.errors import UserError
from rashomon.spec.policy import Policy, load_policy
from rashomon.spec.results import Decision
from rashomon.tracking import champions, registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.formats import log_record, read_group, read_manifest
from rashomon.tracking.registry import Version
from rashomon.tracking.runs import Run, find_runs
from rashomon.tracking.store import Store, open_store
from rashomon.workflows.compare import log_comparison

log = logging.getLogger(__name__)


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
    store, is_version = open_store(), "/" in model or "@" in model
    named = registry.resolve(store, model) if is_version else None
    name = named.name if named else model
    champion, rules = champions.champion(store, name), _policy(policy, name)
    challenger = named or _best_challenger(store, name, champion, rules)
    if champion and challenger.number == champion.number:
        return Decision("refused", str(challenger), str(champion), ["It is already the champion."], dry_run)
    with attempt(store, "promotion", f"promote {challenger}") as run:
        return gate(run, challenger, champion, rules, dry_run, override)


def gate(
    run: Run,
    challenger: Version,
    champion: Version | None,
    policy: Policy,
    dry_run: bool = False,
    override: str | None = None,
) -> Decision:
    group, comparison = read_group(challenger.run, str(challenger)), None
    evidence: dict[str, Any] = {"policy": policy.model_dump(include={"metric", "split", "alpha", "min_gain"})}
    if champion:
        rival = read_group(champion.run, str(champion))
        comparison = compare_groups(
            rival, group, metric=policy.metric, alpha=policy.alpha, split=policy.split
        )
        log_comparison(run, comparison)
        if found := comparison.metrics.get(policy.metric):
            evidence |= {key: value for key, value in asdict(found).items() if key not in ("a", "b")}
    checks = judge(policy, group, comparison).checks
    if not challenger.is_served:
        checks = (Check("served", False, "It was imported without weights, so it cannot be served."), *checks)
    failed = [check.detail for check in checks if not check.passed]
    held_out = group.corpus.splits.get(policy.split)
    fingerprint = held_out.fingerprint if held_out else "none"
    decision = Decision(
        outcome="refused" if failed else "promoted",
        model=str(challenger),
        champion=str(champion) if champion else None,
        reasons=failed or [check.detail for check in checks],
        dry_run=dry_run,
        evidence=evidence | {"seeds": len(group.seeds), "fingerprint": fingerprint},
        report=run.store.link(run.id, "report.html") if comparison else None,
        run_id=run.id,
        times_gated_before=len(find_runs(run.store, everywhere=True, gated=fingerprint)),
    )
    if failed and override:
        decision = replace(decision, reasons=[f"Override: {override}", *failed])
        if challenger.is_served:
            decision = replace(decision, outcome="overridden")
    if not dry_run:
        decision = _carry_out(decision, challenger, champion)
        run.tag(gated=fingerprint)
    run.tag(outcome=f"dry run: {decision.outcome}" if dry_run else decision.outcome)
    run.log_params({f"policy.{key}": value for key, value in policy.model_dump().items()})
    log_record(run, "decision.json", decision)
    return decision


def _carry_out(decision: Decision, challenger: Version, champion: Version | None) -> Decision:
    if decision.outcome != "refused":
        former = champions.former_champions(challenger.run.store, challenger.name)
        if not champions.move_champion(
            challenger, champion, former + ([champion.number] if champion else [])
        ):
            reasons = ["The champion changed during the comparison. Promote again to face the new one."]
            decision = replace(decision, outcome="refused", reasons=reasons)
    champions.record(challenger, decision)
    return decision


def _policy(given: str | Path | Policy | None, name: str) -> Policy:
    if isinstance(given, Policy):
        return given
    usual = (Path("registry", f"{stem}.yaml") for stem in (name, "default"))
    path = given or next((file for file in usual if file.is_file()), None)
    log.info("Policy: %s.", path or "the defaults")
    return load_policy(path) if path else Policy()


def _best_challenger(store: Store, name: str, champion: Version | None, policy: Policy) -> Version:
    """The best on validation, with those last that cannot win or have already lost."""
    others = [v for v in registry.versions(store, name) if not champion or v.number != champion.number]
    past = {version.number: champions.decisions(version) for version in others}
    candidates = [v for v in others if all(decision.outcome != "rolled back" for decision in past[v.number])]
    if not candidates:
        if champion is None:
            raise UserError(f"{name} has no version to promote. Train one with --register {name}.")
        return champion
    manifests = {version.number: read_manifest(version.run) for version in candidates}
    newest = manifests[candidates[-1].number].fingerprints.get("validation")

    def standing(version: Version) -> tuple[bool, bool, bool, bool, float]:
        manifest = manifests[version.number]
        lost = any(d.outcome != "refused" or d.champion == str(champion) for d in past[version.number])
        comparable = manifest.fingerprints.get("validation") == newest
        score = manifest.means.get(f"validation/{policy.metric}", 0.0)
        return version.is_served, not lost, comparable, len(manifest.seeds) >= policy.min_seeds, score

    return max(candidates, key=standing)
