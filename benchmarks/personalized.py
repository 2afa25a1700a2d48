"""Time all the seeds of a personalized model, in Rashomon or in transformers' Trainer.

python -m benchmarks.personalized experiments/politeness/recipe.yaml --set model.architecture=personal
python -m benchmarks.personalized experiments/politeness/recipe.yaml --set model.architecture=user_id \\
    --trainer grouped

After each seed it prints the scores, and the seconds since the process began. Both sides validate each
epoch, keep the best, score the test split, and log nothing. Trainer gets every help that needs no new
loop: fused AdamW, a fast collator, length-sorted evaluation, and one row for all the ratings that share
a sequence. With `model.frozen_layers`, it holds the same layers fixed. It still runs them at each step,
and for `user_id` the gradient must pass through them to the annotators' tokens.
"""

import argparse
import copy
import json
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
import torch
import transformers
from torch import Tensor, nn

from rashomon.data.corpus import load_corpus
from rashomon.models.architectures import find_architecture
from rashomon.models.config import ClassifierConfig, make_config
from rashomon.models.devices import best_device, has_fast_bf16
from rashomon.models.tokens import Inputs, tokenise
from rashomon.spec.recipe import Model, Recipe, load_recipe, parse_overrides
from rashomon.spec.records import Corpus
from rashomon.tasks import Answers, make_task
from rashomon.training.schedule import OFFSET_RATE, head_rate

TRAINERS: dict[str, dict[str, Any]] = {
    "padded": {},
    "grouped": {"train_sampling_strategy": "group_by_length"},
    "grouped-compiled": {"train_sampling_strategy": "group_by_length", "torch_compile": True},
}
EVALUATION_BATCH = 32
Scores = dict[str, float]
Row = dict[str, Any]


def our_seeds(recipe: Recipe, corpus: Corpus) -> Iterator[Scores]:
    from rashomon.training.loop import Trained, train_seeds
    from rashomon.training.setup import prepare

    setup = prepare(corpus, recipe.model)
    for _, record in train_seeds(setup, recipe, np.arange(len(setup.targets)), recipe.seed_numbers):
        if isinstance(record, Trained):
            yield {split: record.evaluation.metrics[f"{split}/f1"] for split in ("validation", "test")}


class PaddedClassifier(nn.Module):
    """transformers' own encoder under Rashomon's head."""

    def __init__(self, model: Model, config: ClassifierConfig) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(model.encoder, dtype=torch.float32)
        self.encoder.pooler = None
        self.encoder.resize_token_embeddings(self.encoder.config.vocab_size + config.new_tokens)
        if model.frozen_layers:
            self.encoder.embeddings.requires_grad_(config.new_tokens > 0)
            self.encoder.encoder.layer[: model.frozen_layers].requires_grad_(False)
        self.head = find_architecture(config.architecture).head(self.encoder.config.hidden_size, config)

    def forward(
        self, input_ids: Tensor, mask: Tensor, places: Tensor, annotators: Tensor, labels: Tensor
    ) -> dict[str, Tensor]:
        """`input_ids` and `mask` are (sequences, tokens), and the others (ratings,)."""
        hidden = self.encoder(input_ids=input_ids, attention_mask=mask).last_hidden_state
        vectors = (hidden * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        logits = self.head(vectors[places], annotators).float()
        loss = nn.functional.cross_entropy(logits, labels)
        if self.head.people is not None:
            loss = loss + self.head.people.penalty(annotators).mean()
        return {"loss": loss, "logits": logits}


def trainer_seeds(recipe: Recipe, corpus: Corpus, setting: str) -> Iterator[Scores]:
    transformers.logging.set_verbosity_error()
    tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.model.encoder)
    architecture = find_architecture(recipe.model.architecture)
    config = make_config(architecture, corpus, tokenizer, len(tokenizer), recipe.model.max_length)
    datasets = {
        name: _dataset(tokenise(tokenizer, config, split.rows), split.targets)
        for name, split in corpus.splits.items()
    }
    train = recipe.train
    ratings_a_row = len(corpus.splits["train"].rows) / len(datasets["train"])
    arguments = transformers.TrainingArguments(
        tempfile.gettempdir(),
        per_device_train_batch_size=round(train.batch_size / ratings_a_row),
        num_train_epochs=train.epochs,
        warmup_steps=train.warmup_ratio,
        bf16=train.precision == "auto" and has_fast_bf16(best_device()),
        use_cpu=not torch.cuda.is_available(),
        remove_unused_columns=False,
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **TRAINERS[setting],
    )
    model = PaddedClassifier(recipe.model, config)
    # All seeds share one Trainer, since a new one would compile the model again.
    trainer = transformers.Trainer(model, arguments, _collate, datasets["train"])
    trainer.remove_callback(transformers.PrinterCallback)
    for seed in recipe.seed_numbers:
        transformers.set_seed(seed)
        model.load_state_dict(PaddedClassifier(recipe.model, config).state_dict())
        best = BestEpoch(model, corpus, datasets["validation"])
        trainer.args.seed = seed
        trainer.optimizer = _optimizer(model, recipe)
        trainer.lr_scheduler = None
        trainer.add_callback(best)
        trainer.train()
        trainer.remove_callback(best)
        model.load_state_dict(best.weights)
        yield {"validation": best.f1, "test": _f1(model, corpus, datasets["test"])}


class BestEpoch(transformers.TrainerCallback):
    def __init__(self, model: PaddedClassifier, corpus: Corpus, validation: list[Row]) -> None:
        self.model = model
        self.corpus = corpus
        self.validation = validation
        self.f1 = -1.0
        self.weights: dict[str, Tensor] = {}

    def on_epoch_end(self, *_: Any, **__: Any) -> None:
        f1 = _f1(self.model, self.corpus, self.validation)
        if f1 > self.f1:
            self.f1 = f1
            self.weights = copy.deepcopy(self.model.state_dict())


def _dataset(inputs: Inputs, targets: np.ndarray) -> list[Row]:
    """A row for each sequence, with the annotators and the labels of its ratings."""
    assert len(inputs.row) == len(targets) and (inputs.annotator >= 0).all(), "an annotator is unknown"
    sequences = np.split(inputs.sequences.ids.numpy(), inputs.sequences.starts.numpy()[1:])
    rows: list[Row] = [{"input_ids": ids.tolist(), "annotators": [], "labels": []} for ids in sequences]
    for sequence, annotator, label in zip(inputs.sequence, inputs.annotator, targets.argmax(1), strict=True):
        rows[sequence]["annotators"].append(int(annotator))
        rows[sequence]["labels"].append(int(label))
    return rows


def _collate(rows: list[Row]) -> dict[str, Tensor]:
    lengths = np.array([len(row["input_ids"]) for row in rows])
    is_real = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(is_real.shape, dtype=np.int64)
    ids[is_real] = np.concatenate([row["input_ids"] for row in rows])
    return {
        "input_ids": torch.from_numpy(ids),
        "mask": torch.from_numpy(is_real).long(),
        "places": torch.tensor([place for place, row in enumerate(rows) for _ in row["labels"]]),
        "annotators": torch.tensor([annotator for row in rows for annotator in row["annotators"]]),
        "labels": torch.tensor([label for row in rows for label in row["labels"]]),
    }


def _optimizer(model: PaddedClassifier, recipe: Recipe) -> torch.optim.AdamW:
    """With the rates that Rashomon gives the encoder, the head and the annotators' offsets."""
    train = recipe.train
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in model.named_parameters():
        rate = head_rate(recipe) if name.startswith("head.") else train.learning_rate
        decay = train.weight_decay if parameter.ndim > 1 else 0.0
        if name.startswith("head.people."):
            rate = train.offset_learning_rate or OFFSET_RATE
            decay = 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    settings = [
        {"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()
    ]
    return torch.optim.AdamW(settings, fused=True)


@torch.no_grad()
def _f1(model: PaddedClassifier, corpus: Corpus, rows: list[Row]) -> float:
    model.eval()
    rows = sorted(rows, key=lambda row: len(row["input_ids"]))
    gold = []
    predicted = []
    for start in range(0, len(rows), EVALUATION_BATCH):
        batch = _collate(rows[start : start + EVALUATION_BATCH])
        logits = model(**{name: tensor.to(model.encoder.device) for name, tensor in batch.items()})["logits"]
        gold += batch["labels"].tolist()
        predicted += logits.argmax(dim=1).tolist()
    one_hot = np.eye(len(corpus.labels))
    return make_task(corpus.task, corpus.labels).score(Answers(one_hot[gold], one_hot[predicted]))["f1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe")
    parser.add_argument("--trainer", choices=TRAINERS)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    recipe = load_recipe(options.recipe, parse_overrides(options.set))
    corpus = load_corpus(recipe.data)
    seeds = trainer_seeds(recipe, corpus, options.trainer) if options.trainer else our_seeds(recipe, corpus)
    for count, scores in enumerate(seeds, 1):
        seconds = time.time() - psutil.Process().create_time()
        times = {"seconds": round(seconds, 1), "cpu seconds": round(time.process_time(), 1)}
        print(json.dumps({"seeds": count, **times, **scores}), flush=True)


if __name__ == "__main__":
    main()
