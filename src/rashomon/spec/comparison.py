"""What a comparison of two seed groups found: numbers and typed findings. `reports` puts them into words.

Every difference is B minus A, and every verdict is said of B, so a lower distance is `better`. What cannot be
known is None, or NaN inside a table.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from rashomon.spec.display import Displayed
from rashomon.spec.records import SeedGroup

if TYPE_CHECKING:
    import pandas as pd

    from rashomon.spec.policy import Policy
    from rashomon.tasks.metric import Unit

Verdict = Literal["better", "worse", "inconclusive"]
PaperReason = Literal[
    "one_run", "all_equal", "few_seeds", "one_constant", "not_normal", "unequal_variance", "assumptions_hold"
]
Obstacle = Literal["other_task", "no_predictions", "other_gold_labels", "no_shared_rows", "all_seen"]
TrivialRule = Literal["majority", "annotator_majority", "every_label"]

MEASURES = ("confidence", "variability", "correctness")
NO_LABEL = "(no label)"
SEEN_TEXTS = "seen texts"
NEW_TEXTS = "unseen texts"
"""The names of two slices, as `--json` and `metrics.csv` have them."""
UNEQUAL_STEPS = 1.5
"""From this ratio on, longer training alone may explain a difference."""


@dataclass(frozen=True)
class PaperResult:
    """The paper's test, on the seeds' scores alone. It has no say in the verdict."""

    test: Literal["t-test", "mann-whitney", "none"]
    reason: PaperReason
    """Why that test."""
    reason_p: float | None
    """Shapiro-Wilk's p value for `not_normal`, and Levene's for `unequal_variance`."""
    p_value: float | None
    p_holm: float | None
    effect_size: float | None
    """Cohen's d after a t-test, the rank-biserial correlation after Mann-Whitney. Positive if B is higher."""
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Difference:
    """One score, compared. A side with a single score is one run, and the verdict is about that run."""

    metric: str
    unit: Unit
    higher_is_better: bool
    a: tuple[float, ...]
    b: tuple[float, ...]
    """The score of each seed."""
    difference: float
    rows: int
    texts: int
    """What it rests on. A document counts as one text. For a label's F1, only those with the label count."""
    texts_are_groups: bool
    """Whether `texts` and `texts_needed` count groups of texts, such as documents or conversations."""
    verdict: Verdict
    untested: Literal["few_seeds", "few_texts"] | None
    """Why there was too little data for a test, in which case there is no interval or p value either."""
    interval: tuple[float, float] | None
    """Over seeds and texts. It is never adjusted."""
    verdict_p: float | None
    verdict_p_holm: float | None
    """Adjusted within the score's family. This one decides. The headline is a family of its own."""
    detectable: float | None
    """The smallest true difference that these seeds and texts would find four times in five."""
    seeds_needed: int | None
    texts_needed: int | None
    """For an inconclusive verdict: the seeds a side, and the texts in all, that would settle it if any do."""
    needs_both: bool
    """Whether it takes those seeds and those texts together. Otherwise either is enough."""
    probability_b_wins: float
    """That a seed of B has a better score than a seed of A, with ties as halves."""
    paper: PaperResult

    @property
    def gain(self) -> float:
        """The difference, signed so that more is better."""
        return self.difference if self.higher_is_better else -self.difference


@dataclass(frozen=True)
class Slice(Difference):
    """The headline score on the rows that have one value in one column. A column's slices are a family."""

    column: str | None
    """None for seen and new texts. Otherwise `Comparison.held_out` has it as `slice:COLUMN`."""
    value: str
    annotators: int
    is_trait: bool
    """Whether the column describes annotators, from a table of traits, rather than examples."""


@dataclass(frozen=True)
class Collapse:
    """A seed that gives every example the same answer."""

    seed: int
    labels: tuple[str, ...]
    """That answer, which may be no label at all."""


@dataclass(frozen=True, eq=False)
class Profile:
    """What is known of one model on its own."""

    headline: str | None
    """The metric that it was trained for. None for an imported model."""
    steps: float | None
    seconds: float | None
    """The optimizer steps and the time of one seed's training, as means over seeds, where recorded."""
    has_probabilities: bool
    has_dynamics: bool
    collapses: tuple[Collapse, ...]
    """On the scored split, or else on validation."""
    unknown_training: Literal["registered_encoder", "no_texts"] | None
    """Why it may have trained on texts that count as new."""
    reliability: pd.DataFrame | None
    """For each bin of `calibration_error`: mean `confidence`, the share `observed`, a seed's `forecasts`."""


@dataclass(frozen=True)
class TasksDiffer:
    """The kinds of label differ, so nothing is compared."""


@dataclass(frozen=True)
class LabelsDiffer:
    """If neither has labels of its own, they are the same in another order."""

    only_a: tuple[str, ...]
    only_b: tuple[str, ...]


@dataclass(frozen=True)
class SplitMissing:
    split: str
    owner: Literal["a", "b"]
    """The one that has it."""


@dataclass(frozen=True)
class Conflict:
    """Ids that both models have, but with other content."""

    content: Literal["text", "annotator", "gold"]
    rows: int
    example_id: str


@dataclass(frozen=True)
class RowsDiffer:
    split: str
    rows: tuple[int, int]
    """In A's split, and in B's."""
    shared_ids: int
    conflicts: tuple[Conflict, ...]
    only_labelled: Literal["a", "b"] | None
    """The one that has gold labels, if the other has none."""
    shared_rows: int
    """The shared ids without a conflict. Only these are scored or mapped."""


Mismatch = TasksDiffer | LabelsDiffer | SplitMissing | RowsDiffer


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
class Maps:
    """Data maps of the training examples that both models have.

    Each table has `MEASURE_a`, `MEASURE_b` and `MEASURE_change` for the three measures. All but `gold_labels`
    have a boolean `moved` (beyond seed noise, under false-discovery control) and its `q_value`.
    """

    epochs: int
    """Every run is cut to this many."""
    examples: pd.DataFrame
    """Also `id`, `text`, `annotator`, `labels` (a tuple of names), `hard` (a candidate for relabelling) and
    `rank_in_label` (its confidence as a percentile of its label's, 0 to 1; the higher of A's and B's)."""
    gold_labels: pd.DataFrame | None
    """Where an example may have several labels: a row for each, with that label's own measures. Also
    `example` (a position in `examples`), `label`, `hard` and `rank_in_label`."""
    annotators: pd.DataFrame | None
    """Also `annotator`, `examples` and `entropy` (bits)."""
    labels: pd.DataFrame
    """Also `label` and `examples`."""
    noise: Mapping[str, Mapping[str, float]]
    """By table (`examples`, `annotators`, `labels`), then measure: the size of change that seeds alone
    exceed one time in twenty. Empty where a model has one run."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    a: SeedGroup
    b: SeedGroup
    profile_a: Profile
    profile_b: Profile
    alpha: float
    metric: str
    """The headline, which gives the verdict and scores slices and annotators."""
    recipe_changes: Mapping[str, tuple[object, object]]
    mismatches: tuple[Mismatch, ...]

    obstacle: Obstacle | None
    """Why there are no scores. `split`, `annotators` and `held_out` are then None, and the mappings empty."""
    candidate_splits: tuple[str, ...]
    """The split that was scored or that the obstacle is about; for `no_predictions`, all that were tried."""
    split: str | None
    basis: Basis | None
    """None where they share no held-out example that could be scored."""
    metrics: Mapping[str, Difference]
    """The headline first. Metrics of probabilities are left out unless both models have them."""
    labels: Mapping[str, Difference]
    """Each scored label's F1."""
    trivial: Mapping[TrivialRule, Mapping[str, float]]
    """The metrics of rules that read no text, fitted on training rows and scored on the held-out rows."""
    slices: Mapping[str, Slice]
    """Under `seen texts` and `unseen texts` where the shared rows have both, and then `COLUMN=VALUE`."""
    omitted_values: Mapping[str, int]
    """For a column with too many values, how many of the rarest have no slice."""
    annotators: pd.DataFrame | None
    """Everybody with a scored rating, from the strongest evidence of a loss to that of a gain, and then the
    untested: `annotator`, `held_out` (ratings), `score_a`, `score_b`, `score_change`, `score_low`,
    `score_high` (its interval), `score_p`, `score_q`, `score_detectable` and `verdict`. `score_p` is NaN for
    the untested."""
    annotators_without_traits: int
    held_out: pd.DataFrame | None
    """The scored rows, by falling `agreement`: `id`, `text`, `context`, `annotator`, `seen`, `slice:COLUMN`;
    `labels`, `prediction_a` and `prediction_b` (tuples of names: gold, and most seeds' answer); `correct_a`
    and `correct_b` (the shares of seeds that are wholly right); `fixed` and `broken` (tuples of labels that
    most seeds of one model get right and most of the other wrong); and `agreement` (the largest change in the
    share of seeds that get such a label right, or 0)."""
    maps: Maps | None

    @property
    def headline(self) -> Difference | None:
        return self.metrics.get(self.metric)

    @property
    def verdict(self) -> Verdict:
        return self.headline.verdict if self.headline else "inconclusive"

    @property
    def has_unequal_steps(self) -> bool:
        a, b = self.profile_a.steps, self.profile_b.steps
        return a is not None and b is not None and max(a, b) >= UNEQUAL_STEPS * min(a, b) > 0


CheckKind = Literal[
    "seeds",
    "predictions",
    "known training",
    "not collapsed",
    "floor",
    "same data",
    "new texts",
    "held out",
    "better",
    "gain",
    "protected metric",
    "protected label",
    "protected slice",
]


@dataclass(frozen=True)
class Check:
    kind: CheckKind
    passed: bool
    subject: str = ""
    """The metric, label or slice of a floor or a protection."""
    score: float | None = None
    """For a floor: the challenger's mean."""
    difference: Difference | None = None
    """For a protection. None if no scored row is in the slice."""

    @property
    def name(self) -> str:
        """Such as `seeds`, `floor f1` or `protected impolite`."""
        return f"{self.kind.split()[0]} {self.subject}" if self.subject else self.kind


@dataclass(frozen=True)
class Merits:
    """What the gate found of the challenger on its own."""

    rows: int
    """In its gating split."""
    seen_rows: int
    new_texts: int
    collapse_split: str
    collapses: tuple[Collapse, ...]
    served_seed: int


@dataclass(frozen=True, eq=False)
class Ruling:
    """A policy applied to a challenger: every check, whether it passed or not."""

    policy: Policy
    challenger: SeedGroup
    merits: Merits | None
    """None if it has no predictions for the gating split."""
    comparison: Comparison | None
    """With the champion as A. None where there is no champion yet."""
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)
