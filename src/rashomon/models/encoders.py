"""Loading a Hugging Face encoder and its tokenizer, with no pickles and no remote code."""

import torch
import transformers
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from rashomon.models.packing import enable_packing, first_position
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
    positions = getattr(config, "max_position_embeddings", tokenizer.model_max_length)
    return tokenizer, int(min(tokenizer.model_max_length, positions - first_position(config)))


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
    enable_packing(encoder)
    return encoder


def _unloadable(name: str, error: Exception) -> UserError:
    return UserError(
        f"Cannot load the encoder {name!r}. model.encoder must be a Hub id or a folder, with safetensors "
        f"weights and no custom code. ({str(error).splitlines()[0]})"
    )
