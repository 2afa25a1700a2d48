import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import WORDS, tiny_corpus, tiny_encoder
from transformers import AutoModel

from rashomon.models import cpu_layers
from rashomon.models.architectures import find_architecture
from rashomon.models.classifier import Classifier
from rashomon.models.config import make_config
from rashomon.models.encoders.loading import load_encoder, load_tokenizer
from rashomon.models.inference import predict_logits
from rashomon.models.tokens import tokenise
from rashomon.spec.errors import UserError


def designed(encoder, architecture="baseline", max_length=128):
    tokenizer, _ = load_tokenizer(encoder)
    return tokenizer, make_config(
        find_architecture(architecture), tiny_corpus(), tokenizer, len(tokenizer), max_length
    )


def rows(*texts, context="", annotator="a3"):
    return pd.DataFrame({"text": texts, "context": context, "annotator": annotator})


def test_an_identifier_is_ten_ordinary_ids_after_the_start_token(encoder):
    tokenizer, config = designed(encoder, "user_identifier")
    assert len({tuple(prefix) for prefix in config.prefixes}) == 6
    assert not set(np.ravel(config.prefixes)) & set(tokenizer.all_special_ids)
    ids = tokenise(tokenizer, config, rows("w0 w1")).sequences.ids.tolist()
    assert (ids, len(ids)) == ([0, *config.prefixes[3], 4, 5, 2], 14)


def test_the_length_limit_cuts_context_before_text_and_counts_cut_texts(encoder):
    tokenizer, config = designed(encoder, max_length=7)
    inputs = tokenise(tokenizer, config, rows("w0 w1", "w0 " * 9, context="w7 w8 w9"))
    assert inputs.sequences.ids.tolist() == [0, 4, 5, 2, 11, 12, 2] + [0, 4, 4, 4, 4, 4, 2]  # noqa: RUF005
    assert (inputs.sequences.focus.tolist(), inputs.truncated) == ([4, 7], 1)


def test_a_text_that_spells_a_special_token_stays_text(encoder):
    tokenizer, config = designed(encoder)
    assert tokenise(tokenizer, config, rows("<pad>")).sequences.ids.tolist() == [0, 3, 3, 3, 2]


def test_robertas_limit_allows_for_its_first_two_positions(tmp_path):
    assert [load_tokenizer(tiny_encoder(tmp_path / name, name))[1] for name in ("bert", "roberta")] == [
        130,
        128,
    ]


@pytest.mark.parametrize("family", ["roberta", "deberta-v2"])
def test_a_rows_logits_do_not_depend_on_what_it_is_batched_with(tmp_path, family):
    tokenizer, config = designed(folder := tiny_encoder(tmp_path, family), "hubi_medium")
    model = Classifier(load_encoder(folder), config)
    texts = st.lists(st.sampled_from(WORDS), max_size=200).map(" ".join)

    @settings(max_examples=12, derandomize=True, deadline=None)
    @given(st.lists(st.tuples(texts, st.sampled_from(["a0", "a1", "nobody"])), min_size=1, max_size=12))
    def check(pairs):
        table = pd.DataFrame(pairs * 2, columns=["text", "annotator"]).assign(context="")
        alone = [
            predict_logits(model, tokenise(tokenizer, config, table[i : i + 1]))[0] for i in range(len(pairs))
        ]
        np.testing.assert_allclose(
            predict_logits(model, tokenise(tokenizer, config, table)), alone * 2, atol=1e-5
        )

    check()


def test_a_half_precision_checkpoint_loads_in_full_precision(tmp_path):
    AutoModel.from_pretrained(tiny_encoder(tmp_path)).half().save_pretrained(tmp_path)
    assert load_encoder(str(tmp_path)).dtype == torch.float32


def test_a_folder_without_tokenizer_files_is_refused(tmp_path):
    tiny_encoder(tmp_path)
    for file in tmp_path.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(UserError, match="no tokenizer files"):
        load_tokenizer(str(tmp_path))


def test_remote_code_is_never_loaded(tmp_path):
    tiny_encoder(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}})
    )
    with pytest.raises(UserError, match="custom code"):
        load_tokenizer(str(tmp_path))
    assert not Path(tmp_path, "ran").exists()


def test_cpu_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = cpu_layers.dropout(torch.ones(1001, 1001), 0.1)
    assert ((dropped == 0).float().mean().item(), dropped.mean().item()) == pytest.approx((0.1, 1), abs=1e-3)


def test_the_cpu_layer_norm_is_torchs():
    x, norm = (
        torch.randn(3, 5, dtype=torch.float64, requires_grad=True),
        torch.nn.Sequential(torch.nn.LayerNorm(5).double()),
    )
    torch.nn.init.normal_(norm[0].weight)
    torch.nn.init.normal_(norm[0].bias)
    expected = norm(x)
    cpu_layers.adapt_to_cpu(norm)
    torch.testing.assert_close(norm(x), expected)
