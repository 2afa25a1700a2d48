"""The manual leads a reader to places that exist."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[1]


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+\.py)`", (PROJECT / "docs/architecture.md").read_text())
    assert named
    assert [path for path in named if not (PROJECT / "src/rashomon" / path).exists()] == []


def test_a_link_to_a_section_finds_its_heading():
    broken = []
    for page in (PROJECT / "README.md", *PROJECT.glob("docs/*.md")):
        for file, section in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text()):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            if section not in anchors:
                broken.append(f"{page.name}: {file}#{section}")
    assert broken == []
