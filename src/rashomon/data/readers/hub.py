"""A data set on the Hugging Face Hub, a folder laid out like one, or one that `datasets` saved."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from rashomon.spec.errors import UserError

_MOST_CSV_COLUMNS = 2_000


def load_splits(name: str, subset: str | None) -> dict[str, pa.Table]:
    """Each split under the data set's own name for it, with class numbers replaced by their names."""
    is_saved = any((Path(name) / file).is_file() for file in ("state.json", "dataset_dict.json"))
    if is_saved and subset:
        raise UserError(f"data.subset names a Hub configuration, and {name} has none. Remove it.")
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    import datasets

    try:
        if is_saved:
            splits = datasets.load_from_disk(name)
        else:
            builder = datasets.load_dataset_builder(name, subset)
            options: dict[str, Any] = {}
            if builder.name == "csv" and builder.info.features is None:
                # Left to guess the types in a CSV file, the library reads `NA` as missing and `007` as 7.
                options = {"na_filter": False, "converters": dict.fromkeys(range(_MOST_CSV_COLUMNS), str)}
            splits = datasets.load_dataset(name, subset, **options)
    except Exception as error:  # The library has no common base for its errors and the network's.
        raise UserError(
            f"{name} is not a table file, and cannot be loaded as a Hub data set. Check data.path, "
            f"data.subset and the network. ({error})"
        ) from None
    if isinstance(splits, datasets.Dataset):
        splits = {"train": splits}
    return {str(split): named_table(dataset) for split, dataset in splits.items()}


def named_table(dataset: Any) -> pa.Table:
    """A `datasets.Dataset` as an Arrow table, with class numbers replaced by their names."""
    table = dataset.with_format("arrow")[:]
    for position, column in enumerate(table.column_names):
        feature = dataset.features[column]
        item_feature = getattr(feature, "feature", feature)  # A list of classes has its names one level down.
        if names := getattr(item_feature, "names", None):
            cells = [_named(cell, names) for cell in table.column(position).to_pylist()]
            table = table.set_column(position, column, pa.array(cells))
    return table


def _named(cell: int | list[int] | None, names: list[str]) -> object:
    if isinstance(cell, list):
        return [names[number] for number in cell]
    return None if cell is None or cell < 0 else names[cell]
