"""An encoder that is named by its Hub id, offline, from a cache laid out as the Hub's client does."""

import pytest
from huggingface_hub import constants
from tiny import keep_only_bin_weights, tiny_encoder

from rashomon.models.encoders import snapshots
from rashomon.models.encoders.loading import load_encoder
from rashomon.spec.errors import UserError

COMMIT = "0123456789" * 4


@pytest.fixture
def cached(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--someone--tiny"
    tiny_encoder(repository / "snapshots" / COMMIT, "deberta")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT)
    return repository / "snapshots" / COMMIT


@pytest.mark.parametrize("only_bin", [False, True])
def test_a_cached_encoder_is_pinned_to_its_commit_without_being_loaded(cached, monkeypatch, only_bin):
    if only_bin:
        keep_only_bin_weights(cached)
    monkeypatch.setattr(snapshots, "load_encoder", lambda _: pytest.fail("the weights were loaded"))
    assert snapshots.pin_encoder("someone/tiny") == str(cached)
    assert load_encoder("someone/tiny").config.model_type == "deberta"


def test_weights_that_are_neither_cached_nor_within_reach_get_a_message(cached):
    (cached / "model.safetensors").unlink()
    with pytest.raises(UserError, match="Cannot load the encoder 'someone/tiny'"):
        snapshots.pin_encoder("someone/tiny")
