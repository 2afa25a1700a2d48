"""`rashomon compare`."""

import shutil
from functools import partial
from pathlib import Path

from rashomon.comparison.compare import compare_groups
from rashomon.reports.comparison import COMPARISON_FILES, write_comparison
from rashomon.reports.outputs import OutputFolder, output_folder
from rashomon.reports.statements import difference_fields, mismatches, summary
from rashomon.spec.comparison import Comparison
from rashomon.spec.results import Compared
from rashomon.tracking import registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.formats import read_group
from rashomon.tracking.runs import Run
from rashomon.tracking.scratch import scratch_folder
from rashomon.tracking.store import open_store


def compare(a: str, b: str, *, out: str | Path | None = None) -> Compared:
    """Compare two registered versions from their stored artifacts. Verdicts are said of `b`."""
    store = open_store()
    versions = registry.resolve(store, a), registry.resolve(store, b)
    folder = output_folder(out, COMPARISON_FILES)
    with attempt(store, "comparison", f"{versions[1]} against {versions[0]}") as run:
        comparison = compare_groups(*(read_group(version.run, str(version)) for version in versions))
        return log_comparison(run, comparison, folder)


def log_comparison(run: Run, comparison: Comparison, out: OutputFolder | None = None) -> Compared:
    run.tag(a=comparison.a.name, b=comparison.b.name, verdict=comparison.verdict)
    run.tag(description="\n\n".join([summary(comparison), *mismatches(comparison)]))
    figures = {
        f"versus/{metric}_{figure}": difference_fields(found, comparison.alpha)[figure]
        for metric, found in comparison.metrics.items()
        for figure in ("difference", "p_value", "bootstrap_p")
    }
    run.log_metrics({key: value for key, value in figures.items() if value is not None})
    with scratch_folder() as scratch:
        files = {file.name: file for file in write_comparison(comparison, scratch)}
        for name, file in files.items():
            run.log_file(name, partial(shutil.copyfile, file))
        if out:
            out.write(files)
    report = str(out.path / "report.html") if out else run.location("report.html")
    return Compared(comparison, run.id, report)
