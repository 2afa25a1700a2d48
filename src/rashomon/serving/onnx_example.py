"""Label texts with the model in this file's folder. It needs neither Rashomon nor torch.

    pip install numpy onnxruntime tokenizers
    python example.py "Thank you, that is very kind." "Do it now."

A model of several text columns takes a list of parts for each text. Call `Classifier` from Python for that.
"""

import json
import os
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads this when it is imported.

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

TOKENS_AT_ONCE = 384
Texts = Sequence[str | Sequence[str]]


class Classifier:
    def __init__(self, folder: str | Path = Path(__file__).parent, threads: int = 0) -> None:
        """With `threads` at 0, ONNX Runtime uses every core."""
        self.settings = json.loads(Path(folder, "settings.json").read_bytes())
        self.numbers = {name: number for number, name in enumerate(self.settings["annotators"])}
        self.tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # A text that spells out "[SEP]" stays text.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(Path(folder, "model.onnx"), options)

    def probabilities(
        self, texts: Texts, annotators: Sequence[str] | None = None, contexts: Sequence[str] | None = None
    ) -> np.ndarray:
        """(texts, labels). An annotator who is missing or unknown gets the known ones' average."""
        if any(isinstance(given, str) for given in (texts, annotators, contexts)):
            raise TypeError("Give texts, annotators and contexts as lists, with an entry for each text.")
        blanks = [""] * len(texts)
        rows = list(zip(texts, blanks if contexts is None else contexts, strict=True))
        tokens = [self.tokens(text, context) for text, context in rows]
        names = blanks if annotators is None else annotators
        numbers = np.array([self.numbers.get(str(name), -1) for name, _ in zip(names, texts, strict=True)])

        result = np.zeros((len(texts), len(self.settings["labels"])), np.float32)
        waiting = np.argsort([-len(text) for text in tokens], kind="stable")  # Like lengths pad little.
        while len(waiting):
            longest = max(1, len(tokens[waiting[0]]))
            batch, waiting = np.split(waiting, [max(1, TOKENS_AT_ONCE // longest)])
            padded = np.zeros((4, len(batch), longest), np.int64)
            for place, row in enumerate(batch):
                padded[:, place, : len(tokens[row])] = tokens[row].T
            given = dict(
                zip(["input_ids", "attention_mask", "token_type_ids", "pooling_mask"], padded, strict=True)
            )
            given["annotator"] = numbers[batch].astype(np.int64)
            wanted = {input.name: given[input.name] for input in self.session.get_inputs()}
            (result[batch],) = self.session.run(None, wanted)
        return result

    def labels(self, probabilities: np.ndarray) -> list[Any]:
        """Each text's label, or its list of labels."""
        labels = np.array(self.settings["labels"])
        decision = self.settings["decision"]
        if decision == "likeliest":
            return labels[probabilities.argmax(axis=1)].tolist()
        if decision == "median":
            return labels[(probabilities.cumsum(axis=1) >= 0.5).argmax(axis=1)].tolist()
        if decision == "thresholds":
            return [labels[row >= self.settings["thresholds"]].tolist() for row in probabilities]
        # Labels come in pairs. A pair's sum must reach its threshold, and then the likelier of them is given.
        pairs = probabilities.reshape(len(probabilities), len(labels) // 2, 2)
        likelier = labels[np.arange(0, len(labels), 2) + pairs.argmax(axis=2)]
        is_present = pairs.sum(axis=2) >= self.settings["thresholds"]
        return [names[present].tolist() for names, present in zip(likelier, is_present, strict=True)]

    def tokens(self, text: str | Sequence[str], context: str) -> np.ndarray:
        """(tokens, 4): each token's id, a 1, its type, and whether it is pooled."""
        parts = [self._ids(part) for part in ([text] if isinstance(text, str) else text)]
        if len(parts) != self.settings["text_parts"]:
            raise ValueError(f"Give each text as a list of {self.settings['text_parts']} part(s).")
        opening, between, closing = (self.settings[key] for key in ("opening", "between", "closing"))
        first_type, second_type = self.settings["token_types"]

        # Each part may fill an equal share of the room, and passes on what it does not need to longer ones.
        room = self.settings["max_length"] - len(opening + between * (len(parts) - 1) + closing)
        for done, part in enumerate(sorted(parts, key=len)):
            del part[max(0, room) // (len(parts) - done) :]
            room -= len(part)
        context_ids = self._ids(context)[: max(0, room - len(closing))]

        tokens = [(id_, 1, first_type, 1) for id_ in opening]
        tokens += [(id_, 1, first_type, 0) for part in parts[:-1] for id_ in part + between]
        tokens += [(id_, 1, second_type, 1) for id_ in parts[-1] + closing]
        if context_ids:
            tokens += [(id_, 1, second_type, 0) for id_ in context_ids + closing]
        return np.array(tokens, np.int64).reshape(-1, 4)

    def _ids(self, text: str) -> list[int]:
        tidy = unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n")).strip()
        return self.tokenizer.encode(tidy, add_special_tokens=False).ids


if __name__ == "__main__":
    classifier = Classifier()
    for label in classifier.labels(classifier.probabilities(sys.argv[1:])):
        print(label)
