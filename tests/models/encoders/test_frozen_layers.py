"""What `model.frozen_layers` refuses, and what it keeps apart. `test_steps` checks its arithmetic."""

import pickle

import numpy as np
import pytest
from tiny import tiny_corpus, tiny_encoder

from rashomon.models.encoders import frozen_layers
from rashomon.models.inference import predict_logits
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Model
from rashomon.training.setup import prepare


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("bert", {"frozen_layers": 2}, "has only 2 layers"),
        ("bert", {"frozen_layers": 1, "architecture": "user_id"}, "works inside the encoder"),
        ("mpnet", {"frozen_layers": 1}, "this one is mpnet"),
        ("modernbert", {"frozen_layers": 1}, "this one is modernbert"),
    ],
)
def test_a_model_that_cannot_have_frozen_layers_is_refused(tmp_path, family, settings, message):
    with pytest.raises(UserError, match=message):
        prepare(tiny_corpus(), Model(encoder=tiny_encoder(tmp_path, family), **settings))


def test_too_many_tokens_are_refused_before_any_is_encoded(tmp_path, monkeypatch):
    monkeypatch.setattr(frozen_layers, "MOST_GIGABYTES", 1e-4)
    monkeypatch.delattr(frozen_layers, "with_states")
    with pytest.raises(UserError, match="and the limit is"):
        prepare(tiny_corpus(), Model(encoder=tiny_encoder(tmp_path), frozen_layers=1))


def test_each_number_of_frozen_layers_is_work_of_its_own(tmp_path):
    encoder = tiny_encoder(tmp_path, num_hidden_layers=3)
    keys = {prepare(tiny_corpus(), Model(encoder=encoder, frozen_layers=n)).key for n in (None, 1, 2)}
    assert len(keys) == 3


def test_a_worker_is_sent_the_states(tmp_path):
    setup = prepare(tiny_corpus(), Model(encoder=tiny_encoder(tmp_path), frozen_layers=1))
    sent = pickle.loads(pickle.dumps(setup))
    here, there = (predict_logits(each.pretrained, each.inputs["test"]) for each in (setup, sent))
    np.testing.assert_array_equal(there, here)
