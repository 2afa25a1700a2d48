import json

import pandas as pd
import pytest
from scipy.special import softmax

from rashomon.interop.cartography import read_cartography
from rashomon.spec.errors import UserError

EPOCH = [(10, 0, [1, 0]), (2, 1, [0, 1])]


def run(folder, epochs):
    for epoch, entries in epochs.items():
        keys = ("guid", "gold", f"logits_epoch_{epoch}")
        lines = [json.dumps(dict(zip(keys, entry, strict=True))) for entry in entries]
        (folder / f"dynamics_epoch_{epoch}.jsonl").write_text("\n".join(lines))
    return folder


def test_logits_give_the_original_programs_confidence(reference):
    found = read_cartography(reference / "data-maps" / "a")
    gold = [softmax(logits, axis=1)[range(len(found.ids)), found.gold] for logits in found.logits]
    expected = pd.read_csv(reference / "data-maps" / "expected.csv", index_col=0)
    assert sum(gold) / len(gold) == pytest.approx(
        expected["confidence_a"][list(map(int, found.ids))], abs=1e-5
    )


def test_epochs_and_ids_are_in_numeric_order_and_a_repeat_keeps_its_last_entry(tmp_path):
    epochs = {epoch: [*EPOCH, (10, 0, [epoch, 5])] for epoch in range(12)}
    found = read_cartography(run(tmp_path, epochs))
    assert (found.ids, found.gold.tolist()) == (["2", "10"], [1, 0])
    assert [logits.tolist() for logits in found.logits] == [[[0, 1], [epoch, 5]] for epoch in range(12)]


def test_gold_may_be_a_list(tmp_path):
    assert read_cartography(run(tmp_path, {0: [("a", [1.0, 0], [2, 3])]})).gold.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ({2: EPOCH}, r"no dynamics_epoch_1\.jsonl"),
        ({1: []}, "is empty"),
        ({1: EPOCH[:1]}, "lacks 1 guids, such as '2'"),
        ({1: [*EPOCH, (3, 0, [0, 0])]}, r"epoch_1\.jsonl, line 3: the guid '3' is not in"),
        ({1: [(10, 1, [0, 0])]}, "line 1: the guid '10' has another gold"),
        ({1: [EPOCH[0], (2, 1, [0, float("nan")])]}, "line 2: logits must be a list of finite"),
        ({1: [(10, 0, [0, 0, 0])]}, "line 1: 3 logits"),
        ({1: [(10, 2, [0, 0])]}, "line 1: gold must be from 0 to 1"),
    ],
)
def test_epochs_that_do_not_fit_together_are_refused(tmp_path, later, message):
    with pytest.raises(UserError, match=message):
        read_cartography(run(tmp_path, {0: EPOCH, **later}))
