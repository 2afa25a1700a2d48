"""Texts of several columns, against what transformers' tokenizers make of a pair."""

import pandas as pd
import pytest
from tiny import WORDS
from tokenizers.processors import RobertaProcessing
from transformers import AutoTokenizer, BertTokenizer

from rashomon.models.config import ClassifierConfig
from rashomon.models.tokens import tokenise
from rashomon.spec.cells import PART_SEPARATOR


@pytest.fixture(scope="module")
def bert():
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return BertTokenizer(vocab={token: number for number, token in enumerate(tokens)})


def tokenised(tokenizer, *parts, max_length=64, count=None):
    config = ClassifierConfig("baseline", "multi_class", 2, max_length, count or len(parts))
    rows = pd.DataFrame({"text": [PART_SEPARATOR.join(parts)], "context": "", "annotator": ""})
    return tokenise(tokenizer, config, rows)


@pytest.mark.parametrize(("first", "second"), [(2, 3), (0, 2), (30, 2), (2, 30), (30, 40)])
def test_a_pair_has_berts_own_ids_and_token_types_even_when_it_is_cut(bert, first, second):
    pair = " ".join(WORDS[:first]), " ".join(WORDS[:second])
    expected = bert(*pair, truncation=True, max_length=16)
    inputs = tokenised(bert, *pair, max_length=16)
    assert inputs.sequences.ids.tolist() == expected.input_ids
    assert inputs.sequences.types.tolist() == expected.token_type_ids
    assert inputs.truncated == (first + second > 13)


def test_a_pair_has_robertas_two_separators_and_no_token_types(encoder):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    tokenizer.backend_tokenizer.post_processor = RobertaProcessing(("</s>", 2), ("<s>", 0))
    sequences = tokenised(tokenizer, "w0 w1", "w2").sequences
    assert (sequences.ids.tolist(), sequences.types) == ([0, 4, 5, 2, 2, 6, 2], None)


def test_of_a_dialogue_only_the_last_turn_is_pooled(bert):
    sequences = tokenised(bert, "w0", "w1", "w2 w3").sequences
    assert bert.decode(sequences.ids) == "[CLS] w0 [SEP] w1 [SEP] w2 w3 [SEP]"
    assert bert.decode(sequences.ids[sequences.pooled]) == "[CLS] w2 w3 [SEP]"
    assert (sequences.types.tolist(), sequences.focus.tolist()) == ([0] * 5 + [1] * 3, [4])


def test_a_lone_text_given_to_a_model_of_pairs_is_the_one_that_is_judged(bert):
    assert bert.decode(tokenised(bert, "w2", count=2).sequences.ids) == "[CLS] [SEP] w2 [SEP]"
