"""Logits for many rows, batched by length. Evaluation, `predict` and the served model all use this."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rashomon.models.classifier import Classifier
from rashomon.models.encoders.encoding import encode
from rashomon.models.tokens import Inputs

# A CPU is fastest while a batch's activations stay in its cache; a GPU, when launches are few.
TOKENS_AT_ONCE = {"cpu": 1024, "cuda": 8192}


def best_device() -> torch.device:
    return (
        torch.device("cuda", torch.cuda.current_device())
        if torch.cuda.is_available()
        else torch.device("cpu")
    )


@torch.no_grad()
def predict_logits(model: Classifier, inputs: Inputs) -> np.ndarray:
    """(rows, outputs). A row with an unseen annotator gets the mean over the panel."""
    by_sequence = np.argsort(inputs.sequence, kind="stable")
    copies = np.bincount(inputs.sequence)
    first = copies.cumsum() - copies
    done, outputs = [], []
    for chosen, vectors in _encode_by_length(model, inputs):
        # Every example that reads one of these sequences, and the vector that it reads.
        vector = np.repeat(np.arange(len(chosen)), copies[chosen])
        examples = by_sequence[first[chosen][vector] + np.arange(len(vector)) - vector.searchsorted(vector)]
        annotators = torch.from_numpy(inputs.annotator[examples]).to(model.device)
        outputs.append(model.head(vectors[vector], annotators).float())
        done.append(examples)
    logits = torch.cat(outputs).cpu().numpy()[np.argsort(np.concatenate(done))]  # Syncs.
    members = np.bincount(inputs.row)
    return np.add.reduceat(logits, members.cumsum() - members) / members[:, None].astype(np.float32)


@torch.no_grad()
def text_vectors(model: Classifier, inputs: Inputs) -> Tensor:
    """(sequences, hidden), on the host."""
    chosen, vectors = zip(*((c, v.cpu()) for c, v in _encode_by_length(model, inputs)), strict=True)
    return torch.cat(vectors)[np.argsort(np.concatenate(chosen))]


def _encode_by_length(model: Classifier, inputs: Inputs) -> Iterator[tuple[np.ndarray, Tensor]]:
    model.eval()
    order = np.argsort(-inputs.lengths, kind="stable")
    batch = inputs.lengths[order].cumsum() // TOKENS_AT_ONCE[model.device.type]
    for chosen in np.split(order, np.flatnonzero(np.diff(batch)) + 1):
        yield chosen, encode(model.encoder, inputs, chosen, model.device)
