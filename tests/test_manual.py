"""The manual leads a reader to places that exist."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[1]


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+\.py)`", (PROJECT / "docs/architecture.md").read_text())
    assert named
    assert [path for path in named if not (PROJECT / "src/rashomon" / path).exists()] == []
