"""A callback for transformers' Trainer that records what `rashomon import` needs."""

from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers import TrainerCallback

from rashomon.data.identity import example_ids
from rashomon.interop.recordings import write_epoch, write_splits
from rashomon.spec.cells import tidy
from rashomon.spec.errors import UserError


class Recorder(TrainerCallback):
    """Writes the training pass's dynamics, and the final model's predictions, into a new `folder`.

    The data sets are those that Trainer gets, before it drops columns. Their rows have `input_ids`,
    `label` or `labels` (a class number, or a 0/1 list) and the `text` column.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        labels: Sequence[str],
        train: Any,
        validation: Any = None,
        test: Any = None,
        text: str = "text",
        annotator: str | None = None,
        id: str | None = None,
    ) -> None:
        self.folder, self.labels = Path(folder), labels
        if (self.folder / "training_dynamics").exists():
            raise UserError(f"{folder} already holds a run. Give each seed a new folder.")
        given = {"train": train, "validation": validation, "test": test}
        self.rows = {name: list(rows) for name, rows in given.items() if rows is not None}
        self.tables = {name: _table(rows, text, annotator, id) for name, rows in self.rows.items()}
        self.gold = np.array(self.tables["train"]["gold"].tolist())
        # Trainer shows callbacks no batches, so a row is known by its tokens. Rows that share
        # them are the same to the model, and take turns.
        self.twins: dict[bytes, deque[int]] = defaultdict(deque)
        for index, row in enumerate(self.rows["train"]):
            self.twins[_key(row["input_ids"], row.get("attention_mask"))].append(index)
        self.batches: list[tuple[Any, ...]] = []
        self.epochs = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if args.world_size > 1 or args.dataloader_drop_last or state.global_step:
            raise UserError(
                "Recorder must see every row: use one process, with no drop_last and no resuming."
            )
        self.hook = given["model"].register_forward_hook(self._note, with_kwargs=True)

    def _note(self, model: Any, _: Any, inputs: dict[str, Any], output: Any) -> None:
        if model.training:
            logits = output["logits"].detach()
            if logits.shape[1] != len(self.labels):
                raise UserError(f"Recorder has {len(self.labels)} `labels`, and the model {logits.shape[1]}.")
            self.batches.append((inputs["input_ids"], inputs["attention_mask"], logits))

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        logits = np.full((len(self.gold), len(self.labels)), np.nan)
        for batch in self.batches:
            for ids, mask, row in zip(*(part.cpu().double().numpy() for part in batch), strict=True):
                if not (twins := self.twins.get(_key(ids, mask))):
                    raise UserError(
                        "Trainer has a row that is not in Recorder's `train`. Give both the same."
                    )
                logits[twins[0]] = row
                twins.rotate(-1)
        self.batches.clear()
        if not np.isnan(logits).any():  # An epoch that max_steps cut short has no place on a map.
            write_epoch(self.folder, self.epochs, self.tables["train"]["id"].tolist(), self.gold, logits)
            self.epochs += 1

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self.hook.remove()
        if not self.epochs:
            raise UserError("Recorder saw no whole epoch of its `train` rows with finite logits.")
        for name in self.rows.keys() - {"train"}:
            rows, size = self.rows[name], args.per_device_eval_batch_size
            batches = (rows[start : start + size] for start in range(0, len(rows), size))
            collate = given["train_dataloader"].collate_fn
            logits = [_logits(given["model"].eval(), collate, batch) for batch in batches]
            self.tables[name]["logits"] = list(np.concatenate(logits))
        write_splits(self.folder, args.seed, self.labels, self.tables)


@torch.no_grad()
def _logits(model: Any, collate: Any, rows: list[dict[str, Any]]) -> np.ndarray:
    names = ("input_ids", "attention_mask", "token_type_ids")
    batch = collate([{name: row[name] for name in names if name in row} for row in rows])
    return (
        model(**{name: value.to(model.device) for name, value in batch.items()})["logits"]
        .float()
        .cpu()
        .numpy()
    )


def _key(ids: Any, mask: Any) -> bytes:
    tokens = np.asarray(ids) if mask is None else np.asarray(ids)[np.asarray(mask) > 0]
    return tokens.astype(np.int64).tobytes()


def _table(rows: list[dict[str, Any]], text: str, annotator: str | None, id: str | None) -> pd.DataFrame:
    label = "labels" if "labels" in rows[0] else "label"
    if missing := {"input_ids", label, text, annotator, id} - {None, *rows[0]}:
        raise UserError(
            f"Recorder needs the columns {sorted(map(str, missing))}; the rows have {list(rows[0])}."
        )
    cells = (pd.Series([str(row[name]) if name else "" for row in rows]) for name in (text, annotator, id))
    texts, annotators, ids = (tidy(column).tolist() for column in cells)
    if id and len(set(ids)) < len(ids):
        raise UserError(f"The column {id!r} has repeated ids. Make them unique, or leave `id` out.")
    gold = [_gold(row[label]) for row in rows]
    ids = ids if id else example_ids(texts, annotators)
    return pd.DataFrame({"id": ids, "text": texts, "annotator": annotators, "gold": gold})


def _gold(label: Any) -> int | list[int]:
    """A class number or a 0/1 list. In either, a negative number says that the row has no label."""
    values = np.asarray(label)
    is_number = values.dtype.kind in "biuf"
    is_whole = is_number and all(float(value).is_integer() for value in values.flat)
    if not is_whole or values.ndim > 1 or (values.ndim == 1 and (values > 1).any()):
        raise UserError(
            "Recorder needs a class number or a list of 0s and 1s as each label, and got "
            f"{values.tolist()!r}. If you train on soft labels or scores, give Recorder a copy of the rows "
            "with the labels to score."
        )
    return values.astype(int).tolist()
