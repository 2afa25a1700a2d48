"""The folders of the ValueEval shared tasks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import pandas as pd

from rashomon.data.findings import Findings, refuse
from rashomon.data.labels import label_key
from rashomon.data.readers.headers import Columns, fold
from rashomon.data.readers.sources import LABEL_PREFIX, Source, count_tables, preceding
from rashomon.data.readers.tables import Table, read_table
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import SPLITS, TaskKind


class Edition(ABC):
    """One year's layout."""

    task: ClassVar[TaskKind]
    keys: ClassVar[tuple[str, ...]]
    """The columns that identify a row."""
    texts: ClassVar[tuple[str, ...]]
    """The columns that make its text."""

    @abstractmethod
    def files(self, folder: Path, split: str) -> tuple[Path, Path]:
        """Where a split's texts and labels would be."""

    @abstractmethod
    def rows(self, cells: pd.DataFrame, context: int) -> pd.DataFrame:
        """`ROW_COLUMNS`, in the file's order."""

    def labels(self, columns: Sequence[str], path: Path) -> list[str]:
        """The labels that a file with these columns has, in the order of a model's outputs."""
        labels = self._beside_keys(columns)
        if not labels:
            raise UserError(f"{path} has no label columns after {self.keys[-1]!r}.")
        return labels

    def label_cells(self, cells: pd.DataFrame, labels: Sequence[str], path: Path) -> pd.DataFrame:
        """The columns of exactly these labels, in this order."""
        found = self._beside_keys(cells.columns)
        positions = Columns(optional=tuple(labels)).positions(found, path)
        if missing := [name for name in labels if name not in positions]:
            raise UserError(f"{path} has no column {missing[0]!r}. It needs one for each label.")
        if extra := [name for index, name in enumerate(found) if index not in positions.values()]:
            raise UserError(f"{path}: the column {extra[0]!r} is not one of the labels. Remove it.")
        return cells[[found[index] for index in positions.values()]].set_axis(list(labels), axis="columns")

    def _beside_keys(self, columns: Sequence[str]) -> list[str]:
        return [name for name in columns if name not in self.keys and not name.startswith("Unnamed: ")]

    def ids(self, cells: pd.DataFrame) -> pd.Series:
        for key in self.keys:
            refuse(cells[key], cells[key] == "", f"{key!r} is empty. Fill it in, or remove the row.")
        return cells[self.keys[0]]

    def read_labels(self, path: Path, encoding: str = "utf-8") -> Table:
        """A labels file or a run file."""
        return read_table(path, Columns(self.keys, others=True), encoding)

    def unique_ids(self, cells: pd.DataFrame) -> pd.Series:
        ids = self.ids(cells)
        refuse(ids, ids.duplicated(), "the id {} is there twice. Keep one row for each.")
        return ids

    def aligned(self, cells: pd.DataFrame, path: Path, to: pd.DataFrame, to_path: Path) -> pd.DataFrame:
        """`cells` in the order of `to`, which must have the same ids."""
        ids = self.unique_ids(cells)
        wanted = self.unique_ids(to)
        refuse(ids, ~ids.isin(wanted), f"the id {{}} is not in {to_path}. Are both of the same split?")
        refuse(wanted, ~wanted.isin(ids), f"the id {{}} has no row in {path}. Every id needs one.")
        return cells.iloc[pd.Index(ids).get_indexer(wanted)]


class ValueEval23(Edition):
    task = "multi_label"
    keys = ("Argument ID",)
    texts = ("Premise", "Stance", "Conclusion")

    def files(self, folder: Path, split: str) -> tuple[Path, Path]:
        return folder / f"arguments-{split}.tsv", folder / f"labels-{split}.tsv"

    def rows(self, cells: pd.DataFrame, context: int) -> pd.DataFrame:
        text = (cells["Premise"] + " " + cells["Stance"] + " " + cells["Conclusion"]).str.strip()
        return pd.DataFrame(
            {"id": self.ids(cells), "text": text, "context": "", "annotator": "", "group": text}
        )


class ValueEval24(Edition):
    task = "attained_constrained"
    keys = ("Text-ID", "Sentence-ID")
    texts = ("Text",)

    def files(self, folder: Path, split: str) -> tuple[Path, Path]:
        english = folder / f"{split}-english"
        chosen = english if english.is_dir() or not (folder / split).is_dir() else folder / split
        return chosen / "sentences.tsv", chosen / "labels.tsv"

    def ids(self, cells: pd.DataFrame) -> pd.Series:
        return super().ids(cells) + ":" + self._positions(cells).astype("str")

    def rows(self, cells: pd.DataFrame, context: int) -> pd.DataFrame:
        ordered = cells.iloc[self._positions(cells).argsort(kind="stable")]
        before = preceding(ordered["Text"], ordered["Text-ID"], context).reindex(cells.index)
        rows = pd.DataFrame({"id": self.ids(cells), "text": cells["Text"], "context": before})
        return rows.assign(annotator="", group=cells["Text-ID"])

    def labels(self, columns: Sequence[str], path: Path) -> list[str]:
        found = super().labels(columns, path)
        values = [name[: -len(" attained")] for name in found if fold(name).endswith(" attained")]
        paired = [f"{value} {direction}" for value in values for direction in ("attained", "constrained")]
        if odd := sorted({*map(fold, found)} ^ {*map(fold, paired)}):
            raise UserError(
                f"{path}: the column {odd[0]!r} is missing or has no partner. Each value needs the two "
                "columns `VALUE attained` and `VALUE constrained`."
            )
        return paired

    def _positions(self, cells: pd.DataFrame) -> pd.Series:
        numbers = cells["Sentence-ID"].map(label_key).astype("str")
        refuse(numbers, ~numbers.str.fullmatch("[0-9]{1,18}"), "the Sentence-ID {} is not a whole number.")
        return numbers.astype(int)


EDITIONS: dict[str, Edition] = {"valueeval23": ValueEval23(), "valueeval24": ValueEval24()}


def read_source(data: Data, findings: Findings) -> Source:
    """Each split's texts, joined by id with its labels. The test split may have none."""
    edition = EDITIONS[data.format]
    if not isinstance(data.path, str) or not Path(data.path).is_dir():
        example, _ = edition.files(Path(), "training")
        raise UserError(
            f"For {data.format}, data.path must be the folder that holds {example}, not {data.path}."
        )
    parts = {}
    labels: list[str] = []
    for split, name in zip(SPLITS, ("training", "validation", "test"), strict=True):
        text_file, label_file = edition.files(Path(data.path), name)
        if split != "train" and not text_file.exists() and not label_file.exists():
            continue
        texts = read_table(text_file, Columns(edition.keys + edition.texts), data.encoding)
        count_tables([texts], findings)
        edition.unique_ids(texts.cells)
        if split == "test" and not label_file.exists():
            label_cells = pd.DataFrame("", texts.cells.index, labels)
        else:
            gold = edition.read_labels(label_file, data.encoding)
            count_tables([gold], findings)
            labels = labels or edition.labels(gold.cells.columns, label_file)
            aligned = edition.aligned(gold.cells, label_file, texts.cells, text_file)
            label_cells = edition.label_cells(aligned, labels, label_file)
        # Rows take the place of their labels, which is where a fault found later would stand.
        rows = edition.rows(texts.cells, data.context).set_axis(label_cells.index).assign(split=split)
        parts[split] = pd.concat([rows, label_cells.add_prefix(LABEL_PREFIX)], axis="columns")
    all_rows = pd.concat(parts)
    findings.counts["rows_read"] = len(all_rows)
    return Source(all_rows, edition.task)
