"""The policy: what a challenger must show to become `@champion`."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from rashomon.spec.documents import Section, read_mapping, validate


class Policy(Section):
    metric: str | None = None
    """The score that picks the challenger on validation, and that it must win on. By default, the models'
    own `train.metric`."""
    split: Literal["test", "validation"] = "test"
    """The held-out split that gates. Use `validation` only where the test split has no labels."""
    count_seen_texts: bool = False
    """Also gate on held-out ratings of texts that a model trained on, as `data.split: annotator` needs.
    That rewards memorising, so use it only if the model will label those same texts."""
    min_new_texts: PositiveInt = 30
    """The fewest held-out texts that neither model trained on, unless seen texts count."""
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    """The significance level."""
    min_seeds: PositiveInt = 5
    """The fewest seeds that a champion may have."""
    min_gain: float = Field(default=0.0, ge=0, le=1)
    """The least mean gain over the champion, where 0.01 is one point. For a distance, the least fall."""
    floors: dict[str, float] = Field(default_factory=dict)
    """The worst mean score allowed, by metric, such as `f1: 0.6`. For a distance, that is the highest."""
    protected_metrics: tuple[str, ...] = ()
    """Metrics that may not get significantly worse."""
    protected_labels: tuple[str, ...] = ()
    """Labels whose F1 may not get significantly worse."""
    protected_slices: tuple[str, ...] = ()
    """Slices on which the policy's metric may not get significantly worse: `COLUMN=VALUE`, or `COLUMN` for
    each of its values. The column must be in the challenger's `data.slices`."""


def load_policy(path: str | Path) -> Policy:
    return validate(Policy, read_mapping(Path(path)), Path(path))
