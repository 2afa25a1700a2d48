"""The JSON records that Rashomon stores, field by field. docs/formats.md says where each one is kept.

Nothing else in the package decides what a stored record looks like, so working classes can be renamed
freely. A field that format 1 lacked has a default here, which is what its absence meant.
"""

import json
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from rashomon.spec.errors import require_format

FORMAT = 2


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Document(Record):
    """A record that is a file or a tag of its own, and so carries the format's version."""

    format: int = FORMAT

    @classmethod
    def parse(cls, text: str | bytes, what: str) -> Self:
        """`what` names the record in the error, if a later release wrote it."""
        content = json.loads(text)
        require_format(content["format"], FORMAT, what)
        return cls.model_validate(content)

    def to_json(self, indent: int | None = None) -> str:
        # Unlike pydantic's own writer, this keeps a NaN apart from a missing value.
        return json.dumps(self.model_dump(), indent=indent, ensure_ascii=False)


class StoredSeed(Document):
    """`seed.json`, which `group.json` repeats for each of its seeds."""

    seed: int
    run_id: str
    epochs: int
    """0 for a run that was imported as a table of predictions."""
    metrics: dict[str, float]
    curves: dict[str, list[float]]
    thresholds: list[float] = []
    adapted_thresholds: list[float] = []
    """For annotators who are fitted after training, if they need others than `thresholds`."""
    steps: int | None = None
    seconds: float | None = None


class StoredGroup(Document):
    """`group.json`."""

    task: Literal["multi_class", "multi_label", "attained_constrained", "ordinal"]
    labels: list[str]
    """In the order of the scale, if they are ordinal."""
    metric: str = "f1"
    """The headline metric."""
    fingerprints: dict[str, str]
    """By split. Each split has a table in `examples/`."""
    predicted: list[str] | None = None
    """The splits that every seed has predictions for. In format 1, all but the training split."""
    adaptation: str | None = None
    """The fingerprint of `examples/adaptation.parquet`, in a split with new annotators."""
    text_columns: list[str] = []
    """A name for each part of a text, where they are known."""
    encoder_run_id: str | None = None
    """The group whose registered model gave this one its encoder."""
    recipe: dict[str, Any]
    seeds: list[StoredSeed]


class StoredTrial(Document):
    """`trial.json`."""

    number: int
    state: Literal["COMPLETE", "PRUNED", "FAIL"]
    params: dict[str, Any]
    value: float | None
    curve: list[float]
    run_id: str
    effect: str
    same_as: int | None
    error: str | None
    seconds: float | None = None
    upsampled: list[str] | None = None
    """The labels that it upsampled, or None where that was not recorded."""


class StoredDecision(Document):
    """`decision.json`, and a version's `rashomon.decision.TIME` tags."""

    time: str | None = None
    """ISO 8601. Only the tags have it."""
    outcome: Literal["promoted", "overridden", "refused", "rolled back", "restored"]
    model: str
    champion: str | None
    reasons: list[str]
    dry_run: bool = False
    evidence: dict[str, Any] | None = None
    report: str | None = None
    run_id: str | None = None
    times_gated_before: int | None = None


class StoredHistory(Record):
    """A model's champions, as Rashomon's last move of the alias left them."""

    versions: list[int] = []
    """The champions before `champion`, oldest first."""
    champion: int | None = None
    run_id: str | None = None
    """The run that moved the alias."""
    request: str | None = None
    """A hash of what that run was asked to do."""


class PendingMove(Record):
    """All that a move of the alias is about to record."""

    history: StoredHistory
    records: list[tuple[str, dict[str, str]]]
    """Each version, as `NAME/3`, with the tags that it is to be given."""


class StoredChampions(Document, StoredHistory):
    """A registered model's tag `rashomon.former_champions`."""

    pending: PendingMove | None = None
