"""Which version `rashomon promote NAME` sends to the gate. Only validation scores choose."""

import logging
import math
from typing import NamedTuple

from rashomon.spec.errors import LostError
from rashomon.spec.policy import Policy
from rashomon.tasks import make_task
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
    """The best on validation, with those last that cannot win or have already lost."""
    candidates = _candidates(store, name, champion)
    if not candidates:
        return None
    _, newest = candidates[-1]
    headline = policy.metric or newest.recipe.get("train.metric")
    metric = make_task(newest.task, newest.labels, headline).headline

    def standing(candidate: tuple[Version, Manifest]) -> _Standing:
        version, manifest = candidate
        score = manifest.means.get(metric.key("validation"))
        return _Standing(
            version.is_served,
            not _has_lost(version, champion),
            manifest.fingerprints.get("validation") == newest.fingerprints.get("validation"),
            len(manifest.seeds) >= policy.min_seeds,
            -math.inf if score is None else metric.sign * score,
        )

    # Looking for every file takes many requests, so it stops at the first version that has them all.
    for version, manifest in sorted(candidates, key=standing, reverse=True):
        try:
            require_scores(version.run, manifest)
            if version.is_served:
                version.require_model()
        except LostError as error:
            log.info("Passing over %s. %s", version, error)
            continue
        return version
    return None


def _candidates(store: Store, name: str, champion: Version | None) -> list[tuple[Version, Manifest]]:
    """Oldest first. A version is retired by rolling it back, or by deleting its run."""
    candidates = []
    for version in registry.versions(store, name):
        if champion and version.number == champion.number:
            continue
        if any(decision.outcome == "rolled back" for decision in decisions.recorded_on(version)):
            continue
        run = version.undeleted_run()
        if run is None:
            continue
        try:
            candidates.append((version, read_manifest(run)))
        except LostError as error:
            log.info("Passing over %s. %s", version, error)
    return candidates


def _has_lost(version: Version, champion: Version | None) -> bool:
    """Whether it was refused under this same champion, or under none as now, or has been replaced."""
    past = decisions.recorded_on(version)
    refused_under = {decision.champion for decision in past if decision.outcome == "refused"}
    if champion is None:
        return None in refused_under
    was_champion = any(decision.outcome != "refused" for decision in past)
    return was_champion or str(champion) in refused_under
