"""What a seed group stores in its runs, and reading it back. docs/formats.md describes the files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from mlflow import entities
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from rashomon.spec.errors import LostError, require_format
from rashomon.spec.records import (
    HEADLINE,
    ROW_COLUMNS,
    Corpus,
    Dynamics,
    Predictions,
    Seed,
    SeedGroup,
    SeedSummary,
    Split,
    TaskKind,
)
from rashomon.spec.secrets import redact
from rashomon.tracking.outages import patient
from rashomon.tracking.runs import LOST_CURE, Run
from rashomon.tracking.store import Store

FORMAT = 1
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Manifest:
    """Written last, so a group that has one is whole."""

    task: TaskKind
    labels: Sequence[str]
    fingerprints: Mapping[str, str]
    recipe: Mapping[str, Any]
    seeds: Sequence[SeedSummary]

    @property
    def held_out(self) -> list[str]:
        return [split for split in self.fingerprints if split != "train"]

    @property
    def metric_keys(self) -> list[str]:
        """Those that every seed has. A group that was resumed after an upgrade has seeds with more."""
        return [key for key in self.seeds[0].metrics if all(key in seed.metrics for seed in self.seeds)]

    @property
    def means(self) -> dict[str, float]:
        return {key: fmean(seed.metrics[key] for seed in self.seeds) for key in self.metric_keys}

    @property
    def headline(self) -> dict[str, str]:
        return {key: f"{mean:.4f}" for key, mean in self.means.items() if key in HEADLINE}

    @property
    def deviations(self) -> dict[str, float]:
        keys = self.metric_keys if len(self.seeds) > 1 else []
        return {key: stdev(seed.metrics[key] for seed in self.seeds) for key in keys}


def log_corpus(run: Run, corpus: Corpus, source: str) -> None:
    datasets = []
    for name, split in corpus.splits.items():
        gold = {} if split.targets is None else _by_label("gold", corpus, split.targets)
        _log_table(run, f"examples/{name}.parquet", {**dict(split.rows.items()), **gold})
        origin, size = json.dumps({"uri": redact(source)}), json.dumps({"num_rows": len(split.rows)})
        dataset = entities.Dataset(name, split.fingerprint[:36], "local", origin, profile=size)
        datasets.append(entities.DatasetInput(dataset, [entities.InputTag("mlflow.data.context", name)]))
    run.store.client.log_inputs(run.id, datasets)
    run.log_params({f"count.{name}": count for name, count in corpus.counts.items()})


def log_epoch(
    run: Run, corpus: Corpus, number: int, dynamics: Dynamics, metrics: Mapping[str, float]
) -> None:
    ids = corpus.splits["train"].rows["id"].take(dynamics.row)
    _log_table(run, f"dynamics/epoch_{number}.parquet", {"id": ids, **vars(dynamics)})
    log_curves(run, number, metrics)


def log_curves(run: Run, number: int, metrics: Mapping[str, float]) -> None:
    """Under keys of their own: the UI's table shows a metric's last value, and the best epoch is kept."""
    run.log_metrics({f"epoch/{key.replace('/', '_')}": value for key, value in metrics.items()}, number + 1)


def log_seed(run: Run, corpus: Corpus, summary: SeedSummary, predictions: Mapping[str, Predictions]) -> None:
    for name, predicted in predictions.items():
        columns = _by_label("probability", corpus, predicted.probabilities)
        columns |= _by_label("decision", corpus, predicted.decisions)
        _log_table(run, f"predictions/{name}.parquet", {"id": corpus.splits[name].rows["id"], **columns})
    run.log_metrics(summary.metrics)
    log_record(run, "seed.json", summary)


def log_manifest(
    run: Run, corpus: Corpus, recipe: Mapping[str, Any], seeds: Sequence[SeedSummary]
) -> Manifest:
    fingerprints = {name: split.fingerprint for name, split in corpus.splits.items()}
    manifest = Manifest(corpus.task, corpus.labels, fingerprints, recipe, seeds)
    deviations = {
        f"{key}_std": value for key, value in manifest.deviations.items() if "_by_label/" not in key
    }
    run.log_metrics(manifest.means | deviations)
    log_record(run, "group.json", manifest)
    return manifest


def log_record(run: Run, path: str, record: Any) -> None:
    run.log_text(path, json.dumps({"format": FORMAT, **asdict(record)}, indent=1))


def read_record(run: Run, path: str) -> dict[str, Any]:
    with run.file(path) as file:
        record = json.loads(file.read_bytes())
    require_format(record.pop("format"), FORMAT, f"Run {run.id}")
    return record


def read_seed(run: Run) -> SeedSummary:
    return SeedSummary(**read_record(run, "seed.json"))


def read_manifest(run: Run) -> Manifest:
    record = read_record(run, "group.json")
    return Manifest(seeds=[SeedSummary(**seed) for seed in record.pop("seeds")], **record)


def read_group(run: Run, name: str) -> SeedGroup:
    """Raises LostError without every seed's predictions: a verdict on those that are left could be chosen."""
    try:
        manifest = read_manifest(run)
        splits = {}
        for split, fingerprint in manifest.fingerprints.items():
            with run.file(f"examples/{split}.parquet") as file:
                splits[split] = _read_split(file, fingerprint)
        seeds = [_read_whole_seed(run.store, seed, manifest.held_out) for seed in manifest.seeds]
    except LostError as error:
        raise LostError(f"{name} has lost some of its examples or predictions. {error}") from None
    corpus = Corpus(manifest.task, tuple(manifest.labels), splits)
    return SeedGroup(name, run.id, manifest.recipe, corpus, seeds)


def require_scores(run: Run, manifest: Manifest) -> None:
    """Raises LostError where `read_group` would, but reads no table."""
    needed = [(run, "examples", list(manifest.fingerprints))]
    needed += [(Run.get(run.store, seed.run_id), "predictions", manifest.held_out) for seed in manifest.seeds]
    for owner, folder, splits in needed:
        if not _has_tables(owner, folder, splits):
            raise LostError(f"Run {owner.id} has lost its {folder}. {LOST_CURE}")


def file_names(store: Store, uri: str, folder: str) -> set[str]:
    """What a folder of artifacts holds: nothing, if it is gone."""
    entries = patient(get_artifact_repository(uri, store.uri)).list_artifacts(folder)
    return {entry.path.rpartition("/")[2] for entry in entries}


def _has_tables(run: Run, folder: str, stems: Sequence[str]) -> bool:
    return {f"{stem}.parquet" for stem in stems} <= file_names(run.store, run.artifact_uri, folder)


def _read_whole_seed(store: Store, summary: SeedSummary, held_out: Sequence[str]) -> Seed:
    run = Run.get(store, summary.run_id)
    predictions = {}
    for split in held_out:
        with run.file(f"predictions/{split}.parquet") as file:
            table = pq.ParquetFile(file).read()
        predictions[split] = Predictions(_matrix(table, "probability"), _matrix(table, "decision"))
    # Dynamics are the largest files, and so the first to be tidied away. Only the maps need them.
    has_dynamics = _has_tables(run, "dynamics", [f"epoch_{number}" for number in range(summary.epochs)])
    epochs = summary.epochs if has_dynamics else 0
    return Seed(
        summary.seed, run.id, epochs, summary.curves, predictions, partial(_read_dynamics, run, epochs)
    )


def _read_split(file: Path, fingerprint: str) -> Split:
    table = pq.ParquetFile(file).read()
    targets = _matrix(table, "gold") if table.num_columns > len(ROW_COLUMNS) else None
    return Split(table.select(ROW_COLUMNS).to_pandas(), targets, fingerprint)


def _read_dynamics(run: Run, epochs: int) -> Iterator[Dynamics]:
    with run.file("dynamics") as folder:
        cells = _read_columns(folder / "epoch_0.parquet", "row", "label")
        for number in range(epochs):
            yield Dynamics(
                *cells, *_read_columns(folder / f"epoch_{number}.parquet", "probability", "correct")
            )


def _read_columns(file: Path, *names: str) -> list[np.ndarray]:
    return [column.to_numpy() for column in pq.ParquetFile(file).read(names, use_threads=False).columns]


def _by_label(kind: str, corpus: Corpus, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{kind}:{label}": column for label, column in zip(corpus.labels, values.T, strict=True)}


def _matrix(table: pa.Table, kind: str) -> np.ndarray:
    return np.column_stack(
        [table[name].to_numpy() for name in table.column_names if name.startswith(f"{kind}:")]
    )


def _log_table(run: Run, path: str, columns: Mapping[str, pd.Series | np.ndarray]) -> None:
    table = pa.table(dict(columns), metadata={"rashomon.format": str(FORMAT)})
    run.log_file(path, partial(pq.write_table, table, compression="zstd", use_dictionary=False))
