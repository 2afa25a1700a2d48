"""The records that pass between packages. In shapes, `n` is a split's rows and `outputs` its labels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from rashomon.spec.display import Displayed

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

TaskKind = Literal["multi_class", "multi_label", "attained_constrained", "ordinal"]

ONE_CLASS_KINDS: tuple[TaskKind, ...] = ("multi_class", "ordinal")
"""The kinds of label that give each row one class. The others allow several labels, or none."""
SPLITS = ("train", "validation", "test")
SEEN_SHARES = {"validation": "validation_seen/share", "test": "test_seen/share"}
"""The metric that holds the share of a split's rows whose text was seen in training. Absent if none was."""
CLASSIFIER = "artifacts/classifier"
"""Where a model's folder holds its classifier."""
ROW_COLUMNS = ("id", "text", "context", "annotator", "group")
SLICE_PREFIX = "slice:"
"""Starts the name of each further column that a split's rows keep, to be scored by."""
ADAPTATION_RATINGS = 20
"""The most ratings by a held-out annotator that are set aside for a model to adapt to them."""


def keys_after_adapting(keys: Iterable[str], split: str, metric: str) -> dict[int, str]:
    """A score's keys, in order of the number of ratings from each new annotator that the model was fitted to.

    >>> keys_after_adapting(["test/f1", "test_after_10/f1", "test_after_5/f1"], "test", "f1")
    {5: 'test_after_5/f1', 10: 'test_after_10/f1'}
    """
    found = {}
    for key in keys:
        section, _, name = key.partition("/")
        if name == metric and section.startswith(f"{split}_after_"):
            found[int(section.rpartition("_")[2])] = key
    return dict(sorted(found.items()))


@dataclass(frozen=True, eq=False)
class Split:
    rows: pd.DataFrame
    """`ROW_COLUMNS` on a range index, all text, "" where one does not apply. Ids are unique. `context`
    holds the preceding sentences, nearest first. Rows of one `group` are resampled together. A `text` of
    several columns holds them as `cells.join_parts` joins them. Any further column is a slice, and its
    name starts with `SLICE_PREFIX`."""
    targets: np.ndarray | None
    """(n, outputs) float32, one-hot for multi-class labels; None where the split has no labels."""
    fingerprint: str
    """A hash of the ids, texts, annotators and gold label names. Row order, context and slices do
    not count."""


@dataclass(frozen=True, eq=False)
class Corpus:
    task: TaskKind
    labels: tuple[str, ...]
    """A name for each output. Attained/constrained outputs alternate: `X attained`, `X constrained`."""
    splits: Mapping[str, Split]
    """Always `train`; `validation` unless the corpus was imported without it; perhaps `test`."""
    counts: Mapping[str, float] = field(default_factory=dict)
    """What reading found, such as `rows_read` and each kind of row left out. Logged with the run."""
    notes: tuple[str, ...] = ()
    """The same for people, a sentence each."""
    text_columns: tuple[str, ...] = ()
    """The columns that the texts were read from, one for each part. Empty where they are not known."""
    adaptation: Split | None = None
    """With `split: new_annotators`, up to `ADAPTATION_RATINGS` ratings by each held-out annotator. A model
    may be fitted to them, and they are never scored. None is of a held-out text. Each annotator's rows
    stand together, in the order in which they are to be used."""


@dataclass(frozen=True, eq=False)
class Dynamics:
    """One epoch's training pass, as cells: each gold label of each training row, in row order."""

    row: np.ndarray
    """Index into the training split."""
    label: np.ndarray
    """Index into the outputs; -1 for the single cell of a row with no label."""
    probability: np.ndarray
    correct: np.ndarray
    """From 0 to 1, since the copies of an upsampled row are averaged."""


@dataclass(frozen=True, eq=False)
class Predictions:
    probabilities: np.ndarray | None
    """(n, outputs) float32, or None for an imported model that gave only labels."""
    decisions: np.ndarray
    """(n, outputs) float32: the numbers that a run file holds, and that are scored."""


@dataclass(frozen=True, eq=False)
class Seed:
    """One finished training, as it is read back from the store."""

    seed: int
    run_id: str
    epochs: int
    curves: Mapping[str, Sequence[float]]
    """A value an epoch, under `train/loss` and `validation/f1`. Empty for most imported runs."""
    predictions: Mapping[str, Predictions]
    """By split, in the order of its rows. Empty for runs imported with dynamics alone."""
    dynamics: Callable[[], Iterator[Dynamics]]
    """Reads the epochs in order, one at a time. The cells are the same in every epoch and seed."""
    steps: int | None = None
    seconds: float | None = None
    """Optimizer steps, and the time that training took, where they are known."""


@dataclass(frozen=True, eq=False)
class SeedGroup:
    name: str
    """As users know it, such as `politeness/3`."""
    run_id: str
    recipe: Mapping[str, Any]
    """Dotted keys and their values; empty for an imported group."""
    corpus: Corpus
    seeds: Sequence[Seed]
    inherited: Sequence[Split] | None = ()
    """If its encoder came from a registered version, the training splits of that version and of its
    ancestors, nearest first. None if any of them is lost or cannot be told."""

    @property
    def metric(self) -> str | None:
        """The headline metric that it was trained for, if its recipe says."""
        return self.recipe.get("train.metric")

    @property
    def has_new_annotators(self) -> bool:
        """Whether its held-out rows were rated by people who were kept out of training."""
        return self.recipe.get("data.split") == "new_annotators"


@dataclass(frozen=True)
class Selection:
    """An output chosen for upsampling."""

    label: str
    reason: str


@dataclass(frozen=True)
class SeedSummary:
    seed: int
    run_id: str
    epochs: int
    metrics: Mapping[str, float]
    curves: Mapping[str, Sequence[float]]
    thresholds: Sequence[float] = ()
    steps: int | None = None
    seconds: float | None = None
    adapted_thresholds: Sequence[float] = ()


@dataclass(frozen=True, repr=False)
class GroupSummary(Displayed):
    run_id: str
    model: str | None
    """`NAME/VERSION`, if it was registered."""
    metrics: Mapping[str, float]
    """Means over the seeds."""
    seeds: Sequence[SeedSummary]
    metric: str = "f1"
    """The name of the headline metric."""
