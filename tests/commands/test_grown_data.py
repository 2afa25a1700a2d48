import pandas as pd
from tiny import ratings

import rashomon


def test_a_better_model_on_a_grown_file_is_promoted_on_the_test_rows_that_both_have(workspace):
    old = rashomon.train("recipe.yaml", seeds=5, register="tone", overrides={"train.epochs": 2})
    assert rashomon.promote(old.model).outcome == "promoted"
    pd.concat([ratings(150, seed=1), ratings(600)]).to_csv("ratings.csv", index=False)
    personal = {"model.architecture": "user_id", "train.epochs": 5}
    new = rashomon.train("recipe.yaml", seeds=5, register="tone", overrides=personal)

    before, after = (set(workspace.table(x.run_id, "examples/test.parquet")["text"]) for x in (old, new))
    decision = rashomon.promote(new.model)
    assert before != after and decision.outcome == "promoted"
    assert f"over {len(before & after)} shared new texts" in " ".join(decision.reasons)
