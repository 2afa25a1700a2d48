"""Putting a comparison in a run: its verdict, its figures, its report and its tables."""

import shutil
from functools import partial

from rashomon.reports import statements
from rashomon.reports.comparison import write_comparison, write_for_a_paper
from rashomon.reports.descriptions import literal
from rashomon.reports.outputs import OutputFolder
from rashomon.spec.comparison import Comparison
from rashomon.spec.results import REPORT_FILE, Compared
from rashomon.tracking.runs import Run
from rashomon.tracking.scratch import scratch_folder


def log_comparison(run: Run, comparison: Comparison, out: OutputFolder | None = None) -> Compared:
    """Put the verdict, the report and its tables in a run. A folder also gets what goes into a paper."""
    run.tag(a=comparison.a.name, b=comparison.b.name, verdict=comparison.verdict)
    sentences = [statements.summary(comparison), *statements.mismatches(comparison)]
    run.describe("\n\n".join([f"[Open the report]({run.link(REPORT_FILE)})", *map(literal, sentences)]))
    figures = {}
    for metric, found in comparison.metrics.items():
        figures[f"versus/{metric}_difference"] = found.difference
        if found.paper.p_value is not None:
            figures[f"versus/{metric}_p_value"] = found.paper.p_value
        if found.verdict_p is not None:
            figures[f"versus/{metric}_bootstrap_p"] = found.verdict_p
    run.log_metrics(figures)

    with scratch_folder() as scratch:
        files = write_comparison(comparison, scratch)
        for file in files:
            run.log_file(file.name, partial(shutil.copyfile, file))
        if out:
            files += write_for_a_paper(comparison, scratch)
            out.write({file.name: file for file in files})
    report = str(out.path / REPORT_FILE) if out else run.location(REPORT_FILE)
    return Compared(comparison, run.id, report)
