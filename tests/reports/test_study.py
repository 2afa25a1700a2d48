import io
from dataclasses import replace

import pandas as pd
import pytest
from simulated import simulated_group

from rashomon.comparison.compare import compare_groups
from rashomon.reports.study import Control, StudyCell, study_tables

DIFFERENCE = compare_groups(
    simulated_group("a", seeds=1), simulated_group("b", seeds=1, seed=1), maps=False
).headline


def difference(verdict, difference=None):
    return replace(
        DIFFERENCE, verdict=verdict, difference=difference or (-0.1 if verdict == "worse" else 0.1)
    )


def cell(*scores, verdict=None, **facts):
    return StudyCell(scores, verdict and difference(verdict), **facts)


def cells_of(markdown_line):
    return [entry.strip() for entry in markdown_line.strip("|").split("|")]


@pytest.fixture
def tables():
    cells = {
        ("baseline", "insult", "f1"): cell(0.50, 0.52, 0.54),
        ("user_id", "insult", "f1"): cell(0.60, 0.61, 0.62, verdict="better"),
        ("hubi", "insult", "f1"): cell(0.51, 0.53, 0.55, verdict="inconclusive"),
        ("baseline", "violence", "f1"): cell(0.7, 0.7, 0.7),
        ("user_id", "violence", "f1"): cell(0.3, 0.4, 0.5, verdict="worse"),
    }
    return study_tables(["baseline", "user_id", "hubi"], ["insult", "violence"], "baseline", cells, "test")


def test_markdown_marks_the_best_and_the_significant_and_leaves_gaps(tables):
    header, _, *rows = tables["table.md"].splitlines()[:5]
    assert [cells_of(line) for line in (header, *rows)] == [
        ["Model", "insult", "violence"],
        ["baseline", "52.00 ± 2.00", "**70.00 ± 0.00**"],
        ["user_id", "**61.00 ± 1.00** ↑", "40.00 ± 10.00 ↓"],
        ["hubi", "53.00 ± 2.00", "n/a"],
    ]
    assert "over 3 seeds" in tables["table.md"]


def test_latex_holds_the_same_row(tables):
    row = r"user\_id & \textbf{61.00 $\pm$ 1.00} $\uparrow$ & 40.00 $\pm$ 10.00 $\downarrow$ \\"
    assert row in tables["table.tex"].splitlines()


def test_the_csv_has_a_row_of_fractions_for_each_cell(tables):
    frame = pd.read_csv(io.StringIO(tables["table.csv"])).set_index(["model", "column"])
    assert len(frame) == 5
    assert frame.loc[("user_id", "violence"), ["mean", "std", "verdict"]].tolist() == [0.4, 0.1, "worse"]


def test_one_seed_has_no_deviation_and_a_nameless_column_is_headed_by_its_metrics():
    cells = {("a", "", "f1"): cell(0.5), ("a", "", "accuracy"): cell(0.75)}
    markdown = study_tables(["a"], [""], "a", cells, "test")["table.md"]
    assert cells_of(markdown.splitlines()[0]) == ["Model", "f1", "accuracy"]
    assert "±" not in markdown


def test_names_stay_text_in_every_format():
    name = r"=50% & \input{x} | *$^~#"
    tables = study_tables([name], [""], name, {(name, "", "f1"): cell(0.5, verdict="better")}, "test")
    assert r"=50% \& \\input{x} \| \*\$^\~\#" in tables["table.md"]
    escaped = r"=50\% \& \textbackslash{}input\{x\} \textbar{} {*}\$\textasciicircum{}\textasciitilde{}\#"
    assert tables["table.tex"].count(escaped) == 2
    assert tables["table.csv"].splitlines()[1].startswith("'=50%")


def column_of(markdown):
    return [cells_of(line)[1] for line in markdown.splitlines()[2:] if line.startswith("|")]


def test_a_collapsed_model_is_marked_and_the_best_of_the_others_is_bold():
    cells = {
        ("constant", "", "accuracy"): cell(0.9, 0.9, collapsed=1),
        ("learner", "", "accuracy"): cell(0.8, 0.8),
    }
    tables = study_tables(["constant", "learner"], [""], "constant", cells, "test")
    assert column_of(tables["table.md"]) == ["90.00 ± 0.00 †", "**80.00 ± 0.00**"]
    assert "† marks a model that collapsed" in tables["table.md"]
    assert r"constant & 90.00 $\pm$ 0.00 $\dagger$ \\" in tables["table.tex"]
    assert pd.read_csv(io.StringIO(tables["table.csv"]))["collapsed_seeds"].tolist() == [1, 0]


def test_the_lowest_distance_is_bold_and_is_not_shown_in_percent():
    lower = {"unit": "distance", "higher_is_better": False}
    cells = {
        ("a", "", "absolute_distance"): StudyCell((0.199,), None, **lower),
        ("b", "", "absolute_distance"): StudyCell((0.164,), difference("better", -0.035), **lower),
    }
    markdown = study_tables(["a", "b"], [""], "a", cells, "test")["table.md"]
    assert column_of(markdown) == ["0.1990", "**0.1640** ↓"]
    assert "absolute_distance (lower is better)" in markdown and "about that run" in markdown


def test_unequal_steps_get_a_column_and_a_control_its_verdict():
    control = Control("longer", difference("inconclusive", 0.034))
    cells = {
        ("plain", "", "f1"): cell(0.30, steps=400),
        ("upsampled", "", "f1"): cell(0.45, verdict="better", steps=1200, control=control),
        ("longer", "", "f1"): cell(0.42, verdict="better", steps=1200),
    }
    markdown = study_tables(["plain", "upsampled", "longer"], [""], "plain", cells, "test")["table.md"]
    assert [cells_of(markdown.splitlines()[line])[2] for line in (0, 2, 3)] == ["steps", "400", "1,200"]
    assert "upsampled is not shown to be better or worse than longer" in markdown
    assert "+3.40 points" in markdown


@pytest.mark.parametrize(("p_value", "is_named"), [(0.04, True), (0.001, False)])
def test_the_caption_names_a_row_whose_mark_could_come_from_lucky_seeds(p_value, is_named):
    scores = (0.60, 0.61, 0.62, 0.63)
    narrow = replace(difference("better"), b=scores, verdict_p_holm=p_value)
    cells = {("plain", "", "f1"): cell(0.5), ("wide", "", "f1"): StudyCell(scores, narrow)}
    table = study_tables(["plain", "wide"], [""], "plain", cells, "test")["table.md"]
    assert ("For wide, a mark is near the line" in table) == is_named


@pytest.mark.parametrize(
    ("are_new", "sentence"),
    [((True, True), "The held-out annotators are new"), ((False, True), "Scores on new annotators are")],
)
def test_the_caption_says_that_new_annotators_were_not_fitted(tables, are_new, sentence):
    cells = {
        ("personal", column, "f1"): cell(0.5, 0.6, has_new_annotators=is_new)
        for column, is_new in zip("xy", are_new, strict=True)
    }
    assert sentence in study_tables(["personal"], ["x", "y"], "personal", cells, "test")["table.md"]
    assert "annotators" not in tables["table.md"]
