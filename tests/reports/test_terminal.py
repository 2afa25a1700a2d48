import subprocess
import sys
from statistics import mean

from simulated import simulated_group

from rashomon.comparison.compare import compare_groups
from rashomon.reports.terminal import comparison_table


def test_the_table_gives_both_means_and_ends_with_the_verdict():
    comparison = compare_groups(simulated_group("m/1"), simulated_group("m/2", gain=0.2, seed=1), maps=False)
    lines = comparison_table(comparison).splitlines()
    row = next(line for line in lines if line.startswith("f1 ")).split()
    f1 = comparison.metrics["f1"]
    assert (row[2], row[5], row[-1]) == (f"{100 * mean(f1.a):.2f}", f"{100 * mean(f1.b):.2f}", "better")
    assert lines[-1].startswith("m/2 is better than m/1")


def test_versions_with_different_data_get_sentences_and_no_table():
    printed = comparison_table(compare_groups(simulated_group("m/1"), simulated_group("m/2", labels="xyz")))
    assert "Mismatch: " in printed
    assert "B - A" not in printed


def test_control_characters_are_spelled_out():
    labels = ("red\x1b[31m", "bell\x07\x9b", "back\u202ewards")
    a = simulated_group("m\x1b[2J", labels=labels, gain=0.3)
    printed = comparison_table(compare_groups(a, simulated_group("m/2", labels=labels, seed=1), maps=False))
    assert printed.replace("\n", "").isprintable()
    for spelled in (r"m\x1b[2J", r"red\x1b[31m", r"bell\x07\x9b", r"back\u202ewards"):
        assert spelled in printed


def test_what_does_not_draw_does_not_import_bokeh():
    modules = ", ".join(f"rashomon.reports.{name}" for name in ("terminal", "card", "study"))
    subprocess.run(
        [
            sys.executable,
            "-c",
            f"import sys, {modules}; assert not {{'bokeh', 'matplotlib'}} & set(sys.modules)",
        ],
        check=True,
    )


def test_each_slice_is_printed_with_its_size(compared):
    assert "f1, genre = news (68 rows, 23 texts, 20 annotators)" in comparison_table(compared(maps=False))


def test_single_runs_are_not_called_means_over_seeds():
    a, b = simulated_group("m/1", seeds=1), simulated_group("m/2", seeds=1, seed=1)
    printed = comparison_table(compare_groups(a, b, maps=False))
    assert "only the luck of texts" in printed and "over seeds" not in printed
