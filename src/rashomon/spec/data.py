"""A recipe's `data` section: where the examples are, how to read them and how to split them."""

import operator
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from rashomon.spec.documents import Section

UNSETTLED = "???"
"""What `rashomon init` writes for a key that it cannot tell from the data."""


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


OneOrMore = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
"""A list, whose brackets may be left out if it has one item."""


class SplitPaths(Section):
    train: str
    """The training file."""
    validation: str | None = None
    """The validation file. Without it, validation rows are taken from the training file."""
    test: str | None = None
    """The test file, with or without labels. Without it, there is no test split."""


class Data(Section):
    format: Literal["table", "mhs", "lewidi", "valueeval24", "valueeval23"] = "table"
    """How the data is laid out."""
    path: str | SplitPaths
    """A file, a folder, a Hub id, or a file for each split. Relative to the recipe."""
    subset: str | None = None
    """The configuration of a Hub data set, or the sheet of a workbook."""
    encoding: str = "utf-8"
    """The encoding of text files, such as `cp1252` or `utf-16`."""
    columns: tuple[str, ...] | None = None
    """Column names, in order, for a file with no header."""

    responses: OneOrMore | None = None
    """Columns whose cells hold a list with an item for each rating. Each item becomes a row."""
    wide: dict[str, OneOrMore] | None = None
    """For a column for each rating: a new column's name, then the columns to stack into it, as in
    `{score: [score1, score2], worker: [worker1, worker2]}`. Without `annotator`, each stacked column is
    an annotator."""
    keep: dict[str, OneOrMore] | None = None
    """Keep only the rows that have one of these values in each of these columns, as in `{answer: accept}`."""
    drop: dict[str, OneOrMore] | None = None
    """Leave out the rows that have one of these values in any of these columns."""

    text: str | tuple[str, ...] = "text"
    """The column of texts, or a list of columns: a pair, or the turns of a dialogue. Here and in the other
    keys, a name with dots may lead into nested JSON, as in `data.text`."""
    label: str | tuple[str, ...] | None = None
    """One column of classes, or a list of 0/1 columns. By default `label`; for `mhs` it is the dimension,
    by default `hatespeech`."""
    label_separator: str | None = Field(default=None, min_length=1)
    """Makes one label column multi-label: its cells hold lists, or names joined by this."""
    label_encoding: Literal["one_hot", "multi_hot"] | None = None
    """For 0/1 columns, or one column of 0/1 vectors or objects. `one_hot` marks one class for each row, and
    `multi_hot` any number of labels. Columns are `one_hot` by default if every row marks exactly one."""
    no_label: OneOrMore | None = None
    """Values of the label column that mean "not labelled", such as -1."""
    bins: tuple[float, ...] | None = None
    """Cut points that turn a score into the labels 0, 1 and so on. A score on a cut point is in the
    lower bin."""
    label_names: str | tuple[str, ...] | dict[str, str] | None = None
    """Names for the labels 0, 1 and so on, or for 0/1 columns: a list, or a file with a name on each line.
    Or a mapping from labels to new names, which may merge them."""
    classes: tuple[str, ...] | None = None
    """The label names, in order; any other is an error. By default, those found in the data."""
    ordinal: bool = Field(default=False, exclude_if=operator.not_)
    """The classes are the steps of a scale. Words need `classes` or `label_names` to give their order."""

    annotator: str | None = None
    """The column that says who gave each label."""
    id: str | None = None
    """A column of unique example ids. By default an id is a hash of the text and the annotator."""
    group: str | None = None
    """A column, such as a document id, whose rows stay together in a split by text and in the
    verdict's test. By default the text. Groups that share a text are joined."""
    slices: OneOrMore | None = None
    """Columns to store with the examples and to score by. No other column is stored."""
    min_ratings: PositiveInt | None = None
    """Leave out annotators with fewer ratings. By default 20 for `mhs`, else 1."""

    split: Literal["text", "annotator", "new_annotators"] | None = None
    """By default `text`: whole texts are divided, so scores are on new texts. `annotator` divides each
    annotator's ratings, so most held-out texts are also in training. `new_annotators` holds out both
    texts and people."""
    split_column: str | None = None
    """A column that assigns each row to `train`, `validation` or `test`."""
    split_values: dict[Literal["train", "validation", "test"], OneOrMore] | None = None
    """Which values of `split_column` belong to which split, as in `{train: [1, 2, 3], test: 4}`."""
    ratios: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.6, 0.2, 0.2)
    """Relative sizes of the training, validation and test splits, where they are not given."""
    split_seed: NonNegativeInt = 0
    """Seeds the split and the sample. Training seeds never change them."""
    sample: PositiveInt | None = None
    """For a quick try, use only this many texts (or groups, if `group` is set), with all their ratings."""
    context: NonNegativeInt = 0
    """How many preceding sentences of the same document the encoder also reads."""
    majority_vote: bool = False
    """Train on one row a text, with its most frequent training label."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unsettled(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        unsettled = [f"data.{key}" for key, value in keys.items() if value == UNSETTLED]
        if unsettled:
            raise ValueError(
                f"`rashomon init` could not tell {' or '.join(unsettled)} from the data, and wrote "
                f"{UNSETTLED}. Replace that with one of the choices that the recipe's comment lists."
            )
        return keys

    @model_validator(mode="after")
    def _refuse_malformed_lists(self) -> Self:
        if not self.text_columns or len(set(self.text_columns)) < len(self.text_columns):
            raise ValueError("data.text must name one column or more, each once.")
        if self.bins is not None and (not self.bins or any(a >= b for a, b in pairwise(self.bins))):
            raise ValueError("data.bins must list one cut point or more, from the lowest to the highest.")
        lengths = {len(columns) for columns in (self.wide or {}).values()}
        if len(lengths) > 1 or 0 in lengths:
            raise ValueError("the lists in data.wide must be equally long, with a column for each rating.")
        return self

    def __hash__(self) -> int:
        """Pydantic's own hash fails on the keys that hold mappings."""
        return hash(self.model_dump_json())

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else self.text

    @property
    def label_columns(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else self.label or ()

    @property
    def has_annotators(self) -> bool:
        return bool(self.annotator or self.wide) or self.format in ("mhs", "lewidi")
