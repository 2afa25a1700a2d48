"""Rewriting a description that the user may have edited in the UI.

A comment at its end, which the UI does not show, lists a short hash of each paragraph that Rashomon wrote.
Every other paragraph is the user's, and is kept.
"""

import re

from rashomon.spec.recipe import digest
from rashomon.spec.secrets import redact

COMMENT = "<!-- Rashomon keeps what you write here, and rewrites only its own paragraphs: {} -->"
LEFT_OUT = "The rest does not fit in a description."
HASH_LENGTH = 6

_COMMENT_PATTERN = re.compile(re.escape(COMMENT).replace(r"\{\}", "([0-9a-f ]*)"))
# A sweep is the one finished run that goes on, and in format 1 its description had no comment.
_FORMAT_1_SWEEP = re.compile(r"Trial \d+ of \d+ is best on validation: \{.*\}$", re.MULTILINE)


def with_notes(text: str, current: str, limit: int) -> str:
    """A description that opens with `text` and goes on with whatever Rashomon did not write in `current`.

    Args:
        text: Markdown.
        current: The description as it is stored now.
        limit: The most characters that the store takes. Paragraphs go from the end of `text` to meet it.

    >>> first = with_notes("Training.", "", 5000)
    >>> with_notes("Done.", f"My note.\\n\\n{first}", 5000).split("\\n\\n")[:2]
    ['Done.', 'My note.']
    """
    notes = users_paragraphs(current)
    paragraphs = _paragraphs(redact(text))
    for count in range(len(paragraphs), 0, -1):
        shown = paragraphs if count == len(paragraphs) else [*paragraphs[:count], LEFT_OUT]
        comment = COMMENT.format(" ".join(map(_hash, shown)))
        description = "\n\n".join([*shown, *notes, comment])
        if len(description) <= limit:
            return description
    return "\n\n".join(notes)


def users_paragraphs(description: str) -> list[str]:
    ours = " ".join(_COMMENT_PATTERN.findall(description)).split()
    paragraphs = _paragraphs(_FORMAT_1_SWEEP.sub("", _COMMENT_PATTERN.sub("", description)))
    return [paragraph for paragraph in paragraphs if _hash(paragraph) not in ours]


def _paragraphs(text: str) -> list[str]:
    paragraphs = text.replace("\r\n", "\n").split("\n\n")
    return [paragraph.strip("\n") for paragraph in paragraphs if paragraph.strip()]


def _hash(paragraph: str) -> str:
    return digest(paragraph.strip())[:HASH_LENGTH]
