import json
import statistics
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import simulated_group

from rashomon.comparison.compare import compare_groups
from rashomon.reports.comparison import write_comparison
from rashomon.reports.embedded import map_points
from rashomon.reports.exports import comparison_json, comparison_tables
from rashomon.reports.notebook import comparison_html
from rashomon.reports.page_tables import relabelling_candidates, seed_strips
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
    assert set(written) == set(tmp_path.iterdir())
    assert {file.name for file in written} == {"report.html", "metrics.csv", "held_out.csv"}


def test_the_held_out_file_has_each_rows_answers_and_the_share_of_seeds_that_are_right(comparison, tmp_path):
    write_comparison(comparison, tmp_path)
    found = pd.read_csv(tmp_path / "held_out.csv", keep_default_na=False)
    answers = ["labels", "prediction_a", "prediction_b"]
    assert list(found) == ["id", "text", "annotator", *answers, "correct_a", "correct_b"]

    split, names = comparison.b.corpus.splits["test"], np.array(comparison.b.corpus.labels)
    found = found.set_index("id").loc[split.rows["id"]]
    gold = split.targets.argmax(axis=1)
    votes = np.mean([seed.predictions["test"].decisions for seed in comparison.b.seeds], axis=0)
    by_seed = np.array([seed.predictions["test"].decisions.argmax(axis=1) for seed in comparison.b.seeds])
    assert found["labels"].tolist() == names[gold].tolist()
    assert found["prediction_b"].tolist() == [statistics.mode(row) for row in names[by_seed].T]
    np.testing.assert_allclose(found["correct_b"], votes[np.arange(len(gold)), gold], atol=1e-6)
    assert "'=1+1" in set(found["text"])


def test_the_annotators_file_has_those_with_only_training_or_only_held_out_ratings(comparison):
    maps, scored = comparison.maps, comparison.annotators
    partial = replace(
        comparison,
        maps=replace(maps, annotators=maps.annotators.query("annotator != 'annotator-1'")),
        annotators=scored.query("annotator != 'annotator-2'"),
    )
    found = comparison_tables(partial)["annotators"].set_index("annotator")
    assert len(found) == 20
    assert found.loc["annotator-1", ["examples", "held_out"]].tolist() == [0, 10]
    assert found.loc["annotator-2", ["examples", "held_out", "served"]].tolist() == [30, 0, "inconclusive"]


def test_json_has_each_slices_size_and_the_trivial_scores(compared):
    found = json.loads(json.dumps(comparison_json(compared(maps=False)), allow_nan=False))
    news = found["slices"]["genre=news"]
    assert (news["rows"], news["texts"], news["value"]) == (68, 23, "news")
    assert set(found["trivial"]) == {"majority", "annotator_majority"}


def test_the_report_opens_with_the_verdict_and_keeps_its_order(comparison, tmp_path):
    write_comparison(replace(comparison, mismatches=(LabelsDiffer(("rude",), ()),)), tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    parts = ["<h1>m/2 is better than m/1", "<nav", "The labels differ:"]
    parts += [f'<h2 id="{name}"' for name in ("scores", "which-examples", "for-whom", "maps", "training")]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)


def test_a_model_of_one_run_without_probabilities_gets_a_page_in_the_units_of_a_distance(
    comparison, tmp_path
):
    def ordinal(group, **changes):
        return replace(group, corpus=replace(group.corpus, task="ordinal"), **changes)

    seed = comparison.a.seeds[0]
    labels_only = {name: replace(found, probabilities=None) for name, found in seed.predictions.items()}
    imported = replace(seed, epochs=0, curves={}, predictions=labels_only)
    a, b = ordinal(comparison.a, recipe={}, seeds=[imported]), ordinal(comparison.b)
    found = compare_groups(a, b, count_seen=True)
    page = write_comparison(found, tmp_path)[0].read_text(encoding="utf-8").partition("</main>")[0]
    assert f"{np.mean(found.headline.b):.4f} against {found.headline.a[0]:.4f}" in page
    assert "absolute_distance (lower is better)" in page and "m/1 was trained elsewhere" in page
    assert "There are no maps" in page and "cross_entropy (nats" not in page


def test_a_notebook_gets_the_verdict_with_names_as_text_and_no_script(compared):
    html = comparison_html(compared(("<b>$a$", "m/2"), maps=False))
    assert "m/2 is worse than &lt;b&gt;$a$" in html and "cross_entropy (nats, lower is better)" in html
    assert "<script" not in html


def test_both_models_seeds_are_placed_on_one_scale(comparison):
    found = replace(comparison.headline, a=(0.50, 0.50, 0.52, 0.54, 0.54), b=(0.55, 0.55, 0.55, 0.60, 0.60))
    strips = seed_strips(comparison, found)
    assert [place for place, _, _ in strips["a"].dots] == [0, 0, 20, 40, 40]
    assert (strips["a"].mean, strips["b"].mean, strips["b"].dots[-1][2]) == (20, 70, "seed 46: 60.00%")


def test_labels_take_turns_among_the_candidates_for_relabelling(comparison):
    examples = comparison.maps.examples.head(6).assign(
        hard=True, labels=[("common",)] * 5 + [("rare",)], rank_in_label=[0.05, 0.01, 0.02, 0.03, 0.04, 0.09]
    )
    found = relabelling_candidates(replace(comparison.maps, examples=examples))
    assert found["rank_in_label"].tolist() == [0.01, 0.09, 0.02, 0.03, 0.04, 0.05]


def test_thinning_keeps_the_farthest_mover_and_counts_every_quadrant(comparison):
    x, y = np.full(50_000, -0.1), np.repeat([0.1, -0.1, 0], [30_000, 19_000, 1000])
    x[123] = 0.4
    examples = comparison.maps.examples.sample(50_000, replace=True, random_state=0, ignore_index=True)
    examples = examples.assign(variability_change=x, confidence_change=y, moved=True)
    found = json.loads(map_points("examples", replace(comparison.maps, examples=examples)).json)
    assert found["counts"] == [29_999, 1, 19_000, 0]
    assert len(found["columns"]["moved"]) == 30_000
    assert 40 in found["columns"]["variability_change"]


@pytest.mark.slow
def test_300000_long_texts_make_a_report_under_25_mb_and_a_whole_csv(comparison, tmp_path):
    numbers = pd.Series(np.arange(300_000)).astype(str)
    examples = comparison.maps.examples.sample(300_000, replace=True, random_state=0, ignore_index=True)
    examples = examples.assign(id=numbers, text=numbers + "語<" * 100)
    held_out = comparison.held_out.sample(100_000, replace=True, random_state=0, ignore_index=True)
    held_out = held_out.assign(id=examples["id"], text=examples["text"])
    maps = replace(comparison.maps, examples=examples)
    write_comparison(replace(comparison, maps=maps, held_out=held_out), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 25_000_000
    assert "Thinned to" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(pd.read_csv(tmp_path / "examples.csv", usecols=["id"])) == 300_000
