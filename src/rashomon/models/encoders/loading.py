"""Loading a Hugging Face encoder and its tokenizer, and refusing those that cannot work.

No code that comes with an encoder is ever run: neither its own Python files nor anything in a pickle.
Nor are the kernels that transformers can fetch from the Hub.
"""

import os
import pickle
import sys

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from torch import nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import is_protobuf_available, is_sentencepiece_available

from rashomon.models.encoders import TESTED_FAMILIES, family, find_family
from rashomon.models.encoders.packing import enable_packing, encode_packed, is_packed
from rashomon.models.encoders.vocabulary import word_table
from rashomon.models.tokens import Sequences
from rashomon.spec.errors import UserError

# On a machine with a GPU, these fetch a kernel as they are built, whatever `use_kernels` says.
MODEL_TYPES_WITH_HUB_KERNELS = ("mra", "rwkv", "yoso")


def load_tokenizer(name: str) -> tuple[PreTrainedTokenizerBase, int]:
    """The tokenizer, and the most tokens that the encoder can read at once.

    Args:
        name: A Hub id or a folder.
    """
    # transformers would warn of every long text, and of every pretraining head that is left out.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        # With split_special_tokens, a text that spells out "[SEP]" or "<pad>" stays text.
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, split_special_tokens=True)
    except (OSError, ValueError, ImportError) as error:
        raise _unloadable_tokenizer(name, error) from None

    # Given no files, transformers makes a tokenizer that turns every word into the unknown token.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(
            f"The encoder {name!r} has no tokenizer files. Save its tokenizer in the same folder."
        )
    if config.is_encoder_decoder:
        raise UserError(f"{name!r} is an encoder-decoder. Set model.encoder to an encoder, such as RoBERTa.")
    return tokenizer, _most_tokens(tokenizer, config)


def _most_tokens(tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> int:
    limits = [tokenizer.model_max_length]
    positions = getattr(config, "max_position_embeddings", None)
    if positions:
        limits.append(positions - find_family(config).first_position(config))
    real_limits = [limit for limit in limits if limit > 0]  # A model with no limit may give -1.
    return int(min(real_limits, default=sys.maxsize))


def load_encoder(name: str) -> PreTrainedModel:
    """The pretrained encoder in fp32 on the CPU, ready for `encoding.encode`.

    Args:
        name: A Hub id or a folder. Its safetensors weights are read, or its .bin weights if it has no others.
    """
    encoder = _read_weights(name)
    if hasattr(encoder, "pooler"):
        # Texts are mean-pooled, so the pooler is of no use. Not None, which SqueezeBERT would try to call.
        encoder.pooler = nn.Identity()
    if (encoder.config.pad_token_id or 0) >= len(word_table(encoder).weight):
        encoder.config.pad_token_id = None  # It was added with no embedding. Any other token can pad.
    for weight in encoder.parameters():
        # A weight that is mapped from its file would change with the file.
        weight.data = weight.data.clone(memory_format=torch.contiguous_format)

    found = find_family(encoder.config)
    setattr(encoder, family.ATTRIBUTE, found)
    # Even a BERT may be configured as a decoder, and packed attention has no causal mask.
    if not found.packs or getattr(encoder.config, "is_decoder", False):
        return encoder
    if found in TESTED_FAMILIES:
        enable_packing(encoder)
    else:
        _enable_checked_packing(encoder)
    return encoder


@torch.no_grad()
def _enable_checked_packing(encoder: PreTrainedModel) -> None:
    """Packing must not change the vectors: a served model knows no family from outside, and so pads."""
    lengths = torch.tensor([5, 11])
    ids = torch.arange(4, 20)  # Two texts, end to end. Any tokens will do.
    alone = [encoder(input_ids=text[None]).last_hidden_state[0] for text in ids.split(lengths.tolist())]
    expected = torch.stack([hidden.mean(dim=0) for hidden in alone])  # (2, hidden)

    enable_packing(encoder)
    sequences = Sequences(
        ids=ids,
        starts=lengths.cumsum(0) - lengths,
        lengths=lengths,
        focus=lengths,
        pooled=torch.ones_like(ids, dtype=torch.bool),
    )
    with_filler = np.append(lengths.numpy(), 0)
    packed = encode_packed(encoder, sequences, torch.arange(2), len(ids), int(lengths.max()), with_filler)
    if not is_packed(encoder) or not torch.allclose(packed, expected, rtol=1e-3, atol=1e-4):
        raise UserError(
            f"The model type {encoder.config.model_type!r} gives other vectors when its texts are packed. "
            "Check its family's positions_follow_padding_id, or register the family with packs=False."
        )


def _read_weights(name: str) -> PreTrainedModel:
    # On finding only .bin weights, transformers would ask a service on the Hub to convert them, and to open
    # a pull request on the model's repository.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")
    try:
        _refuse_hub_kernels(name, AutoConfig.from_pretrained(name, trust_remote_code=False))
        encoder, report = AutoModel.from_pretrained(
            name,
            dtype=torch.float32,  # Or a half-precision checkpoint would stay so.
            trust_remote_code=False,
            # On a GPU, transformers would swap GELU and other layers for kernels that it downloads and runs.
            use_kernels=False,
            attn_implementation=None,  # Its own default. A config.json may name such a kernel here too.
            experts_implementation=None,  # Likewise, for a mixture of experts.
            weights_only=True,  # A .bin file is a pickle. This lets it hold tensors, and nothing that runs.
            output_loading_info=True,
        )
    except (pickle.UnpicklingError, EOFError):
        raise UserError(
            f"The .bin weights of the encoder {name!r} are damaged, or hold objects other than tensors. "
            "Those could run code, so they are not loaded. Download the file again, or save the encoder "
            "with save_pretrained, which writes safetensors."
        ) from None
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise _unloadable(name, error) from None

    # transformers fills a missing weight with random numbers.
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    if missing:
        raise UserError(f"The encoder {name!r} lacks {len(missing)} of its weights, such as {missing[0]}.")
    return encoder


def _refuse_hub_kernels(name: str, config: PreTrainedConfig) -> None:
    """Refuse the encoders for which transformers has no switch that keeps it from fetching kernels."""
    parts = config, config.get_text_config(decoder=True)
    if any(getattr(part, "quantization_config", None) for part in parts):
        raise UserError(
            f"The encoder {name!r} is quantised: its config.json has a quantization_config. Such weights "
            "cannot be fine-tuned, and loading them may download code. Set model.encoder to the model that "
            "it was made from."
        )
    if config.model_type in MODEL_TYPES_WITH_HUB_KERNELS and torch.cuda.is_available():
        raise UserError(
            f"On a machine with a GPU, transformers would download a kernel for the encoder {name!r} "
            f"({config.model_type}) and run it. Set model.encoder to another, such as RoBERTa."
        )


def _unloadable_tokenizer(name: str, error: Exception) -> UserError:
    # When transformers cannot read a SentencePiece file, it tries it as tiktoken's, and reports only that.
    if "tiktoken" not in str(error):
        return _unloadable(name, error)
    if not (is_sentencepiece_available() and is_protobuf_available()):
        return UserError(
            f"The tokenizer of the encoder {name!r} is a SentencePiece file. To read it, run "
            "`pip install sentencepiece protobuf`."
        )
    return UserError(
        f"The tokenizer of the encoder {name!r} has a .model file that SentencePiece cannot read. Download "
        "it again, or put the encoder's tokenizer.json beside it."
    )


def _unloadable(name: str, error: Exception) -> UserError:
    cause = str(error).strip().partition("\n")[0]
    return UserError(
        f"Cannot load the encoder {name!r}. model.encoder must be a Hub id or a folder, with whole "
        f"safetensors or .bin weights and no custom code. ({cause})"
    )


def require_embeddings(tokenizer: PreTrainedTokenizerBase, embeddings: int) -> None:
    """Refuse a tokenizer that can give an id for which the encoder has no embedding.

    Args:
        tokenizer: The encoder's tokenizer, to which its author may have added tokens.
        embeddings: How many rows the encoder's word embeddings have.
    """
    if len(tokenizer) <= embeddings:
        return
    # A special token that no input gets, such as a padding token added to GPT-2, does no harm.
    special_ids_in_use = {*tokenizer("a").input_ids, tokenizer.unk_token_id}
    never_given = set(tokenizer.all_special_ids) - special_ids_in_use
    highest_id = max(set(tokenizer.get_vocab().values()) - never_given)
    if highest_id >= embeddings:
        raise UserError(
            f"The tokenizer of model.encoder has {len(tokenizer):,} tokens, and the encoder has embeddings "
            f"for {embeddings:,}. Call resize_token_embeddings(len(tokenizer)) on it and save it again."
        )


@torch.no_grad()
def reads_ahead(encoder: PreTrainedModel) -> bool:
    """Whether later tokens affect earlier ones. It is tried, since many decoders' configs do not say."""
    if is_packed(encoder):
        return True
    ids = torch.arange(4, 12)[None]  # (1, 8): any tokens will do.
    other_ending = ids.clone()
    other_ending[:, 1:] += 1
    first_token = encoder(input_ids=ids).last_hidden_state[0, 0]  # (hidden,)
    first_token_then = encoder(input_ids=other_ending).last_hidden_state[0, 0]
    return not torch.allclose(first_token, first_token_then, rtol=0, atol=1e-6)
