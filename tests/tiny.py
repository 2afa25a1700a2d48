"""A tiny random encoder of each family, and a small synthetic corpus that it can learn."""

import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from transformers.utils import is_sentencepiece_available

from benchmarks.synthetic import random_texts, write_encoder
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import ROW_COLUMNS, Corpus, Split

WORDS = [f"w{index}" for index in range(60)]
CUES = ["bad", "plain", "good"]
SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 130}
FAMILIES = {
    "distilbert": {"hidden_dim": 64},
    "electra": {"intermediate_size": 64, "embedding_size": 16},
    "deberta": {"intermediate_size": 64, "relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "deberta-v2": {"intermediate_size": 64, "relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "modernbert": {"intermediate_size": 64, "local_attention": 8, "cls_token_id": 0, "sep_token_id": 2},
    "albert": {"intermediate_size": 64, "embedding_size": 16},
    "squeezebert": {"intermediate_size": 64, "embedding_size": 32},
}
XLNET_SIZE = {"d_model": 32, "n_layer": 2, "n_head": 2, "d_head": 16, "d_inner": 64}


def tiny_encoder(folder, family="bert", words=(*WORDS, *CUES, "unused"), **settings):
    """Writes it to `folder`. Keywords go to its config."""
    if family == "xlnet":  # It refuses a number of positions.
        return write_encoder(folder, family, words, **XLNET_SIZE | settings)
    usual = SIZE | FAMILIES.get(family, {"intermediate_size": 64})
    return write_encoder(folder, family, words, **usual | settings)


def keep_only_bin_weights(folder):
    """As microsoft/deberta-large is published."""
    safe = Path(folder, "model.safetensors")
    torch.save(load_file(safe), Path(folder, "pytorch_model.bin"))
    safe.unlink()


def keep_only_a_sentencepiece_tokenizer(folder):
    """As DeBERTa-v3 is published: spm.model, and no tokenizer.json."""
    if not is_sentencepiece_available():
        pytest.skip("sentencepiece is not installed")
    from sentencepiece import SentencePieceTrainer

    Path(folder, "tokenizer.json").unlink()
    Path(folder, "tokenizer_config.json").write_text(
        json.dumps({"do_lower_case": False, "vocab_type": "spm"})
    )
    ids = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    pieces = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    with Path(folder, "spm.model").open("wb") as file:
        SentencePieceTrainer.train(
            sentence_iterator=iter(ratings()["text"]),
            model_writer=file,
            vocab_size=60,
            hard_vocab_limit=False,
            num_threads=1,
            minloglevel=2,
            **ids,
            **pieces,
        )


def add_no_special_tokens(folder):
    """As GPT-2's tokenizer, which makes no token at all of an empty text."""
    file = Path(folder, "tokenizer.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"post_processor": None}))


@contextmanager
def lower_precision():
    """As a program that allows TF32 on a GPU, and bf16 on a CPU, for its own fp32 matrices."""
    gpu, cpu = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
    before = gpu.fp32_precision, cpu.fp32_precision
    gpu.fp32_precision, cpu.fp32_precision = "tf32", "bf16"
    try:
        yield gpu, cpu
    finally:
        gpu.fp32_precision, cpu.fp32_precision = before


def ratings(count=360, seed=0):
    """The last word gives the label, which annotators `a0` and `a1` shift up by one."""
    rng = np.random.default_rng(seed)
    cue, annotator = rng.integers(3, size=count), rng.integers(6, size=count)
    texts = [
        f"{text} {CUES[c]}" for text, c in zip(random_texts(WORDS, count, 9, 40, seed), cue, strict=True)
    ]
    labels = np.array(CUES)[np.minimum(cue + (annotator < 2), 2)]
    return pd.DataFrame({"text": texts, "annotator": [f"a{a}" for a in annotator], "label": labels})


def tiny_corpus(task="multi_class", sizes=(150, 60, 60)):
    splits = {}
    for seed, (name, size) in enumerate(zip(("train", "validation", "test"), sizes, strict=True)):
        table = ratings(size, seed)
        rows = table.assign(id=[f"{name}{i}" for i in range(size)], group=table["text"], context="")
        targets = (table["label"].to_numpy()[:, None] == np.array(CUES)).astype(np.float32)
        splits[name] = Split(rows[list(ROW_COLUMNS)], targets, name)
    return Corpus(task, tuple(CUES), splits)


def tiny_recipe(encoder, **settings):
    """Keyword `train_epochs=2` sets `train.epochs`."""
    recipe = Recipe.model_validate(
        {
            "data": {"path": "ratings.csv", "annotator": "annotator"},
            "model": {"encoder": encoder},
            "train": {"epochs": 3, "batch_size": 16, "learning_rate": 5e-3, "seeds": 2},
        }
    )
    return recipe.replace({key.replace("_", ".", 1): value for key, value in settings.items()})
