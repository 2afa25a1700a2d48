"""The pages in Chromium, on a phone and on a desktop, inside a frame that allows what MLflow's does."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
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
from rashomon.tasks import make_task

pytestmark = pytest.mark.slow

PHONE, DESKTOP = 390, 1300
MARKUP = "</script><!--<script><u class=made>$$x^2$$ \\(y\\) @id $index &amp; {{ 7 }} '\"</u>"
FRAME = """<body style="margin: 0"><iframe sandbox="allow-scripts" src="report.html"
style="display: block; width: 100vw; height: 100vh; border: 0"></iframe>"""
SENTENCE = "could you please take another look at the second paragraph of this article"
TEXTS = [f"Text {number}: {SENTENCE}" for number in range(399)] + [f"{SENTENCE} " * 8 + "platypus"]
VALUES = [f"A long name for human value {number}" for number in range(12)]

# The words of cells whose content is wider than they are, or that reach beyond the screen.
CUT_CELLS = """() => [...document.querySelectorAll("td, th, .quadrants button")]
    .filter((cell) => cell.checkVisibility())
    .filter((it) => it.scrollWidth > it.clientWidth + 1 || it.getBoundingClientRect().right > innerWidth)
    .map((cell) => cell.innerText)"""
POINTS_IN_VIEW = """() => {
    const {x_range, y_range, renderers} = views.examples.model;
    const {variability_change: xs, confidence_change: ys} = renderers[0].data_source.data;
    const within = (range, value) => range.start <= value && value <= range.end;
    return xs.filter((x, index) => within(x_range, x) && within(y_range, ys[index])).length;
}"""
COLOURS = "views.annotators.model.renderers.filter((r) => r.visible).map((r) => r.glyph.fill_color.field)"

# For what does not depend on the width, or cannot happen at the other.
on_a_phone = pytest.mark.parametrize("visit", [PHONE], ids=["phone"], indirect=True)
on_a_desktop = pytest.mark.parametrize("visit", [DESKTOP], ids=["desktop"], indirect=True)


@pytest.fixture(scope="module", params=[PHONE, DESKTOP], ids=["phone", "desktop"])
def visit(request):
    with browser(request.param, 850, touch=request.param == PHONE) as visit:
        yield visit


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The folder of a comparison's page, or of a page that is given as text. Each is written once."""
    folders = {}

    def written(content):
        if content not in folders:
            folder = folders[content] = tmp_path_factory.mktemp("page")
            (folder / "frame.html").write_text(FRAME)
            if isinstance(content, str):
                (folder / "report.html").write_text(content, encoding="utf-8")
            else:
                write_comparison(content, folder)
        return folders[content]

    return written


@pytest.fixture
def show(visit, written):
    """Opens a comparison or a page. What the test then does must raise no error and request nothing."""

    def show(content, framed=True):
        visit.page.goto((written(content) / ("frame.html" if framed else "report.html")).as_uri())
        frame = visit.page.frames[-1]
        wait_until_drawn(frame)
        assert frame.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return frame

    visit.errors.clear()
    visit.outside_requests.clear()
    yield show
    assert (visit.errors, visit.outside_requests) == ([], [])


@pytest.fixture(scope="module")
def comparison(compared):
    traits = pd.DataFrame({"annotator": [f"annotator-{n}" for n in range(20)], "team": list("abcd") * 5})
    return compared(texts=TEXTS, traits=traits)


@pytest.fixture(scope="module")
def multi_label(compared):
    return compared(task="multi_label", labels=VALUES)


def outermost(table):
    return table.loc[np.hypot(table["variability_change"], table["confidence_change"]).idxmax()]


def having(table, column, label):
    return table[table[column].map(lambda labels: label in labels)]


def status(frame, name="examples"):
    return expect(frame.locator(f"#table-{name} [role=status]"))


def listed(frame, field, name="examples"):
    return frame.locator(f"#table-{name} tbody [data-field={field}]").all_text_contents()


def listed_ids(frame, name="examples"):
    return [about.rpartition("id ")[2] for about in listed(frame, "about", name)]


def drag(frame, tool, corner, opposite):
    """Drags over the map of examples. Each corner is (across, down), as shares of the plotted area."""
    plot, _ = point_at(frame)
    button = plot.locator(f".bk-OnOffButton:has(.bk-tool-icon-{tool})")
    if "bk-active" not in button.get_attribute("class"):
        button.click()
    inner, outer, mouse = (
        frame.evaluate("views.examples.frame.bbox.box"),
        plot.bounding_box(),
        frame.page.mouse,
    )
    left, top = outer["x"] + inner["x"], outer["y"] + inner["y"]
    mouse.move(left + corner[0] * inner["width"], top + corner[1] * inner["height"])
    mouse.down()
    mouse.move(left + opposite[0] * inner["width"], top + opposite[1] * inner["height"], steps=5)
    mouse.up()


def test_the_page_leads_with_the_answer_and_its_contents_lead_to_the_sections(show, comparison):
    frame = show(comparison)
    expect(frame.locator("h1")).to_be_in_viewport()
    expect(frame.locator("nav")).to_be_in_viewport()
    assert frame.inner_text("h1").startswith("m/2 is worse than m/1")
    assert "A t test over both seeds and texts" in frame.inner_text("#grounds")
    assert "each annotator's commonest answer scores" in frame.inner_text("#trivial")
    for link in frame.locator("nav a").all():
        link.click()
        expect(frame.locator(link.get_attribute("href"))).to_be_in_viewport()


@pytest.mark.parametrize("which", ["comparison", "multi_label"])
def test_no_figure_or_verdict_is_cut_off_and_texts_have_room(show, request, which):
    frame = show(request.getfixturevalue(which))
    assert frame.evaluate(CUT_CELLS) == []
    for table in ("#table-held-out", "#table-examples", "#hardest"):
        assert frame.locator(f"{table} tbody td").first.bounding_box()["width"] > 280


def test_a_click_on_an_annotator_label_or_slice_lists_its_held_out_examples(show, comparison):
    frame, held_out = show(comparison), comparison.held_out
    answers = ("labels", "prediction_a", "prediction_b")
    involves_polite = held_out.apply(lambda row: any("polite" in row[name] for name in answers), axis=1)
    for table, name, rows in (
        ("#table-annotator-scores", "annotator-8", held_out["annotator"] == "annotator-8"),
        ("#label-scores", "polite", involves_polite),
        ("#slice-scores", "genre = news", held_out["slice:genre"] == "news"),
        ("#slice-scores", "team = a", held_out["annotator"].str[10:].astype(int) % 4 == 0),
    ):
        frame.locator(table).get_by_role("button", name=name, exact=True).click()
        expect(frame.locator("#table-held-out [role=status]")).to_be_in_viewport()
        theirs = held_out[rows]
        broken = ((theirs["correct_a"] > 0.5) & (theirs["correct_b"] < 0.5)).sum()
        status(frame, "held-out").to_contain_text(re.compile(f"^{len(theirs)} of 200 .* and {broken} broken"))
        assert listed_ids(frame, "held-out") == theirs["id"].head(40).tolist()


def test_a_cell_of_a_confusion_matrix_lists_as_many_examples_as_it_counts(show, comparison):
    frame = show(comparison)
    mistaken = having(having(comparison.held_out, "labels", "neutral"), "prediction_b", "polite")
    cell = frame.locator("#confusion-b tbody tr").nth(1).locator("td").nth(2)
    assert cell.inner_text() == str(len(mistaken))
    cell.get_by_role("button").click()
    assert listed_ids(frame, "held-out") == mistaken["id"].tolist()
    assert set(listed(frame, "labels", "held-out")) == {"neutral"}
    assert set(listed(frame, "prediction_b", "held-out")) == {"polite"}
    frame.click("#table-held-out [data-clear]")
    frame.select_option("[data-query=outcome]", "fixed")
    fixed = comparison.held_out.query("correct_a < 0.5 and correct_b > 0.5")
    assert listed_ids(frame, "held-out") == fixed["id"].tolist() != []


def test_with_several_labels_each_has_its_own_clickable_counts(show, multi_label):
    frame, label = show(multi_label), VALUES[0]
    with_label = having(multi_label.held_out, "labels", label)
    missed = with_label.drop(having(with_label, "prediction_b", label).index)
    frame.locator("#label-outcomes tbody tr").first.locator("td").nth(2).get_by_role("button").last.click()
    assert sorted(listed_ids(frame, "held-out")) == sorted(missed["id"])


def test_annotators_are_ranked_by_evidence_and_their_points_lead_to_their_examples(show, comparison):
    frame = show(comparison)
    first_five = listed(frame, "annotator", "annotator-scores")[:5]
    assert set(first_five) == {f"annotator-{number}" for number in range(0, 20, 4)}
    plot, position = point_at(frame, "annotator-scores")
    plot.click(position=position)
    status(frame, "held-out").to_contain_text("10 of 200")


@on_a_desktop
@pytest.mark.parametrize("examples", [600, 2400], ids=["canvas", "webgl"])
def test_hovering_shows_the_text_or_the_name(show, compared, examples):
    comparison = compared(examples=examples, seeds=4)
    frame, maps = show(comparison), comparison.maps
    assert outermost(maps.examples)["text"] in hover_over_point(frame).splitlines()
    assert f"Annotator {outermost(maps.annotators)['annotator']}\n" in hover_over_point(frame, "annotators")


def test_clicking_a_point_lists_it_until_the_selection_is_cleared(show, comparison):
    frame, example = show(comparison), outermost(comparison.maps.examples)
    frame.fill("#controls-examples input", example["text"])  # So that no other point lies under it.
    status(frame).not_to_contain_text("600 of 600")
    plot, position = point_at(frame)
    plot.click(position=position)
    status(frame).to_contain_text("1 of 600 examples selected")
    assert listed_ids(frame) == [example["id"]]
    assert float(listed(frame, "confidence_b")[0]) == pytest.approx(100 * example["confidence_b"], abs=0.051)
    assert frame.evaluate("views['examples-a'].model.renderers[0].data_source.selected.indices.length") == 1
    frame.click("#table-examples [data-clear]")
    status(frame).not_to_contain_text("selected")


def test_a_box_lists_what_is_inside_even_if_that_is_nothing(show, comparison):
    frame = show(comparison)
    frame.select_option("[data-filter=annotator]", "annotator-4")
    drag(frame, "box-select", (0.02, 0.02), (0.98, 0.98))
    status(frame).to_contain_text("30 of 600 examples selected")
    theirs = comparison.maps.examples.query("annotator == 'annotator-4'")
    assert sorted(listed_ids(frame)) == sorted(theirs["id"])
    drag(frame, "box-select", (0.01, 0.01), (0.4, 0.05))
    status(frame).to_have_text("0 of 600 examples selected.")
    assert listed_ids(frame) == []


def test_a_selection_outlasts_a_filter_and_its_list_starts_at_the_top(show, comparison):
    frame = show(comparison)
    inside = comparison.maps.examples.query("confidence_change > 0 and variability_change < 0")
    scrolled = frame.locator("#table-examples .rows")
    scrolled.evaluate("list => list.scrollTop = 500")
    quadrant = frame.locator("#quadrants-examples button").first
    assert f"More confident, steadier: {len(inside)}\nB learns these early" in quadrant.inner_text()
    quadrant.click()
    status(frame).to_contain_text(f"{len(inside)} of 600 examples selected")
    assert scrolled.evaluate("list => list.scrollTop") == 0

    frame.select_option("[data-filter=labels]", "polite")
    polite = len(having(inside, "labels", "polite"))
    status(frame).to_contain_text(f"{polite} of 600 examples selected")
    assert quadrant.locator("b").inner_text() == str(polite)
    frame.select_option("[data-filter=labels]", "")
    status(frame).to_contain_text(f"{len(inside)} of 600 examples selected")


def test_after_a_zoom_a_click_on_an_annotator_shows_all_their_points(show, comparison):
    frame = show(comparison)
    drag(frame, "box-zoom", (0.02, 0.02), (0.2, 0.2))
    frame.wait_for_function(f"({POINTS_IN_VIEW})() < 30")
    frame.locator("#table-annotators").get_by_role("button", name="annotator-8", exact=True).click()
    status(frame).to_contain_text("30 of 600")
    assert frame.evaluate(POINTS_IN_VIEW) == 30


def test_the_rest_of_a_long_text_can_be_read_and_searched(show, comparison):
    frame = show(comparison)
    frame.fill("#controls-examples input", "TRAIN-399")
    status(frame).to_have_text("1 of 600 examples.")
    assert "platypus" not in listed(frame, "text")[0]
    frame.locator("#table-examples").get_by_role("button", name="Read all").click()
    assert listed(frame, "text") == [TEXTS[399]]
    frame.fill("#controls-examples input", "nothing has this")
    status(frame).to_have_text("0 of 600 examples.")
    frame.fill("#controls-examples input", "platypus")
    status(frame).to_have_text("1 of 600 examples.")
    assert listed(frame, "text") == [TEXTS[399]]


def test_the_table_sorts_and_grows_and_shows_the_candidates_for_relabelling(show, comparison):
    frame, examples = show(comparison), comparison.maps.examples
    frame.click("#table-examples [data-sort=correctness_change]")
    frame.click("#table-examples [data-more]")
    largest = 100 * examples["correctness_change"].nlargest(80)
    assert listed(frame, "correctness_change") == [f"{change:+.1f}" for change in largest]
    frame.click("#show-hard")
    status(frame).to_contain_text(f"{examples['hard'].sum()} of 600")


def test_a_map_of_one_label_shows_that_labels_own_measures(show, multi_label):
    frame, label = show(multi_label), VALUES[0]
    frame.locator("#table-labels").get_by_role("button", name=label, exact=True).click()
    has_label = multi_label.b.corpus.splits["train"].targets[:, 0] > 0
    status(frame).to_contain_text(f"{has_label.sum()} of 600")
    epochs = [epoch for seed in multi_label.b.seeds for epoch in seed.dynamics()]
    own = 100 * np.mean([epoch.probability[epoch.label == 0] for epoch in epochs], axis=0)
    drawn = frame.evaluate("Array.from(views.examples.model.renderers[0].data_source.data.confidence_b)")
    np.testing.assert_allclose(sorted(drawn), sorted(own), atol=0.01)


def test_label_points_have_their_names_or_in_a_crowd_their_numbers(show, comparison, multi_label):
    names = "views.labels.model.renderers.find(({name}) => name === 'names').data_source.data.text"
    frame = show(comparison)
    frame.wait_for_function(f"{names}.toSorted().join() === 'impolite,neutral,polite'")
    frame = show(multi_label)
    frame.wait_for_function(f"{names}.length === 13")
    assert set(frame.evaluate(names)) <= {*VALUES, "(no label)", *listed(frame, "number", "labels")}


def test_the_colour_control_agrees_with_the_map_also_after_going_back(show, comparison):
    frame = show(comparison, framed=False)
    assert frame.evaluate(COLOURS) == ["correctness_change"]
    frame.select_option("[data-colour]", "entropy")
    assert frame.evaluate(COLOURS) == ["entropy"]
    frame.page.goto("about:blank")
    frame.page.go_back()
    wait_until_drawn(frame)
    assert frame.evaluate(COLOURS) == [frame.input_value("[data-colour]")]


@on_a_phone
def test_a_swipe_on_a_map_scrolls_the_page(show, comparison):
    frame = show(comparison, framed=False)
    box = point_at(frame)[0].bounding_box()
    before = frame.evaluate("scrollY")
    touch = frame.page.context.new_cdp_session(frame.page)
    x, y = box["x"] + box["width"] / 2, box["y"] + 300
    touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    for moved in range(20, 220, 20):
        touch.send(
            "Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [{"x": x, "y": y - moved}]}
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    frame.wait_for_function(f"scrollY > {before} + 100", timeout=10_000)


@on_a_desktop
def test_markup_stays_text_everywhere_in_a_comparison(show, compared):
    traits = pd.DataFrame({"annotator": ["annotator-3"], MARKUP: [MARKUP]})
    texts = [f"{MARKUP} {number}" for number in range(100)]
    comparison = compared((MARKUP, "m/2"), texts=texts, labels=(MARKUP, "$$a$$", "b"), traits=traits)

    def renamed(table):
        return table.assign(annotator=MARKUP + table["annotator"])

    maps = comparison.maps
    frame = show(
        replace(
            comparison,
            recipe_changes={MARKUP: (MARKUP, [MARKUP])},
            annotators=renamed(comparison.annotators),
            held_out=renamed(comparison.held_out),
            maps=replace(maps, examples=renamed(maps.examples), annotators=renamed(maps.annotators)),
        )
    )
    for plot in ("examples", "annotators", "annotator-scores"):
        assert MARKUP in hover_over_point(frame, plot)
        assert frame.locator("u.made").count() == 0
    assert MARKUP in frame.inner_text("h1")
    frame.select_option("[data-filter=labels]", MARKUP)
    assert {text.rpartition(" ")[0] for text in listed(frame, "text")} == {MARKUP}
    for table, name in (
        ("#slice-scores", f"{MARKUP} = {MARKUP}"),
        ("#table-annotator-scores", MARKUP + "annotator-3"),
    ):
        frame.locator(table).get_by_role("button", name=name, exact=True).first.click()
        status(frame, "held-out").to_contain_text("10 of 200")
    assert frame.locator("u.made").count() == 0


@on_a_phone
def test_markup_stays_text_in_the_sweep_and_upsampling_pages(show):
    trials = [
        Trial(0, "COMPLETE", {"model.encoder": MARKUP, "train.learning_rate": 1e-4}, 0.5, (0.5,)),
        Trial(1, "PRUNED", {"model.encoder": "$$a$$", "train.learning_rate": 1e-5}, None, (0.3,)),
        Trial(2, "FAIL", {"model.encoder": None}, error=MARKUP),
        Trial(3, "COMPLETE", {"model.encoder": MARKUP, "train.learning_rate": 1e-4}, 0.5, same_as=0),
    ]
    counts = np.array([5, 9])
    for page in (
        sweep_report(MARKUP, trials, make_task("multi_class", "ab").headline, {"model.encoder": 1.0}),
        label_distribution([MARKUP, "$$a$$"], counts, 2 * counts, [Selection(MARKUP, MARKUP)]),
    ):
        frame = show(page)
        assert MARKUP in frame.inner_text("table")
        assert frame.locator("u.made").count() == 0


@on_a_phone
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"seeds": 1, "epochs": 1}, "Each model has one run"),
        ({"seeds": 2}, "No annotator was tested"),
        ({"splits": ("train",), "texts": [""], "annotators": 0, "recipe": {}}, "no recipe"),
        ({"task": "attained_constrained", "collapsed": 6}, "subtask2_f1"),
    ],
)
def test_a_comparison_with_parts_missing_still_has_its_map(show, compared, options, said):
    frame = show(compared(**options))
    assert said in frame.inner_text("main")
    assert not re.search(r"\b(nan|NaN|None|undefined)\b", frame.inner_text("main"))
    assert "id train-" in hover_over_point(frame)


@on_a_phone
def test_versions_with_nothing_in_common_get_the_mismatch_and_no_plot_of_scores(show):
    frame = show(compare_groups(simulated_group("m/1"), simulated_group("m/2", task="multi_label")))
    expect(frame.get_by_role("alert")).to_be_in_viewport()
    assert frame.locator(".seeds, #plot-examples").count() == 0
