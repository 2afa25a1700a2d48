import io
from dataclasses import replace

import pandas as pd
import pytest
from simulated import simulated_group

from rashomon.comparison.compare import compare_groups
from rashomon.reports.study import StudyCell, study_tables

DIFFERENCE = compare_groups(simulated_group("a", seeds=1), simulated_group("b", seeds=1), maps=False).headline


def cell(*scores, verdict=None):
    return StudyCell(scores, verdict and replace(DIFFERENCE, verdict=verdict))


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
    tables = study_tables([name], [""], name, {(name, "", "f1"): cell(0.5)}, "test")
    assert r"=50% \& \\input{x} \| \*\$^\~\#" in tables["table.md"]
    escaped = r"=50\% \& \textbackslash{}input\{x\} \textbar{} {*}\$\textasciicircum{}\textasciitilde{}\#"
    assert tables["table.tex"].count(escaped) == 2
    assert tables["table.csv"].splitlines()[1].startswith("'=50%")
