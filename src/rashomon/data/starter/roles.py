"""Which columns hold the texts, the annotators and the splits, and which could be slices."""

from collections.abc import Iterable, Sequence

import pandas as pd

from rashomon.data.starter.columns import (
    MOST_CLASSES,
    RATING_WORDS,
    TEXT_WORDS,
    VAGUE_PERSON_WORDS,
    Column,
    names_people,
)
from rashomon.data.starter.draft import Choice, Draft
from rashomon.spec.errors import UserError

MOST_SLICE_VALUES = 12
MOST_PHRASES = 12

_PAIRS = (
    ("premise", "hypothesis"),
    ("text", "hypothesis"),
    ("context", "response"),
    ("context", "reply"),
    ("post", "reply"),
    ("prompt", "response"),
    ("question", "answer"),
    ("question", "sentence"),
    ("query", "passage"),
    ("claim", "evidence"),
)
_WORDS_OF_PAIRS = {word for pair in _PAIRS for word in pair} - RATING_WORDS
_DOCUMENT_WORDS = {"conv", "conversation", "dialogue", "dialog", "thread", "doc", "document", "article"}


def find_texts(draft: Draft, free: dict[str, Column]) -> pd.Series:
    """Gives a number for each row, equal where the texts are."""
    candidates = text_candidates(free.values()) or _single_words(free.values())
    if not candidates:
        raise UserError(
            f"No column of {draft.training_file} looks like texts. Name that column `text`, in a header of "
            f"one row. If it holds lists of tokens, join them first. The columns: {list(free)[:20]}."
        )
    most = max(len(column.distinct) for column in candidates)
    varied = [column for column in candidates if _is_varied(column, most)]
    named = [column for column in varied if column.last_word in TEXT_WORDS]
    named = [column for column in named if column.words == ["text"]] or named
    if len(varied) > 1 and all(column.last_word == "comment" for column in named):
        named = []  # Beside another text, a comment may as well be the annotator's remark on it.

    if chosen := _pair(candidates):
        draft.settle("text", _names(chosen), "their names make them a pair, which the model reads together")
    elif len(named) == 1:
        chosen = named
        draft.settle("text", chosen[0].name, "guessed from its name")
    elif len(varied) == 1:
        chosen = varied
        draft.settle("text", chosen[0].name, "guessed from its varied cells")
    else:
        chosen = varied or candidates
        by_variety = sorted(chosen, key=lambda column: -len(column.distinct))
        alone: list[Choice] = [{"text": column.name} for column in by_variety]
        together = [{"text": _names(candidates)}] if len(candidates) > 1 else []
        draft.doubt("text", "several columns hold texts; a list reads them together", [*together, *alone])

    for column in chosen:
        del free[column.name]
    table = pd.DataFrame({column.name: column.cells for column in chosen})
    return table.groupby(list(table), sort=False).ngroup()


def _is_varied(column: Column, most_distinct: int) -> bool:
    """Stock phrases, such as a form's question or a bot's turn, repeat far more than the texts do.

    But texts repeat too, once for each rating, while the reasons that annotators give for them do not.
    """
    enough = MOST_PHRASES if column.last_word in TEXT_WORDS else MOST_CLASSES
    varies = len(column.distinct) > enough or len(column.distinct) >= most_distinct / 4
    return varies and column.filled >= 0.5


def text_candidates(columns: Iterable[Column]) -> list[Column]:
    candidates = []
    for column in columns:
        if column.is_numeric or column.holds_lists:
            continue
        # A label may be a phrase too, such as "not at all offensive". So few phrases need a text's name.
        is_phrase = len(column.distinct) <= MOST_PHRASES and column.distinct.str.count(" ").mean() < 6
        has_name_of_part = (
            bool(set(column.words) & (TEXT_WORDS | _WORDS_OF_PAIRS)) and "label" not in column.words
        )
        is_text = column.is_prose and not column.is_bookkeeping and (has_name_of_part or not is_phrase)
        is_named = column.last_word in TEXT_WORDS and column.words[0] != "label"
        if is_text or is_named:
            candidates.append(column)
    return candidates


def _single_words(columns: Iterable[Column]) -> list[Column]:
    """Where no column reads like sentences, the texts may be words or names."""
    columns = [column for column in columns if not column.is_bookkeeping]
    no_word = r"[-\d[{]|\S+@\S+$"  # A number, a list, an object or an email address.
    words = [column for column in columns if column.distinct.str.match(no_word).mean() < 0.5]
    most = max((len(column.distinct) for column in words), default=0)
    return [column for column in words if len(column.distinct) > max(MOST_PHRASES, most / 2)]


def _pair(candidates: Sequence[Column]) -> list[Column]:
    """Two columns whose names belong together, as `premise` and `hypothesis` or `text_a` and `text_b` do."""
    if len(candidates) != 2:
        return []
    for first, second in (candidates, reversed(candidates)):
        endings = first.name[-1].lower(), second.name[-1].lower()
        # `Q1` and `Q2` are a survey's questions, not a pair.
        shares_stem = first.name[:-1] == second.name[:-1] and len(first.name) > 3
        is_numbered = shares_stem and endings in (("1", "2"), ("a", "b"))
        if is_numbered or (first.last_word, second.last_word) in _PAIRS:
            return [first, second]
    return []


def find_annotators(draft: Draft, free: dict[str, Column], texts: pd.Series) -> pd.Series | None:
    """Gives each row's annotator, if the table says."""
    if "annotator" in draft.settled:
        annotators = free.pop(draft.settled["annotator"])
        if "wide" in draft.settled:
            free.pop("annotator", None)  # Stacking also says which column each rating came from.
        return annotators.cells
    plain = [column for column in free.values() if not column.holds_lists and not column.holds_objects]
    people = [column for column in plain if len(column.distinct) > 1]
    named = [column for column in people if names_people(column.name)]
    by_structure = [column for column in people if _could_be_annotators(column, texts)]
    vaguely_named = [column for column in by_structure if names_people(column.name, VAGUE_PERSON_WORDS)]
    # An id and a name of the same people are one choice.
    choices = _one_of_each(named or vaguely_named or by_structure)

    if not choices:
        draft.suggest("annotator", "COLUMN", "who gave each label; no column seems to say")
        return None
    chosen = choices[0]
    count = f"{len(chosen.distinct):,} annotators"
    if len(choices) == 1 and named and chosen.filled >= 0.9:
        draft.settle("annotator", chosen.name, f"guessed from its name: {count}")
    elif len(choices) == 1 and vaguely_named:
        draft.settle("annotator", chosen.name, f"it tells a text's ratings apart: {count}")
    else:
        reason = "these may say who gave each label; a row that names nobody is left out"
        draft.doubt("annotator", reason, [*({"annotator": c.name} for c in choices), {"annotator": None}])
    for column in named or vaguely_named or choices:
        del free[column.name]
    return chosen.cells


def _could_be_annotators(column: Column, texts: pd.Series) -> bool:
    """Texts have several ratings, each with another value, and each value comes back for other texts."""
    several = texts.duplicated(keep=False)
    if several.mean() < 0.5 or column.filled < 0.9 or len(column.distinct) > len(texts) / 2:
        return False
    repeats = pd.DataFrame({"text": texts, "value": column.cells})[several].duplicated()
    is_measure = column.is_bookkeeping and column.last_word not in ("id", "uid", "by")
    return bool(repeats.mean() < 0.02) and not is_measure


def _one_of_each(columns: Sequence[Column]) -> list[Column]:
    by_grouping: dict[bytes, Column] = {}
    for column in columns:
        by_grouping.setdefault(pd.factorize(column.cells)[0].tobytes(), column)
    return list(by_grouping.values())


def find_split(draft: Draft, free: dict[str, Column]) -> None:
    column = next((column for column in free.values() if column.names_splits), None)
    if isinstance(draft.source, dict) or draft.source.is_dir():
        return
    if column is None:
        draft.suggest("ratios", [0.6, 0.2, 0.2], "the shares of training, validation and test")
        return
    draft.settle("split_column", column.name, "guessed from its cells")
    del free[column.name]


def find_rejected_rows(draft: Draft, free: dict[str, Column]) -> None:
    """Some tools show a label for the annotator to accept or reject, and others mark work as rejected."""
    has_label = "label" in free and len(free["label"].distinct) > 1
    for column in [column for column in free.values() if column.refusals]:
        answers_a_label = column.name == "answer" and "accept" in set(column.distinct)
        if answers_a_label and (has_label or "accept" in free):
            draft.settle("keep", {"answer": "accept"}, "a label that was rejected is not the text's label")
        elif answers_a_label:
            draft.settle("keep", {"answer": ["accept", "reject"]}, "the other rows were skipped")
            draft.settle("label", "answer", "whether the one label was accepted")
        elif column.is_bookkeeping:
            draft.suggest("drop", {column.name: column.refusals}, "leaves out the work that was rejected")
        else:
            continue  # Such words may be the labels themselves, as in reviews of papers.
        del free[column.name]


def suggest_slices(
    draft: Draft, free: dict[str, Column], texts: pd.Series, annotators: pd.Series | None
) -> None:
    """Only suggested: a slice is stored with the examples, and may be personal data."""
    has_one_rating_a_text = texts.duplicated().mean() < 0.1
    slices = []
    for column in free.values():
        if column.last_word == "id" and set(column.words) & _DOCUMENT_WORDS:
            if len(column.distinct) < texts.nunique():
                draft.suggest("group", column.name, "keeps the texts of one document in one split")
        elif column.has_few_values and len(column.values) <= MOST_SLICE_VALUES and not column.is_bookkeeping:
            is_trait = annotators is not None and column.is_constant_within(annotators)
            if is_trait or has_one_rating_a_text or column.is_constant_within(texts):
                slices.append(column)
    # Words make a better example than one of many 0/1 columns.
    slices.sort(key=lambda column: column.is_numeric or column.is_binary)
    if slices:
        draft.suggest("slices", _names(slices[:6]), "columns to score by, in `rashomon compare --by`")


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]
