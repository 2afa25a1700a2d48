"""Holding an encoder to the files that it had when a command first read it."""

import hashlib
import zlib
from dataclasses import dataclass
from pathlib import Path

from transformers import PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import SAFE_WEIGHTS_NAME, WEIGHTS_NAME
from transformers.utils.hub import cached_file, extract_commit_hash

from rashomon.models.encoders.loading import load_encoder, load_tokenizer
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import digest

# transformers reads these for any tokenizer, beside the vocabulary files that its class names.
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)


@dataclass(frozen=True)
class Snapshot:
    revision: str | None
    """The commit on the Hub. A folder of the user's has none."""
    configuration: str
    """A digest of config.json and the tokenizer's files."""
    weights: str
    """A digest of every pretrained weight, even of word embeddings that training never reads."""

    def require_same(self, now: "Snapshot", name: str) -> None:
        """Refuse to go on if the encoder called `name` is no longer what it was."""
        if now.weights != self.weights:
            changed = "weights"
        elif now.configuration != self.configuration:
            changed = "config.json or tokenizer"
        else:
            return
        raise UserError(
            f"The {changed} of the encoder {name!r} changed while this command ran. Put the earlier files "
            "back and run the same command to go on, or run it as it is to train on the new ones."
        )


def pin_encoder(name: str) -> str:
    """For a Hub id, the cache's folder of its present commit, which later commits leave as it is."""
    if Path(name).is_dir():
        return name
    # Loading downloads just the files that are needed. A large encoder takes seconds and gigabytes to load,
    # so that is skipped if the cache has this commit's weights. Of several shards, some may be missing.
    load_tokenizer(name)
    folder = _configuration_file(name).parent
    if not (folder / SAFE_WEIGHTS_NAME).is_file() and not (folder / WEIGHTS_NAME).is_file():
        load_encoder(name)
    return str(_configuration_file(name).parent)


def take_snapshot(name: str, tokenizer: PreTrainedTokenizerBase, encoder: PreTrainedModel) -> Snapshot:
    """The snapshot of a tokenizer and an encoder that have just been loaded from `name`."""
    configuration = _configuration_file(name)
    files = [configuration, *tokenizer_files(name, tokenizer)]
    contents = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    checksums = [zlib.crc32(weight.detach().contiguous().numpy().data) for weight in encoder.parameters()]
    return Snapshot(
        revision=extract_commit_hash(configuration.as_posix(), None),
        configuration=digest(contents),
        weights=digest(checksums),
    )


def tokenizer_files(name: str, tokenizer: PreTrainedTokenizerBase) -> list[Path]:
    """The files that the tokenizer was loaded from, which a saved model gets copies of."""
    folder = _configuration_file(name).parent
    names = {*TOKENIZER_FILES, *tokenizer.vocab_files_names.values()}
    return [folder / file for file in sorted(names) if (folder / file).is_file()]


def _configuration_file(name: str) -> Path:
    return Path(str(cached_file(name, "config.json", local_files_only=True)))
