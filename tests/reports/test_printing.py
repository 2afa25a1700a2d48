"""What the commands print."""

from rashomon.spec.records import GroupSummary, SeedSummary


def summary_of(metrics):
    return GroupSummary("run", None, metrics, [SeedSummary(42, "seed", 1, metrics, {})])


def test_train_prints_the_headline_after_each_number_of_ratings_from_new_annotators():
    plain = {"validation/f1": 0.4, "test/f1": 0.45}
    adapted = {
        "test_after_10/f1": 0.58,
        "test_after_5/f1": 0.55,
        "test_after_5/accuracy": 0.99,
        "validation_after_10/f1": 0.49,
        "validation_after_5/f1": 0.48,
    }
    lines = str(summary_of(plain | adapted)).splitlines()
    assert [line.split() for line in lines if line.startswith("after")] == [
        ["after", "5", "ratings", "48.00", "55.00"],
        ["after", "10", "ratings", "49.00", "58.00"],
    ]
    assert "annotators" not in str(summary_of(plain))
