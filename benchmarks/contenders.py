"""Rashomon and transformers' Trainer behind the same two calls: time a step, and train several seeds.

Each call is a `Part`, and reads its workload from a folder.
"""

import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.parts import Result
from benchmarks.stopwatch import Stopwatch, now
from benchmarks.workloads import Workload
from rashomon.tasks import Answers, make_task

TUNED = {
    "optim": "adamw_torch_fused",
    "logging_nan_inf_filter": False,
    "accelerator_config": {"non_blocking": True},
}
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
    "bf16-graphs-buckets": {**GRAPHS, "pad": 96},
    # For a rehearsal: the model is traced as for graphs, but no kernel is built.
    "traced": {**TUNED, "bf16": True, "torch_compile_backend": "eager", "pad": "longest"},
}
EVALUATION_BATCH = 128
Datasets = dict[str, list[dict[str, Any]]]


def peak_gigabytes(seeds_at_once: int = 1) -> float | None:
    if not torch.cuda.is_available():
        return None
    return torch.cuda.max_memory_reserved() / 1e9 / seeds_at_once


def our_step(folder: Path, batches: int, seeds: int, wait_for_turn: Callable[[], None]) -> Result:
    """Milliseconds a step and seed in the second epoch."""
    from rashomon.training.schedule import plan_epoch
    from rashomon.training.setup import prepare
    from rashomon.training.steps.engine import Engine

    workload = Workload.load(folder).first_batches(batches)
    setup = prepare(workload.corpus, workload.recipe.model)
    plan = plan_epoch(setup, workload.recipe, np.arange(len(setup.targets)), 0, 0)
    wait_for_turn()  # The engine times steps itself, to choose how many seeds share the GPU.
    steps = Engine(setup, workload.recipe).steps(seeds)
    for seed, step in enumerate(steps):
        step.reset(seed)
    for _ in range(2):
        start = now()
        deque(zip_longest(*(step.run(plan) for step in steps)), 0)
        seconds = now() - start
    return {
        "ms": 1000 * seconds / len(plan.batches) / len(steps),
        "GB a seed": peak_gigabytes(len(steps)),
        "path": f"{steps[0].path}, {len(steps)} at once",
    }


def trainer_step(folder: Path, batches: int, setting: str, wait_for_turn: Callable[[], None]) -> Result:
    """Milliseconds a step in the last epoch, whose shapes the earlier ones have compiled and recorded."""
    from transformers import TrainerCallback

    # Graphs compile before their turn. Other settings wait at once, so that they hold little memory.
    compiling_epochs = 1 if "graphs" in setting else 0
    marks = []

    class Timer(TrainerCallback):
        def on_epoch_begin(self, *_: Any, **__: Any) -> None:
            if len(marks) == 2 * compiling_epochs:
                wait_for_turn()
            marks.append(now())

        def on_epoch_end(self, *_: Any, **__: Any) -> None:
            marks.append(now())

    workload = Workload.load(folder).first_batches(batches)
    epochs = compiling_epochs + 2
    trainer = _trainer(
        workload, _datasets(workload), setting, num_train_epochs=epochs, train_sampling_strategy="sequential"
    )
    trainer.add_callback(Timer())
    trainer.train()
    steps = trainer.state.global_step / epochs
    return {"ms": 1000 * (marks[-1] - marks[-2]) / steps, "GB a seed": peak_gigabytes()}


def our_seeds(folder: Path) -> Result:
    """With dynamics, checkpoints, validation in each epoch and fp32 predictions at the end."""
    from rashomon.training import loop
    from rashomon.training.checkpoints import Checkpoint
    from rashomon.training.setup import prepare
    from rashomon.training.steps.engine import Engine, EngineCache

    engines = EngineCache()
    watch = Stopwatch()
    phases = [
        (Engine, "steps", "self-check and sharing"),
        (loop._Fit, "__init__", "starting seeds"),
        (loop._Fit, "close_epoch", "validation"),
        (loop._Fit, "finish", "final predictions"),
        (Checkpoint, "save", "checkpoints"),
    ]
    if torch.cuda.is_available():
        from rashomon.training.steps.graph_step import GraphStep

        phases.append((GraphStep, "_capture", "capturing graphs"))
    with watch.phase("loading"):
        workload = Workload.load(folder)
        recipe = workload.recipe
        setup = prepare(workload.corpus, recipe.model)
    with ExitStack() as stack, watch.phase("steps"):
        for phase in phases:
            stack.enter_context(watch.watching(*phase))
        checkpoints = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rows = np.arange(len(setup.targets))
        records = loop.train_seeds(setup, recipe, rows, recipe.seed_numbers, checkpoints, engines=engines)
        scores = [r.evaluation.metrics["test/f1"] for _, r in records if isinstance(r, loop.Trained)]
    steps = engines.engine_for(setup, recipe).steps(len(scores))
    return {
        **_summary(scores),
        "GB a seed": peak_gigabytes(len(steps)),
        "path": f"{steps[0].path}, {len(steps)} at once",
        "phases": watch.seconds,
    }


def trainer_seeds(folder: Path, setting: str) -> Result:
    """Validation in each epoch and the best epoch's test predictions. No dynamics and no checkpoints.

    All seeds share one Trainer. A new one would compile the model again for each seed.
    """
    from torch._dynamo.utils import counters
    from transformers import Trainer

    watch = Stopwatch()
    with watch.phase("loading"):
        workload = Workload.load(folder)
        datasets = _datasets(workload)
        trainer = _trainer(workload, datasets, setting, eval_strategy="epoch")
    scores = []
    seconds = []
    with (
        watch.watching(Trainer, "train", "steps, with any compiling"),
        watch.watching(Trainer, "evaluate", "validation"),
        watch.watching(Trainer, "predict", "final predictions"),
        watch.phase("starting seeds"),
    ):
        for seed in workload.recipe.seed_numbers:
            start = now()
            scores.append(_trainer_test_score(trainer, workload, datasets, seed))
            seconds.append(now() - start)
            print(f"Seed {seed} took {seconds[-1]:.1f} s.", flush=True)
    return {
        **_summary(scores),
        "GB a seed": peak_gigabytes(),
        "phases": watch.seconds,
        "s of each seed": seconds,
        # These show whether later seeds reused the first one's graphs, and whether the caches were warm.
        "compiler": {name: counters[name] for name in ("stats", "aot_autograd", "inductor")},
    }


def _summary(scores: list[float]) -> Result:
    return {"seeds": len(scores), "test f1": np.mean(scores), "deviation": np.std(scores, ddof=1)}


def _trainer_test_score(trainer: Any, workload: Workload, datasets: Datasets, seed: int) -> float:
    from transformers import set_seed

    corpus = workload.corpus
    task = make_task(corpus.task, corpus.labels)
    best = {"f1": -1.0, "weights": None}

    def f1(split: str, logits: np.ndarray) -> float:
        return task.score(Answers(corpus.splits[split].targets, task.decide(task.probabilities(logits))))[
            "f1"
        ]

    def keep_best(evaluated: Any) -> dict[str, float]:
        score = f1("validation", evaluated.predictions)
        if score > best["f1"]:
            best.update(f1=score, weights={k: v.clone() for k, v in trainer.model.state_dict().items()})
        return {"f1": score}

    set_seed(seed)
    trainer.args.seed = seed
    trainer.model.load_state_dict(_pretrained(workload).state_dict())
    trainer.optimizer = None
    trainer.compute_metrics = keep_best
    trainer.train()
    trainer.model.load_state_dict(best["weights"])
    trainer.compute_metrics = None
    return f1("test", trainer.predict(datasets["test"]).predictions)


def _datasets(workload: Workload) -> Datasets:
    from transformers import AutoTokenizer

    model = workload.recipe.model
    tokenizer = AutoTokenizer.from_pretrained(model.encoder)
    datasets = {}
    for name, split in workload.corpus.splits.items():
        ids = tokenizer(split.rows["text"].tolist(), truncation=True, max_length=model.max_length)
        pairs = zip(ids["input_ids"], split.targets.argmax(axis=1).tolist(), strict=True)
        datasets[name] = [{"input_ids": tokens, "labels": label} for tokens, label in pairs]
    return datasets


def _collate(pad_id: int, multiple: int, rows: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """As `DataCollatorWithPadding`, but quicker, which counts where the host is what holds a step back."""
    lengths = np.array([len(row["input_ids"]) for row in rows])
    if len(rows) == EVALUATION_BATCH:  # Trainer evaluates uncompiled, so there it needs no fixed length.
        multiple = min(multiple, 32)
    real = np.arange(_round_up(lengths.max(), multiple)) < lengths[:, None]  # (rows, padded length)
    ids = np.full(real.shape, pad_id)
    ids[real] = np.concatenate([row["input_ids"] for row in rows])
    return {
        "input_ids": torch.from_numpy(ids),
        "attention_mask": torch.from_numpy(real).long(),
        "labels": torch.tensor([row["labels"] for row in rows]),
    }


def _round_up(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple


def _pretrained(workload: Workload) -> Any:
    from transformers import AutoModelForSequenceClassification

    return AutoModelForSequenceClassification.from_pretrained(
        workload.recipe.model.encoder,
        num_labels=len(workload.corpus.labels),
        dtype=torch.float32,
        problem_type="single_label_classification",  # Else the first step sets it, and the second recompiles.
    )


def _trainer(workload: Workload, datasets: Datasets, setting: str, **extra: Any) -> Any:
    import transformers as hf

    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    train = workload.recipe.train
    encoder = workload.recipe.model.encoder
    options = {"num_train_epochs": train.epochs, **TRAINERS[setting], **extra}
    pad = options.pop("pad", 1)
    if pad == "longest":
        pad = _round_up(max(len(row["input_ids"]) for rows in datasets.values() for row in rows), 8)
    if setting == "bf16":
        torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for each shape.
    if "graphs" in setting:
        # Each of the few lengths gets kernels of its own, which are cached whichever length comes first.
        torch._dynamo.config.automatic_dynamic_shapes = False
    arguments = hf.TrainingArguments(
        tempfile.gettempdir(),
        per_device_train_batch_size=train.batch_size,
        per_device_eval_batch_size=EVALUATION_BATCH,
        learning_rate=train.learning_rate,
        weight_decay=train.weight_decay,
        warmup_steps=train.warmup_ratio,
        use_cpu=not torch.cuda.is_available(),
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **options,
    )
    model = _pretrained(workload)
    if setting == "defaults":
        collator = hf.DataCollatorWithPadding(hf.AutoTokenizer.from_pretrained(encoder))
    else:
        collator = partial(_collate, model.config.pad_token_id, pad)
    trainer = hf.Trainer(model, arguments, collator, datasets["train"], datasets["validation"])
    trainer.remove_callback(hf.PrinterCallback)
    return trainer
