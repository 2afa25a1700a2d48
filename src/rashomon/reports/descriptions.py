"""The names and descriptions that MLflow's UI shows for groups, decisions and versions.

The UI's table of runs shows only the first 16 characters or so of a name, and its table of versions only
the start of a description's first line, unrendered. So each begins with what sets it apart, in plain words.
A run's page shows three lines of its description until asked for more, so its links are at the top.
"""

import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

from rashomon.reports import text
from rashomon.spec.results import Decision
from rashomon.tasks import Metric

SEPARATOR = " · "
MOST_DIFFERENCES = 3
MOST_EARLIER_DECISIONS = 4
NOT_GATED = "Not gated yet. `rashomon promote` decides whether it becomes the champion."
IMPORTED = "Imported without weights, so it can be compared, but not served or promoted."


def literal(words: str) -> str:
    """Users' words as one line of Markdown that shows them as they are.

    MLflow's renderer ignores a backslash before `<`, and makes links and pictures of `@name` and `:name:`.
    Every renderer reads character references alike.

    >>> literal("<b>user_id</b>")
    '&#60;b&#62;user_id&#60;/b&#62;'
    """
    # An underscore inside a word is no emphasis, and a colon before a space begins no link or emoji.
    special = r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+]"
    return re.sub(special, lambda found: f"&#{ord(found[0])};", text.printable(words))


def link_line(links: Mapping[str, str | None]) -> str:
    """From the words of each link to its address. Those without an address are left out."""
    return SEPARATOR.join(f"[{literal(words)}]({address})" for words, address in links.items() if address)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def spaced_table(grid: Sequence[Sequence[str]], caption: str) -> str:
    """A description sets cells with no space between, so each is given its own. The headings come first."""
    headings, *rows = ([f"{cell}&emsp;" for cell in line] for line in grid)
    return paragraphs(text.markdown_table(headings, rows), caption)


def group_name(
    recipe_name: str,
    seeds: int,
    settings: Mapping[str, str],
    first: Mapping[str, str],
    taken: Collection[str],
) -> str:
    """A name that tells a seed group from the others of its recipe.

    Args:
        recipe_name: The name that they share.
        seeds: How many seeds it has.
        settings: Its dotted keys and their values.
        first: The same, of the first group of this recipe.
        taken: The names of the others.

    >>> group_name("tone", 5, {"train.batch_size": "32"}, {"train.batch_size": "16"}, ["tone · 5 seeds"])
    'batch_size 32 · tone · 5 seeds'
    """
    ours = _setting_words(settings)
    theirs = _setting_words(first)
    differences = [words for key, words in ours.items() if words != theirs.get(key)]
    differences += [f"no {_short_key(key)}" for key in theirs if key not in ours]
    if len(differences) > MOST_DIFFERENCES:
        differences[MOST_DIFFERENCES:] = [f"{len(differences) - MOST_DIFFERENCES} more"]
    parts = [", ".join(differences), text.shortened(recipe_name, 80), text.counted(seeds, "seed")]
    plain = SEPARATOR.join(part for part in parts if part)

    name = plain
    number = 1
    while name in taken:
        number += 1
        name = f"repeat {number}{SEPARATOR}{plain}"
    return name


def _setting_words(settings: Mapping[str, str]) -> dict[str, str]:
    """The model's settings come first, since they matter most."""
    words = {}
    for key in sorted(settings, key=lambda key: (not key.startswith("model."), key)):
        if key in ("model.architecture", "model.encoder") or key.startswith("data.path"):
            is_version = settings[key].startswith("models:/")
            words[key] = text.shortened(
                settings[key] if is_version else PurePosixPath(settings[key]).name, 30
            )
        elif key != "train.seeds":
            words[key] = f"{_short_key(key)} {text.shortened(settings[key], 20)}"
    return words


def _short_key(key: str) -> str:
    return re.sub(r"^(data|model|train)\.", "", key)


def seed_name(seed: int, recipe_name: str, stopped_attempt: int | None = None) -> str:
    name = f"seed {seed}{SEPARATOR}{recipe_name}"
    return name if stopped_attempt is None else f"stopped try {stopped_attempt} of {name}"


@dataclass(frozen=True)
class SeedProgress:
    seed: int
    epochs: int
    is_finished: bool
    score: float | None
    """On validation: of its best epoch once it has finished, and until then of its latest."""


def progress_description(
    begun: Sequence[SeedProgress],
    seeds: int,
    epochs: int,
    metric: Metric,
    seconds_left: float | None,
    now: datetime,
) -> str:
    """Of a group that is to train `seeds` seeds, each for at most `epochs` epochs."""
    finished = [seed for seed in begun if seed.is_finished]
    epochs_done = sum(seed.epochs for seed in begun)
    opening = (
        f"Training: {len(finished)} of {text.counted(seeds, 'seed')} done, and {epochs_done:,} of at most "
        f"{text.counted(seeds * epochs, 'epoch')}."
    )
    if seconds_left is not None:
        opening += f" About {text.duration(seconds_left)} left, or less if seeds stop early."

    heading = literal(text.heading(metric.name, metric.unit, metric.higher_is_better))
    scores = [seed.score for seed in finished if seed.score is not None]
    so_far = f"Validation {heading} so far: {text.spread(scores, unit=metric.unit)}." if scores else ""
    running = [
        f"- Seed {seed.seed} has done epoch {seed.epochs} of {epochs}, where its validation {heading} was "
        f"{text.score(seed.score, metric.unit)}."
        for seed in begun
        if not seed.is_finished
    ]
    closing = (
        f"Written on {_day(now)} at {now:%H:%M:%S %Z}; reload the page for news. "
        "If this run has stopped, run the same command to go on."
    )
    return paragraphs(f"{opening} {so_far}".strip(), "\n".join(running), closing)


def decision_name(decision: Decision) -> str:
    """Such as `refused tone/3: it has 2 seeds; the policy asks for 5.`"""
    # What the user typed says more than anything that was found.
    typed = [reason for reason in decision.reasons if reason.startswith(("Override: ", "Reason: "))]
    reason = typed[0].partition(": ")[2] if typed else decision.reasons[0]
    if reason.startswith(f"{decision.model} "):
        reason = "it" + reason.removeprefix(decision.model)
    reason = textwrap.shorten(text.printable(reason), 70, placeholder="…")
    if not decision.dry_run:
        return f"{decision.outcome} {decision.model}: {reason}"
    verb = "refuse" if decision.outcome == "refused" else "promote"
    return f"would {verb} {decision.model} (dry run): {reason}"


def decision_description(decision: Decision, links: Mapping[str, str | None]) -> str:
    """For the run of a promotion or a rollback."""
    model = literal(decision.model)
    if decision.dry_run:
        outcome = "be refused" if decision.outcome == "refused" else "become the champion"
        opening = f"**Dry run:** {model} would {outcome}. Nothing was changed."
    else:
        opening = {
            "promoted": f"**Promoted:** {model} became the champion.",
            "overridden": f"**Overridden:** {model} became the champion without passing the gate.",
            "refused": f"**Refused:** {model} did not become the champion.",
            "rolled back": f"**Rolled back:** {model} is no longer the champion.",
            "restored": f"**Restored:** {model} became the champion again.",
        }[decision.outcome]
    return paragraphs(f"{opening} {link_line(links)}", _reasons(decision))


@dataclass(frozen=True)
class PastDecision:
    time: datetime
    decision: Decision
    run_link: str | None
    report_link: str | None


def version_status(past: Sequence[PastDecision], is_champion: bool) -> str:
    """What a version's page opens with. `past` holds the decisions on it, newest first."""
    latest, *earlier = past
    opening = _event(latest)
    if latest.decision.outcome in ("promoted", "overridden", "restored") and not is_champion:
        opening = f"Replaced by another champion. {opening}"
    links = link_line({"Open the comparison report": latest.report_link, "See the decision": latest.run_link})
    history = [
        f"- {_event(entry)} {link_line({'See why': entry.run_link})}"
        for entry in earlier[:MOST_EARLIER_DECISIONS]
    ]
    if history:
        history.insert(0, "Earlier:\n")
    # The links come before the reasons, since it is the end of a description that may not fit.
    return paragraphs(opening, links, _reasons(latest.decision), "\n".join(history))


def model_status(champion: str, link: str, latest: PastDecision) -> str:
    """What a registered model's page opens with."""
    return f"{link_line({champion: link})} was made champion on {_day(latest.time)}. Its page says why."


def _event(past: PastDecision) -> str:
    """Dated, so that it stays true if the user moves the alias by hand."""
    day = _day(past.time)
    rival = literal(past.decision.champion or "")
    replacing = f", in place of {rival}" if rival else ""
    return {
        "promoted": f"Made champion on {day}{replacing}.",
        "overridden": f"Made champion by an override on {day}{replacing}.",
        "refused": f"Refused on {day}, when it faced {rival}." if rival else f"Refused on {day}.",
        "rolled back": f"Rolled back on {day}.",
        "restored": f"Restored as champion on {day}{replacing}.",
    }[past.decision.outcome]


def _reasons(decision: Decision) -> str:
    return "\n".join(f"- {literal(reason)}" for reason in decision.reasons)


def _day(time: datetime) -> str:
    return f"{time.day} {time:%B %Y}"
