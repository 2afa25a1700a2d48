"""An exported folder, run by its own example, answers as the torch model that it was made from."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from tiny import add_no_special_tokens, ratings, tiny_corpus, tiny_encoder
from tokenizers import Tokenizer, processors

from rashomon.models.encoders import FAMILIES
from rashomon.models.storage import Description, save_classifier
from rashomon.serving import onnx_example, onnx_graph
from rashomon.serving.model import Predictor
from rashomon.serving.onnx_folder import exported_probabilities, write_int8_folder, write_onnx_folder
from rashomon.spec.cells import PART_SEPARATOR
from rashomon.spec.recipe import Model
from rashomon.spec.records import Split
from rashomon.training.setup import prepare

LABELS = ("a attained", "a constrained", "b attained", "b constrained")
MAX_LENGTH = 32


def with_berts_pairs(encoder):
    """A separator between the texts of a pair, and a token type for each."""
    file = Path(encoder, "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(str(file))
    file = Path(encoder, "tokenizer_config.json")
    names = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
    file.write_text(json.dumps(json.loads(file.read_text()) | names))


def store_classifier(folder, family, architecture, task, parts=1, context=0, averages_logits=False):
    """An untrained classifier whose answers depend strongly on the text and on the annotator."""
    encoder = tiny_encoder(folder / "pretrained", family)
    if parts > 1:
        with_berts_pairs(encoder)
    if family == "gpt2":
        add_no_special_tokens(encoder)
    corpus = tiny_corpus(task, sizes=(60, 6, 6))
    splits = {
        name: Split(split.rows, np.pad(split.targets, ((0, 0), (0, 1))), name)
        for name, split in corpus.splits.items()
    }
    corpus = replace(corpus, labels=LABELS, splits=splits, text_columns=tuple("xyz"[:parts]))
    setup = prepare(corpus, Model(encoder=encoder, architecture=architecture, max_length=MAX_LENGTH))

    generator = torch.Generator().manual_seed(0)
    weights = {
        name: weight.detach() + 0.2 * torch.randn(weight.shape, generator=generator)
        for name, weight in setup.pretrained.named_parameters()
    }
    config = replace(setup.pretrained.config, averages_logits=averages_logits)
    thresholds = [0.9, 1.1] if task == "attained_constrained" else [0.3, 0.45, 0.55, 0.7]
    data = {"path": ".", "context": context, "group": "document"}
    description = Description(config, list(LABELS), thresholds, "median", data)
    save_classifier(folder / "stored", description, encoder, setup.snapshot, setup.token_ids, weights)
    return folder / "stored"


def awkward_rows(parts=1, context=0):
    """Empty, overlong and special texts, by known, unknown and missing annotators."""
    texts = np.array(["", "w1 " * 50 + "w2", "w3 </s> w4", "w5 " * 14 + "w6", *ratings(20)["text"]])
    rng = np.random.default_rng(0)
    joined = map(PART_SEPARATOR.join, zip(*(np.roll(texts, part) for part in range(parts)), strict=True))
    people = rng.choice(["a0", "a3", "a5", "stranger", ""], len(texts))
    contexts = np.roll(texts, 5) if context else ""
    return pd.DataFrame({"text": list(joined), "context": contexts, "annotator": people})


def export(stored):
    folder = stored.with_name("onnx")
    folder.mkdir()
    write_onnx_folder(stored, folder)
    return folder


def require_same_answers(stored, folder, rows):
    predictor = Predictor(stored)
    expected = predictor.predict(rows).predictions
    assert expected.probabilities.std(axis=0).max() > 0.01
    exported = onnx_example.Classifier(folder, threads=1)

    together = exported_probabilities(exported, rows)
    np.testing.assert_allclose(together, expected.probabilities, atol=2e-5)
    assert exported.labels(together) == predictor.task.names(expected.decisions)
    alone = [exported_probabilities(exported, rows.iloc[[row]])[0] for row in range(len(rows))]
    np.testing.assert_allclose(alone, expected.probabilities, atol=2e-5)
    return [input.name for input in exported.session.get_inputs()][2:]


@pytest.mark.parametrize(
    ("family", "architecture", "task", "parts", "context", "further_inputs"),
    [
        ("modernbert", "baseline", "attained_constrained", 1, 1, ["pooling_mask"]),
        ("bert", "personal", "ordinal", 2, 0, ["token_type_ids", "pooling_mask", "annotator"]),
        ("bert", "user_id", "multi_class", 3, 1, ["token_type_ids", "pooling_mask", "annotator"]),
        ("roberta", "user_identifier", "multi_label", 1, 0, ["annotator"]),
        ("distilbert", "hubi_medium", "multi_label", 2, 0, ["pooling_mask", "annotator"]),
    ],
)
def test_every_architecture_and_kind_of_label_is_exported_whole(
    tmp_path, family, architecture, task, parts, context, further_inputs
):
    stored = store_classifier(tmp_path, family, architecture, task, parts, context)
    assert require_same_answers(stored, export(stored), awkward_rows(parts, context)) == further_inputs


def test_a_model_of_format_1_keeps_its_mean_logits_and_a_large_one_gets_a_second_file(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_graph, "MOST_BYTES_IN_ONE_FILE", 0)
    stored = store_classifier(tmp_path, "bert", "hubi_medium", "multi_class", averages_logits=True)
    folder = export(stored)
    rows = awkward_rows()
    require_same_answers(stored, folder, rows)

    write_int8_folder(folder, tmp_path / "int8")
    sizes = [(place / "model.onnx.data").stat().st_size for place in (folder, tmp_path / "int8")]
    assert sizes[1] < sizes[0] / 2
    int8 = exported_probabilities(onnx_example.Classifier(tmp_path / "int8", threads=1), rows)
    np.testing.assert_allclose(int8, Predictor(stored).predict(rows).predictions.probabilities, atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("family", [name for family in FAMILIES for name in family.model_types])
def test_every_named_encoder_is_exported(tmp_path, family):
    stored = store_classifier(tmp_path, family, "user_id", "multi_class")
    require_same_answers(stored, export(stored), awkward_rows())
