"""What the commands return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rashomon.spec.comparison import Comparison
from rashomon.spec.records import GroupSummary, TaskKind
from rashomon.spec.trials import Trial


@dataclass(frozen=True)
class Swept:
    run_id: str
    trials: Sequence[Trial]
    best_trial: int
    best_recipe: str
    """The path of a YAML file that `train` accepts."""
    model: str | None
    retrained: GroupSummary | None


@dataclass(frozen=True)
class StudiedCell:
    row: str
    column: str
    group: GroupSummary


@dataclass(frozen=True)
class Studied:
    run_id: str
    cells: Sequence[StudiedCell]
    markdown: str
    tables: str
    """Where `table.md`, `table.csv` and `table.tex` are."""


@dataclass(frozen=True)
class Compared:
    comparison: Comparison
    run_id: str
    report: str


@dataclass(frozen=True)
class Decision:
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
    """By the same held-out split. Each look makes it a little less held out."""


@dataclass(frozen=True)
class Demo:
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


@dataclass(frozen=True)
class Models:
    versions: Sequence[Listed]


@dataclass(frozen=True)
class Checked:
    task: TaskKind
    loss: str
    splits: Mapping[str, Mapping[str, int]]
    labels: Mapping[str, Mapping[str, int]]
    """By split, the rows that have each label."""
    notes: Sequence[str]


@dataclass(frozen=True)
class Written:
    message: str
    path: str | None = None
    model: str | None = None
    run_id: str | None = None
