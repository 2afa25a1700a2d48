"""Parquet files, which are measured before they are unpacked."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rashomon.data.limits import MAX_ROWS, require_at_most
from rashomon.data.readers.files import unpacked_limit
from rashomon.data.readers.headers import Columns
from rashomon.spec.errors import UserError

_BYTES_PER_VALUE = 8


def read_parquet(path: Path, wanted: Columns, most_rows: int) -> pa.Table:
    """The columns that are wanted, or that hold wanted nested keys."""
    try:
        with pq.ParquetFile(path) as file:
            metadata = file.metadata
            header = file.schema_arrow.names
        require_at_most(MAX_ROWS, metadata.num_rows, f"rows in {path}", "Use a sample of them.")
        positions = {location.position for location in wanted.locate(header, path).values()}
        names = list(dict.fromkeys(header[position] for position in sorted(positions)))
        chunks = _column_chunks(metadata, names)
        stated_bytes = sum(
            max(chunk.total_uncompressed_size, _BYTES_PER_VALUE * chunk.num_values) for chunk in chunks
        )
        _require_small(path, stated_bytes)

        # A repeated text is stored once, so the stated size leaves its copies out. It is read once too.
        with pq.ParquetFile(path, read_dictionary=_dictionary_columns(chunks)) as file:
            table = file.read(names).slice(0, most_rows)
        _require_small(path, sum(_full_size(array) for column in table.columns for array in column.chunks))
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read as Parquet; save it again. ({error})") from None
    return table


def _column_chunks(metadata: pq.FileMetaData, names: Sequence[str]) -> list[pq.ColumnChunkMetaData]:
    prefixes = tuple(f"{name}." for name in names)
    chunks = (
        metadata.row_group(group).column(column)
        for group in range(metadata.num_row_groups)
        for column in range(metadata.num_columns)
    )
    return [chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(prefixes)]


def _dictionary_columns(chunks: Sequence[pq.ColumnChunkMetaData]) -> list[str]:
    """The columns of text that Arrow can read as a dictionary, which is not those stored as differences."""
    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    differences = {
        chunk.path_in_schema for chunk in chunks if any(name.startswith("DELTA") for name in chunk.encodings)
    }
    return sorted(texts - differences)


def _full_size(array: pa.Array) -> int:
    """The bytes that an array takes once each repeated text is written out."""
    if pa.types.is_dictionary(array.type) and not pa.types.is_primitive(array.type.value_type):
        lengths = pc.binary_length(array.dictionary).take(array.indices)
        return pc.sum(lengths).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_full_size, array.flatten()))
    if pa.types.is_nested(array.type):
        return _full_size(array.values)
    return int(array.nbytes)


def _require_small(path: Path, size: int) -> None:
    cure = "If it is the right file, keep only the rows and columns you need."
    require_at_most(unpacked_limit(path), size, f"bytes in {path} once it is unpacked", cure)
