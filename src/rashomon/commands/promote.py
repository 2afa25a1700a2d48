"""`rashomon promote`: the challenger is chosen on validation, and gated on the held-out split."""

import logging
from pathlib import Path

from rashomon.execution.promotion import challenge
from rashomon.spec.errors import UserError
from rashomon.spec.policy import Policy, load_policy
from rashomon.spec.results import Decision
from rashomon.tracking import registry
from rashomon.tracking.store import open_store

log = logging.getLogger(__name__)


def promote(
    model: str,
    *,
    policy: str | Path | Policy | None = None,
    dry_run: bool = False,
    override: str | None = None,
) -> Decision:
    """Move `@champion` to a version, if the policy allows it.

    Args:
        model: `NAME/VERSION`, or just `NAME` for its challenger that is best on validation.
        policy: What the challenger must show. By default `registry/NAME.yaml`, else `registry/default.yaml`,
            else the defaults.
        dry_run: Whether to decide, but change no alias or version.
        override: A reason to promote it even if it fails. It is recorded on the version.

    >>> decision = promote("tone/1", dry_run=True)
    >>> decision.outcome, decision.reasons[0]
    ('refused', 'tone/1 has 1 seed; the policy asks for 5.')
    """
    if override is not None and not override.strip():
        raise UserError("--override needs a reason, which is recorded on the version.")
    store = open_store(create=False)
    names_a_version = "/" in model or "@" in model
    challenger = registry.resolve(store, model) if names_a_version else None
    name = challenger.name if challenger else model
    registry.check_name(name)
    return challenge(store, name, challenger, _policy(policy, name), dry_run=dry_run, override=override)


def _policy(given: str | Path | Policy | None, name: str) -> Policy:
    if isinstance(given, Policy):
        return given
    usual = [Path("registry", f"{name}.yaml"), Path("registry", "default.yaml")]
    path = given or next((file for file in usual if file.is_file()), None)
    log.info("Policy: %s.", path or "the defaults")
    return load_policy(path) if path else Policy()
