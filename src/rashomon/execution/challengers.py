"""Which version `rashomon promote NAME` sends to the gate. Only validation scores choose."""

import logging
import math
from typing import NamedTuple

from rashomon.spec.errors import LostError
from rashomon.spec.policy import Policy
from rashomon.tasks import Metric, make_task
from rashomon.tracking import decisions, registry
from rashomon.tracking.formats import Manifest, read_manifest, require_scores
from rashomon.tracking.registry import Version
from rashomon.tracking.store import Store

log = logging.getLogger(__name__)


class _Standing(NamedTuple):
    """Compared field by field, and more is better."""

    is_served: bool
    has_not_lost: bool
    shares_newest_validation: bool
    has_enough_seeds: bool
    score: float


def best_challenger(store: Store, name: str, champion: Version | None, policy: Policy) -> Version | None:
    """The best on validation, with those last that cannot win or have already lost.

    The score is the policy's metric, or else the one that the newest version was trained for.
    """
    candidates = [version for version in registry.versions(store, name) if _may_challenge(version, champion)]
    newest = next(filter(None, map(_manifest, reversed(candidates))), None)
    if newest is None:
        return None
    metric = make_task(newest.task, newest.labels, policy.metric or newest.metric).headline

    def standing(version: Version) -> _Standing:
        score, validation_rows = _validation(version, metric)
        return _Standing(
            is_served=version.is_served,
            has_not_lost=not _has_lost(version, champion),
            shares_newest_validation=validation_rows == newest.fingerprints.get("validation"),
            has_enough_seeds=int(version.tags["rashomon.seeds"]) >= policy.min_seeds,
            score=-math.inf if score is None else metric.sign * score,
        )

    # Looking for every file takes many requests, so it stops at the first version that has them all.
    return next(filter(_has_its_files, sorted(candidates, key=standing, reverse=True)), None)


def _may_challenge(version: Version, champion: Version | None) -> bool:
    """A version is retired by rolling it back."""
    if champion and version.number == champion.number:
        return False
    return all(decision.outcome != "rolled back" for decision in decisions.recorded_on(version))


def _validation(version: Version, metric: Metric) -> tuple[float | None, str | None]:
    """Its mean validation score, and the fingerprint of the rows that gave it."""
    key = metric.key("validation")
    score = version.tags.get(f"rashomon.{key}")
    rows = version.tags.get("rashomon.validation_rows")
    if score is not None and rows is not None:
        return float(score), rows
    # The tags hold only its own headline, and in format 1 no fingerprint. This way takes two requests.
    manifest = _manifest(version)
    if manifest is None:
        return None, None
    return manifest.means.get(key), manifest.fingerprints.get("validation")


def _manifest(version: Version) -> Manifest | None:
    """None if it is lost, or if the user has retired the version by deleting its run."""
    run = version.undeleted_run()
    try:
        return read_manifest(run) if run else None
    except LostError:
        return None


def _has_its_files(version: Version) -> bool:
    run = version.undeleted_run()
    if run is None:
        return False
    try:
        require_scores(run, read_manifest(run))
        if version.is_served:
            version.require_model()
    except LostError as error:
        log.info("Passing over %s. %s", version, error)
        return False
    return True


def _has_lost(version: Version, champion: Version | None) -> bool:
    """Whether it was refused under this same champion, or under none as now, or has been replaced."""
    past = decisions.recorded_on(version)
    refused_under = {decision.champion for decision in past if decision.outcome == "refused"}
    if champion is None:
        return None in refused_under
    was_champion = any(decision.outcome != "refused" for decision in past)
    return was_champion or str(champion) in refused_under
