from rashomon.spec.records import SeedSummary
from rashomon.tracking.formats import Manifest


def test_a_group_is_summarised_by_the_metrics_that_all_its_seeds_have():
    scores = [{"test/f1": 0.25, "test_seen/share": 1.0}, {"test/f1": 0.75}]
    seeds = [SeedSummary(seed, "run", 1, metrics, {}) for seed, metrics in enumerate(scores)]
    manifest = Manifest("multi_class", ["a", "b"], {}, {}, seeds)
    assert manifest.means == {"test/f1": 0.5}
    assert list(manifest.deviations) == ["test/f1"]
