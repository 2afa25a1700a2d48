from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from corpora import rated_by, shared_corpus
from tiny import WORDS, tiny_corpus, tiny_recipe

from benchmarks.synthetic import write_encoder
from rashomon.spec.errors import UserError
from rashomon.spec.records import Split
from rashomon.training import checkpoints
from rashomon.training.loop import Trained, train_seeds
from rashomon.training.schedule import plan_epoch
from rashomon.training.setup import prepare
from rashomon.training.steps import engine
from rashomon.training.steps.plain_step import PlainStep

ROWS = np.arange(150)


def train(recipe, seeds=(1,), task="multi_class", rows=ROWS):
    records = [
        record for _, record in train_seeds(prepare(tiny_corpus(task), recipe.model), recipe, rows, seeds)
    ]
    return [r for r in records if not isinstance(r, Trained)], [r for r in records if isinstance(r, Trained)]


@pytest.mark.skipif(torch.cuda.is_available(), reason="only a CPU repeats itself exactly")
@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_a_seed_gives_the_same_weights_after_any_other_seed_and_on_any_number_of_threads(encoder, precision):
    recipe, threads = (
        tiny_recipe(encoder, model_architecture="user_id", train_precision=precision),
        torch.get_num_threads(),
    )
    try:
        torch.set_num_threads(1)
        (alone,) = train(recipe, [2])[1]
        torch.set_num_threads(2)
        other, after = train(recipe, [1, 2])[1]
    finally:
        torch.set_num_threads(threads)
    assert all(torch.equal(alone.weights[name], after.weights[name]) for name in alone.weights)
    assert not torch.equal(alone.weights["head.output.weight"], other.weights["head.output.weight"])


def test_training_stops_early_and_keeps_the_best_epoch(encoder):
    epochs, (trained,) = train(
        tiny_recipe(encoder, train_epochs=40, train_patience=2, train_precision="fp32")
    )
    curve = [epoch.metrics["validation/f1"] for epoch in epochs]
    assert len(curve) == np.argmax(curve) + 3 < 40
    assert trained.evaluation.metrics["validation/f1"] == max(curve)


def test_the_schedule_is_transformers_linear_one(encoder):
    recipe, optimizer = tiny_recipe(encoder, train_warmup_ratio=0.2), torch.optim.SGD([torch.zeros(1)], 5e-3)
    setup = prepare(tiny_corpus(), recipe.model)
    schedule, expected = transformers.get_linear_schedule_with_warmup(optimizer, 6, 30), []
    for _ in range(30):
        expected.append(schedule.get_last_lr()[0])
        optimizer.step()
        schedule.step()
    np.testing.assert_allclose(
        np.concatenate([plan_epoch(setup, recipe, ROWS, 0, e).rates[:, 0] for e in range(3)]), expected
    )


@pytest.mark.parametrize("fixed", [True, False])
def test_the_data_order_varies_with_the_seed_unless_it_is_fixed(encoder, fixed):
    recipe = tiny_recipe(encoder, train_fixed_order=fixed)
    setup = prepare(tiny_corpus(), recipe.model)
    one, other = (plan_epoch(setup, recipe, ROWS, seed, 0) for seed in (1, 2))
    assert (one.batches == other.batches).all() == fixed
    assert sorted(one.batches.ravel()) == [-1] * 10 + list(ROWS)
    assert one.dropout_seed != other.dropout_seed


@pytest.mark.parametrize("loss", ["bce", "f1", "bce+f1"])
def test_every_multi_label_loss_learns(encoder, loss):
    recipe = tiny_recipe(encoder, train_loss=loss, train_epochs=12, model_architecture="user_id")
    epochs, (trained,) = train(recipe, task="multi_label", rows=np.concatenate([ROWS, ROWS[:30]]))
    assert trained.evaluation.metrics["test/f1"] > 0.65  # Predicting every label scores 0.5.
    assert epochs[0].dynamics.row.tolist() == ROWS.tolist()


@pytest.mark.skipif(torch.cuda.is_available(), reason="stands in for a GPU that runs out of memory")
@pytest.mark.parametrize("fits", [4, 64])
def test_running_out_of_memory_splits_the_batch_or_says_what_to_change(encoder, monkeypatch, fits):
    forward = PlainStep._forward

    def short_of_memory(step, *batch):
        if step.parts < fits:
            raise torch.OutOfMemoryError
        return forward(step, *batch)

    monkeypatch.setattr(PlainStep, "_forward", short_of_memory)
    if fits > 16:
        with pytest.raises(UserError, match=r"Lower model\.max_length"):
            train(tiny_recipe(encoder))
    else:
        epochs, (trained,) = train(tiny_recipe(encoder))
        assert (len(epochs), trained.path.endswith("4 parts")) == (3, True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine where graphs cannot work")
def test_graphs_that_do_not_work_give_way_to_the_plain_step(encoder, caplog):
    recipe = tiny_recipe(encoder)
    chooser = engine.Engine(prepare(tiny_corpus(), recipe.model), recipe)
    chooser.graphs = True
    assert [type(step) for step in chooser.steps(3)] == [PlainStep]
    assert "CUDA graphs do not work here" in caplog.text


def test_checkpoints_are_spaced_to_cost_under_five_percent_of_the_time(tmp_path, monkeypatch):
    now, saves = [0.0], []
    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: now[0])
    checkpoint = checkpoints.Checkpoint(tmp_path / "seed")
    monkeypatch.setattr(checkpoint, "save", lambda _: (saves.append(2.0), now.insert(0, now[0] + 2.0)))
    for _ in range(300):
        now[0] += 10.0
        checkpoint.save_if_due(checkpoints.SavedSeed([], torch.zeros(1), torch.zeros(1)))
    assert 0.03 < sum(saves) / now[0] < 0.05


def test_a_write_that_fails_midway_leaves_the_last_checkpoint_whole(encoder, tmp_path, monkeypatch):
    epochs, checkpoint = train(tiny_recipe(encoder))[0], checkpoints.Checkpoint(tmp_path / "1.safetensors")
    checkpoint.save(checkpoints.SavedSeed(epochs[:1], torch.ones(3, 2), torch.ones(2)))

    def half_write(_, path, __):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(checkpoints, "save_file", half_write)
    checkpoint.save(checkpoints.SavedSeed(epochs, torch.zeros(3, 2), torch.zeros(2)))
    assert (len(checkpoint.load().epochs), list(tmp_path.iterdir())) == (1, [checkpoint.path])


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_that_is_really_short_of_memory_still_trains_the_whole_batch(tmp_path):
    size = {"hidden_size": 256, "num_attention_heads": 4, "num_hidden_layers": 8, "intermediate_size": 4096}
    recipe = tiny_recipe(
        write_encoder(tmp_path, "bert", WORDS, **size), train_batch_size=2048, train_epochs=1
    )
    recipe = recipe.replace({"train.learning_rate": 1e-5})
    torch.cuda.set_per_process_memory_fraction(1.5e9 / torch.cuda.mem_get_info()[1])
    try:
        _, trained = train(recipe, [1, 2], rows=np.tile(ROWS, 30))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert [result.path.endswith("parts") for result in trained] == [True, True]


@pytest.mark.parametrize("task", ["multi_class", "ordinal", "multi_label"])
def test_personal_learns_its_annotators_and_then_new_ones_from_a_few_ratings(encoder, task):
    newcomers = {"kind": 1, "harsh": -1}
    corpus = shared_corpus(task)
    given = rated_by(newcomers, 20, seed=5)
    by_person = np.argsort(given.rows["annotator"].to_numpy(), kind="stable")
    given = Split(given.rows.iloc[by_person].reset_index(drop=True), given.targets[by_person], "given")
    corpus = replace(
        corpus, splits=corpus.splits | {"test": rated_by(newcomers, 40, seed=6)}, adaptation=given
    )
    recipe = tiny_recipe(encoder, model_architecture="personal", train_epochs=8, train_metric="f1")
    *_, (_, trained) = train_seeds(prepare(corpus, recipe.model), recipe, np.arange(540), [1])

    scores = trained.evaluation.metrics
    assert scores["validation/f1"] > 0.85  # Without knowing the annotator, two in three are right at best.
    assert scores["test_after_0/f1"] == scores["test/f1"] < 0.5
    assert scores["test_after_20/f1"] > scores["test/f1"] + 0.15
    assert trained.steps == 8 * 34


def test_a_seed_that_goes_on_from_a_checkpoint_counts_its_earlier_steps_and_time(
    encoder, tmp_path, monkeypatch
):
    monkeypatch.setattr(checkpoints, "SHARE_OF_TIME", 1e9)
    recipe = tiny_recipe(encoder)
    setup = prepare(tiny_corpus(), recipe.model)
    _, first = next(train_seeds(setup, recipe, ROWS, [1], tmp_path))
    *epochs, trained = (record for _, record in train_seeds(setup, recipe, ROWS, [1], tmp_path))
    assert epochs[0].seconds == first.seconds > 0
    assert (trained.steps, trained.seconds) == (30, sum(epoch.seconds for epoch in epochs))
