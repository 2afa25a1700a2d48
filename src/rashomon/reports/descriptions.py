"""The names and descriptions that MLflow's UI shows for groups, decisions and versions."""

import re

from rashomon.reports import text


def literal(words: str) -> str:
    """Users' words as one line of Markdown that shows them as they are.

    MLflow's renderer ignores a backslash before `<`, and makes links and pictures of `@name` and `:name:`.
    Every renderer reads character references alike.

    >>> literal("<b>user_id</b>")
    '&#60;b&#62;user_id&#60;/b&#62;'
    """
    # An underscore inside a word is no emphasis, and a colon before a space begins no link or emoji.
    special = r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+]"
    return re.sub(special, lambda found: f"&#{ord(found[0])};", text.printable(words))
