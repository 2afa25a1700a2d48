"""Rashomon and transformers' Trainer behind the same two calls: time a step, and train several seeds."""

import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from itertools import zip_longest
from typing import Any

import numpy as np
import torch

from rashomon.analysis.tasks import make_task
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Corpus

TUNED = {"optim": "adamw_torch_fused", "logging_nan_inf_filter": False}
GRAPHS = {**TUNED, "bf16": True, "torch_compile": True, "torch_compile_mode": "reduce-overhead"}
# `pad` rounds each batch's length up to a multiple; "longest" gives all batches one length. Grouping by
# length is left out, since it changes which examples share a batch.
TRAINERS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "fused": TUNED,
    "tf32": {**TUNED, "tf32": True},
    "bf16": {**TUNED, "bf16": True, "pad": 16},
    "bf16-compiled": {**TUNED, "bf16": True, "torch_compile": True, "pad": 16},
    "bf16-graphs-one-length": {**GRAPHS, "pad": "longest"},
    "bf16-graphs-buckets": {**GRAPHS, "pad": 64},
}
Turn = Callable[[], AbstractContextManager[Any]]


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_gigabytes() -> float | None:
    return torch.cuda.max_memory_reserved() / 1e9 if torch.cuda.is_available() else None


def our_step(recipe: Recipe, corpus: Corpus, seeds: int, turn: Turn) -> dict[str, Any]:
    """Milliseconds a step and seed in the second epoch."""
    from rashomon.training.engine import Engine
    from rashomon.training.schedule import plan_epoch
    from rashomon.training.setup import prepare

    setup = prepare(corpus, recipe.model)
    plan = plan_epoch(recipe, np.arange(len(setup.targets)), 0, 0)
    with turn():
        steps = Engine(setup, recipe).steps(seeds)
        for seed, step in enumerate(steps):
            step.reset(seed)
        for _ in range(2):
            start = now()
            deque(zip_longest(*(step.run(plan) for step in steps)), 0)
            seconds = now() - start
    peak = peak_gigabytes()
    return {
        "ms": 1000 * seconds / len(plan.batches) / len(steps),
        "GB a seed": peak and peak / len(steps),
        "path": f"{steps[0].path}, {len(steps)} at once",
    }


def trainer_step(recipe: Recipe, corpus: Corpus, setting: str, turn: Turn) -> dict[str, Any]:
    """Milliseconds a step in the last epoch, whose shapes the earlier ones have compiled and recorded."""
    from transformers import TrainerCallback

    marks, waiting = [], ExitStack()

    class Timer(TrainerCallback):
        def on_epoch_begin(self, *_: Any, **__: Any) -> None:
            if len(marks) == 2 * warm_epochs:
                waiting.enter_context(turn())
            marks.append(now())

        def on_epoch_end(self, *_: Any, **__: Any) -> None:
            marks.append(now())

    warm_epochs = 2 if "graphs" in setting else 1
    recipe = recipe.replace({"train.epochs": warm_epochs + 1})
    trainer = _trainer(
        recipe, _datasets(recipe, corpus), corpus, setting, 0, train_sampling_strategy="sequential"
    )
    trainer.add_callback(Timer())
    with waiting:
        trainer.train()
    steps = trainer.state.global_step / recipe.train.epochs
    return {"ms": 1000 * (marks[-1] - marks[-2]) / steps, "GB a seed": peak_gigabytes()}


def our_seeds(recipe: Recipe, corpus: Corpus) -> dict[str, Any]:
    """With dynamics, checkpoints, validation in each epoch and fp32 predictions at the end."""
    from pathlib import Path

    from rashomon.training.engine import engine_for
    from rashomon.training.loop import Trained, train_seeds
    from rashomon.training.setup import prepare

    setup = prepare(corpus, recipe.model)
    with tempfile.TemporaryDirectory() as folder:
        records = train_seeds(setup, recipe, np.arange(len(setup.targets)), recipe.seed_numbers, Path(folder))
        scores = [r.evaluation.metrics["test/f1"] for _, r in records if isinstance(r, Trained)]
    peak, steps = peak_gigabytes(), engine_for(setup, recipe).steps(len(scores))
    return {
        "test f1": scores,
        "GB a seed": peak and peak / len(steps),
        "path": f"{steps[0].path}, {len(steps)} at once",
    }


def trainer_seeds(recipe: Recipe, corpus: Corpus, setting: str) -> dict[str, Any]:
    """Validation in each epoch and the best epoch's test predictions. No dynamics and no checkpoints."""
    import gc

    datasets, scores = _datasets(recipe, corpus), []
    for seed in recipe.seed_numbers:
        scores.append(_trainer_test_score(recipe, datasets, corpus, setting, seed))
        gc.collect()
    return {"test f1": scores, "GB a seed": peak_gigabytes()}


def _trainer_test_score(recipe: Recipe, datasets: Any, corpus: Corpus, setting: str, seed: int) -> float:
    task, best = make_task(corpus.task, corpus.labels), {"f1": -1.0, "weights": None}

    def f1(split: str, logits: np.ndarray) -> float:
        return task.score(corpus.splits[split].targets, task.decide(task.probabilities(logits)))["f1"]

    def keep_best(evaluated: Any) -> dict[str, float]:
        if (score := f1("validation", evaluated.predictions)) > best["f1"]:
            best.update(f1=score, weights={k: v.to("cpu", copy=True) for k, v in model.state_dict().items()})
        return {"f1": score}

    trainer = _trainer(recipe, datasets, corpus, setting, seed, eval_strategy="epoch")
    model, trainer.compute_metrics = trainer.model, keep_best
    trainer.train()
    model.load_state_dict(best["weights"])
    trainer.compute_metrics = None
    return f1("test", trainer.predict(datasets["test"]).predictions)


def _datasets(recipe: Recipe, corpus: Corpus) -> dict[str, list[dict[str, Any]]]:
    from transformers import AutoTokenizer

    tokenizer, datasets = AutoTokenizer.from_pretrained(recipe.model.encoder), {}
    for name, split in corpus.splits.items():
        ids = tokenizer(split.rows["text"].tolist(), truncation=True, max_length=recipe.model.max_length)
        pairs = zip(ids["input_ids"], split.targets.argmax(axis=1).tolist(), strict=True)
        datasets[name] = [{"input_ids": tokens, "labels": label} for tokens, label in pairs]
    return datasets


def _trainer(recipe: Recipe, datasets: Any, corpus: Corpus, setting: str, seed: int, **extra: Any) -> Any:
    import transformers as hf

    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    hf.set_seed(seed)
    options = TRAINERS[setting] | extra
    pad = options.pop("pad", None)
    if pad == "longest":
        pad = -(-max(len(row["input_ids"]) for rows in datasets.values() for row in rows) // 8) * 8
    if setting == "bf16":
        torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for each shape.
    arguments = hf.TrainingArguments(
        tempfile.gettempdir(),
        per_device_train_batch_size=recipe.train.batch_size,
        per_device_eval_batch_size=128,
        num_train_epochs=recipe.train.epochs,
        learning_rate=recipe.train.learning_rate,
        weight_decay=recipe.train.weight_decay,
        warmup_steps=recipe.train.warmup_ratio,
        use_cpu=not torch.cuda.is_available(),
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        seed=seed,
        **options,
    )
    encoder = recipe.model.encoder
    model = hf.AutoModelForSequenceClassification.from_pretrained(
        encoder, num_labels=len(corpus.labels), dtype=torch.float32
    )
    collator = hf.DataCollatorWithPadding(hf.AutoTokenizer.from_pretrained(encoder), pad_to_multiple_of=pad)
    trainer = hf.Trainer(model, arguments, collator, datasets["train"], datasets["validation"])
    trainer.remove_callback(hf.PrinterCallback)
    return trainer
