"""Mistakes that a user can mend. The command line prints them without a traceback and exits with 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """The message names the cause and the cure."""


class DivergedError(UserError):
    """The training loss stopped being a number."""


class LostError(UserError):
    """Something that was stored has since been deleted. Only the work that needs it should fail."""


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest of `known`, or lists them when none is close."""
    names = list(known)
    if close := get_close_matches(word, names, n=1):
        return f"Did you mean {close[0]!r}?"
    listed = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
    return f"Known: {listed or 'none'}."


def require_format(found: int, newest: int, what: str) -> None:
    """Refuse a stored format that only a later release understands."""
    if found > newest:
        raise UserError(
            f"{what} is stored in format {found}, and this release reads up to format {newest}. "
            "Upgrade Rashomon to open it."
        )
