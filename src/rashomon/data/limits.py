"""The most that a corpus may hold."""

from rashomon.spec.errors import UserError

MAX_BYTES = 4_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000
MAX_EXPANSION = 100
"""How many times its size a packed file may unpack to. Text packs about four to one."""
SMALL_UNPACKED_BYTES = 1_000_000_000
"""A .gz or Parquet file may unpack to this much, however tightly it is packed."""
MAX_LINE_CHARACTERS = 20_000_000
MAX_ROWS = 5_000_000
MAX_LABELS = 1_000
MAX_TARGETS = 500_000_000
MAX_ANNOTATORS = 200_000


def require_at_most(limit: int, found: int, what: str, cure: str) -> None:
    if found > limit:
        raise UserError(f"Too many {what}: {found:,}, and the limit is {limit:,}. {cure}")


def too_many(limit: int, what: str, cure: str) -> UserError:
    """For what is counted only as far as the limit."""
    return UserError(f"Too many {what}: the limit is {limit:,}. {cure}")
