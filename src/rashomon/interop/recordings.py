"""A run of someone else's script: cartography dynamics, and what our Trainer callback adds to them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rashomon.data.identity import make_split
from rashomon.interop.cartography import read_cartography
from rashomon.spec.errors import UserError, require_format
from rashomon.spec.records import Corpus, Split, TaskKind

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Recording:
    corpus: Corpus
    seed: int | None
    epochs: Sequence[np.ndarray]
    """Logits of the training rows."""
    held_out: Mapping[str, np.ndarray]
    """The final model's logits, by split."""


def write_epoch(folder: Path, number: int, ids: Sequence[str], gold: np.ndarray, logits: np.ndarray) -> None:
    (folder / "training_dynamics").mkdir(parents=True, exist_ok=True)
    lines = (
        json.dumps({"guid": guid, f"logits_epoch_{number}": row, "gold": label}) + "\n"
        for guid, row, label in zip(ids, logits.tolist(), gold.tolist(), strict=True)
    )
    (folder / "training_dynamics" / f"dynamics_epoch_{number}.jsonl").write_text("".join(lines))


def write_splits(folder: Path, seed: int, labels: Sequence[str], tables: Mapping[str, pd.DataFrame]) -> None:
    """Each table has `id`, `text`, `annotator` and `gold`; a held-out one also `logits`."""
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    about = {"format": FORMAT, "seed": seed, "labels": list(labels), "splits": list(tables)}
    (folder / "rashomon.json").write_text(json.dumps(about))


def read_recordings(folders: Sequence[Path]) -> list[Recording]:
    """The seeds of one model: they must have the same examples, and no two the same logits."""
    recordings = [read_recording(folder) for folder in folders]
    examples = _examples(recordings[0].corpus)
    folders_by_logits: dict[bytes, Path] = {}
    for folder, recording in zip(folders, recordings, strict=True):
        if _examples(recording.corpus) != examples:
            raise UserError(f"{folder} has other examples or labels than {folders[0]}. Import it separately.")
        logits = recording.epochs[-1].tobytes()
        if logits in folders_by_logits:
            raise UserError(
                f"{folder} repeats {folders_by_logits[logits]}, and would count one seed twice. "
                "Leave one out."
            )
        folders_by_logits[logits] = folder
    return recordings


def read_recording(folder: Path) -> Recording:
    cartography = read_cartography(folder)
    task: TaskKind = "multi_class" if cartography.gold.ndim == 1 else "multi_label"
    if (folder / "rashomon.json").exists():
        about = json.loads((folder / "rashomon.json").read_bytes())
        require_format(about["format"], FORMAT, str(folder))
        labels = tuple(about["labels"])
        seed = about["seed"]
        tables = {name: pd.read_parquet(folder / f"{name}.parquet") for name in about["splits"]}
        if set(tables["train"]["id"]) != set(cartography.ids):
            raise UserError(f"{folder} mixes the files of different runs. Record each in a new folder.")
        tables["train"] = tables["train"].set_index("id").loc[cartography.ids].reset_index()
    else:
        # Cartography's own files hold no texts, no label names and no held-out rows.
        outputs = cartography.logits[0].shape[1]
        labels = tuple(str(number) for number in range(outputs))
        seed = None
        tables = {"train": pd.DataFrame({"id": cartography.ids, "gold": list(cartography.gold)})}
    splits = {name: _split(table, labels) for name, table in tables.items()}
    held_out = {name: np.stack(table["logits"].tolist()) for name, table in tables.items() if name != "train"}
    return Recording(Corpus(task, labels, splits), seed, cartography.logits, held_out)


def _examples(corpus: Corpus) -> object:
    """Equal for two corpora with the same labels, and the same rows in the same order."""
    rows = {name: (split.fingerprint, split.rows["id"].tolist()) for name, split in corpus.splits.items()}
    return corpus.labels, rows


def _split(table: pd.DataFrame, labels: Sequence[str]) -> Split:
    gold = np.array(table["gold"].tolist())
    rows = table.assign(group=table["text" if "text" in table else "id"])
    if (gold < 0).all():  # The Hub's way to say that a split has no labels.
        return make_split(rows, None, labels)
    has_class_numbers = gold.ndim == 1
    if gold.min() < 0 or (has_class_numbers and gold.max() >= len(labels)):
        raise UserError(f"Gold labels must be from 0 to {len(labels) - 1}, or -1 for a whole split.")
    targets = np.eye(len(labels))[gold] if has_class_numbers else gold
    return make_split(rows, targets, labels)
