"""The headline metric for each annotator, and for each slice of the examples or of the annotators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rashomon.comparison.differences import VERDICTS, corrected, difference, possible
from rashomon.comparison.held_out import HeldOut, number_values
from rashomon.spec.comparison import NEW_TEXTS, SEEN_TEXTS, Slice
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.records import SLICE_PREFIX
from rashomon.statistics.annotators import annotator_tests, q_values
from rashomon.statistics.verdict import directions

MAX_VALUES = 50
"""Of one column. Only its commonest values get a slice."""
MAX_NUMBERS = 12
"""A column with more distinct numbers than this, such as an age, is cut into quartiles."""


@dataclass(frozen=True, eq=False)
class SliceColumns:
    """The columns to score by."""

    values: pd.DataFrame
    """For each scored row, its value in each column, or "" if it is in no slice of that column."""
    traits: frozenset[str]
    """The columns that came from the table of traits."""
    omitted_values: Mapping[str, int]
    annotators_without_traits: int


def annotator_scores(held_out: HeldOut, alpha: float) -> pd.DataFrame | None:
    """`Comparison.annotators`, if the rows name any."""
    annotator, names = number_values(held_out.rows["annotator"])
    if names.empty:
        return None
    sign = held_out.task.headline.sign
    measured = held_out.measure_headline(annotator)
    tests = annotator_tests(measured)
    intervals = possible(tests.intervals(alpha), held_out.task.headline)
    q = q_values(tests.p_values, alpha)
    table = pd.DataFrame(
        {
            "annotator": names,
            "held_out": np.bincount(annotator[annotator >= 0]),
            "score_a": measured.a.mean(axis=0),
            "score_b": measured.b.mean(axis=0),
            "score_change": tests.difference,
            "score_low": intervals[:, 0],
            "score_high": intervals[:, 1],
            "score_p": tests.p_values,
            "score_q": q,
            "score_detectable": tests.detectable(alpha),
            "verdict": [VERDICTS[way] for way in directions(tests.difference, q, alpha, sign)],
        }
    )
    gain = sign * tests.difference
    evidence_of_gain = np.sign(gain) * -np.log(tests.p_values.clip(min=1e-300))  # NaN sorts last.
    return table.iloc[np.lexsort((gain, evidence_of_gain))].reset_index(drop=True)


def slice_columns(rows: pd.DataFrame, by: Sequence[str], traits: pd.DataFrame | None) -> SliceColumns:
    """The columns that `by` names. By default, all stored slices and all traits that people share."""
    stored = [column for column in rows if column.startswith(SLICE_PREFIX)]
    available = {column.removeprefix(SLICE_PREFIX): _in_quartiles(rows[column]) for column in stored}
    unasked = list(available)
    trait_names: list[str] = []
    without_traits = 0
    if traits is not None:
        by_annotator = _traits_by_annotator(traits, rows["annotator"])
        trait_names = list(by_annotator)
        without_traits = len(set(rows["annotator"]) - set(by_annotator.index) - {""})
        for name in trait_names:
            of_annotator = _in_quartiles(by_annotator[name])
            available[name] = rows["annotator"].map(of_annotator).fillna("")
            known = of_annotator[of_annotator != ""]
            if known.duplicated().any() or len(known) <= MAX_NUMBERS:  # Not a name or a free answer.
                unasked.append(name)

    for name in by:
        if name not in available:
            known_names = f"{nearest(name, available)} " if available else ""
            raise UserError(
                f"There is no column {name!r} to score by. {known_names}"
                "A column must be in a recipe's data.slices, or in the file given with --traits."
            )

    values, omitted = {}, {}
    for name in dict.fromkeys(by or unasked):
        column = available[name]
        sizes = column[column != ""].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        values[name] = column.where(column.isin(sizes.index[:MAX_VALUES]), "")
        if len(sizes) > MAX_VALUES:
            omitted[name] = len(sizes) - MAX_VALUES
    return SliceColumns(pd.DataFrame(values, rows.index), frozenset(trait_names), omitted, without_traits)


def column_slices(scored: HeldOut, columns: SliceColumns, alpha: float) -> dict[str, Slice]:
    slices: dict[str, Slice] = {}
    for name in columns.values:
        found = _slices(scored, columns.values[name], alpha, name, is_trait=name in columns.traits)
        slices |= {f"{name}={one.value}": one for one in found}
    return slices


def seen_slices(shared: HeldOut, alpha: float) -> dict[str, Slice]:
    """Seen and new texts, where the rows have both. This includes rows that the verdict leaves out."""
    seen = shared.rows["seen"]
    if seen.all() or not seen.any():
        return {}
    values = seen.map({True: SEEN_TEXTS, False: NEW_TEXTS})
    return {one.value: one for one in _slices(shared, values, alpha, column=None, is_trait=False)}


def _slices(
    held_out: HeldOut, values: pd.Series, alpha: float, column: str | None, is_trait: bool
) -> list[Slice]:
    parts, names = number_values(values)
    if names.empty:
        return []
    measured = held_out.measure_headline(parts)
    rows = np.bincount(parts[parts >= 0])
    headline = held_out.task.headline
    family = {
        value: difference(held_out, measured.take([index]), headline, rows[index], alpha, len(names))
        for index, value in enumerate(names)
    }
    annotator = held_out.rows["annotator"]
    annotators = annotator.where(annotator != "").groupby(values).nunique()
    return [
        Slice(**vars(found), column=column, value=value, annotators=int(annotators[value]), is_trait=is_trait)
        for value, found in corrected(family, alpha).items()
    ]


def _traits_by_annotator(traits: pd.DataFrame, annotators: pd.Series) -> pd.DataFrame:
    """The traits as text, indexed by annotator."""
    if "annotator" not in traits:
        raise UserError("The table of traits needs a column named annotator.")
    table = traits.astype("str").fillna("").drop_duplicates().set_index("annotator").drop("", errors="ignore")
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0]
        raise UserError(f"The table of traits has two different rows for annotator {twice!r}. Keep one.")
    named = annotators[annotators != ""]
    if named.empty:
        raise UserError("Traits describe annotators, but these held-out rows name none. Leave out --traits.")
    if not named.isin(table.index).any():
        raise UserError(
            f"The table of traits has none of the held-out annotators, such as {named.iloc[0]!r}. "
            "Name them as the corpus does."
        )
    return table


def _in_quartiles(column: pd.Series) -> pd.Series:
    """Many numbers become ranges such as `18 to 29`. Whatever is no number stays as it is."""
    numbers = pd.to_numeric(column, errors="coerce")
    numbers = numbers[np.isfinite(numbers)]
    if numbers.nunique() <= MAX_NUMBERS:
        return column
    by_quartile = numbers.groupby(pd.qcut(numbers, 4, labels=False, duplicates="drop"))
    lowest = by_quartile.transform("min").map("{:.10g}".format)
    highest = by_quartile.transform("max").map("{:.10g}".format)
    return (lowest + " to " + highest).reindex(column.index).fillna(column)
