from datetime import UTC, datetime

import pytest

from rashomon.reports.descriptions import SeedProgress, group_name, progress_description
from rashomon.tasks import make_task

FIRST = {"model.encoder": "org/bert", "train.batch_size": "16", "train.seeds": "5", "data.path": "/a/r.csv"}


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"train.batch_size": "32"}, "batch_size 32 · tone · 5 seeds"),
        ({"train.batch_size": "8", "model.encoder": "org/roberta"}, "roberta, batch_size 8 · tone · 5 seeds"),
        ({"upsampling.factor": "4"}, "upsampling.factor 4 · tone · 5 seeds"),
        ({"data.path": "/a/other.csv"}, "other.csv · tone · 5 seeds"),
        ({"data.path": "/moved/r.csv"}, "repeat 3 · tone · 5 seeds"),
        ({f"train.{key}": "1" for key in "abcde"}, "a 1, b 1, c 1, 2 more · tone · 5 seeds"),
    ],
)
def test_a_groups_name_begins_with_what_sets_it_apart(changes, name):
    taken = ["tone · 5 seeds", "repeat 2 · tone · 5 seeds"]
    assert group_name("tone", 5, FIRST | changes, FIRST, taken) == name


def test_a_setting_that_was_taken_out_shows_in_the_name():
    assert group_name("tone", 1, FIRST, FIRST | {"data.context": "2"}, []) == "no context · tone · 1 seed"


def test_progress_counts_seeds_and_epochs_and_averages_only_finished_seeds():
    begun = [SeedProgress(1, 4, True, 0.5), SeedProgress(2, 3, True, 0.7), SeedProgress(3, 2, False, 0.1)]
    f1 = make_task("multi_class", ["a", "b"]).headline
    found = progress_description(begun, 5, 4, f1, 600, datetime(2030, 3, 4, 5, 6, 7, tzinfo=UTC))
    assert found.startswith("Training: 2 of 5 seeds done, and 9 of at most 20 epochs. About 10 min left")
    assert "Validation f1 (%) so far: 60.00 ± 14.14." in found
    assert "Seed 3 has done epoch 2 of 4, where its validation f1 (%) was 10.00." in found
    assert "4 March 2030 at 05:06:07 UTC" in found
