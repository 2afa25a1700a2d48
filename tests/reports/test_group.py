"""A group's own page, in a real browser."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from browsing import browser, hover_over_point, wait_until_drawn
from simulated import simulated_group
from sklearn.metrics import confusion_matrix, multilabel_confusion_matrix

from rashomon.reports.group import group_page

pytestmark = pytest.mark.slow

TEXTS = [f"<img src=x onerror=alert({number})> $$x$$ text {number}" for number in range(300)]


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    file = tmp_path_factory.mktemp("pages") / "group.html"
    with browser(600, 900) as visit:

        def opened(group):
            file.write_text(group_page(group), encoding="utf-8")
            visit.page.goto(file.as_uri())
            wait_until_drawn(visit.page)
            return visit.page

        yield opened
        assert (visit.errors, visit.outside_requests) == ([], [])


def numbers(page, table):
    return [float(cell) for cell in page.locator(f"#{table} td.number").all_inner_texts()]


def test_the_page_has_the_map_the_confusion_matrix_and_each_labels_hardest_examples(show):
    group = simulated_group("tone/1", seeds=2, examples=300, annotators=0, texts=TEXTS)
    page = show(group)
    assert "<img src=x" in hover_over_point(page, "map")
    assert page.locator("main img").count() == 0

    gold = group.corpus.splits["validation"].targets.argmax(axis=1)
    answers = [seed.predictions["validation"].decisions.argmax(axis=1) for seed in group.seeds]
    expected = np.mean([confusion_matrix(gold, of_seed) for of_seed in answers], axis=0)
    assert numbers(page, "confusion") == expected.ravel().tolist()

    confidence = np.mean([epoch.probability for seed in group.seeds for epoch in seed.dynamics()], axis=0)
    train = group.corpus.splits["train"]
    hardest = {train.rows["text"][np.where(column, confidence, 2).argmin()] for column in train.targets.T}
    assert set(page.locator("#hardest .text").all_inner_texts()[:3]) == hardest
    labels = Counter(page.locator("#hardest td:nth-child(2)").all_inner_texts()[:15])
    assert labels == dict.fromkeys(group.corpus.labels, 5)
    assert f"the {group.seeds[0].epochs} epochs that every seed ran." in page.inner_text("main")


def test_a_multi_label_model_has_a_line_of_errors_for_each_label(show):
    group = simulated_group("values/1", task="multi_label", seeds=1, examples=150)
    page = show(group)
    decisions = group.seeds[0].predictions["validation"].decisions >= 0.5
    counts = multilabel_confusion_matrix(group.corpus.splits["validation"].targets > 0, decisions)
    assert numbers(page, "outcomes") == [
        count for (_, wrong), (missed, found) in counts for count in (found, missed, wrong)
    ]
    gold = page.locator("#hardest td:nth-child(2)").all_inner_texts()
    assert {label for cell in gold for label in cell.split("; ")} == {*group.corpus.labels, "(no label)"}
    assert page.locator("#hardest small").first.inner_text().startswith("Rated by annotator ")


def test_an_imported_group_shows_only_what_it_has(show):
    dynamics_alone = simulated_group("maps/1", seeds=1, examples=60, splits=("train",))
    assert show(dynamics_alone).locator("h2").all_inner_texts() == ["Data map", "Hardest training examples"]
    group = simulated_group("tfidf/1", seeds=1, examples=60)
    predictions_alone = replace(group, seeds=[replace(group.seeds[0], epochs=0, curves={})])
    assert show(predictions_alone).locator("h2").all_inner_texts() == ["Confusion matrix"]
