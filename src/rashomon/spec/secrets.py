"""Keeps passwords and tokens out of whatever is logged or printed."""

import os
import re

_SECRET = "token|passw|secret|signature|credential|api_?key|access_?key"


def redact(text: str) -> str:
    # A password may hold a slash, but a port and a path are no password.
    text = re.sub(r"(?<=://)(?:[^/\s]+|[^/\s:@]+:(?!\d+/)[^\s@]+)@", "***@", text)
    text = re.sub(rf"(?i)([?&](?:[\w-]*(?:{_SECRET})[\w-]*|sig|key)=)[^&\s\"']+", r"\1***", text)
    for name, value in os.environ.items():
        # A short value would also match ordinary words.
        if len(value) >= 8 and re.search(rf"(?i)({_SECRET})(ord|_key)?$", name):
            text = text.replace(value, "***")
    return text
