"""A trained classifier as a folder: `encoder/`, `head.safetensors` and `classifier.json`."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from rashomon.models.adaptation import LabelWeights
from rashomon.models.classifier import Classifier
from rashomon.models.config import ClassifierConfig
from rashomon.models.encoders import vocabulary
from rashomon.models.encoders.loading import load_encoder, load_tokenizer
from rashomon.models.encoders.snapshots import Snapshot, take_snapshot, tokenizer_files
from rashomon.spec.errors import require_format
from rashomon.spec.records import TaskKind
from rashomon.tasks.metric import DecisionRule

FORMAT = 2


@dataclass(frozen=True)
class Description:
    """What `classifier.json` says.

    The entry file of a model of format 1 reads `design`, `task`, `labels` and `thresholds` by these names.
    """

    design: ClassifierConfig
    labels: list[str]
    thresholds: list[float]
    decision: DecisionRule
    """The class that a model of ordinal labels answers with."""
    data: dict[str, Any]
    """The recipe's data section, which says how to read a file of inputs."""
    label_weights: LabelWeights | None = None
    """For fitting new annotators, if training favoured some labels."""
    adapted_thresholds: list[float] = field(default_factory=list)
    """For those new annotators, if they need others than `thresholds`."""

    @property
    def task(self) -> TaskKind:
        return self.design.task


def save_classifier(
    folder: Path,
    description: Description,
    pretrained: str,
    snapshot: Snapshot,
    token_ids: Tensor,
    weights: Mapping[str, Tensor],
) -> None:
    """Write a classifier that `load_classifier` reads.

    Args:
        folder: Where to write.
        description: All but the weights.
        pretrained: The encoder that training began with. It supplies whatever `weights` lacks.
        snapshot: What `pretrained` was at that time, and must still be.
        token_ids: The words whose embeddings were trained.
        weights: The whole head, and the encoder's trained weights, by their names in a `Classifier`.
    """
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
    (folder / "classifier.json").write_text(json.dumps(_to_json(description)))


def load_classifier(folder: Path) -> tuple[Classifier, PreTrainedTokenizerBase, Description]:
    """A classifier of this format or an earlier one, on the host."""
    description = _from_json(json.loads((folder / "classifier.json").read_bytes()))
    tokenizer, _ = load_tokenizer(str(folder / "encoder"))
    classifier = Classifier(load_encoder(str(folder / "encoder")), description.design)
    classifier.head.load_state_dict(load_file(folder / "head.safetensors"))
    return classifier, tokenizer, description


def _to_json(description: Description) -> dict[str, Any]:
    """The stored keys are written out, so that renaming a field cannot change them."""
    config = description.design
    weights = description.label_weights
    return {
        "format": FORMAT,
        "task": config.task,
        "labels": description.labels,
        "thresholds": description.thresholds,
        "adapted_thresholds": description.adapted_thresholds,
        "decision": description.decision,
        "data": description.data,
        "label_weights": {"given": weights.given, "withheld": weights.withheld} if weights else None,
        "design": {
            "architecture": config.architecture,
            "outputs": config.outputs,
            "max_length": config.max_length,
            "text_parts": config.text_parts,
            "annotators": config.annotators,
            "ratings": config.ratings,
            "prefixes": config.prefixes,
            "panel": config.panel,
            "averages_logits": config.averages_logits,
        },
    }


def _from_json(stored: dict[str, Any]) -> Description:
    require_format(stored["format"], FORMAT, "This model")
    if stored["format"] == 1:
        stored = _upgrade_format_1(stored)
    design = stored["design"]
    config = ClassifierConfig(
        architecture=design["architecture"],
        task=stored["task"],
        outputs=design["outputs"],
        max_length=design["max_length"],
        text_parts=design["text_parts"],
        annotators=design["annotators"],
        ratings=design["ratings"],
        prefixes=design["prefixes"],
        panel=design["panel"],
        averages_logits=design["averages_logits"],
    )
    weights = stored.get("label_weights")
    return Description(
        design=config,
        labels=stored["labels"],
        thresholds=stored["thresholds"],
        decision=stored["decision"],
        data=stored["data"],
        label_weights=LabelWeights(weights["given"], weights["withheld"]) if weights else None,
        adapted_thresholds=stored.get("adapted_thresholds", []),
    )


def _upgrade_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    design = stored["design"] | {"text_parts": 1, "ratings": [], "averages_logits": True}
    return stored | {"decision": "likeliest", "design": design}
