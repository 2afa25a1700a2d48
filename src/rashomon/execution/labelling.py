"""The steps of `predict` around the model itself: new annotators, cautions and submissions."""

from pathlib import Path

import pandas as pd

from rashomon.data.frames import Frame
from rashomon.data.readers.valueeval import EDITIONS
from rashomon.data.seen import text_keys
from rashomon.interop import submissions
from rashomon.models.config import ClassifierConfig
from rashomon.serving import files
from rashomon.serving.columns import AnnotatorNames
from rashomon.serving.model import Labelled, Predictor


def learn_annotators(predictor: Predictor, source: Path | Frame, asked: pd.DataFrame) -> list[str]:
    """Fit the predictor to a table of ratings. Gives sentences on whom it learned, for the `asked` rows."""
    rows, targets = files.read_ratings(source, predictor.data, predictor.task)
    annotators = AnnotatorNames(predictor.config.annotators)
    fitted = predictor.fit_annotators(annotators.spelled_as_in_training(rows), targets)
    remarks = [f"New annotators learned from their ratings: {len(fitted.new):,}."]
    if fitted.known:
        remarks.append(f"Annotators who were in training, and so stay as they were: {len(fitted.known):,}.")

    everyone = AnnotatorNames(predictor.config.annotators)  # Now with the new ones.
    learned = everyone.spelled_as_in_training(rows)
    learned = learned[learned["annotator"].isin(fitted.new)]
    return remarks + _cautions_about_ratings(learned, everyone.spelled_as_in_training(asked))


def _cautions_about_ratings(learned: pd.DataFrame, asked: pd.DataFrame) -> list[str]:
    """Sentences on ratings that changed no answer, and on those that gave one away."""
    cautions = []
    if absent := sorted(set(learned["annotator"]) - set(asked["annotator"])):
        cautions.append(
            f"New annotators whom no row of the input names, such as {absent[0]!r}: {len(absent):,}. "
            "Their ratings change no answer."
        )
    ratings = set(zip(text_keys(learned["text"]), learned["annotator"], strict=True))
    repeats = sum(row in ratings for row in zip(text_keys(asked["text"]), asked["annotator"], strict=True))
    if repeats:
        cautions.append(
            f"Rows whose own rating was learned: {repeats:,}. A score on them would overstate the model."
        )
    return cautions


def cautions_about(labelled: Labelled, predictor: Predictor) -> list[str]:
    """Sentences on the rows that were truncated, or had an unknown annotator."""
    cautions = []
    if labelled.truncated:
        cautions.append(
            f"The model reads at most {predictor.config.max_length:,} tokens, so {labelled.truncated:,} "
            "of the rows were truncated, and labelled by what was left of them."
        )
    if labelled.unseen_annotator is not None and labelled.unseen_annotator.any():
        cautions.append(
            f"Rows with no annotator, or an unknown one: {labelled.unseen_annotator.sum():,}. They got "
            f"{_answer_for_unknown(predictor.config)}."
        )
    return cautions


def _answer_for_unknown(config: ClassifierConfig) -> str:
    asks_everyone = not config.asks_panel or len(config.panel) == len(config.annotators)
    whose = "the known annotators" if asks_everyone else f"a panel of {len(config.panel)} known annotators"
    return f"the mean {'logits' if config.averages_logits else 'probabilities'} of {whose}"


def submission_for(
    target: Path, inputs: files.InputTable, predictor: Predictor, labelled: Labelled
) -> str | None:
    """The content of a shared task's submission, if that is what `target` asks for."""
    if target.suffix.lower() != ".tsv":
        return None
    if inputs.items:
        kind = submissions.named_kind(target) or "soft"
        return submissions.lewidi_submission(inputs.items, predictor.task, labelled.predictions, kind)
    edition = EDITIONS.get(predictor.data.format)
    if edition and edition.keys[0] in inputs.rows:
        ids = inputs.rows[list(edition.keys)]
        return submissions.valueeval_run(ids, predictor.task.labels, labelled.predictions.decisions)
    return None
