"""What all the seeds of a group, or trials of a sweep, share: loaded and tokenised once."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rashomon.models.classifier import Classifier
from rashomon.models.config import make_config
from rashomon.models.encoders import vocabulary
from rashomon.models.encoders.loading import load_encoder, load_tokenizer, reads_ahead, require_embeddings
from rashomon.models.encoders.snapshots import Snapshot, take_snapshot
from rashomon.models.inference import best_device, text_vectors
from rashomon.models.tokens import Inputs, tokenise, unknown_share
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Model, Recipe, digest
from rashomon.spec.records import ROW_COLUMNS, Corpus
from rashomon.tasks import Task, make_task

NOTABLE_UNKNOWN_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class TrainingSetup:
    """Complete in itself, so a worker that is sent one needs no files and no Hub."""

    corpus: Corpus
    inputs: Mapping[str, Inputs]
    pretrained: Classifier
    """On the host, with only the word embeddings in `token_ids`. Never trained itself."""
    token_ids: Tensor
    key: str
    """Changes with any row, label, token or pretrained weight, and with the order of rows."""
    snapshot: Snapshot
    """The encoder's files as they were when it was loaded."""

    @property
    def tags(self) -> dict[str, str | None]:
        """For every run that can be continued or reused. `execution.keys.with_own_key` reads them."""
        return {
            "setup": self.key,
            "encoder_configuration": self.snapshot.configuration,
            "encoder_revision": self.snapshot.revision,
        }

    def task(self, recipe: Recipe) -> Task:
        """With the recipe's headline metric, which trials that share this setup may differ in."""
        return make_task(self.corpus.task, self.corpus.labels, recipe.train.metric)

    @property
    def targets(self) -> Tensor:
        return torch.tensor(self.corpus.splits["train"].targets)


def prepare(corpus: Corpus, model: Model) -> TrainingSetup:
    tokenizer, limit = load_tokenizer(model.encoder)
    encoder = load_encoder(model.encoder)
    snapshot = take_snapshot(model.encoder, tokenizer, encoder)
    size = len(vocabulary.word_table(encoder).weight)
    require_embeddings(tokenizer, size)
    train = corpus.splits["train"]
    if (train.rows["context"] != "").any() and not reads_ahead(encoder):
        raise UserError(
            "model.encoder is a decoder: it reads from left to right, and would never see the context, "
            "which follows the text. Set data.context to 0, or choose an encoder such as RoBERTa."
        )
    unknown = unknown_share(tokenizer, train.rows["text"])
    if unknown >= NOTABLE_UNKNOWN_SHARE:
        note = (
            f"{unknown:.0%} of the training texts' tokens are unknown to the encoder, which cannot tell them "
            "apart. Set model.encoder to one that knows this language, script or set of emoji."
        )
        corpus = replace(corpus, notes=(*corpus.notes, note))
    config = make_config(model.architecture, train, tokenizer, size, min(model.max_length, limit))
    inputs = {name: tokenise(tokenizer, config, split.rows) for name, split in corpus.splits.items()}
    used = torch.cat([split.sequences.ids.unique() for split in inputs.values()])
    token_ids = vocabulary.narrow(encoder, used, config.new_tokens)
    classifier = Classifier(encoder, config)
    arrays = [parameter.detach().numpy() for parameter in encoder.parameters()]
    for name, split in corpus.splits.items():
        arrays += [
            pd.util.hash_pandas_object(split.rows[list(ROW_COLUMNS)]).to_numpy(),
            inputs[name].sequences.ids.numpy(),
        ]
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
    fingerprints = [split.fingerprint for split in corpus.splits.values()]
    key = digest(checksums, fingerprints, corpus.task, corpus.labels, vars(config), model.frozen)
    if model.frozen:
        classifier.to(best_device())
        inputs = {
            name: replace(split, vectors=text_vectors(classifier, split)) for name, split in inputs.items()
        }
        classifier.encoder = None
    return TrainingSetup(corpus, inputs, classifier.cpu(), token_ids, key, snapshot)
