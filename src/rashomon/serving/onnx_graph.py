"""A whole classifier as one ONNX graph, from token ids and annotators to probabilities."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads this when it is imported.

import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from rashomon.models.classifier import Classifier
from rashomon.models.encoders.encoding import encode_rectangle
from rashomon.models.encoders.packing import disable_packing, is_packed, reads_token_types
from rashomon.models.tokens import Template
from rashomon.spec.errors import UserError

OPSET = 20  # The first with GELU as one operator.
# An ONNX file holds less than 2 GiB, so larger weights go into a second file, named as the first and `.data`.
MOST_BYTES_IN_ONE_FILE = 1.5 * 2**30


class WholeClassifier(nn.Module):
    """What `inference.predict_logits` does, with no branch or loop that depends on the inputs."""

    def __init__(self, classifier: Classifier, template: Template) -> None:
        super().__init__()
        assert classifier.encoder is not None
        self.encoder = classifier.encoder
        self.head = classifier.head
        self.config = classifier.config
        self.opening_length = len(template.opening)
        self.first_type = template.first_type
        self.prefixes = torch.tensor(self.config.prefixes, dtype=torch.long)  # (annotators, tokens)
        crowd = self.config.panel if self.config.asks_panel else range(len(self.config.ratings))
        self.crowd = torch.tensor(crowd, dtype=torch.long)  # Who answers for an unknown annotator.

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        pooling_mask: Tensor | None = None,
        annotator: Tensor | None = None,
    ) -> Tensor:
        """Probabilities (texts, outputs). `annotator` is (texts,), and the others are (texts, tokens)."""
        tokens = {"ids": input_ids, "is_real": attention_mask}
        tokens["is_pooled"] = attention_mask if pooling_mask is None else pooling_mask * attention_mask
        if token_type_ids is not None:
            tokens["types"] = token_type_ids

        if annotator is None:
            nobody = input_ids.new_zeros(input_ids.shape[0])
            return self._probabilities(self.head(self._vectors(**tokens), nobody))
        if any(self.config.prefixes):
            return self._ask_by_tokens(tokens, annotator)
        return self._ask_by_head(self._vectors(**tokens), annotator)

    def _vectors(
        self, ids: Tensor, is_real: Tensor, is_pooled: Tensor, types: Tensor | None = None
    ) -> Tensor:
        arguments = {} if types is None else {"token_type_ids": types}
        return encode_rectangle(self.encoder, ids, is_real > 0, is_pooled > 0, **arguments)

    def _ask_by_head(self, vectors: Tensor, annotator: Tensor) -> Tensor:
        is_unknown = annotator < 0
        own = self._probabilities(self.head(vectors, annotator.clamp(min=0)))

        # The first text is always asked about, because ONNX's operators differ over empty tensors.
        is_asked = is_unknown | (torch.arange(annotator.shape[0]) == 0)
        asked, latest_asked = _select(is_asked)
        averages = self._average(self.head(vectors[asked][:, None], self.crowd[None]))
        return torch.where(is_unknown[:, None], averages[latest_asked], own)

    def _ask_by_tokens(self, tokens: dict[str, Tensor], annotator: Tensor) -> Tensor:
        """Each text has a seat for each member of the panel. A known annotator takes only the first."""
        seats = len(self.crowd)
        is_unknown = annotator[:, None] < 0
        seated = torch.where(is_unknown, self.crowd, annotator[:, None]).flatten()  # (texts * seats,)
        taken, latest_taken = _select((is_unknown | (torch.arange(seats) == 0)).flatten())

        prefix = self.prefixes[seated[taken]]  # (taken, prefix's tokens)
        ones = torch.ones_like(prefix)
        inserted = {"ids": prefix, "is_real": ones, "is_pooled": ones, "types": ones * self.first_type}
        named = {}
        for name, of_texts in tokens.items():
            of_seats = of_texts[taken // seats]
            before, after = of_seats[:, : self.opening_length], of_seats[:, self.opening_length :]
            named[name] = torch.cat([before, inserted[name], after], dim=1)
        logits = self.head(self._vectors(**named), seated[taken])

        # An empty seat repeats the answer before it, so a known annotator's average is their own answer.
        return self._average(logits[latest_taken].unflatten(0, (-1, seats)))

    def _average(self, logits: Tensor) -> Tensor:
        """Probabilities (texts, outputs), from logits (texts, people, outputs)."""
        if self.config.averages_logits:
            return self._probabilities(logits.mean(dim=1))
        return self._probabilities(logits).mean(dim=1)

    def _probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.config.is_multi_label else logits.softmax(dim=-1)


def _select(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Where a mask that starts with True holds; and for each place, which of those is the last up to it."""
    places = mask.nonzero()[:, 0]
    # Models ask whether a batch is empty or single, which the exporter must know. The graph suits one too.
    torch._check(places.shape[0] > 1)
    return places, mask.long().cumsum(dim=0) - 1


def write_graph(classifier: Classifier, template: Template, has_context: bool, file: Path) -> None:
    """Write a graph in fp32 that has only the inputs which this classifier needs.

    Args:
        classifier: As `load_classifier` gives it. Its encoder is left unpacked.
        template: The special tokens of its tokenizer.
        has_context: Whether it was trained with `data.context`.
        file: Where to write.
    """
    whole = WholeClassifier(classifier, template).eval()
    if is_packed(whole.encoder):
        disable_packing(whole.encoder)

    names = ["input_ids", "attention_mask"]
    if template.second_type and reads_token_types(whole.encoder):
        names.append("token_type_ids")
    if has_context or classifier.config.text_parts > 1:
        names.append("pooling_mask")
    example = {name: torch.ones(3, 7, dtype=torch.long) for name in names}
    axes = {name: {0: "texts", 1: "tokens"} for name in names}
    if classifier.config.annotators:
        example["annotator"] = torch.tensor([0, -1, -1])
        axes["annotator"] = {0: "texts"}

    try:
        with _quietly(), torch.no_grad():
            program = torch.onnx.export(
                whole,
                kwargs=example,
                dynamic_shapes=axes,
                output_names=["probabilities"],
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(
            f"torch cannot turn this {classifier.config.architecture} model with a "
            f"{whole.encoder.config.model_type} encoder into ONNX ({cause}). Serve it through MLflow, or "
            "train it with another encoder."
        ) from None

    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Tracebacks, with the paths of the machine that exported it.
    weight_bytes = sum(weight.nbytes for weight in whole.parameters())
    program.save(file, external_data=weight_bytes > MOST_BYTES_IN_ONE_FILE)


def write_int8_graph(source: Path, file: Path) -> None:
    """Write the graph in `source` with 8-bit matrix products. Inputs are scaled anew for each batch."""
    with _quietly():
        quantize_dynamic(
            source,
            file,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            # Weights of seven bits, since with eight the sums overflow on processors without VNNI.
            reduce_range=True,
            use_external_data_format=source.with_name(f"{source.name}.data").exists(),
        )


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser warn of their own internals, which a user can do nothing about."""
    disabled_before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    # The quantiser calls `logging.warning`, which gives a root logger without handlers one that stays.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.removeHandler(placeholder)
        logging.disable(disabled_before)
