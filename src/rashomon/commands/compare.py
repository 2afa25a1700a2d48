"""`rashomon compare`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rashomon.comparison.compare import compare_groups
from rashomon.data.readers.traits import read_traits
from rashomon.execution.comparison_runs import log_comparison
from rashomon.reports.comparison import COMPARISON_FILES
from rashomon.reports.outputs import output_folder
from rashomon.spec.records import SeedGroup
from rashomon.spec.results import Compared
from rashomon.tracking import registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.formats import read_group
from rashomon.tracking.store import open_store


def compare(
    a: str,
    b: str,
    *,
    by: str | Sequence[str] = (),
    traits: str | Path | pd.DataFrame | None = None,
    out: str | Path | None = None,
) -> Compared:
    """Compare two registered versions from their stored artifacts. Verdicts are said of `b`.

    Args:
        a: The version to compare against, such as `tone/1` or `tone@champion`.
        b: The version that may be better.
        by: The columns to score by, from the recipes' `data.slices` or from `traits`. By default, all.
        traits: A table with a row for each annotator, or LeWiDi's `NAME_annotators_meta.json`.
        out: A folder for the report and its tables, and for figures, a table and a paragraph for a paper.

    >>> import rashomon
    >>> rashomon.compare("tone/1", "tone/1").comparison.verdict
    'inconclusive'
    """
    store = open_store(create=False)
    version_a, version_b = registry.resolve(store, a), registry.resolve(store, b)
    folder = output_folder(out, COMPARISON_FILES)
    with attempt(store, "comparison", f"{version_b} against {version_a}") as run:
        groups = [read_group(version.run, str(version)) for version in (version_a, version_b)]
        table = None if traits is None else _read_traits(traits, groups)
        columns = [by] if isinstance(by, str) else by
        comparison = compare_groups(*groups, by=columns, traits=table)
        return log_comparison(run, comparison, folder)


def _read_traits(traits: str | Path | pd.DataFrame, groups: Sequence[SeedGroup]) -> pd.DataFrame:
    splits = [split for group in groups for split in group.corpus.splits.values()]
    annotators = {name for split in splits for name in split.rows["annotator"].unique()}
    in_recipes = [group.recipe.get("data.annotator") for group in groups]
    return read_traits(traits, annotators, [name for name in in_recipes if isinstance(name, str)])
