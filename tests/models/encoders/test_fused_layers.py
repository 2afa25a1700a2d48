import numpy as np
import pandas as pd
import pytest
import torch
from tiny import ratings, tiny_encoder
from transformers import AutoModel

from rashomon.models import cpu_layers
from rashomon.models.config import ClassifierConfig
from rashomon.models.encoders import FAMILIES
from rashomon.models.encoders.encoding import encode
from rashomon.models.encoders.fused_layers import FusedLayer, fuse_layers
from rashomon.models.encoders.loading import load_encoder, load_tokenizer
from rashomon.models.tokens import tokenise

WITH_BERT_LAYERS = [name for family in FAMILIES if family.has_bert_layers for name in family.model_types]
TEXTS = ["w1 w2", "w3 w4", "", *ratings(9)["text"], "w5 w6"]  # Equal lengths, both adjacent and apart.


def save_with_random_biases(folder):
    """A new model's biases are 0 and its norms' scales 1, which would hide their being left out."""
    model = AutoModel.from_pretrained(folder)
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter.data = parameter.data + 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model


@torch.no_grad()
def predicts_as_transformers_does(folder):
    """Gives the number of fused layers."""
    reference = save_with_random_biases(folder)
    tokenizer, _ = load_tokenizer(folder)
    alone = [reference(input_ids=torch.tensor([tokenizer(text).input_ids])) for text in TEXTS]
    expected = torch.cat([output.last_hidden_state.mean(dim=1) for output in alone])

    encoder = load_encoder(folder)
    cpu_layers.adapt_to_cpu(encoder)
    fuse_layers(encoder)
    rows = pd.DataFrame({"text": TEXTS, "context": "", "annotator": ""})
    inputs = tokenise(tokenizer, ClassifierConfig("baseline", "multi_class", 2, 64), rows)
    vectors = encode(encoder, inputs, inputs.sequence, torch.device("cpu"))
    np.testing.assert_allclose(vectors, expected, atol=2e-5)
    return sum(isinstance(module, FusedLayer) for module in encoder.modules())


@pytest.mark.parametrize("onednn", [False, True], ids=["without AVX-512", "with AVX-512"])
@pytest.mark.parametrize("family", WITH_BERT_LAYERS)
def test_fused_layers_give_the_vectors_of_transformers_own(tmp_path, monkeypatch, family, onednn):
    if onednn and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(cpu_layers, "PREFERS_ONEDNN", onednn)
    assert predicts_as_transformers_does(tiny_encoder(tmp_path, family)) == 2


@pytest.mark.parametrize(
    ("family", "settings"), [("bert", {"hidden_act": "relu"}), ("modernbert", {}), ("mpnet", {})]
)
def test_layers_that_are_not_berts_stay_as_they_are(tmp_path, family, settings):
    assert predicts_as_transformers_does(tiny_encoder(tmp_path, family, **settings)) == 0
