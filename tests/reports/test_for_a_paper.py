"""The figures, the score table and the methods paragraph that `--out` adds."""

import shutil
import subprocess
from dataclasses import replace
from statistics import fmean
from xml.etree import ElementTree

import pytest

from rashomon.reports.comparison import COMPARISON_FILES, write_for_a_paper
from rashomon.reports.methods import methods_paragraph
from rashomon.reports.study import StudyCell, study_tables
from rashomon.spec.recipe import Recipe

# As a formula, this would be an error to both matplotlib and LaTeX.
HOSTILE = r"$\nosuch^$ 5% & \input{x} #~"
RECIPE = Recipe.model_validate(
    {
        "data": {"path": "ratings.csv", "annotator": "annotator", "split": "annotator"},
        "model": {"encoder": "some/encoder"},
        "train": {"epochs": 5, "learning_rate": 3e-4, "batch_size": 8},
    }
)


@pytest.fixture(scope="module")
def comparison(compared):
    return compared((HOSTILE, "_b--c"), labels=(HOSTILE, "[x]", "bell\x07"), recipe=RECIPE.settings())


@pytest.fixture(scope="module")
def folder(comparison, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    write_for_a_paper(comparison, folder)
    return folder


def run(program, *arguments, cwd):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not on PATH")
    done = subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    return done.stdout


def words_of(svg):
    return [element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_every_file_that_is_promised_is_written(folder):
    promised = {name for name in COMPARISON_FILES if not name.endswith((".csv", ".html"))}
    assert {file.name for file in folder.iterdir()} == promised


def test_names_stay_text_in_the_svg_figures(folder):
    assert {HOSTILE, "[x]", r"bell\x07"} <= set(words_of(folder / "figure-map-labels.svg"))
    assert {f"A: {HOSTILE}", "B: _b--c"} <= set(words_of(folder / "figure-reliability.svg"))


def test_a_pdf_figure_holds_its_words_in_a_font_that_publishers_take(folder):
    assert HOSTILE in run("pdftotext", "figure-labels.pdf", "-", cwd=folder)
    fonts = run("pdffonts", "figure-labels.pdf", cwd=folder)
    assert "TrueType" in fonts and "Type 3" not in fonts


def test_the_markdown_table_has_each_metric_in_its_own_unit(comparison, folder):
    lines = (folder / "table-scores.md").read_text().splitlines()
    rows = {cells[1].strip(): cells[3].split()[0] for line in lines[2:] if len(cells := line.split("|")) > 3}
    assert rows["f1 (%)"] == f"{100 * fmean(comparison.metrics['f1'].b):.2f}"
    assert (
        rows["cross_entropy (nats, lower is better)"] == f"{fmean(comparison.metrics['cross_entropy'].b):.4f}"
    )


def test_the_latex_tables_and_paragraph_compile_and_show_the_names(comparison, folder, tmp_path):
    cells = {(HOSTILE, "[x]", "f1"): StudyCell((0.5, 0.7), comparison.headline, collapsed=1)}
    parts = [
        study_tables([HOSTILE], ["[x]"], HOSTILE, cells, "test")["table.tex"],
        (folder / "table-scores.tex").read_text(),
        (folder / "methods.tex").read_text(),
    ]
    preamble = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=30cm\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, *parts, r"\end{document}"]))
    run(
        "pdflatex",
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
        "paper.tex",
        cwd=tmp_path,
    )
    printed = run("pdftotext", "-layout", "paper.pdf", "-", cwd=tmp_path)
    for words in (
        "60.00",
        f"{100 * fmean(comparison.headline.b):.2f}",
        r"5% & \input{x} #",
        "b--c",
        "Satterthwaite",
    ):
        assert words in printed


def test_the_methods_paragraph_gives_the_real_settings_and_what_b_changes(comparison):
    changed = RECIPE.replace({"model.architecture": "user_id", "train.batch_size": 16}).settings()
    a, b = replace(comparison.a, name="m/1"), replace(comparison.b, name="m/2", recipe=changed)
    paragraph = methods_paragraph(replace(comparison, a=a, b=b))
    for words in (
        "600 training, 200 validation and 200 test examples, with 3 labels and 20 annotators",
        "m/1 was trained with the encoder some/encoder; the baseline architecture",
        "a peak learning rate of 0.0003",
        "a batch size of 8",
        "m/2 was trained in the same way, but with the user_id architecture; a batch size of 16.",
        "6 runs, with seeds 42 to 47",
        "We scored macro F1",
        "50% of them texts seen in training",
    ):
        assert words in paragraph


def test_the_methods_paragraph_claims_no_training_or_test_that_did_not_happen(compared):
    paragraph = methods_paragraph(compared(seeds=2, recipe={}, maps=False))
    assert "m/2 was trained elsewhere" in paragraph and "too few seeds or texts" in paragraph
    assert not any(words in paragraph for words in ("AdamW", "t test", "Data maps"))

    single_runs = methods_paragraph(replace(compared(seeds=1, maps=False), slices={}))
    assert "jackknife variance over held-out texts" in single_runs
    assert not any(words in single_runs for words in ("over seeds", "slices"))
