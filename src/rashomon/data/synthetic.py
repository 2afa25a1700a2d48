"""Synthetic corpora, made from word lists by a seeded generator. No person wrote or rated them."""

from pathlib import Path

import numpy as np
import pandas as pd

_TONES = ("negative", "neutral", "positive")
_ADJECTIVES = (
    ("awful", "terrible", "horrible", "dreadful"),
    ("dull", "slow", "weak", "bland"),
    ("ordinary", "average", "typical", "usual"),
    ("decent", "pleasant", "nice", "good"),
    ("wonderful", "excellent", "superb", "brilliant"),
)
_THINGS = ("film", "meal", "concert", "lecture", "hotel", "novel", "tour", "coffee", "play", "museum")
_FRAMES = (
    "The {} was {}.",
    "I found the {} {}.",
    "We thought the {} was {}.",
    "That {} seemed {} to me.",
    "Yesterday's {} was {}.",
    "All in all, the {} felt {}.",
)
_BIASES = {"strict": -1.3, "fair": 0.0, "lenient": 1.3}
_RATINGS_PER_TEXT = 5

_CUES = {
    "Self-direction: thought": "ideas",
    "Self-direction: action": "freedom",
    "Stimulation": "adventure",
    "Hedonism": "pleasure",
    "Achievement": "success",
    "Power: dominance": "authority",
    "Power: resources": "wealth",
    "Face": "reputation",
    "Security: personal": "health",
    "Security: societal": "order",
    "Tradition": "customs",
    "Conformity: rules": "laws",
    "Conformity: interpersonal": "manners",
    "Humility": "modesty",
    "Benevolence: caring": "family",
    "Benevolence: dependability": "loyalty",
    "Universalism: concern": "equality",
    "Universalism: nature": "forests",
    "Universalism: tolerance": "diversity",
}
_RARE = ("Self-direction: thought", "Hedonism", "Humility", "Universalism: tolerance")
_ACTORS = ("The council", "The new plan", "The mayor", "This law", "The report", "Our town")
_VERBS = {
    (1.0, 0.0): ("protects", "supports"),
    (0.0, 1.0): ("threatens", "harms"),
    (0.5, 0.5): ("mentions", "discusses"),
}
_FILLERS = ("the weather", "the timetable", "a meeting", "the street")


def annotated_corpus(seed: int = 0, texts: int = 300, annotators: int = 30) -> pd.DataFrame:
    """Five ratings of each text's tone, shifted by the group that is `planted` in each annotator.

    Args:
        seed: Seeds the generator.
        texts: How many texts to rate.
        annotators: How many annotators there are. They are strict, fair and lenient in turn.

    >>> ratings = annotated_corpus(texts=10)
    >>> len(ratings), list(ratings.columns)
    (50, ['text', 'annotator', 'label', 'planted'])
    """
    random = np.random.default_rng(seed)
    groups = [list(_BIASES)[number % len(_BIASES)] for number in range(annotators)]
    sentences = [
        (frame.format(thing, adjective), tone - 2)
        for tone, adjectives in enumerate(_ADJECTIVES)
        for adjective in adjectives
        for thing in _THINGS
        for frame in _FRAMES
    ]
    ratings = []
    for index in random.choice(len(sentences), texts, replace=texts > len(sentences)):
        text, tone = sentences[index]
        for number in random.choice(annotators, min(_RATINGS_PER_TEXT, annotators), replace=False):
            group = groups[number]
            felt = 0.7 * tone + _BIASES[group] + random.normal(0, 0.25)
            label = _TONES[int(np.digitize(felt, (-0.45, 0.45)))]
            ratings.append((text, f"{group}-{number // len(_BIASES) + 1:02}", label, group))
    return pd.DataFrame(ratings, columns=["text", "annotator", "label", "planted"])


def write_valueeval24(folder: Path, seed: int = 0, documents: int = 200, labelled_test: bool = False) -> None:
    """Documents of eight sentences in ValueEval'24's layout: a noun gives the value, a verb its direction.

    Args:
        folder: Where to write a folder for each split.
        seed: Seeds the generator.
        documents: How many to write. Validation and test get a fifth of them each.
        labelled_test: Also write the test labels, which the shared task withholds.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     write_valueeval24(Path(folder), documents=5)
    ...     sorted(split.name for split in Path(folder).iterdir())
    ['test-english', 'training-english', 'validation-english']
    """
    random = np.random.default_rng(seed)
    columns = [f"{value} {direction}" for value in _CUES for direction in ("attained", "constrained")]
    weights = np.array([0.15 if value in _RARE else 1 for value in _CUES])
    held_out = max(1, documents // 5)
    splits = ["training"] * (documents - 2 * held_out) + ["validation", "test"] * held_out
    records = []
    for document, split in enumerate(splits, 1):
        for position in range(1, 9):
            text, targets = _sentence(random, weights / weights.sum())
            records.append((split, f"EN_{document:03}", position, text, *targets))
    keys = ["Text-ID", "Sentence-ID"]
    sentences = pd.DataFrame(records, columns=["split", *keys, "Text", *columns])
    for split, rows in sentences.groupby("split"):
        place = Path(folder) / f"{split}-english"
        place.mkdir(parents=True, exist_ok=True)
        rows[[*keys, "Text"]].to_csv(place / "sentences.tsv", sep="\t", index=False)
        if split != "test" or labelled_test:
            rows[[*keys, *columns]].to_csv(place / "labels.tsv", sep="\t", index=False)


def _sentence(random: np.random.Generator, shares: np.ndarray) -> tuple[str, np.ndarray]:
    """A text about up to two values, drawn by their `shares`, and its targets."""
    targets = np.zeros((len(_CUES), 2))  # (values, attained and constrained)
    direction = list(_VERBS)[random.choice(3, p=(0.55, 0.35, 0.1))]
    value_count = random.choice(3, p=(0.2, 0.65, 0.15))
    values = random.choice(len(_CUES), value_count, replace=False, p=shares)
    targets[values] = direction
    objects = " and ".join(list(_CUES.values())[value] for value in values) or random.choice(_FILLERS)
    text = f"{random.choice(_ACTORS)} {random.choice(_VERBS[direction])} {objects}"
    is_quoted = random.random() < 0.15  # The real files have quotes, which a TSV reader must survive.
    sentence = f'"{text}," she said.' if is_quoted else f"{text}."
    return sentence, targets.ravel()
