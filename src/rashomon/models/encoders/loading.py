"""Loading a Hugging Face encoder and its tokenizer, with no pickles and no remote code."""

import sys

import torch
import transformers
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from rashomon.models.encoders.packing import enable_packing, first_position, is_packed
from rashomon.spec.errors import UserError


def load_tokenizer(name: str) -> tuple[PreTrainedTokenizerBase, int]:
    """The tokenizer, and the most tokens that the encoder reads."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        # A text that spells out "[SEP]" or "<pad>" stays text.
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, split_special_tokens=True)
    except (OSError, ValueError) as error:
        raise _unloadable(name, error) from None
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(
            f"The encoder {name!r} has no tokenizer files. Save its tokenizer in the same folder."
        )
    if config.is_encoder_decoder:
        raise UserError(f"{name!r} is an encoder-decoder. Set model.encoder to an encoder, such as RoBERTa.")
    limits = [tokenizer.model_max_length]
    if positions := getattr(config, "max_position_embeddings", None):
        limits.append(positions - first_position(config))
    # XLNet, among others, says that it has no limit by giving -1.
    return tokenizer, int(min((limit for limit in limits if limit > 0), default=sys.maxsize))


def load_encoder(name: str) -> PreTrainedModel:
    try:
        encoder, report = AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
    except (OSError, ValueError, SafetensorError) as error:
        raise _unloadable(name, error) from None
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise UserError(f"The encoder {name!r} lacks {len(missing)} of its weights, such as {missing[0]}.")
    if hasattr(encoder, "pooler"):
        encoder.pooler = None  # Texts are mean-pooled.
    for weight in encoder.parameters():
        weight.data = weight.data.clone()  # A weight that is mapped from its file changes with the file.
    enable_packing(encoder)
    return encoder


def require_embeddings(tokenizer: PreTrainedTokenizerBase, embeddings: int) -> None:
    """Refuse a tokenizer that can give an id for which the encoder has no embedding."""
    if len(tokenizer) <= embeddings:
        return
    # A special token that no input gets, such as a padding token added to GPT-2, does no harm.
    never_given = set(tokenizer.all_special_ids) - {*tokenizer("a").input_ids, tokenizer.unk_token_id}
    if max(set(tokenizer.get_vocab().values()) - never_given) >= embeddings:
        raise UserError(
            f"The tokenizer of model.encoder has {len(tokenizer):,} tokens, and the encoder has embeddings "
            f"for {embeddings:,}. Call resize_token_embeddings(len(tokenizer)) on it and save it again."
        )


@torch.no_grad()
def reads_ahead(encoder: PreTrainedModel) -> bool:
    """Whether later tokens affect earlier ones. It is tried, since many decoders' configs do not say."""
    if is_packed(encoder):
        return True
    ids = torch.arange(4, 12)[None]  # (1, tokens)
    other_ending = torch.cat([ids[:, :1], ids[:, 1:] + 1], dim=1)
    first, second = (encoder(input_ids=given).last_hidden_state[0, 0] for given in (ids, other_ending))
    return not torch.allclose(first, second, rtol=0, atol=1e-6)


def _unloadable(name: str, error: Exception) -> UserError:
    return UserError(
        f"Cannot load the encoder {name!r}. model.encoder must be a Hub id or a folder, with safetensors "
        f"weights and no custom code. ({str(error).splitlines()[0]})"
    )
