"""A recipe in the making: what is settled, what is not, and why. Then the same as commented YAML."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import Any

from rashomon.spec.data import UNSETTLED, Data
from rashomon.spec.documents import validate

MOST_CHOICES = 8

Choice = Mapping[str, Any]
"""One reading, as the keys of `data` that express it."""

_TEMPLATE = """\
# A starter recipe. Check its guesses, then run `rashomon check` on this file.
data:
{data}

model:
  encoder: sentence-transformers/all-MiniLM-L6-v2  # small enough for a CPU; any Hugging Face encoder works
  architecture: {architecture}

train:
  seeds: 5  # a comparison needs several; 10 find smaller differences
  epochs: 4
  batch_size: 32
  learning_rate: 1e-4  # about 2e-5 for a larger encoder
"""
_WITH_ANNOTATORS = "personal  # learns how each annotator differs; `baseline` reads only the text"
_WITHOUT_ANNOTATORS = "baseline  # with annotators, `personal` learns how each of them differs"


@dataclass(frozen=True)
class Doubt:
    key: str
    reason: str
    choices: Sequence[Choice]


@dataclass
class Draft:
    source: Path | dict[str, Path]
    settled: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)
    suggestions: dict[str, tuple[Any, str]] = field(default_factory=dict)
    """Keys that the user may want, each with a value and what it is for. They are written as comments."""
    columns: Sequence[str] = ()

    def settle(self, key: str, value: Any, reason: str = "") -> None:
        self.settled[key] = value
        self.reasons[key] = reason

    def doubt(self, key: str, reason: str, choices: Sequence[Choice]) -> None:
        self.doubts.append(Doubt(key, reason, choices[:MOST_CHOICES]))

    def suggest(self, key: str, value: Any, purpose: str) -> None:
        self.suggestions.setdefault(key, (value, purpose))

    @property
    def training_file(self) -> Path:
        return self.source if isinstance(self.source, Path) else self.source["train"]

    @property
    def has_annotators(self) -> bool:
        return self.data().has_annotators

    def data(self) -> Data:
        """What is settled so far."""
        return validate(Data, {"path": self._path(relative_to=None), **self.settled})

    def to_yaml(self, folder: Path) -> str:
        """The recipe, for a file in `folder`."""
        entries = {"path": [f"path: {_yaml(self._path(folder))}  # relative to this file"]}
        for key, value in self.settled.items():
            remark = f"  # {_one_line(self.reasons[key])}" if self.reasons[key] else ""
            entries[key] = [f"{key}: {_yaml(value)}{remark}"]
        for doubt in self.doubts:
            question = f"{doubt.key}: {UNSETTLED}  # {_one_line(doubt.reason)}. Replace this line with"
            entries[doubt.key] = [question, *(f"# {line}" for line in choice_lines(doubt))]
        lines = [line for key in Data.model_fields for line in entries.get(key, ())]
        lines.append("")
        for key, (value, purpose) in self.suggestions.items():
            if key not in entries:
                lines.append(f"# {key}: {_yaml(value)}  # {_one_line(purpose)}")
        if self.columns:
            lines.append(f"# The table's columns: {_yaml(list(self.columns))}")
        return _TEMPLATE.format(
            data=indent("\n".join(lines).rstrip(), "  "),
            architecture=_WITH_ANNOTATORS if self.has_annotators else _WITHOUT_ANNOTATORS,
        )

    def _path(self, relative_to: Path | None) -> str | dict[str, str]:
        def spelled(path: Path) -> str:
            if relative_to is None:
                return str(path)
            return Path(os.path.relpath(path.resolve(), relative_to.resolve())).as_posix()

        if isinstance(self.source, Path):
            return spelled(self.source)
        return {split: spelled(path) for split, path in self.source.items()}


def choice_lines(doubt: Doubt) -> Iterator[str]:
    """Each choice as lines of YAML, with `or` between them."""
    for number, choice in enumerate(doubt.choices):
        if number:
            yield "or"
        for key, value in choice.items():
            yield f"{key}: {_yaml(value)}"


def _yaml(value: object) -> str:
    """JSON is YAML, once the characters that YAML forbids are escaped too."""
    return _one_line(json.dumps(value, ensure_ascii=False))


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else f"\\U{ord(character):08x}" for character in text)
