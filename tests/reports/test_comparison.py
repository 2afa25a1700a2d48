import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import simulated_group

from rashomon.comparison.compare import compare_groups
from rashomon.reports.comparison import write_comparison
from rashomon.reports.map_points import map_points
from rashomon.spec.comparison import LabelsDiffer


@pytest.fixture(scope="module")
def comparison():
    options = {"texts": ["=1+1", 'a "quoted",\nline', "NA"], "seeds": 5}
    return compare_groups(
        simulated_group("m/1", **options), simulated_group("m/2", gain=0.2, seed=1, **options)
    )


def test_the_examples_file_holds_every_change_and_keeps_formulas_as_text(comparison, tmp_path):
    write_comparison(comparison, tmp_path)
    found = pd.read_csv(tmp_path / "examples.csv", keep_default_na=False)
    assert list(found)[:4] == ["id", "confidence_change", "variability_change", "correctness_change"]
    assert sorted(found["id"]) == sorted(f"train-{row}" for row in range(600))
    np.testing.assert_allclose(
        found["confidence_change"], found["confidence_b"] - found["confidence_a"], atol=1e-6
    )
    assert set(found["text"]) == {"'=1+1", 'a "quoted",\nline', "NA"}
    assert set(found["labels"]) == {"impolite", "neutral", "polite"}


def test_the_metrics_file_has_a_row_for_each_metric_and_label(comparison, tmp_path):
    write_comparison(comparison, tmp_path)
    found = pd.read_csv(tmp_path / "metrics.csv").set_index(["kind", "name"])
    assert list(found.loc["metric"].index) == [
        "f1",
        "accuracy",
        "cross_entropy",
        "calibration_error",
    ]
    assert list(found.loc["label"].index) == ["impolite", "neutral", "polite"]
    f1 = comparison.metrics["f1"]
    assert found.loc[("metric", "f1"), ["mean_b", "std_b", "interval_low"]].tolist() == pytest.approx(
        [np.mean(f1.b), np.std(f1.b, ddof=1), f1.interval[0]]
    )


def test_only_the_tables_that_apply_are_written(comparison, tmp_path):
    written = write_comparison(replace(comparison, maps=None, annotators=None), tmp_path)
    assert set(written) == set(tmp_path.iterdir()) == {tmp_path / "metrics.csv", tmp_path / "report.html"}


def test_the_report_opens_with_the_verdict_and_keeps_its_order(comparison, tmp_path):
    write_comparison(replace(comparison, mismatches=(LabelsDiffer(("rude",), ()),)), tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    parts = (
        "<h1>m/2 is better than m/1",
        "The labels differ:",
        "<h2>What differs",
        "<h2>Scores",
        "<h2>Tests",
    )
    parts += ("<h2>Learning curves", "<h2>Differential Data Map", "<h2>Who loses", "<h2>Hard for both")
    places = [page.index(part) for part in parts]
    assert places == sorted(places)


def test_thinning_keeps_the_farthest_mover_and_counts_every_quadrant():
    x, y = np.full(50_000, -0.1), np.repeat([0.1, -0.1, 0], [30_000, 19_000, 1000])
    x[123] = 0.4
    table = pd.DataFrame({"variability_change": x, "confidence_change": y, "moved": True})
    found = json.loads(map_points("examples", table).json)
    assert found["counts"] == [29_999, 1, 19_000, 0]
    assert len(found["columns"]["moved"]) == 30_000
    assert 0.4 in found["columns"]["variability_change"]


@pytest.mark.slow
def test_300000_long_texts_make_a_report_under_25_mb_and_a_whole_csv(comparison, tmp_path):
    numbers = pd.Series(np.arange(300_000)).astype(str)
    examples = comparison.maps.examples.sample(300_000, replace=True, random_state=0, ignore_index=True)
    examples = examples.assign(id=numbers, text=numbers + "語<" * 100)
    write_comparison(replace(comparison, maps=replace(comparison.maps, examples=examples)), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 25_000_000
    assert "Thinned to" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(pd.read_csv(tmp_path / "examples.csv", usecols=["id"])) == 300_000
