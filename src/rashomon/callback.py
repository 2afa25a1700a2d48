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
    """Writes the training pass's dynamics, and the final model's predictions, for `rashomon import`.

    The data sets are those that Trainer gets, before it drops columns. Their rows have `input_ids`,
    `label` or `labels` (a class number, or a 0/1 list) and the `text` column.

    Args:
        folder: A new folder for this seed.
        labels: A name for each of the model's outputs.
        train: The training rows.
        validation: Held-out rows, which the final model predicts.
        test: The same.
        text: The column of texts.
        annotator: The column that says who gave each label, if there is one.
        id: A column of unique ids. By default an id is a hash of the text and the annotator.

    >>> rows = [{"text": "Thanks!", "input_ids": [101, 4283, 102], "label": 1}]
    >>> callbacks = [Recorder("runs/seed-1", labels=["rude", "polite"], train=rows)]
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
        self.folder = Path(folder)
        self.labels = labels
        if (self.folder / "training_dynamics").exists():
            raise UserError(f"{folder} already holds a run. Give each seed a new folder.")
        given = {"train": train, "validation": validation, "test": test}
        self.rows = {name: list(rows) for name, rows in given.items() if rows is not None}
        self.tables = {name: _table(rows, text, annotator, id) for name, rows in self.rows.items()}
        self.gold = np.array(self.tables["train"]["gold"].tolist())
        # Trainer shows callbacks no batches, so a row is known by its tokens. Rows that share
        # them are the same to the model, and take turns.
        self.rows_by_tokens: dict[bytes, deque[int]] = defaultdict(deque)
        for index, row in enumerate(self.rows["train"]):
            self.rows_by_tokens[_tokens(row["input_ids"], row.get("attention_mask"))].append(index)
        # This epoch's token ids, attention masks and logits, which stay on the device until it ends.
        self.batches: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]] = []
        self.epochs = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if args.world_size > 1 or args.dataloader_drop_last or state.global_step:
            raise UserError(
                "Recorder must see every row: use one process, with no drop_last and no resuming."
            )
        self.hook = given["model"].register_forward_hook(self._keep_batch, with_kwargs=True)

    def _keep_batch(self, model: Any, _: Any, inputs: dict[str, Any], output: Any) -> None:
        if not model.training:
            return
        logits = output["logits"].detach()
        if logits.shape[1] != len(self.labels):
            raise UserError(f"Recorder has {len(self.labels)} `labels`, and the model {logits.shape[1]}.")
        self.batches.append((inputs["input_ids"], inputs["attention_mask"], logits))

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        logits = np.full((len(self.gold), len(self.labels)), np.nan)
        for batch in self.batches:
            arrays = [tensor.cpu().double().numpy() for tensor in batch]
            for ids, mask, row_logits in zip(*arrays, strict=True):
                logits[self._next_row_with(_tokens(ids, mask))] = row_logits
        self.batches.clear()
        if np.isnan(logits).any():
            return  # An epoch that max_steps cut short has no place on a map.
        write_epoch(self.folder, self.epochs, self.tables["train"]["id"].tolist(), self.gold, logits)
        self.epochs += 1

    def _next_row_with(self, tokens: bytes) -> int:
        rows = self.rows_by_tokens.get(tokens)
        if not rows:
            raise UserError("Trainer has a row that is not in Recorder's `train`. Give both the same.")
        row = rows[0]
        rows.rotate(-1)
        return row

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self.hook.remove()
        if not self.epochs:
            raise UserError("Recorder saw no whole epoch of its `train` rows with finite logits.")
        model = given["model"].eval()
        collate = given["train_dataloader"].collate_fn
        for name in self.rows.keys() - {"train"}:
            logits = _predict(model, collate, self.rows[name], args.per_device_eval_batch_size)
            self.tables[name]["logits"] = list(logits)
        write_splits(self.folder, args.seed, self.labels, self.tables)


@torch.no_grad()
def _predict(model: Any, collate: Any, rows: list[dict[str, Any]], batch_size: int) -> np.ndarray:
    """(rows, outputs) logits."""
    input_names = ("input_ids", "attention_mask", "token_type_ids")
    inputs = [{name: row[name] for name in input_names if name in row} for row in rows]
    logits = []
    for start in range(0, len(inputs), batch_size):
        batch = collate(inputs[start : start + batch_size])
        output = model(**{name: tensor.to(model.device) for name, tensor in batch.items()})
        logits.append(output["logits"].float().cpu().numpy())
    return np.concatenate(logits)


def _tokens(ids: Any, mask: Any) -> bytes:
    """A row's token ids without their padding, in a form that can be looked up."""
    tokens = np.asarray(ids)
    if mask is not None:
        tokens = tokens[np.asarray(mask) > 0]
    return tokens.astype(np.int64).tobytes()


def _table(rows: list[dict[str, Any]], text: str, annotator: str | None, id: str | None) -> pd.DataFrame:
    """The columns `id`, `text`, `annotator` and `gold`, as reading the same rows from a file would give."""
    label = "labels" if "labels" in rows[0] else "label"
    needed = [name for name in ("input_ids", label, text, annotator, id) if name]
    if missing := [name for name in needed if name not in rows[0]]:
        raise UserError(f"Recorder needs the columns {missing}; the rows have {list(rows[0])}.")

    def cells(column: str) -> list[str]:
        return tidy(pd.Series([str(row[column]) for row in rows])).tolist()

    texts = cells(text)
    annotators = cells(annotator) if annotator else [""] * len(rows)
    ids = cells(id) if id else example_ids(texts, annotators)
    if len(set(ids)) < len(ids):
        raise UserError(f"The column {id!r} has repeated ids. Make them unique, or leave `id` out.")
    gold = [_gold(row[label]) for row in rows]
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
