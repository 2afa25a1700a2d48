"""A trained classifier as a folder of JSON and safetensors files."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from rashomon.models.classifier import Classifier
from rashomon.models.config import ClassifierConfig
from rashomon.models.encoders import vocabulary
from rashomon.models.encoders.loading import load_encoder, load_tokenizer
from rashomon.models.encoders.snapshots import Snapshot, take_snapshot, tokenizer_files
from rashomon.spec.errors import require_format
from rashomon.spec.records import TaskKind

FORMAT = 1


@dataclass(frozen=True)
class Description:
    design: ClassifierConfig
    task: TaskKind
    labels: list[str]
    thresholds: list[float]
    data: dict[str, Any]
    """The recipe's data section, which says how to read a file of inputs."""


def save_classifier(
    folder: Path,
    description: Description,
    pretrained: str,
    snapshot: Snapshot,
    token_ids: Tensor,
    weights: Mapping[str, Tensor],
) -> None:
    """`weights` are those that were trained. The rest come from `pretrained`, if it is still `snapshot`."""
    tokenizer, _ = load_tokenizer(pretrained)
    encoder = load_encoder(pretrained)
    snapshot.require_same(take_snapshot(pretrained, tokenizer, encoder), pretrained)
    words = encoder.get_input_embeddings().weight
    for name, parameter in list(encoder.named_parameters("encoder")):
        if name in weights and parameter is words:
            vocabulary.widen(encoder, token_ids, weights[name], description.design.new_tokens)
        elif name in weights:
            parameter.data = weights[name]
    encoder.save_pretrained(folder / "encoder")
    # The original files, since some tokenizers do not survive being saved: BERTweet's loses its merges.
    for file in tokenizer_files(pretrained, tokenizer):
        shutil.copyfile(file, folder / "encoder" / file.name)
    head = {name.removeprefix("head."): value for name, value in weights.items() if name.startswith("head.")}
    save_file(head, folder / "head.safetensors")
    (folder / "classifier.json").write_text(json.dumps({"format": FORMAT, **asdict(description)}))


def load_classifier(folder: Path) -> tuple[Classifier, PreTrainedTokenizerBase, Description]:
    stored = json.loads((folder / "classifier.json").read_bytes())
    require_format(stored.pop("format"), FORMAT, "This model")
    description = Description(**stored | {"design": ClassifierConfig(**stored["design"])})
    tokenizer, _ = load_tokenizer(str(folder / "encoder"))
    classifier = Classifier(load_encoder(str(folder / "encoder")), description.design)
    classifier.head.load_state_dict(load_file(folder / "head.safetensors"))
    return classifier, tokenizer, description
