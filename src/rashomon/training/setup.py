"""What all the seeds of a group, or trials of a sweep, share: loaded and tokenised once."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rashomon.models.architectures import find_architecture
from rashomon.models.classifier import Classifier
from rashomon.models.config import ClassifierConfig, make_config
from rashomon.models.devices import best_device, explaining_full_gpu, fp32_products
from rashomon.models.encoders import frozen_layers, vocabulary
from rashomon.models.encoders.loading import load_encoder, load_tokenizer, reads_ahead, require_embeddings
from rashomon.models.encoders.snapshots import Snapshot, take_snapshot
from rashomon.models.inference import text_vectors
from rashomon.models.tokens import Inputs, tokenise, unknown_share
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Model, Recipe, digest
from rashomon.spec.records import ROW_COLUMNS, Corpus, Split
from rashomon.tasks import Task, make_task

NOTABLE_UNKNOWN_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class TrainingSetup:
    """The tokenised corpus and the pretrained model. A worker that is sent one needs no files and no Hub."""

    corpus: Corpus
    inputs: Mapping[str, Inputs]
    """By split."""
    pretrained: Classifier
    """On the host, with only the word embeddings in `token_ids`. Never trained itself."""
    token_ids: Tensor
    key: str
    """Changes with any row, label, token or pretrained weight, and with the order of rows."""
    snapshot: Snapshot
    """The encoder's files as they were when it was loaded."""
    adaptation: Inputs | None = None
    """The corpus's adaptation ratings, if it has any."""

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
    """Load the encoder of a recipe's `model` section, tokenise, and run whatever of it is frozen."""
    setup = tokenised_setup(corpus, model)
    classifier = setup.pretrained
    assert classifier.encoder is not None
    with explaining_full_gpu(), fp32_products(tf32=False):
        if model.frozen_layers:
            lower = frozen_layers.split_off(classifier.encoder, model.frozen_layers, best_device())
            setup = _with_each_input(setup, partial(frozen_layers.with_states, lower))
        elif model.frozen:
            classifier.to(best_device())
            setup = _with_each_input(
                setup, lambda each: replace(each, vectors=text_vectors(classifier, each))
            )
            classifier.encoder = None
            classifier.cpu()
    return setup


def tokenised_setup(corpus: Corpus, model: Model) -> TrainingSetup:
    """With all the checks that the encoder suits the corpus, but with nothing frozen yet."""
    architecture = find_architecture(model.architecture)
    if model.frozen and architecture.annotator_tokens:
        raise UserError(f"{architecture.name} works inside the encoder, so model.frozen must be false.")
    if model.frozen_layers and architecture.annotator_tokens:
        raise UserError(f"{architecture.name} works inside the encoder, so take out model.frozen_layers.")
    tokenizer, length_limit = load_tokenizer(model.encoder)
    encoder = load_encoder(model.encoder)
    snapshot = take_snapshot(model.encoder, tokenizer, encoder)
    embeddings = len(vocabulary.word_table(encoder).weight)
    require_embeddings(tokenizer, embeddings)
    _require_context_is_read(corpus, encoder)
    corpus = _note_unknown_tokens(corpus, tokenizer)

    config = make_config(architecture, corpus, tokenizer, embeddings, min(model.max_length, length_limit))
    splits = dict(corpus.splits)
    if corpus.adaptation is not None and len(corpus.adaptation.rows):
        splits["adaptation"] = corpus.adaptation
    inputs = {name: tokenise(tokenizer, config, split.rows) for name, split in splits.items()}
    if model.frozen_layers:
        tokens = sum(len(tokenised.sequences.ids) for tokenised in inputs.values())
        frozen_layers.require_freezable(encoder, model.frozen_layers, tokens)
    used_ids = torch.cat([tokenised.sequences.ids.unique() for tokenised in inputs.values()])
    token_ids = vocabulary.narrow(encoder, used_ids, config.new_tokens)
    key = _key(corpus, splits, inputs, encoder, config, model)

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # Each seed keeps those of the head's weights that are fixed.
        classifier = Classifier(encoder, config)
    adaptation = inputs.pop("adaptation", None)
    return TrainingSetup(corpus, inputs, classifier, token_ids, key, snapshot, adaptation)


def _with_each_input(setup: TrainingSetup, change: Callable[[Inputs], Inputs]) -> TrainingSetup:
    inputs = {name: change(tokenised) for name, tokenised in setup.inputs.items()}
    return replace(setup, inputs=inputs, adaptation=setup.adaptation and change(setup.adaptation))


def _require_context_is_read(corpus: Corpus, encoder: PreTrainedModel) -> None:
    has_context = (corpus.splits["train"].rows["context"] != "").any()
    if has_context and not reads_ahead(encoder):
        raise UserError(
            "model.encoder is a decoder: it reads from left to right, and would never see the context, "
            "which follows the text. Set data.context to 0, or choose an encoder such as RoBERTa."
        )


def _note_unknown_tokens(corpus: Corpus, tokenizer: PreTrainedTokenizerBase) -> Corpus:
    unknown = unknown_share(tokenizer, corpus.splits["train"].rows["text"])
    if unknown < NOTABLE_UNKNOWN_SHARE:
        return corpus
    note = (
        f"{unknown:.0%} of the training texts' tokens are unknown to the encoder, which cannot tell them "
        "apart. Set model.encoder to one that knows this language, script or set of emoji."
    )
    return replace(corpus, notes=(*corpus.notes, note))


def _key(
    corpus: Corpus,
    splits: Mapping[str, Split],
    inputs: Mapping[str, Inputs],
    encoder: PreTrainedModel,
    config: ClassifierConfig,
    model: Model,
) -> str:
    """Stored sweeps and checkpoints are found by this, so for the same work it must never change."""
    arrays = [parameter.detach().numpy() for parameter in encoder.parameters()]
    for name, split in splits.items():
        arrays.append(pd.util.hash_pandas_object(split.rows[list(ROW_COLUMNS)]).to_numpy())
        arrays.append(inputs[name].sequences.ids.numpy())
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
    fingerprints = [split.fingerprint for split in splits.values()]
    # The configuration's other fields follow from these and from the rows.
    settings: dict[str, object] = {
        "architecture": config.architecture,
        "outputs": config.outputs,
        "max_length": config.max_length,
        "annotators": config.annotators,
        "prefixes": config.prefixes,
        "panel": config.panel,
    }
    if model.frozen_layers:
        settings["frozen_layers"] = model.frozen_layers
    return digest(checksums, fingerprints, corpus.task, corpus.labels, settings, model.frozen)
