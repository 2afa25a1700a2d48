"""Random encoders and synthetic texts, so that benchmarks and tests need no network."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

SPECIAL = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}


def write_encoder(folder: Path, model_type: str, words: Sequence[str], **settings: object) -> str:
    """An encoder with random weights and a tokenizer that knows `words`."""
    vocabulary = {word: index for index, word in enumerate([*SPECIAL.values(), *words])}
    backend = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.TemplateProcessing("<s> $A </s>", None, [("<s>", 0), ("</s>", 2)])
    PreTrainedTokenizerFast(tokenizer_object=backend, **SPECIAL).save_pretrained(folder)
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    config = AutoConfig.for_model(model_type, vocab_size=len(vocabulary), **ids, **settings)
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def random_texts(words: Sequence[str], count: int, mean_tokens: float, most: int, seed: int = 0) -> list[str]:
    """Log-normal lengths, as real texts have. Both figures count the two special tokens."""
    rng, pool = np.random.default_rng(seed), np.array(words)
    lengths = rng.lognormal(np.log(mean_tokens) - 0.5**2 / 2, 0.5, count).round().clip(3, most).astype(int)
    return [" ".join(pool[rng.integers(len(pool), size=length - 2)]) for length in lengths]
