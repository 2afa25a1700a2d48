"""The pages in Chromium, inside a frame like MLflow's: 600 pixels wide, with scripts and nothing else."""

import re
from dataclasses import replace

import numpy as np
import pytest
from browsing import browser, hover_over_point, point_at, wait_until_drawn
from playwright.sync_api import expect
from simulated import simulated_group

from rashomon.comparison.compare import compare_groups
from rashomon.reports.comparison import write_comparison
from rashomon.reports.sweep import sweep_report
from rashomon.reports.upsampling import label_distribution
from rashomon.spec.records import Selection
from rashomon.spec.trials import Trial

pytestmark = pytest.mark.slow

MARKUP = "</script><!--<script><u class=made>$$x^2$$ \\(y\\) @id $index &amp; {{ 7 }}</u>"
FRAME = '<iframe sandbox="allow-scripts" src="report.html" width="600" height="850"></iframe>'


@pytest.fixture(scope="module")
def visit():
    with browser() as visit:
        yield visit


@pytest.fixture
def show(visit, tmp_path):
    """Opens a comparison or a page. What the test then does must raise no error and request nothing."""

    def show(content):
        if isinstance(content, str):
            (tmp_path / "report.html").write_text(content, encoding="utf-8")
        else:
            write_comparison(content, tmp_path)
        (tmp_path / "frame.html").write_text(FRAME)
        visit.page.goto((tmp_path / "frame.html").as_uri())
        frame = visit.page.frames[1]
        wait_until_drawn(frame)
        assert frame.evaluate("document.documentElement.scrollWidth") <= 600
        return frame

    visit.errors.clear()
    visit.outside_requests.clear()
    yield show
    assert (visit.errors, visit.outside_requests) == ([], [])


def compared(**options):
    options = {"seeds": 6} | options
    return compare_groups(
        simulated_group("m/1", **options), simulated_group("m/2", minority_gain=0.3, seed=1, **options)
    )


@pytest.fixture(scope="module")
def comparison():
    return compared()


def outermost(table):
    return table.loc[np.hypot(table["variability_change"], table["confidence_change"]).idxmax()]


def status(frame, name="examples"):
    return expect(frame.locator(f"#table-{name} [role=status]"))


def listed(frame, field):
    return frame.locator(f"#table-examples tbody [data-field={field}]").all_text_contents()


@pytest.mark.parametrize("examples", [600, 2400], ids=["canvas", "webgl"])
def test_hovering_shows_the_text_or_the_name(show, examples):
    comparison = compared(examples=examples)
    frame, maps = show(comparison), comparison.maps
    assert outermost(maps.examples)["text"] in hover_over_point(frame).splitlines()
    assert f"Annotator {outermost(maps.annotators)['annotator']}\n" in hover_over_point(frame, "annotators")


def test_clicking_a_point_lists_it_until_the_selection_is_cleared(show, comparison):
    frame, example = show(comparison), outermost(comparison.maps.examples)
    plot, position = point_at(frame)
    plot.click(position=position)
    status(frame).to_contain_text("1 of 600 examples selected")
    assert listed(frame, "text") == [example["text"]]
    assert listed(frame, "confidence_b") == [f"{example['confidence_b']:.2f}"]
    assert frame.evaluate("views['examples-a'].model.renderers[0].data_source.selected.indices.length") == 1
    frame.click("#table-examples [data-clear]")
    status(frame).to_contain_text("600 of 600 examples,")


def test_dragging_a_box_over_a_filtered_map_lists_what_is_inside(show, comparison):
    frame, examples = show(comparison), comparison.maps.examples
    frame.select_option("[data-filter=annotator]", "annotator-4")
    plot, _ = point_at(frame)
    theirs = examples.query("annotator == 'annotator-4'").sort_values("variability_change")
    # The box starts in the widest gap between points, since the mouse moves by whole pixels.
    xs = theirs["variability_change"].to_numpy()
    first = 6 + np.diff(xs[5:-5]).argmax()
    edge = frame.evaluate(
        "x => views.examples.frame.x_scale.compute(x)", float(xs[first - 1 : first + 1].mean())
    )
    inner = frame.evaluate("views.examples.frame.bbox.box")
    outer, mouse = plot.bounding_box(), frame.page.mouse
    left, top = outer["x"] + inner["x"], outer["y"] + inner["y"]
    mouse.move(outer["x"] + edge, top + 10)
    mouse.down()
    mouse.move(left + inner["width"] - 5, top + inner["height"] - 5, steps=5)
    mouse.up()
    inside = theirs.iloc[first:]
    status(frame).to_contain_text(f"{len(inside)} of 600 examples selected")
    assert sorted(listed(frame, "text")) == sorted(inside["text"])


def test_filters_and_search_narrow_the_map_and_the_table_together(show, comparison):
    frame, examples = show(comparison), comparison.maps.examples
    polite = examples[examples["labels"].map(lambda labels: labels == ("polite",))]
    theirs = polite[polite["annotator"] == "annotator-1"]
    frame.select_option("[data-filter=labels]", "polite")
    status(frame).to_contain_text(f"{len(polite)} of 600")
    frame.select_option("[data-filter=annotator]", "annotator-1")
    assert sorted(listed(frame, "text")) == sorted(theirs["text"])
    assert frame.evaluate("views.examples.model.renderers[0].data_source.get_length()") == len(theirs)
    corner = frame.evaluate("views.examples.model.center.find(({name}) => name === 'top_left').text")
    assert corner.endswith(f": {len(theirs.query('confidence_change > 0 and variability_change < 0'))}")

    for name in ("labels", "annotator"):
        frame.select_option(f"[data-filter={name}]", "")
    frame.fill("#controls-examples input", "TEXT 199")
    status(frame).to_contain_text("3 of 600")
    assert listed(frame, "text") == ["Synthetic train text 199"] * 3
    frame.fill("#controls-examples input", "nothing has this")
    status(frame).to_have_text("0 of 600 examples.")


def test_the_table_sorts_and_grows(show, comparison):
    frame = show(comparison)
    frame.click("#table-examples [data-sort=correctness_change]")
    frame.click("#table-examples [data-more]")
    largest = comparison.maps.examples["correctness_change"].nlargest(80)
    assert listed(frame, "correctness_change") == [f"{change:+.3f}" for change in largest]


def test_names_and_the_hard_list_lead_to_their_examples(show, comparison):
    frame = show(comparison)
    frame.get_by_role("button", name="annotator-8", exact=True).click()
    status(frame).to_contain_text("30 of 600")
    assert all("annotator-8 " in about for about in listed(frame, "about"))
    frame.click("#show-hard")
    status(frame).to_contain_text(f"{comparison.maps.examples['hard'].sum()} of 600")


def test_a_label_of_a_multi_label_task_leads_to_all_its_examples(show):
    comparison = compared(task="multi_label")
    frame, targets = show(comparison), comparison.a.corpus.splits["train"].targets
    for name, rows in (("care", targets[:, 0] > 0), ("(no label)", ~targets.any(axis=1))):
        frame.get_by_role("button", name=name, exact=True).click()
        status(frame).to_contain_text(f"{rows.sum()} of 600")


def test_annotators_can_be_coloured_by_entropy(show, comparison):
    frame = show(comparison)
    colours = "views.annotators.model.renderers.filter((r) => r.visible).map((r) => r.glyph.fill_color.field)"
    assert frame.evaluate(colours) == ["correctness_change"]
    frame.select_option("[data-colour]", "entropy")
    assert frame.evaluate(colours) == ["entropy"]
    assert "entropy" in hover_over_point(frame, "annotators")


def test_markup_stays_text_everywhere_in_a_comparison(show):
    comparison = compared(texts=[MARKUP], labels=(MARKUP, "$$a$$", "b"))
    maps = comparison.maps
    examples, annotators = (
        x.assign(annotator=MARKUP + x["annotator"]) for x in (maps.examples, maps.annotators)
    )
    frame = show(
        replace(
            comparison,
            a=replace(comparison.a, name=MARKUP),
            recipe_changes={MARKUP: (MARKUP, [MARKUP])},
            maps=replace(maps, examples=examples.assign(id=MARKUP + examples["id"]), annotators=annotators),
        )
    )
    for plot in ("examples", "annotators"):
        assert MARKUP in hover_over_point(frame, plot).splitlines()[0]
        assert frame.locator("u.made").count() == 0
    assert MARKUP in frame.inner_text("h1")
    frame.select_option("[data-filter=labels]", MARKUP)
    frame.select_option("[data-filter=annotator]", MARKUP + "annotator-3")
    assert set(listed(frame, "text")) == {MARKUP}
    assert frame.locator("u.made").count() == 0


def test_markup_stays_text_in_the_sweep_and_upsampling_pages(show):
    trials = [
        Trial(0, "COMPLETE", {"model.encoder": MARKUP, "train.learning_rate": 1e-4}, 0.5, (0.5,)),
        Trial(1, "PRUNED", {"model.encoder": "$$a$$", "train.learning_rate": 1e-5}, None, (0.3,)),
        Trial(2, "FAIL", {"model.encoder": None}, error=MARKUP),
        Trial(3, "COMPLETE", {"model.encoder": MARKUP, "train.learning_rate": 1e-4}, 0.5, same_as=0),
    ]
    counts = np.array([5, 9])
    for page in (
        sweep_report(MARKUP, trials, {"model.encoder": 1.0}),
        label_distribution([MARKUP, "$$a$$"], counts, 2 * counts, [Selection(MARKUP, MARKUP)]),
    ):
        frame = show(page)
        assert MARKUP in frame.inner_text("table")
        assert frame.locator("u.made").count() == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"seeds": 1, "epochs": 1}, "too few seeds to tell"),
        ({"seeds": 2}, "too few seeds to tell"),
        ({"splits": ("train",), "texts": [""], "annotators": 0, "recipe": {}}, "no recipe"),
        ({"task": "attained_constrained", "collapsed": 6}, "subtask2_f1"),
    ],
)
def test_a_comparison_with_parts_missing_still_has_its_map(show, options, said):
    frame = show(compared(**options))
    assert said in frame.inner_text("main")
    assert not re.search(r"\b(nan|NaN|None|undefined)\b", frame.inner_text("main"))
    assert "id train-" in hover_over_point(frame)


def test_versions_with_nothing_in_common_get_the_mismatch_and_no_plot_of_scores(show):
    frame = show(compare_groups(simulated_group("m/1"), simulated_group("m/2", task="multi_label")))
    expect(frame.get_by_role("alert")).to_be_in_viewport()
    assert frame.locator("#plot-seeds-0, #plot-examples").count() == 0
