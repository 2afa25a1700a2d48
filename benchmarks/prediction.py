"""Prediction on a CPU, beside ONNX Runtime and OpenVINO at their best. It needs the `benchmarks` extra.

python -m benchmarks.prediction DATA [--threads 2] [--texts 200] [--cpu-time] [--only WORKLOAD]...

DATA is a folder with politeness/wikipedia.csv, valueeval23/arguments-test.tsv and lewidi/CSC/CSC_dev.json.
Every contender goes from strings to probabilities with the same weights, once it is loaded.
"""

import argparse
import csv
import json
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

# Both runtimes report their use unless stopped. OpenVINO does so when its converter is imported.
# ruff: noqa: E402
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None

import numpy as np
import onnxruntime
import openvino
import pandas as pd
import torch
from onnxruntime.transformers.optimizer import optimize_model
from safetensors.torch import load_file
from tabulate import tabulate
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel

from rashomon.models.classifier import Classifier
from rashomon.models.config import ClassifierConfig
from rashomon.models.encoders.loading import load_encoder, load_tokenizer
from rashomon.models.encoders.snapshots import take_snapshot
from rashomon.models.storage import Description, save_classifier
from rashomon.serving import onnx_example
from rashomon.serving.model import ServedModel
from rashomon.serving.onnx_folder import write_int8_folder, write_onnx_folder
from rashomon.spec.records import CLASSIFIER

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LABELS = ["impolite", "neutral", "polite"]
MAX_LENGTH = 256
BATCH_SIZES = (1, 2, 4, 8, 16, 32)
SINGLE_TEXTS = 20
WORKLOADS = ("politeness", "valueeval", "csc", "one-text")

Contender = Callable[[list[str]], np.ndarray]
Clock = Callable[[], float]


def read_requests(data: Path, workload: str, count: int) -> list[list[str]]:
    """The texts of each call. They are distinct, since a repeated text would cost Rashomon nothing."""
    if workload == "valueeval":
        table = pd.read_csv(data / "valueeval23/arguments-test.tsv", sep="\t", quoting=csv.QUOTE_NONE)
        texts = table["Premise"] + " " + table["Stance"] + " " + table["Conclusion"]
    elif workload == "csc":
        items = json.loads((data / "lewidi/CSC/CSC_dev.json").read_bytes()).values()
        texts = pd.Series([" ".join(item["text"].values()) for item in items])
        count //= 2  # They are twice as long.
    else:
        texts = pd.read_csv(data / "politeness/wikipedia.csv")["text"]
    shuffled = texts.str.strip().drop_duplicates().sample(frac=1, random_state=1).tolist()
    if workload == "one-text":
        return [[text] for text in shuffled[:SINGLE_TEXTS]]
    return [shuffled[:count]]


def store_classifier(folder: Path) -> None:
    """The pretrained encoder under an untrained head, which is as fast as a trained one."""
    tokenizer, _ = load_tokenizer(ENCODER)
    encoder = load_encoder(ENCODER)
    config = ClassifierConfig("baseline", "multi_class", len(LABELS), MAX_LENGTH)
    torch.manual_seed(0)
    head = Classifier(encoder, config).head.state_dict(prefix="head.")
    description = Description(config, LABELS, [], "likeliest", {"path": "."})
    snapshot = take_snapshot(ENCODER, tokenizer, encoder)
    save_classifier(folder, description, ENCODER, snapshot, torch.empty(0), head)


def our_contenders(folder: Path, threads: int) -> dict[str, Contender]:
    served = ServedModel(folder)
    (folder / "fp32").mkdir()
    write_onnx_folder(folder / CLASSIFIER, folder / "fp32")
    write_int8_folder(folder / "fp32", folder / "int8")

    def predict(texts: list[str]) -> np.ndarray:
        rows = pd.DataFrame({"text": texts, "context": "", "annotator": ""})
        return served.predictor.predict(rows).predictions.probabilities

    return {
        "`predict`": predict,
        "The served model": lambda texts: served.predict(texts).iloc[:, 1:].to_numpy(),
        "`export --to onnx`": onnx_example.Classifier(folder / "fp32", threads).probabilities,
        "`export --to onnx-int8`": onnx_example.Classifier(folder / "int8", threads).probabilities,
    }


class PlainClassifier(torch.nn.Module):
    """The stored classifier, as someone would write it with transformers alone."""

    def __init__(self, stored: Path) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(stored / "encoder", attn_implementation="eager")
        self.output = torch.nn.Linear(self.encoder.config.hidden_size, len(LABELS))
        head = load_file(stored / "head.safetensors")
        self.output.load_state_dict({"weight": head["output.weight"], "bias": head["output.bias"]})

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        hidden = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        is_real = attention_mask[..., None].float()
        return self.output((hidden * is_real).sum(dim=1) / is_real.sum(dim=1)).softmax(dim=-1)


def peer_contenders(folder: Path, threads: int) -> dict[str, Callable[..., np.ndarray]]:
    """Each takes texts and a `batch_size`."""
    names = ["input_ids", "attention_mask"]
    plain = str(folder / "plain.onnx")
    with warnings.catch_warnings(action="ignore"):
        # torch's older exporter, because ONNX Runtime's optimiser finds attention only in its graphs.
        torch.onnx.export(
            PlainClassifier(folder / CLASSIFIER).eval(),
            tuple(torch.ones(2, 3, 7, dtype=torch.long)),
            plain,
            dynamo=False,
            input_names=names,
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in names},
            opset_version=17,
        )
    config = AutoConfig.from_pretrained(ENCODER)
    fused = optimize_model(plain, "bert", config.num_attention_heads, config.hidden_size, opt_level=0)
    assert fused.get_fused_operator_statistics()["Attention"] == config.num_hidden_layers
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(fused.model.SerializeToString(), options)

    # Left to itself, OpenVINO computes in bf16 where the processor has it.
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(plain, "CPU", settings)

    tokenizer = Tokenizer.from_file(str(folder / "fp32/tokenizer.json"))
    return {
        "ONNX Runtime": partial(in_sorted_batches, tokenizer, lambda batch: session.run(None, batch)[0]),
        "OpenVINO": partial(in_sorted_batches, tokenizer, lambda batch: compiled(batch)[0]),
    }


def in_sorted_batches(
    tokenizer: Tokenizer, run: Callable[[dict], np.ndarray], texts: list[str], batch_size: int
) -> np.ndarray:
    tokenised = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
    lengths = np.array([len(ids) for ids in tokenised])
    order = np.argsort(-lengths)
    probabilities = np.empty((len(texts), len(LABELS)), np.float32)
    for start in range(0, len(texts), batch_size):
        batch = order[start : start + batch_size]
        is_real = np.arange(lengths[batch].max()) < lengths[batch, None]
        ids = np.zeros(is_real.shape, np.int64)
        ids[is_real] = np.concatenate([tokenised[row] for row in batch])
        probabilities[batch] = run({"input_ids": ids, "attention_mask": is_real.astype(np.int64)})
    return probabilities


def seconds_a_call(contender: Contender, requests: Sequence[list[str]], clock: Clock) -> float:
    time.sleep(0.05)  # The previous contender's threads spin for a while before they sleep.
    start = clock()
    for texts in requests:
        contender(texts)
    return (clock() - start) / len(requests)


def fastest_batch_size(peer: Callable[..., np.ndarray], requests: Sequence[list[str]], clock: Clock) -> int:
    """Chosen on the very texts that are timed, which favours the peer."""
    if len(requests[0]) == 1:
        return 1
    return min(BATCH_SIZES, key=lambda size: seconds_a_call(partial(peer, batch_size=size), requests, clock))


def require_same_answers(contenders: Mapping[str, Contender], texts: list[str]) -> None:
    """This also warms each of them up."""
    expected = contenders["ONNX Runtime"](texts)
    for name, contender in contenders.items():
        tolerance = 0.05 if "int8" in name else 1e-4
        np.testing.assert_allclose(contender(texts), expected, atol=tolerance, err_msg=name)


def race(
    contenders: Mapping[str, Contender], requests: Sequence[list[str]], rounds: int, clock: Clock
) -> dict[str, list[float]]:
    """They take turns, so that a change in the machine's load reaches them all."""
    readings: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            readings[name].append(seconds_a_call(contender, requests, clock))
    return readings


def as_table(readings: Mapping[str, Sequence[float]]) -> str:
    peer = statistics.median(readings["ONNX Runtime"])
    rows = []
    for name, seconds in readings.items():
        median = statistics.median(seconds)
        spread = f"{1000 * min(seconds):,.1f} to {1000 * max(seconds):,.1f}"
        rows.append((name, f"{1000 * median:,.1f}", spread, f"{median / peer:.2f}"))
    headers = ("", "Median ms", "Range", "Times ONNX Runtime's")
    return tabulate(rows, headers, "github", disable_numparse=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--texts", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=WORKLOADS, action="append")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ["RAYON_NUM_THREADS"] = str(options.threads)  # The tokenizers'.
    torch.set_num_threads(options.threads)
    print(f"{torch.backends.cpu.get_cpu_capability()}, {options.threads} thread(s), {clock.__name__}")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        store_classifier(folder / CLASSIFIER)
        ours = our_contenders(folder, options.threads)
        peers = peer_contenders(folder, options.threads)
        for workload in options.only or WORKLOADS:
            requests = read_requests(options.data, workload, options.texts)
            sizes = {name: fastest_batch_size(peer, requests, clock) for name, peer in peers.items()}
            contenders = {name: partial(peers[name], batch_size=size) for name, size in sizes.items()} | ours
            require_same_answers(contenders, requests[0][:8])
            readings = race(contenders, requests, options.rounds, clock)
            print(f"\n{workload}: {len(requests[0]):,} text(s) a call; the peers' batch sizes are {sizes}")
            print(as_table(readings), flush=True)


if __name__ == "__main__":
    main()
