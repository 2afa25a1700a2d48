"""A recipe's `data` section: where the examples are, how to read them and how to split them."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from rashomon.spec.documents import Section

UNSETTLED = "???"
"""What `rashomon init` writes for a key that it cannot tell from the data."""


class SplitPaths(Section):
    train: str
    """The training file."""
    validation: str | None = None
    """The validation file. Without it, validation rows are taken from the training file."""
    test: str | None = None
    """The test file, with or without labels. Without it, there is no test split."""


class Data(Section):
    format: Literal["table", "mhs", "valueeval24", "valueeval23"] = "table"
    """How the data is laid out."""
    path: str | SplitPaths
    """A file, a folder, a Hub id, or a file for each split. Relative to the recipe."""
    subset: str | None = None
    """The configuration of a Hub data set, or the sheet of a workbook."""
    encoding: str = "utf-8"
    """The encoding of text files, such as `cp1252` or `utf-16`."""
    columns: tuple[str, ...] | None = None
    """Column names, in order, for a file with no header."""
    text: str | tuple[str, ...] = "text"
    """The column of texts, or a list of columns: a pair, or the turns of a dialogue."""
    label: str | tuple[str, ...] | None = None
    """One column (multi-class) or a list of 0/1 columns (multi-label). `table` defaults to `label`;
    for `mhs` it is the dimension, by default `hatespeech`."""
    label_separator: str | None = Field(default=None, min_length=1)
    """Makes one label column multi-label: its cells hold lists, or names joined by this."""
    classes: tuple[str, ...] | None = None
    """The label names, in order; any other is an error. By default, those found in the data."""
    annotator: str | None = None
    """The column that says who gave each label."""
    id: str | None = None
    """A column of unique example ids. By default an id is a hash of the text and the annotator."""
    group: str | None = None
    """A column, such as a document id, whose rows stay together in a split by text and in the
    verdict's test. By default the text. Groups that share a text are joined."""
    slices: tuple[str, ...] | None = None
    """Columns to store with the examples and to score by. No other column is stored."""
    min_ratings: PositiveInt | None = None
    """Leave out annotators with fewer ratings. By default 20 for `mhs`, else 1."""
    split: Literal["annotator", "text"] | None = None
    """By default `text`: whole texts are divided, so scores are on new texts. `annotator` divides each
    annotator's ratings, so most held-out texts are also in training."""
    split_column: str | None = None
    """A column that assigns each row to `train`, `validation` or `test`."""
    ratios: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.6, 0.2, 0.2)
    """Relative sizes of the training, validation and test splits, where they are not given."""
    split_seed: NonNegativeInt = 0
    """Seeds the split. Training seeds never change it."""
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

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else self.text

    @property
    def has_annotators(self) -> bool:
        return bool(self.annotator) or self.format == "mhs"
