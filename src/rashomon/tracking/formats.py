"""Storing a seed group or a trial in its runs, and reading it back from any format.

`schemas` and `tables` say what the files hold. This module converts between them and the working records.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from statistics import fmean, stdev
from typing import Any, TypeVar

from rashomon.spec.errors import LostError
from rashomon.spec.records import (
    SEEN_SHARES,
    Corpus,
    Dynamics,
    Predictions,
    Seed,
    SeedGroup,
    SeedSummary,
    Split,
    TaskKind,
)
from rashomon.spec.trials import Trial
from rashomon.tasks import make_task
from rashomon.tracking import registry, tables
from rashomon.tracking.runs import LOST_CURE, Run
from rashomon.tracking.schemas import Document, StoredGroup, StoredSeed, StoredTrial
from rashomon.tracking.store import Store

HELD_OUT = ("validation", "test")
ADAPTATION = "adaptation"
WEIGHTS = "weights.safetensors"

Stored = TypeVar("Stored", bound=Document)


@dataclass(frozen=True)
class Manifest:
    """What is known of a seed group without reading a table. A group that has one is whole."""

    task: TaskKind
    labels: Sequence[str]
    metric: str
    """The name of the headline metric."""
    fingerprints: Mapping[str, str]
    predicted: Sequence[str]
    """The splits that every seed has predictions for."""
    recipe: Mapping[str, Any]
    seeds: Sequence[SeedSummary]
    text_columns: Sequence[str] = ()
    adaptation: str | None = None
    """The fingerprint of the ratings that new annotators are fitted on, if there are any."""
    encoder_run_id: str | None = None
    """The group whose registered model gave this one its encoder."""

    @property
    def means(self) -> dict[str, float]:
        return {key: fmean(scores) for key, scores in self._scores().items()}

    @property
    def deviations(self) -> dict[str, float]:
        return {key: stdev(scores) for key, scores in self._scores().items() if len(scores) > 1}

    @property
    def headline(self) -> dict[str, float]:
        """The means that sum the group up."""
        means = self.means
        return {key: means[key] for key in headline_keys(self.metric) if key in means}

    def _scores(self) -> dict[str, list[float]]:
        """Of the metrics that every seed has. In a group resumed after an upgrade, some seeds have more."""
        shared = [key for key in self.seeds[0].metrics if all(key in seed.metrics for seed in self.seeds)]
        return {key: [seed.metrics[key] for seed in self.seeds] for key in shared}


def headline_keys(metric: str) -> list[str]:
    """A metric on each held-out split, and the shares of seen texts that those scores rest on."""
    return [f"{split}/{metric}" for split in HELD_OUT] + list(SEEN_SHARES.values())


def log_document(run: Run, path: str, document: Document) -> None:
    run.log_text(path, document.to_json(indent=1))


def read_document(run: Run, path: str, schema: type[Stored]) -> Stored:
    """Raises LostError if the file is gone."""
    with run.file(path) as file:
        return schema.parse(file.read_bytes(), f"Run {run.id}")


def log_corpus(run: Run, corpus: Corpus, source: str) -> None:
    for name, split in corpus.splits.items():
        tables.log_examples(run, name, split, corpus.labels)
    if corpus.adaptation is not None:
        tables.log_examples(run, ADAPTATION, corpus.adaptation, corpus.labels)
    run.log_datasets(corpus.splits, source)
    run.log_params({f"count.{name}": count for name, count in corpus.counts.items()})


def log_epoch(
    run: Run, corpus: Corpus, number: int, dynamics: Dynamics, metrics: Mapping[str, float]
) -> None:
    """`number` counts from 0, as training does. Files and curves count from 1, as people do."""
    tables.log_dynamics(run, corpus, number + 1, dynamics)
    log_curves(run, number, metrics)


def log_curves(run: Run, number: int, metrics: Mapping[str, float]) -> None:
    """Under keys of their own: the UI's table shows a metric's last value, and the best epoch is kept."""
    run.log_metrics({curve_key(key): value for key, value in metrics.items()}, step=number + 1)


def curve_key(key: str) -> str:
    return f"epoch/{key.replace('/', '_')}"


def log_seed(run: Run, corpus: Corpus, summary: SeedSummary, predictions: Mapping[str, Predictions]) -> None:
    for split, predicted in predictions.items():
        tables.log_predictions(run, corpus, split, predicted)
    run.log_metrics(summary.metrics)
    log_document(run, "seed.json", _stored_seed(summary))


def read_seed(run: Run) -> SeedSummary:
    return _seed_summary(read_document(run, "seed.json", StoredSeed))


def has_results(seed_run: Run, predicted: Sequence[str]) -> bool:
    """Whether a trained seed still has every file that a comparison reads."""
    if not (seed_run.has_file("seed.json") and tables.has_tables(seed_run, "predictions", predicted)):
        return False
    return bool(tables.dynamics_files(seed_run, read_seed(seed_run).epochs))


def held_out(corpus: Corpus) -> list[str]:
    """The splits that a trained seed predicts."""
    return [split for split in HELD_OUT if split in corpus.splits]


def log_manifest(
    run: Run,
    corpus: Corpus,
    recipe: Mapping[str, Any],
    seeds: Sequence[SeedSummary],
    predicted: Sequence[str] | None = None,
    encoder_run_id: str | None = None,
) -> Manifest:
    """Complete a group whose examples and seeds are stored.

    Args:
        run: The group's run.
        corpus: Its examples.
        recipe: Dotted keys and their values. The headline metric is `train.metric`, or else the task's own.
        seeds: What `log_seed` was given for each seed.
        predicted: The splits that the seeds have predictions for, if not all the held-out ones.
        encoder_run_id: The run of the registered version that the encoder came from, if it came from one.
    """
    stored = StoredGroup(
        task=corpus.task,
        labels=list(corpus.labels),
        metric=recipe.get("train.metric") or make_task(corpus.task, corpus.labels).headline.name,
        fingerprints={name: split.fingerprint for name, split in corpus.splits.items()},
        predicted=held_out(corpus) if predicted is None else list(predicted),
        adaptation=None if corpus.adaptation is None else corpus.adaptation.fingerprint,
        text_columns=list(corpus.text_columns),
        encoder_run_id=encoder_run_id,
        recipe=dict(recipe),
        seeds=[_stored_seed(seed) for seed in seeds],
    )
    manifest = _manifest(stored)
    spreads = {f"{key}_std": value for key, value in manifest.deviations.items() if "_by_label/" not in key}
    run.log_metrics(manifest.means | spreads)
    log_document(run, "group.json", stored)
    return manifest


def read_manifest(run: Run) -> Manifest:
    return _manifest(read_document(run, "group.json", StoredGroup))


def read_corpus(run: Run, manifest: Manifest) -> Corpus:
    splits = {
        split: tables.read_examples(run, split, fingerprint)
        for split, fingerprint in manifest.fingerprints.items()
    }
    adaptation = None
    if manifest.adaptation is not None and tables.has_tables(run, "examples", [ADAPTATION]):
        adaptation = tables.read_examples(run, ADAPTATION, manifest.adaptation)
    text_columns = tuple(manifest.text_columns)
    return Corpus(
        manifest.task, tuple(manifest.labels), splits, text_columns=text_columns, adaptation=adaptation
    )


def read_group(run: Run, name: str) -> SeedGroup:
    """Raises LostError without every seed's predictions: a verdict on those that are left could be chosen."""
    try:
        manifest = read_manifest(run)
        corpus = read_corpus(run, manifest)
        seeds = [_read_whole_seed(run.store, seed, manifest.predicted) for seed in manifest.seeds]
    except LostError as error:
        raise LostError(f"{name} has lost some of its examples or predictions. {error}") from None
    seeds = _with_steps(run, manifest, corpus, seeds)
    return SeedGroup(name, run.id, manifest.recipe, corpus, seeds, _inherited(run, manifest))


def _inherited(run: Run, manifest: Manifest) -> list[Split] | None:
    """The training splits of the versions that a group's encoder has come through, or None if one is gone."""
    splits = []
    visited = {run.id}
    while (encoder := manifest.recipe.get("model.encoder", "")).startswith("models:/"):
        run_id = manifest.encoder_run_id or _run_named_by(run.store, encoder)
        if run_id is None or run_id in visited:
            return None
        visited.add(run_id)
        try:
            ancestor = Run.get(run.store, run_id)
            manifest = read_manifest(ancestor)
            splits.append(tables.read_examples(ancestor, "train", manifest.fingerprints["train"]))
        except LostError:
            return None
    return splits


def _run_named_by(store: Store, encoder: str) -> str | None:
    """Format 1 kept only the recipe's words. A number still tells the version, but an alias may move."""
    numbered = re.fullmatch(r"models:/([^/@]+)/(\d+)", encoder)
    version = registry.find(store, numbered[1], int(numbered[2])) if numbered else None
    return version.run_id if version else None


def require_scores(run: Run, manifest: Manifest) -> None:
    """Raises LostError where `read_group` would, but reads no table."""
    if not tables.has_tables(run, "examples", list(manifest.fingerprints)):
        raise LostError(f"Run {run.id} has lost its examples. {LOST_CURE}")
    for seed in manifest.seeds:
        if not tables.has_tables(Run.get(run.store, seed.run_id), "predictions", manifest.predicted):
            raise LostError(f"Run {seed.run_id} has lost its predictions. {LOST_CURE}")


def log_trial(run: Run, trial: Trial) -> None:
    stored = StoredTrial(
        number=trial.number,
        state=trial.state,
        params=dict(trial.params),
        value=trial.value,
        curve=list(trial.curve),
        run_id=trial.run_id,
        effect=trial.effect,
        same_as=trial.same_as,
        error=trial.error,
        seconds=trial.seconds,
        upsampled=None if trial.upsampled is None else list(trial.upsampled),
    )
    log_document(run, "trial.json", stored)


def read_trial(run: Run) -> Trial:
    """Raises LostError if the trial's record is gone."""
    stored = read_document(run, "trial.json", StoredTrial)
    # JSON has only lists, and Optuna's choices must be hashable.
    params = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.params.items()}
    return Trial(
        number=stored.number,
        state=stored.state,
        params=params,
        value=stored.value,
        curve=tuple(stored.curve),
        run_id=stored.run_id,
        effect=stored.effect,
        same_as=stored.same_as,
        error=stored.error,
        seconds=stored.seconds,
        upsampled=None if stored.upsampled is None else tuple(stored.upsampled),
    )


def _stored_seed(summary: SeedSummary) -> StoredSeed:
    return StoredSeed(
        seed=summary.seed,
        run_id=summary.run_id,
        epochs=summary.epochs,
        metrics=dict(summary.metrics),
        curves={key: list(curve) for key, curve in summary.curves.items()},
        thresholds=list(summary.thresholds),
        adapted_thresholds=list(summary.adapted_thresholds),
        steps=summary.steps,
        seconds=summary.seconds,
    )


def _seed_summary(stored: StoredSeed) -> SeedSummary:
    return SeedSummary(
        seed=stored.seed,
        run_id=stored.run_id,
        epochs=stored.epochs,
        metrics=stored.metrics,
        curves=stored.curves,
        thresholds=stored.thresholds,
        adapted_thresholds=stored.adapted_thresholds,
        steps=stored.steps,
        seconds=stored.seconds,
    )


def _manifest(stored: StoredGroup) -> Manifest:
    predicted = stored.predicted
    if predicted is None:
        predicted = [split for split in stored.fingerprints if split != "train"]
    return Manifest(
        task=stored.task,
        labels=stored.labels,
        metric=stored.metric,
        fingerprints=stored.fingerprints,
        predicted=predicted,
        recipe=_with_format_1_defaults(stored.recipe) if stored.format == 1 else stored.recipe,
        seeds=[_seed_summary(seed) for seed in stored.seeds],
        text_columns=stored.text_columns,
        adaptation=stored.adaptation,
        encoder_run_id=stored.encoder_run_id,
    )


def _with_format_1_defaults(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out what a format-1 recipe left unsaid, since today's defaults differ."""
    if "data.format" not in recipe:  # The group was imported.
        return dict(recipe)
    defaults = {"train.metric": "f1"}
    has_annotators = "data.annotator" in recipe or recipe["data.format"] == "mhs"
    if has_annotators and _was_split_by_rashomon(recipe):
        defaults["data.split"] = "annotator"
    return defaults | dict(recipe)


def _was_split_by_rashomon(recipe: Mapping[str, Any]) -> bool:
    """False where the data came with its own splits, or may have, as a folder or a Hub data set does."""
    if "data.split_column" in recipe or "data.path.validation" in recipe:
        return False
    if "data.path.train" in recipe or recipe["data.format"] == "mhs":
        return True
    file_suffixes = (".csv", ".tsv", ".txt", ".jsonl", ".json", ".parquet", ".xlsx", ".gz")
    return PurePath(recipe["data.path"]).suffix.lower() in file_suffixes


def _read_whole_seed(store: Store, summary: SeedSummary, predicted: Sequence[str]) -> Seed:
    run = Run.get(store, summary.run_id)
    predictions = {split: tables.read_predictions(run, split) for split in predicted}
    # Dynamics are the largest files, and so the first to be tidied away. Only the maps need them.
    epoch_files = tables.dynamics_files(run, summary.epochs)
    return Seed(
        seed=summary.seed,
        run_id=run.id,
        epochs=len(epoch_files),
        curves=summary.curves,
        predictions=predictions,
        dynamics=partial(tables.read_dynamics, run, epoch_files),
        steps=summary.steps,
        seconds=summary.seconds,
    )


def _with_steps(run: Run, manifest: Manifest, corpus: Corpus, seeds: list[Seed]) -> list[Seed]:
    """Format 1 did not count optimizer steps. It took one for each batch of rows, upsampled ones included."""
    batch_size = manifest.recipe.get("train.batch_size")
    if batch_size is None or all(seed.steps is not None for seed in seeds):
        return seeds
    rows = int(run.params().get("count.train_rows_upsampled", len(corpus.splits["train"].rows)))
    steps_per_epoch = math.ceil(rows / batch_size)
    return [
        replace(seed, steps=seed.steps or summary.epochs * steps_per_epoch)
        for seed, summary in zip(seeds, manifest.seeds, strict=True)
    ]
