"""What a comparison of two seed groups found. Every difference is B minus A; every verdict is said of B."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from rashomon.spec.records import SeedGroup

if TYPE_CHECKING:
    import pandas as pd

Verdict = Literal["better", "worse", "inconclusive"]

MEASURES = ("confidence", "variability", "correctness")


@dataclass(frozen=True)
class Difference:
    """One score, compared. What cannot be known is None, never NaN."""

    a: tuple[float, ...]
    b: tuple[float, ...]
    """The score of each seed."""
    difference: float
    test: str
    """The test on seeds: `t-test`, `mann-whitney`, or `none`."""
    why: str
    """Why that test, as a sentence."""
    p_value: float | None
    p_holm: float | None
    effect_size: float | None
    """Cohen's d after a t-test, the rank-biserial correlation after Mann-Whitney. Signed."""
    seed_interval: tuple[float, float] | None
    """From the seeds alone."""
    interval: tuple[float, float] | None
    """From the Multi-Bootstrap over seeds and texts."""
    bootstrap_p: float | None
    bootstrap_p_holm: float | None
    probability_b_wins: float
    """That a seed of B beats a seed of A, with ties as halves."""
    detectable: float | None
    """The smallest true difference that these seeds and texts would find four times in five."""
    seeds_needed: int | None
    """For an inconclusive verdict, the seeds a side that would do, if more seeds would. With too few
    for any verdict, at least the fewest that can give one."""
    verdict: Verdict
    statement: str
    """The verdict and its grounds in one plain sentence."""


@dataclass(frozen=True, eq=False)
class Maps:
    """Each table has `MEASURE_a`, `MEASURE_b` and `MEASURE_change` for the three measures, a boolean
    `moved` (beyond seed noise, under false-discovery control) and its `q_value`."""

    epochs: int
    """Every run is cut to this many."""
    examples: pd.DataFrame
    """Also `id`, `text`, `annotator`, `labels` (a tuple of names) and `hard` (for both models)."""
    annotators: pd.DataFrame | None
    """Also `annotator`, `examples` and `entropy` (bits); with predictions, `held_out` (a count),
    `score_a`, `score_b`, `score_change` and `served` (`better`, `worse` or `inconclusive`). The score is
    mean agreement with their held-out ratings (accuracy, for one label a row); missing if they have none."""
    labels: pd.DataFrame
    """Also `label` and `examples`."""
    noise: Mapping[str, Mapping[str, float]]
    """By table (`examples`, `annotators`, `labels`), then measure: the size of change that seeds alone
    exceed one time in twenty. Empty where there are too few seeds to tell."""


@dataclass(frozen=True)
class Basis:
    """The held-out rows that a comparison rests on."""

    shared_rows: int
    """Those that both models hold out in the same split, with the same gold labels."""
    whole: bool
    """Neither holds out any other."""
    seen_rows: int
    """The shared rows whose text either model trained on."""
    seen_by: tuple[int, int]
    """The same for A alone, and for B."""
    rated_by: tuple[int, int]
    """The shared rows whose very rating A may have trained on, and B."""
    new_texts: int
    """The texts of the shared rows that neither trained on."""
    counts_seen: bool
    """Whether the scores include rows of seen texts."""

    @property
    def scored_rows(self) -> int:
        return self.shared_rows if self.counts_seen else self.shared_rows - self.seen_rows


@dataclass(frozen=True, eq=False)
class Comparison:
    a: SeedGroup
    b: SeedGroup
    alpha: float
    metric: str
    """The headline score, which gives the verdict."""
    verdict: Verdict
    summary: str
    """The verdict in one sentence."""
    split: str | None
    """Where the scores come from; None where the two cannot be scored on the same examples."""
    basis: Basis | None
    """None where they share no held-out example that could be scored."""
    mismatches: tuple[str, ...]
    """How data, splits or labels differ, and which parts still hold, a sentence each."""
    notes: tuple[str, ...]
    """What else a reader must know: epochs cut, collapsed seeds, who loses."""
    recipe_changes: Mapping[str, tuple[object, object]]
    metrics: Mapping[str, Difference]
    labels: Mapping[str, Difference]
    """Each scored label's F1."""
    slices: Mapping[str, Difference]
    """The headline score on `seen texts` and `unseen texts`, where the shared rows have both."""
    maps: Maps | None


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Ruling:
    """A policy applied to a challenger."""

    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)
