"""Logits for many rows, batched by length. Evaluation, `predict` and the served model all use this."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from rashomon.models.classifier import Classifier
from rashomon.models.config import ClassifierConfig
from rashomon.models.devices import best_device
from rashomon.models.encoders.encoding import encode, in_batches
from rashomon.models.tokens import Inputs

# The entry file of a model of stored format 1 imports `best_device` from here.
__all__ = ["best_device", "predict_logits", "text_vectors"]

ANSWERS_AT_ONCE = 2**16
"""Texts times people, when everyone is asked."""


@torch.no_grad()
def predict_logits(model: Classifier, inputs: Inputs) -> np.ndarray:
    """(rows, outputs). For an unknown annotator, the logits of the known annotators' mean probabilities."""
    # With the examples in the order in which their sequences are encoded, each batch's are a slice.
    sequence_turn = np.argsort(_longest_first(inputs))
    examples = np.argsort(sequence_turn[inputs.sequence], kind="stable")
    example_turn = sequence_turn[inputs.sequence[examples]]

    batches = []
    first_turn = 0
    for vectors in _encode_longest_first(model, inputs):
        start, end = example_turn.searchsorted([first_turn, first_turn + len(vectors)])
        places = example_turn[start:end] - first_turn
        batches.append(_batch_logits(model, vectors, places, inputs.annotator[examples[start:end]]))
        first_turn += len(vectors)
    example_logits = torch.cat(batches).cpu()[np.argsort(examples)]  # Syncs.
    return _row_logits(model.config, example_logits, inputs.row).numpy()


@torch.no_grad()
def text_vectors(model: Classifier, inputs: Inputs) -> Tensor:
    """(sequences, hidden), on the host."""
    vectors = torch.cat([batch.cpu() for batch in _encode_longest_first(model, inputs)])
    return vectors[np.argsort(_longest_first(inputs))]


def _longest_first(inputs: Inputs) -> np.ndarray:
    return np.argsort(-inputs.lengths, kind="stable")


def _encode_longest_first(model: Classifier, inputs: Inputs) -> Iterator[Tensor]:
    """The vectors of all sequences, in batches of about equally many tokens."""
    if model.training:  # Visiting every module takes a tenth of the time that one short text does.
        model.eval()
    for sequences in in_batches(inputs, _longest_first(inputs), model.device):
        yield encode(model.encoder, inputs, sequences, model.device)


def _batch_logits(model: Classifier, vectors: Tensor, places: np.ndarray, annotators: np.ndarray) -> Tensor:
    """(examples, outputs), where example `i` has the vector `vectors[places[i]]`."""
    logits = model.logits(vectors[places], torch.from_numpy(annotators.clip(min=0)).to(model.device))
    unknown = np.flatnonzero(annotators < 0)
    if len(unknown):
        asked, asked_places = np.unique(places[unknown], return_inverse=True)
        logits[unknown] = _ask_everyone(model, vectors[asked])[asked_places]
    return logits


def _ask_everyone(model: Classifier, vectors: Tensor) -> Tensor:
    """(texts, outputs): the average over the annotators of training."""
    everyone = torch.arange(len(model.config.ratings), device=model.device)
    averages = []
    for texts in vectors.split(max(1, ANSWERS_AT_ONCE // len(everyone))):
        averages.append(_average(model.config, model.logits(texts[:, None], everyone[None])))
    return torch.cat(averages)


def _row_logits(config: ClassifierConfig, example_logits: Tensor, example_row: np.ndarray) -> Tensor:
    """A row's logits are its one example's, or the average of the panel's."""
    _, first_examples, examples_of_row = np.unique(example_row, return_index=True, return_counts=True)
    logits = example_logits[first_examples]
    asked_panel = torch.from_numpy(examples_of_row > 1)
    if asked_panel.any():
        answers = example_logits[asked_panel[example_row]].unflatten(0, (-1, len(config.panel)))
        logits[asked_panel] = _average(config, answers)
    return logits


def _average(config: ClassifierConfig, logits: Tensor) -> Tensor:
    """From (texts, people, outputs) to the logits (texts, outputs) of the people's mean probabilities.

    The mean of the logits would all but erase a label that a minority gives.
    """
    if config.averages_logits:
        return logits.mean(dim=1)
    if config.is_multi_label:
        return logsigmoid(logits).logsumexp(dim=1) - logsigmoid(-logits).logsumexp(dim=1)
    by_class = logits.mT.contiguous()  # (texts, outputs, people). A CPU is slow over a short last dimension.
    return by_class.log_softmax(dim=1).logsumexp(dim=2) - math.log(logits.shape[1])
