"""What the commands return. Apart from a comparison's, the fields are also the keys of `--json`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rashomon.spec.comparison import Comparison
from rashomon.spec.display import Displayed
from rashomon.spec.records import GroupSummary, TaskKind
from rashomon.spec.trials import Trial

REPORT_FILE = "report.html"
"""A comparison's page, in its run and in an `--out` folder."""


@dataclass(frozen=True, repr=False)
class Swept(Displayed):
    """What `sweep` gives."""

    run_id: str
    trials: Sequence[Trial]
    best_trial: int
    best_recipe: str
    """The path of a YAML file that `train` accepts."""
    model: str | None
    retrained: GroupSummary | None
    metric: str = "f1"
    """The name of the headline metric. A trial's value is that metric on validation."""


@dataclass(frozen=True)
class StudiedCell:
    row: str
    column: str
    group: GroupSummary


@dataclass(frozen=True, repr=False)
class Studied(Displayed):
    """What `study` gives."""

    run_id: str
    cells: Sequence[StudiedCell]
    markdown: str
    tables: str
    """Where `table.md`, `table.csv` and `table.tex` are."""


@dataclass(frozen=True, repr=False)
class Compared(Displayed):
    """What `compare` gives."""

    comparison: Comparison
    run_id: str
    report: str


@dataclass(frozen=True, repr=False)
class Decision(Displayed):
    """What `promote` and `rollback` give."""

    outcome: Literal["promoted", "overridden", "refused", "rolled back", "restored"]
    model: str
    """The version that it is about."""
    champion: str | None
    """The champion beforehand."""
    reasons: Sequence[str]
    dry_run: bool = False
    evidence: Mapping[str, Any] | None = None
    report: str | None = None
    run_id: str | None = None
    times_gated_before: int | None = None
    """How many earlier decisions used the same held-out split. Each makes it a little less held out."""


@dataclass(frozen=True, repr=False)
class Demo(Displayed):
    """What `demo` gives."""

    compared: Compared
    decision: Decision


@dataclass(frozen=True)
class Listed:
    model: str
    aliases: Sequence[str]
    recipe: str
    seeds: int
    metrics: Mapping[str, float]
    decision: str | None
    metric: str = "f1"
    """The name of its headline metric, whose means are in `metrics`."""


@dataclass(frozen=True, repr=False)
class Models(Displayed):
    """What `list_models` gives."""

    versions: Sequence[Listed]


@dataclass(frozen=True)
class RatingCounts:
    fewest: int
    median: float
    most: int


@dataclass(frozen=True)
class Agreement:
    """How the ratings of all labelled splits are spread over texts and annotators, and how far they agree."""

    ratings_per_text: RatingCounts
    ratings_per_annotator: RatingCounts | None
    krippendorff_alpha: float | None
    """None where no text has two ratings, or all such ratings are the same."""
    level: Literal["nominal", "ordinal", "mean over labels"]
    texts: int
    """How many texts alpha rests on: those with several ratings, or in a large corpus a sample of them."""
    is_sample: bool


@dataclass(frozen=True, repr=False)
class Checked(Displayed):
    """What `check` gives."""

    task: TaskKind
    loss: str
    splits: Mapping[str, Mapping[str, int]]
    labels: Mapping[str, Mapping[str, int]]
    """By split, the rows that have each label."""
    notes: Sequence[str]
    metric: str = "f1"
    """The name of the headline metric."""
    agreement: Agreement | None = None
    """None where the data has no annotators and no text has several ratings."""


@dataclass(frozen=True, repr=False)
class Written(Displayed):
    """What a command gives that writes a file or registers a version."""

    message: str
    path: str | None = None
    model: str | None = None
    run_id: str | None = None


@dataclass(frozen=True)
class Int8Trial:
    """An export in int8 beside the same in fp32: on the validation split, and on this machine's CPU."""

    metric: str
    fp32_score: float
    int8_score: float
    rows: int
    changed_rows: int
    """How many rows get another label, or list of labels."""
    fp32_texts_per_second: float
    int8_texts_per_second: float


@dataclass(frozen=True, repr=False, kw_only=True)
class Exported(Written):
    """What `export` gives for ONNX."""

    largest_difference: float
    """Between a probability of the graph in fp32 and the logged one, over the rows that were tried."""
    int8: Int8Trial | None = None


@dataclass(frozen=True, repr=False)
class Started(Written):
    """What `init` gives. `path` is the recipe."""

    unsettled: Sequence[str] = ()
    """The keys that are the user's to choose. Until they are, `check` and `train` refuse the recipe."""
