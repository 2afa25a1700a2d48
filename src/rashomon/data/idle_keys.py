"""A key of `data` that cannot apply is an error, since the user believes that it does something."""

from collections.abc import Iterable

from rashomon.data.readers.sources import with_defaults
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError

_VALUEEVAL_KEYS = {"format", "path", "encoding", "ratios", "split_seed", "sample"}
_FIXED_IN_LEWIDI = ("subset", "columns", "id", "group", "annotator", "responses", "wide", "context")


def refuse_idle_keys(data: Data) -> None:
    """Refuse those that the section itself shows to be idle. It must have its defaults."""
    fixed_layout = f"{data.format} has a fixed layout"
    if data.format.startswith("valueeval"):
        used = _VALUEEVAL_KEYS | ({"context"} if data.format == "valueeval24" else set())
        refuse_if_set(data, [key for key in Data.model_fields if key not in used], fixed_layout)
        return
    if data.format == "lewidi":
        refuse_if_set(data, _FIXED_IN_LEWIDI, fixed_layout)

    if not data.group:
        refuse_if_set(data, ["context"], "data.group does not name a column of documents")
    if len(data.text_columns) > 1:
        refuse_if_set(data, ["context"], "data.text already lists several columns")
    if not data.annotator:
        about_annotators = ["min_ratings"] if data.split == "text" else ["min_ratings", "split"]
        refuse_if_set(data, about_annotators, "data.annotator names no column")
    if not data.split_column:
        refuse_if_set(data, ["split_values"], "data.split_column names no column")

    if isinstance(data.label, tuple):
        refuse_if_set(data, ["label_separator", "bins"], "data.label lists a column for each label")
    if data.label_encoding:
        refuse_if_set(data, ["label_separator", "bins"], "data.label_encoding says that labels are 0 or 1")
    if data.label_separator or data.label_encoding == "multi_hot":
        refuse_if_set(data, ["ordinal", "bins"], "a row may have several labels")


def refuse_if_set(data: Data, keys: Iterable[str], reason: str) -> None:
    """Refuse the first of the keys that differs from its default. `reason` follows the word "because"."""
    defaults = with_defaults(Data(format=data.format, path=data.path))
    for key in keys:
        if getattr(data, key) != getattr(defaults, key):
            raise UserError(f"data.{key} cannot apply, because {reason}. Remove it.")
