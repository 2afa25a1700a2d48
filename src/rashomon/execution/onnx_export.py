"""Exporting a version to ONNX, and proving that the export answers as the seed that was scored."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from rashomon.execution.served_model import ROWS_OF_EACH_KIND, TOLERANCE, telling_rows
from rashomon.models.tokens import tokenise
from rashomon.reports.outputs import output_folder
from rashomon.reports.text import score
from rashomon.serving import onnx_example
from rashomon.serving.model import Predictor
from rashomon.serving.onnx_folder import FILES, exported_probabilities, write_int8_folder, write_onnx_folder
from rashomon.spec.errors import UserError
from rashomon.spec.records import Predictions, Seed, SeedGroup, Split
from rashomon.spec.results import Exported, Int8Trial
from rashomon.tasks import make_task
from rashomon.tasks.metric import Answers, Metric
from rashomon.tracking.formats import read_group
from rashomon.tracking.registry import Version
from rashomon.tracking.scratch import libraries_use_scratch, scratch_folder

TIMED_TEXTS = 200


def export_onnx(version: Version, out: Path, *, int8: bool) -> Exported:
    """No file reaches `out` unless the graph in fp32 gives the logged predictions."""
    with version.classifier() as stored, scratch_folder() as fp32, scratch_folder() as quantised:
        folder = output_folder(out, FILES)
        assert folder is not None
        group = read_group(version.run, str(version))
        served_seed = int(version.tags["rashomon.served_seed"])
        seed = next(seed for seed in group.seeds if seed.seed == served_seed)
        predictor = Predictor(stored)
        headline = (
            make_task(group.corpus.task, group.corpus.labels, version.metric).headline if int8 else None
        )

        write_onnx_folder(stored, fp32)
        exported = _load(fp32)
        rows, difference = _require_same_answers(exported, predictor, group, seed)
        message = (
            f"Wrote {version} as ONNX into {out}. In fp32, its probabilities on {rows:,} held-out rows are "
            f"within {difference:.1e} of the logged ones."
        )

        finished = fp32
        trial = None
        if headline is not None:
            with libraries_use_scratch():
                write_int8_folder(fp32, quantised)
            finished = quantised
            validation = group.corpus.splits["validation"]
            logged = seed.predictions["validation"]
            trial = _try_int8(_load(quantised), exported, predictor, validation, logged, headline)
            message += "\n" + _describe(trial, headline)
        folder.write({name: finished / name for name in FILES if (finished / name).exists()})

    message += f"\n{out / 'example.py'} shows how to run it without Rashomon or torch."
    return Exported(message, str(folder.path), str(version), largest_difference=difference, int8=trial)


def _load(folder: Path) -> onnx_example.Classifier:
    """Through the code that users get. ONNX Runtime by itself would not heed OMP_NUM_THREADS."""
    return onnx_example.Classifier(folder, threads=torch.get_num_threads())


def _require_same_answers(
    exported: onnx_example.Classifier, predictor: Predictor, group: SeedGroup, seed: Seed
) -> tuple[int, float]:
    """Gives how many logged rows were tried, and the largest difference in a probability."""
    tried = 0
    differences = []
    for name, logged in seed.predictions.items():
        rows = group.corpus.splits[name].rows
        chosen = telling_rows(rows, tokenise(predictor.tokenizer, predictor.config, rows))
        tried += len(chosen)
        assert logged.probabilities is not None
        differences.append(
            _difference(exported, rows.iloc[chosen], logged.probabilities[chosen], f"logged ones on {name}")
        )
    if predictor.config.annotators:
        # Most splits hold no unknown annotator, so nothing was logged for one.
        strangers = group.corpus.splits["validation"].rows.head(ROWS_OF_EACH_KIND).assign(annotator="")
        served = predictor.predict(strangers).predictions.probabilities
        assert served is not None
        _difference(exported, strangers, served, "served model's for an unknown annotator")
    return tried, max(differences)


def _difference(
    exported: onnx_example.Classifier, rows: pd.DataFrame, right: np.ndarray, whose: str
) -> float:
    """The largest, unless it is more than rounding explains."""
    difference = float(np.abs(exported_probabilities(exported, rows) - right).max())
    if not difference <= TOLERANCE:  # NaN fails too.
        raise UserError(
            f"Nothing was written, since the ONNX model's probabilities are up to {difference:.3f} from the "
            f"{whose}. Serve this version through MLflow, or train it with another encoder."
        )
    return difference


def _try_int8(
    int8: onnx_example.Classifier,
    fp32: onnx_example.Classifier,
    predictor: Predictor,
    validation: Split,
    logged: Predictions,
    headline: Metric,
) -> Int8Trial:
    """Whether to use int8 is a choice, so it is made on validation and never on test."""
    task = predictor.task
    probabilities = exported_probabilities(int8, validation.rows)
    decisions = task.decide(probabilities, np.array(predictor.description.thresholds))
    changed = [
        new != old for new, old in zip(task.names(decisions), task.names(logged.decisions), strict=True)
    ]

    def headline_score(predictions: Predictions) -> float:
        return task.score(Answers.on(validation, predictions), [headline])[headline.name]

    distinct = validation.rows.drop_duplicates("text")
    timed = distinct.sample(min(TIMED_TEXTS, len(distinct)), random_state=0)
    return Int8Trial(
        metric=headline.name,
        fp32_score=headline_score(logged),
        int8_score=headline_score(Predictions(probabilities, decisions)),
        rows=len(validation.rows),
        changed_rows=sum(changed),
        fp32_texts_per_second=_texts_per_second(fp32, timed),
        int8_texts_per_second=_texts_per_second(int8, timed),
    )


def _texts_per_second(exported: onnx_example.Classifier, rows: pd.DataFrame) -> float:
    start = time.perf_counter()
    exported_probabilities(exported, rows)
    return len(rows) / (time.perf_counter() - start)


def _describe(trial: Int8Trial, headline: Metric) -> str:
    direction = "higher" if headline.higher_is_better else "lower"
    before = score(trial.fp32_score, headline.unit)
    after = score(trial.int8_score, headline.unit)
    return (
        f"The files are in int8, which here labels {trial.int8_texts_per_second:,.0f} texts a second, "
        f"against {trial.fp32_texts_per_second:,.0f} in fp32. It changes the answer for "
        f"{trial.changed_rows:,} of the {trial.rows:,} validation rows, and their {trial.metric} from "
        f"{before} to {after} ({direction} is better)."
    )
