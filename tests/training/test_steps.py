"""Our steps against the textbook one: padded batches, transformers' own attention, torch's AdamW."""

from collections import deque
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import pytest
import torch
from corpora import shared_corpus
from tiny import tiny_corpus, tiny_encoder, tiny_recipe
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from rashomon.models.encoders import FAMILIES
from rashomon.spec.recipe import Model
from rashomon.tasks import make_task
from rashomon.training.schedule import plan_epoch
from rashomon.training.setup import prepare
from rashomon.training.steps.engine import Engine
from rashomon.training.steps.plain_step import PlainStep
from rashomon.training.steps.step import Plan

ARCHITECTURES = ["baseline", "user_id", "user_identifier", "hubi_medium", "personal"]
CASES = [(family, architecture) for family in ("bert", "roberta") for architecture in ARCHITECTURES]
PACKABLE = [model_type for family in FAMILIES if family.packs for model_type in family.model_types]
PACKED_CASES = CASES + [(family, "user_id") for family in PACKABLE if family not in ("bert", "roberta")]
PADDED_CASES = [(family, "user_id") for family in ("deberta", "deberta-v2", "mpnet")]
CPU = torch.device("cpu")
needs_gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]


def on_gpu(test):
    return needs_gpu[0](needs_gpu[1](test))


def make(kind, setup, loss="cross_entropy", **options):
    loss = make_task(setup.corpus.task, setup.corpus.labels).loss(loss)
    if kind == "graph":
        from rashomon.training.steps.graph_step import GraphStep

        step = GraphStep(setup, loss, torch.device("cuda", 0), 16)
    else:
        device = torch.device("cuda", 0) if kind.startswith("cuda") else CPU
        step = PlainStep(setup, loss, device, kind[-4:], **options)
    step.reset(7)
    return step


def without_dropout(step):
    for model in (step.model, getattr(step, "fast", step.model)):
        model.eval().train = lambda mode=True, model=model: model
    return step


class Textbook:
    """Starts from the step's weights, and shares nothing else with it but the head's definition."""

    def __init__(self, step, folder):
        self.config, self.corpus = step.setup.pretrained.config, step.setup.corpus
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        encoder = AutoModel.from_pretrained(folder, attn_implementation="eager")
        encoder.resize_token_embeddings(len(self.tokenizer) + self.config.new_tokens, mean_resizing=False)
        self.model = torch.nn.ModuleDict(
            {"encoder": encoder, "head": step.setup.pretrained.new_head()}
        ).eval()
        self.step = step
        with torch.no_grad():
            for name, weights in step.layout.views(step.state[0].cpu()).items():
                self.model.get_parameter(name)[self.rows(name)] = weights

    def rows(self, name):
        return self.step.setup.token_ids if name == self.step.layout.words else slice(None)

    def flat(self, pick):
        flat = torch.zeros(self.step.layout.size)
        for name, view in self.step.layout.views(flat).items():
            if (value := pick(self.model.get_parameter(name))) is not None:
                view.copy_(value.detach()[self.rows(name)])
        return flat

    def loss(self, batch):
        train = self.corpus.splits["train"]
        rows = train.rows.iloc[batch]
        who = [
            self.config.annotators.index(name) if self.config.annotators else 0 for name in rows["annotator"]
        ]
        ids = self.tokenizer(rows["text"].tolist())["input_ids"]
        if self.config.prefixes:
            ids = [
                tokens[:1] + self.config.prefixes[a] + tokens[1:] for tokens, a in zip(ids, who, strict=True)
            ]
        padded = self.tokenizer.pad({"input_ids": ids}, return_tensors="pt")
        mask = padded["attention_mask"][..., None]
        vectors = (self.model.encoder(**padded).last_hidden_state * mask).sum(1) / mask.sum(1)
        logits = self.model.head(vectors, torch.tensor(who))
        return functional.cross_entropy(logits, torch.tensor(train.targets[batch].argmax(1)))


def one_batch(rows):
    return Plan.idle(np.array([[*rows, *[-1] * (16 - len(rows))]]))


def relative_error(found, expected):
    return float((found.float().cpu() - expected.cpu()).norm() / expected.norm())


def check_loss_and_gradient(tmp_path, kind, family, architecture, tolerance):
    folder = tiny_encoder(tmp_path, family)
    setup = prepare(tiny_corpus(), tiny_recipe(folder, model_architecture=architecture).model)
    step = without_dropout(make(kind, setup))
    textbook = Textbook(step, folder)
    for rows in (np.arange(16), np.arange(20, 25)):
        textbook.model.zero_grad()
        (loss := textbook.loss(rows)).backward()
        deque(step.run(one_batch(rows)), 0)
        assert step.results()[1][0] == pytest.approx(loss.item(), rel=tolerance)
        assert relative_error(step.gradient, textbook.flat(lambda p: p.grad)) < tolerance


@pytest.mark.parametrize(("family", "architecture"), PACKED_CASES + PADDED_CASES)
def test_the_fp32_step_has_the_textbook_loss_and_gradient(tmp_path, family, architecture):
    check_loss_and_gradient(tmp_path, "fp32", family, architecture, 1e-4)


@pytest.mark.parametrize(("family", "architecture"), [*CASES, ("modernbert", "user_id"), *PADDED_CASES[1:]])
def test_the_bf16_step_agrees_within_its_rounding(tmp_path, family, architecture):
    check_loss_and_gradient(tmp_path, "bf16", family, architecture, 4e-2)


@on_gpu
@pytest.mark.parametrize(("family", "architecture"), PACKED_CASES)
def test_the_graph_step_agrees_within_bf16_rounding(tmp_path, family, architecture):
    check_loss_and_gradient(tmp_path, "graph", family, architecture, 4e-2)


@on_gpu
@pytest.mark.parametrize(("kind", "tolerance"), [("cuda-fp32", 1e-4), ("cuda-bf16", 4e-2)])
@pytest.mark.parametrize("family", ["roberta", "deberta", "deberta-v2", "modernbert"])
def test_the_eager_gpu_step_agrees(tmp_path, family, kind, tolerance):
    kind = kind.replace("bf16", "tf32") if family == "deberta" else kind
    check_loss_and_gradient(tmp_path, kind, family, "user_id", tolerance)


@pytest.mark.parametrize("kind", ["fp32", pytest.param("graph", marks=needs_gpu)])
def test_updates_are_clipped_adamw_with_a_rate_each_for_encoder_head_and_offsets(encoder, kind):
    model = tiny_recipe(encoder, model_architecture="personal").model
    step = without_dropout(make(kind, prepare(tiny_corpus(), model)))
    reference = {name: view.cpu().clone() for name, view in step.layout.views(step.state[0]).items()}
    groups = [
        {
            "params": [weights],
            "lr": 0.05 if "people" in name else 0.03 if name.startswith("head") else 0.01,
            "weight_decay": 0.5
            if weights.ndim > 1 and not name.endswith(("word_embeddings.weight", "people.weight"))
            else 0,
        }
        for name, weights in reference.items()
    ]
    optimizer, plain = torch.optim.AdamW(groups), make("fp32", step.setup)
    for number in range(4):
        batch = np.arange(16 * number, 16 * number + 16)[None]
        source = step
        if kind == "fp32":  # The fused update scales its gradient in place, so take an unclipped one.
            source = without_dropout(plain)
            source.state.copy_(step.state)
            deque(source.run(one_batch(batch[0])), 0)
        deque(step.run(Plan(batch, np.array([[0.01, 0.03, 0.05]]), number, 0.5, 0.05, 0)), 0)
        for name, gradient in step.layout.views(source.gradient).items():
            reference[name].grad = gradient.float().cpu().clone()
        assert torch.nn.utils.clip_grad_norm_(reference.values(), 0.05) > 0.05
        optimizer.step()
    for name, weights in step.layout.views(step.state[0]).items():
        torch.testing.assert_close(weights.cpu(), reference[name], atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("kind", ["fp32", pytest.param("graph", marks=needs_gpu)])
@pytest.mark.parametrize("task", ["multi_class", "ordinal", "multi_label"])
def test_encoding_each_text_once_gives_the_gradient_of_encoding_each_rating(encoder, kind, task):
    setup = prepare(shared_corpus(task), tiny_recipe(encoder, model_architecture="personal").model)
    each_rating, once = (without_dropout(make(name, setup, None)) for name in ("fp32", kind))
    offsets = 0.3 * torch.randn(each_rating.model.head.people.weight.shape)
    for step, shares_texts in ((each_rating, False), (once, True)):
        step.layout.views(step.weights)["head.people.weight"].copy_(offsets)
        deque(step.run(replace(one_batch(range(14)), shares_texts=shares_texts)), 0)
    assert relative_error(once.gradient, each_rating.gradient) < (1e-5 if kind == "fp32" else 4e-2)


@pytest.mark.parametrize("kind", ["fp32", pytest.param("graph", marks=needs_gpu)])
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "electra"])
def test_frozen_layers_leave_the_answers_and_the_upper_layers_gradient_as_they_are(tmp_path, family, kind):
    encoder = tiny_encoder(tmp_path, family, num_hidden_layers=3, initializer_range=0.2)
    whole, upper = (
        without_dropout(make(name, prepare(tiny_corpus(), Model(encoder=encoder, frozen_layers=layers))))
        for name, layers in (("fp32", None), (kind, 2))
    )
    for step in (whole, upper):
        deque(step.run(Plan.idle(np.arange(40, 8, -2)[None])), 0)
    expected, found = (step.layout.views(step.gradient) for step in (whole, upper))
    assert set(found) == {name for name in expected if ".layer.2." in name or name.startswith("head.")}
    gradients = [torch.cat([views[name].flatten().cpu() for name in found]) for views in (found, expected)]
    assert relative_error(*gradients) < (1e-5 if kind == "fp32" else 4e-2)
    logits = [step.exact_logits(step.setup.inputs["test"]) for step in (upper, whole)]
    np.testing.assert_allclose(*logits, atol=1e-4)


def test_a_weight_that_needs_no_gradient_is_left_out_and_left_alone(encoder):
    setup = prepare(tiny_corpus(), tiny_recipe(encoder).model)
    positions = setup.pretrained.encoder.embeddings.position_embeddings.weight.requires_grad_(False)
    step = make("fp32", setup)
    deque(step.run(Plan(np.arange(16)[None], np.full((1, 3), 0.1), weight_decay=0.5)), 0)
    assert not any("position" in name for name in step.layout.shapes)
    assert torch.equal(step.model.encoder.embeddings.position_embeddings.weight, positions)
    assert step.gradient.any()


@pytest.mark.parametrize("kind", ["fp32", pytest.param("graph", marks=needs_gpu)])
def test_no_text_attends_to_its_neighbours_in_a_pack(encoder, kind):
    step = without_dropout(make(kind, prepare(tiny_corpus(), tiny_recipe(encoder).model)))
    first = []
    for neighbours in (range(1, 16), range(40, 55), ()):
        deque(step.run(one_batch([0, *neighbours])), 0)
        first.append(step.results()[0][0, 0])
    np.testing.assert_allclose(first[1:], [first[0]] * 2, atol=1e-6 if kind == "fp32" else 2e-3)


def test_a_batch_split_to_save_memory_keeps_the_gradient_of_the_f1_loss(encoder):
    setup = prepare(tiny_corpus("multi_label"), tiny_recipe(encoder).model)
    whole, split = (without_dropout(make("fp32", setup, "f1", parts=parts)) for parts in (1, 4))
    for step in (whole, split):
        deque(step.run(one_batch(range(14))), 0)
    assert relative_error(split.gradient, whole.gradient) < 1e-5


@on_gpu
def test_a_seed_is_not_changed_by_capture_or_by_seeds_that_share_its_gpu(encoder):
    recipe = tiny_recipe(encoder)
    setup = prepare(tiny_corpus(), recipe.model)
    plan = plan_epoch(setup, recipe, np.arange(150), 7, 0)
    step, other = make("graph", setup), make("graph", setup)
    deque(step.run(plan), 0)  # Captures on the way.
    alone = step.results()[1]
    step.reset(7)
    deque(zip_longest(other.run(plan_epoch(setup, recipe, np.arange(150), 8, 0)), step.run(plan)), 0)
    np.testing.assert_allclose(step.results()[1], alone, rtol=2e-3)
    step.reset(7)
    deque(step.run(Plan(**vars(plan) | {"dropout_seed": 1})), 0)
    assert not np.allclose(step.results()[1], alone, rtol=2e-3)


@on_gpu
def test_graphs_are_chosen_and_their_steps_never_wait_for_the_host(encoder):
    recipe = tiny_recipe(encoder)
    (step,) = Engine(prepare(tiny_corpus(), recipe.model), recipe).steps(1)
    assert step.path == "cuda, graphs, packed, bf16"
    running = step.run(plan_epoch(step.setup, recipe, np.arange(150), 0, 0))
    next(running)
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert sum(1 for _ in running) == 9
    finally:
        torch.cuda.set_sync_debug_mode("default")
