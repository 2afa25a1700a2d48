"""A stored classifier as a folder that ONNX Runtime and `tokenizers` can run. docs/export.md describes it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerBase

from rashomon.models.storage import Description, load_classifier
from rashomon.models.tokens import Template, find_template
from rashomon.serving import onnx_example
from rashomon.serving.onnx_graph import write_graph, write_int8_graph
from rashomon.spec.cells import split_parts
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError

FORMAT = 1
GRAPH = "model.onnx"
FILES = (GRAPH, f"{GRAPH}.data", "tokenizer.json", "settings.json", "example.py")
DECISIONS = {"multi_class": "likeliest", "multi_label": "thresholds", "attained_constrained": "pairs"}
"""How the example turns probabilities into labels. A model of ordinal labels stores its own way."""


def write_onnx_folder(stored: Path, folder: Path) -> None:
    """Write `FILES`, in fp32. Only a large model has `model.onnx.data`.

    Args:
        stored: The folder that `save_classifier` wrote.
        folder: An empty folder.
    """
    classifier, tokenizer, description = load_classifier(stored)
    config = description.design
    template = find_template(tokenizer, is_pair=config.text_parts > 1)
    annotator_tokens = len(config.prefixes[0]) if config.prefixes else 0  # The graph inserts them.
    max_length = config.max_length - annotator_tokens

    _write_tokenizer(tokenizer, max_length, folder / "tokenizer.json")
    _write_settings(description, template, max_length, folder / "settings.json")
    shutil.copyfile(onnx_example.__file__, folder / "example.py")
    has_context = Data.model_validate(description.data).context > 0
    write_graph(classifier, template, has_context, folder / GRAPH)


def write_int8_folder(source: Path, folder: Path) -> None:
    """Fill an empty folder with the 8-bit form of what `write_onnx_folder` wrote into `source`."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(f"{GRAPH}*"), dirs_exist_ok=True)
    write_int8_graph(source / GRAPH, folder / GRAPH)


def exported_probabilities(exported: onnx_example.Classifier, rows: pd.DataFrame) -> np.ndarray:
    """(rows, outputs), for a table with the columns `text`, `context` and `annotator`."""
    texts: onnx_example.Texts = rows["text"].tolist()
    parts = exported.settings["text_parts"]
    if parts > 1:
        texts = [split_parts(text) if text else [""] * parts for text in rows["text"]]
    return exported.probabilities(texts, rows["annotator"].tolist(), rows["context"].tolist())


def _write_tokenizer(tokenizer: PreTrainedTokenizerBase, max_length: int, file: Path) -> None:
    if not tokenizer.is_fast:
        raise UserError(
            f"This model's tokenizer ({type(tokenizer).__name__}) runs only in transformers and has no "
            "tokenizer.json, so it cannot be exported. Serve it through MLflow, or train it with another "
            "encoder."
        )
    # Not the encoder's own file, which transformers may amend, and which may set another length.
    standalone = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    standalone.no_padding()
    standalone.enable_truncation(max_length)
    standalone.save(str(file))


def _write_settings(description: Description, template: Template, max_length: int, file: Path) -> None:
    config = description.design
    settings = {
        "format": FORMAT,
        "labels": description.labels,
        "decision": DECISIONS.get(config.task, description.decision),
        "thresholds": description.thresholds if config.is_multi_label else [],
        "text_parts": config.text_parts,
        "max_length": max_length,
        "opening": template.opening,
        "between": template.between,
        "closing": template.closing,
        "token_types": [template.first_type, template.second_type],
        "annotators": config.annotators,
    }
    file.write_text(json.dumps(settings, indent=1, ensure_ascii=False), encoding="utf-8")
