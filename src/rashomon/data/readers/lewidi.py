"""The files of the Learning With Disagreements (LeWiDi) shared tasks of 2023 and 2025.

Each is a JSON object of items, keyed by id. In 2023 an item's ratings are joined by commas, in the order
of its annotators. In 2025 they are an object keyed by annotator.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from rashomon.data.findings import half_a_character
from rashomon.data.labels import label_key
from rashomon.data.readers.files import json_document, require_file
from rashomon.data.readers.headers import Columns
from rashomon.data.readers.nesting import cell_text, parse_nested
from rashomon.data.readers.tables import Table, from_records
from rashomon.spec.cells import join_parts, tidy
from rashomon.spec.errors import UserError

_FILE_ENDINGS = {"train": "_train.json", "validation": "_dev.json", "test": "_test.json"}


@dataclass(frozen=True)
class Item:
    """One text with all its ratings."""

    id: str
    edition: Literal[2023, 2025]
    parts: Mapping[str, str]
    """The text's parts by name, such as `context` and `response`. A plain text has the one part `text`."""
    annotators: tuple[str, ...]
    labels: tuple[str, ...]
    """Each annotator's rating, or "" where it is withheld."""
    soft_label: Mapping[str, float]
    """The organisers' share for each label, keyed as `label_key` writes it. Empty where it is withheld."""
    details: Mapping[str, Any]
    """The item's `lang` and `other_info`."""


def split_files(folder: Path) -> dict[str, Path]:
    """The file of each split that a folder has."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    found = {}
    for split, ending in _FILE_ENDINGS.items():
        # macOS leaves a hidden companion beside each file that it unpacks or copies.
        matches = [file for file in files if file.name.lower().endswith(ending) and file.name[0] != "."]
        if len(matches) > 1:
            raise UserError(
                f"{folder} holds both {matches[0].name} and {matches[1].name}. Keep each data set in a "
                "folder of its own, or give a file for each split in data.path."
            )
        if matches:
            found[split] = matches[0]
    if "train" not in found:
        raise UserError(
            f"For lewidi, data.path must be the folder that holds NAME_train.json, NAME_dev.json and "
            f"NAME_test.json, not {folder}."
        )
    return found


def read_items(path: Path, encoding: str = "utf-8") -> list[Item]:
    """One file's items, in its order."""
    require_file(path)
    content = json_document(path, encoding)
    if not content or not isinstance(content, dict):
        raise UserError(f"{path} is not a LeWiDi file, which is one JSON object of items keyed by their ids.")
    return [_item(key.strip(), record, f"{path}, item {key}") for key, record in content.items()]


def part_names(items: Sequence[Item]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for item in items for name in item.parts))


def ratings_table(items: Sequence[Item], wanted: Columns, path: Path) -> Table:
    """A row for each rating, in the items' order.

    Its columns are `id`, `item`, `annotator`, `label`, `text`, each part, `lang` and `other_info`.
    """
    try:
        parts = [
            tidy(pd.Series([item.parts.get(name, "") for item in items], dtype="str"))
            for name in part_names(items)
        ]
    except UnicodeEncodeError as error:
        raise half_a_character(path, error) from None

    def records() -> Iterator[tuple[str, dict[str, Any]]]:
        for item, text in zip(items, join_parts(parts), strict=True):
            ratings_by: Counter[str] = Counter()
            for annotator, label in zip(item.annotators, item.labels, strict=True):
                ratings_by[annotator] += 1
                repeat = f"-{ratings_by[annotator]}" if ratings_by[annotator] > 1 else ""
                rating = {"id": f"{item.id}:{annotator}{repeat}", "item": item.id, "annotator": annotator}
                yield item.id, {**item.parts, **item.details, **rating, "label": label, "text": text}

    return from_records(records(), wanted, path, "item")


def _item(item_id: str, record: Any, where: str) -> Item:
    if not isinstance(record, dict) or "text" not in record:
        raise UserError(f"{where} has no `text`. Is this a LeWiDi file of ratings?")
    annotations = record.get("annotations")
    if annotations and isinstance(annotations, dict):
        annotators = [name.strip() for name in annotations]
        labels = [cell_text(label).strip() for label in annotations.values()]
    else:
        annotators = _listed(record.get("annotators"))
        labels = _listed(annotations) or [""] * len(annotators)
    if not annotators or len(annotators) != len(labels):
        raise UserError(
            f"{where} has {len(annotators)} annotators and {len(labels)} ratings. "
            "It needs one annotator or more, and a rating by each."
        )
    for label in labels:
        if "," in label:
            raise UserError(
                f"{where}: the rating {label!r} holds several labels. The lewidi format reads only the "
                "data sets that have one label for each rating."
            )
    return Item(
        id=item_id,
        edition=2023 if "hard_label" in record else 2025,
        parts=_parts(record["text"]),
        annotators=tuple(annotators),
        labels=tuple(labels),
        soft_label=_soft_label(record.get("soft_label")),
        details={key: record[key] for key in ("lang", "other_info") if key in record},
    )


def _parts(text: Any) -> dict[str, str]:
    """In 2023 the turns of a dialogue are JSON inside a string."""
    parts = parse_nested(text.strip()) if isinstance(text, str) else text
    if parts and isinstance(parts, dict):
        return {name: cell_text(part) for name, part in parts.items()}
    return {"text": cell_text(text)}


def _listed(value: Any) -> list[str]:
    if isinstance(value, list):
        return [cell_text(item).strip() for item in value]
    if value == {} or not cell_text(value).strip():
        return []
    return [item.strip() for item in cell_text(value).split(",")]


def _soft_label(shares: Any) -> dict[str, float]:
    if isinstance(shares, dict):
        with suppress(TypeError, ValueError):
            return {label_key(label): float(share) for label, share in shares.items()}
    return {}
