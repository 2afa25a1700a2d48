"""A stored classifier at work: for `rashomon predict`, and as the pyfunc model that MLflow loads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from rashomon.models.adaptation import fits_new_annotators, with_new_annotators
from rashomon.models.config import ClassifierConfig
from rashomon.models.cpu_layers import adapt_to_cpu
from rashomon.models.devices import best_device, explaining_full_gpu, fp32_products
from rashomon.models.encoders.fused_layers import fuse_layers
from rashomon.models.inference import predict_logits, text_vectors
from rashomon.models.storage import load_classifier
from rashomon.models.tokens import find_template, tokenise
from rashomon.serving.columns import AnnotatorNames
from rashomon.serving.requests import read_request
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import CLASSIFIER, Predictions
from rashomon.tasks import make_task


@dataclass(frozen=True, eq=False)
class Labelled:
    predictions: Predictions
    unseen_annotator: np.ndarray | None
    """Which rows have an annotator whom the model does not know, if the model is personalized."""
    truncated: int
    """How many texts lost tokens to the length limit."""


@dataclass(frozen=True)
class Fitted:
    new: list[str]
    """The annotators who were fitted."""
    known: list[str]
    """Those whom the model already knew. Their ratings were not used."""


class Predictor:
    """The classifier in a folder, on the best device.

    Its methods take tables with the columns `text`, `context` and `annotator`.
    """

    def __init__(self, folder: Path) -> None:
        self.classifier, self.tokenizer, self.description = load_classifier(folder)
        with explaining_full_gpu():
            self.classifier.to(best_device())
        if self.classifier.device.type == "cpu":
            adapt_to_cpu(self.classifier)
            assert self.classifier.encoder is not None
            fuse_layers(self.classifier.encoder)
        self.template = find_template(self.tokenizer, is_pair=self.config.text_parts > 1)
        self.data = Data.model_validate(self.description.data)
        task = make_task(self.description.task, self.description.labels)
        self.task = replace(task, stored_decision=self.description.decision)

    @property
    def config(self) -> ClassifierConfig:
        return self.classifier.config

    def predict(self, rows: pd.DataFrame) -> Labelled:
        if rows.empty:
            logits = np.zeros((0, len(self.task.labels)), np.float32)
            truncated = 0
        else:
            inputs = tokenise(self.tokenizer, self.config, rows, self.template)
            with explaining_full_gpu(), fp32_products(tf32=False):
                logits = predict_logits(self.classifier, inputs)
            truncated = inputs.truncated
        probabilities = self.task.probabilities(logits)
        annotators = self.config.annotator_indices(rows["annotator"])
        decisions = self.task.decide(probabilities, self._thresholds(annotators))
        unknown = annotators < 0 if self.config.annotators else None
        return Labelled(Predictions(probabilities, decisions), unknown, truncated)

    def _thresholds(self, annotators: np.ndarray) -> np.ndarray:
        """(labels,), or (rows, labels) where annotators who were fitted later have their own."""
        stored = self.description
        if not stored.adapted_thresholds:
            return np.array(stored.thresholds)
        was_fitted = annotators >= len(stored.design.annotators)
        return np.where(was_fitted[:, None], stored.adapted_thresholds, stored.thresholds)

    def fit_annotators(self, rows: pd.DataFrame, targets: np.ndarray) -> Fitted:
        """Learn new annotators from a few ratings each, so that `predict` then answers as they would.

        Only this predictor changes. The stored model, and the answers for everyone else, stay as they are.

        Args:
            rows: A row for each rating.
            targets: (rows, outputs): the labels that were given, one-hot where a row has one class.
        """
        if not fits_new_annotators(self.classifier):
            raise UserError(
                f"A {self.config.architecture} model cannot learn new annotators without being trained "
                "again. Train one with model.architecture: personal."
            )
        names = rows["annotator"]
        if (names == "").any():
            raise UserError(
                f"{(names == '').sum():,} of the ratings have no annotator. Say who gave each rating."
            )
        is_new = self.config.annotator_indices(names) < 0
        if is_new.any():
            inputs = tokenise(self.tokenizer, self.config, rows[is_new], self.template)
            with explaining_full_gpu(), fp32_products(tf32=False):
                vectors = text_vectors(self.classifier, inputs)[inputs.sequence]
                self.classifier = with_new_annotators(
                    self.classifier, names[is_new], vectors, targets[is_new], self.description.label_weights
                )
        return Fitted(new=sorted(set(names[is_new])), known=sorted(set(names[~is_new])))


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self.predictor = Predictor(folder / CLASSIFIER)
        self.annotators = AnnotatorNames(self.predictor.config.annotators)

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """A row for each text. docs/serving.md lists the forms that `model_input` may take."""
        try:
            rows = read_request(model_input, self.predictor.data, self.annotators)
        except UserError as error:
            # The caller cannot catch this copy's UserError, and MLflow's server passes this one's text on.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        answers = self.predictor.predict(rows)
        task = self.predictor.task
        probabilities = np.asarray(answers.predictions.probabilities, dtype=float)  # (texts, labels)
        # All columns at once, since adding one to a table costs as much as making the table.
        columns: dict[str, Any] = {"prediction": task.names(answers.predictions.decisions)}
        for label, of_label in zip(task.labels, probabilities.T, strict=True):
            columns[f"p({label})"] = of_label
        if answers.unseen_annotator is not None:
            columns["unseen_annotator"] = answers.unseen_annotator
        return pd.DataFrame(columns, rows.index, copy=False)


def _load_pyfunc(folder: str) -> ServedModel:
    """MLflow calls this, by this name, in the model's own copy of the package."""
    return ServedModel(Path(folder))
