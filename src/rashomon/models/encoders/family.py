"""What Rashomon must know about a kind of encoder, beyond what transformers says of it."""

from dataclasses import dataclass
from typing import cast

from transformers import PreTrainedConfig, PreTrainedModel

ATTRIBUTE = "rashomon_family"
"""Where a loaded encoder holds its family."""


@dataclass(frozen=True)
class Family:
    """Encoders that are built alike. The defaults pad each batch and train in bf16 where that is fast.

    A family decides how fast text vectors are computed, and never what they are. So a served model gives
    the same answers in a process where its family was not registered.
    """

    model_types: tuple[str, ...]
    """The values of `model_type` in the members' config.json."""
    packs: bool = False
    """Whether a batch may be one row without padding, which CUDA graphs also need. The model must take
    `position_ids`, mix tokens only through transformers' `AttentionInterface`, and add no position bias to
    its attention scores."""
    has_bert_layers: bool = False
    """Whether each layer is exactly BERT's, so that a CPU may predict with `fused_layers`."""
    positions_follow_padding_id: bool = False
    """Whether the first token has the position `pad_token_id + 1`, as in fairseq's models, and not 0."""
    overflows_in_bf16: bool = False
    """Whether training must keep to fp32, or to TF32 on a GPU."""
    takes_float_mask: bool = False
    """Whether the attention mask must be of floats, and not of integers, for the export to ONNX to work."""

    def first_position(self, config: PreTrainedConfig) -> int:
        """The position id of a text's first token."""
        if self.positions_follow_padding_id:
            return config.pad_token_id + 1
        return 0


def family_of(encoder: PreTrainedModel) -> Family:
    """The family that `load_encoder` found. It travels with the encoder, so a worker needs no registry."""
    return cast(Family, getattr(encoder, ATTRIBUTE))
