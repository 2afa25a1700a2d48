"""A data set on the Hugging Face Hub, or a folder laid out like one."""

import os

import pyarrow as pa

from rashomon.spec.errors import UserError

_COLUMNS = 2_000


def load_splits(name: str, subset: str | None) -> dict[str, pa.Table]:
    """Each split under the data set's own name for it, with class numbers replaced by their names."""
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    import datasets

    try:
        builder = datasets.load_dataset_builder(name, subset)
        # Left to guess the types in a CSV file, the library reads `NA` as missing and `007` as 7.
        guessing = builder.name == "csv" and builder.info.features is None
        verbatim = {"na_filter": False, "converters": dict.fromkeys(range(_COLUMNS), str)} if guessing else {}
        splits = datasets.load_dataset(name, subset, **verbatim)
    except Exception as error:  # The library has no common base for its errors and the network's.
        raise UserError(
            f"{name} is not a table file, and cannot be loaded as a Hub data set. Check data.path, "
            f"data.subset and the network. ({error})"
        ) from None
    tables = {}
    for split, dataset in splits.items():
        table = dataset.with_format("arrow")[:]
        for index, column in enumerate(table.column_names):
            feature = dataset.features[column]
            if names := getattr(getattr(feature, "feature", feature), "names", None):
                cells = [_named(cell, names) for cell in table.column(index).to_pylist()]
                table = table.set_column(index, column, pa.array(cells))
        tables[str(split)] = table
    return tables


def _named(cell: int | list[int] | None, names: list[str]) -> object:
    if isinstance(cell, list):
        return [names[number] for number in cell]
    return None if cell is None or cell < 0 else names[cell]
