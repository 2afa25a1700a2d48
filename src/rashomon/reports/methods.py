"""A comparison for a paper: its score table, and a paragraph on how the scores were made and tested."""

from collections.abc import Mapping
from typing import Any

from rashomon import __version__
from rashomon.comparison.seed_scores import task_of
from rashomon.reports import findings, statements, text
from rashomon.reports.text import counted
from rashomon.reports.typesetting import Language
from rashomon.spec.comparison import Comparison, Profile
from rashomon.spec.records import SPLITS, SeedGroup

_SPLITS = {
    "text": "The data were split by text.",
    "annotator": "Each annotator's ratings were divided among the splits.",
    "new_annotators": "The held-out texts were rated by annotators who are not in the training data.",
}
_PAPERS_TESTS = {"t-test": "Student's t test", "mann-whitney": "the Mann-Whitney U test"}


def score_table(comparison: Comparison, language: Language) -> str:
    """A row for each metric. The comparison must have scores."""
    assert comparison.basis is not None and comparison.headline is not None
    names = [language.escape(group.name) for group in (comparison.a, comparison.b)]
    interval = language.escape(f"{text.level(comparison.alpha)} interval")
    grid = [["Metric", *names, "Difference", interval, "p"]]
    for name, found in comparison.metrics.items():
        difference = language.figures(text.score(found.difference, found.unit, "+"))
        grid.append(
            [
                language.escape(text.heading(name, found.unit, found.higher_is_better)),
                text.spread(found.a, language.plus_minus, found.unit),
                text.spread(found.b, language.plus_minus, found.unit),
                difference if found.verdict == "inconclusive" else language.bold(difference),
                language.figures(text.interval(found.interval, found.unit)),
                language.figures(text.p_value(found.verdict_p_holm)),
            ]
        )

    a, b = comparison.a, comparison.b
    is_over_seeds = len(a.seeds) > 1 or len(b.seeds) > 1
    noise = "both seeds and texts" if is_over_seeds else "texts"
    caption = [
        f"Scores on the {comparison.split} split, over {statements.rests_on(comparison.basis)}: the mean and "
        f"standard deviation over {counted(len(a.seeds), 'seed')} of {a.name} "
        f"and {len(b.seeds)} of {b.name}.",
        f"Intervals and p values count the variance of {noise}. Below the first row, p values "
        "are Holm-adjusted. Significant differences are bold.",
        *statements.seed_cautions(comparison.headline, comparison.alpha, a.name, b.name),
        statements.collapse_note(a, comparison.profile_a.collapses, str(comparison.split)),
        statements.collapse_note(b, comparison.profile_b.collapses, str(comparison.split)),
        findings.trivial_scores(comparison),
    ]
    return language.table(grid, language.escape(" ".join(filter(None, caption))))


def methods_paragraph(comparison: Comparison) -> str:
    """Plain text, from the stored settings of both models. It claims nothing that was not done."""
    a, b = comparison.a, comparison.b
    sentences = [f"We compared {b.name} with {a.name} using Rashomon {__version__}."]
    # An imported model has no recipe to say how its data was split, but may have the other's very rows.
    imported_alike = not (a.recipe and b.recipe) and not comparison.mismatches
    if imported_alike or _data(a) == _data(b):
        sentences.append(f"The corpus has {_data(a if a.recipe else b)}")
    else:
        sentences += [f"The corpus of {group.name} has {_data(group)}" for group in (a, b)]

    sentences += _training(a, comparison.profile_a, described={})
    sentences += _training(b, comparison.profile_b, described=_settings(a, comparison.profile_a))
    sentences += _testing(comparison)
    if comparison.maps:
        sentences.append(
            "Data maps (Swayamdipta et al., 2020) and their differences (Kocoń, Baran and Kanclerz, 2023) "
            f"are means over seeds, from the first {counted(comparison.maps.epochs, 'epoch')} of each run."
        )
    return " ".join(sentences)


def _data(group: SeedGroup) -> str:
    splits = group.corpus.splits
    names = {"train": "training"}
    sizes = [f"{len(splits[name].rows):,} {names.get(name, name)}" for name in SPLITS if name in splits]
    description = f"{text.listing(sizes)} examples, with {counted(len(group.corpus.labels), 'label')}"
    annotators = {name for split in splits.values() for name in split.rows["annotator"].unique()} - {""}
    if annotators:
        description += f" and {counted(len(annotators), 'annotator')}"

    sentences = [f"{description}."]
    if group.recipe.get("data.majority_vote"):
        sentences.append("Each text's training ratings were replaced by their majority vote.")
    if group.recipe.get("data.split") in _SPLITS:
        sentences.append(_SPLITS[group.recipe["data.split"]])
    return " ".join(sentences)


def _training(group: SeedGroup, profile: Profile, described: Mapping[str, str]) -> list[str]:
    """`described` has the settings of the other model, if the paragraph has given them already."""
    runs = counted(len(group.seeds), "run")
    if not group.recipe:
        return [f"{group.name} was trained elsewhere, and we imported {runs} of it."]

    settings = _settings(group, profile)
    if described and settings.keys() >= described.keys():
        changed = [words for topic, words in settings.items() if described.get(topic) != words]
        how = f"in the same way, but with {'; '.join(changed)}" if changed else "in the same way"
    else:
        how = f"with {'; '.join(settings.values())}"
    seeds = [seed.seed for seed in group.seeds]
    which = text.listing(list(map(str, seeds)))
    if len(seeds) > 2 and seeds == list(range(seeds[0], seeds[-1] + 1)):
        which = f"{seeds[0]} to {seeds[-1]}"

    cost = f"We made {runs}, with {'seed' if len(seeds) == 1 else 'seeds'} {which}"
    if profile.steps is not None:
        cost += f", of {counted(round(profile.steps), 'optimizer step')} on average"
    return [f"{group.name} was trained {how}.", f"{cost}."]


def _settings(group: SeedGroup, profile: Profile) -> dict[str, str]:
    """A phrase on each topic that the recipe speaks of."""
    recipe: dict[str, Any] = {key: value for key, value in group.recipe.items() if value is not None}
    warmup_ratio = recipe.get("train.warmup_ratio")
    warmup = None if warmup_ratio is None else f"{100 * warmup_ratio:g}% of the steps"
    if "train.warmup_steps" in recipe:
        warmup = counted(recipe["train.warmup_steps"], "step")
    texts_recur = group.corpus.splits["train"].rows["text"].duplicated().any()
    is_frozen = recipe.get("model.frozen")
    kind_of_encoder = "frozen encoder" if is_frozen else "encoder"
    encoder_rate = None if is_frozen else recipe.get("train.learning_rate")
    head_rate = "the architecture's default rate" if recipe else None
    if "train.head_learning_rate" in recipe:
        head_rate = f"a peak rate of {recipe['train.head_learning_rate']:.4g}"

    # For each topic: its value, and the words around it.
    topics = {
        "encoder": (recipe.get("model.encoder"), f"the {kind_of_encoder} {{}}"),
        "frozen layers": (recipe.get("model.frozen_layers"), "the embeddings and layers up to {} frozen"),
        "architecture": (recipe.get("model.architecture"), "the {} architecture"),
        "length": (recipe.get("model.max_length"), "inputs of at most {} tokens"),
        "context": (recipe.get("data.context") or None, "up to {} preceding sentences as context"),
        "loss": (_loss(group), "the {} loss"),
        "class weights": (recipe.get("train.class_weights"), "{} class weights"),
        "optimizer": ("AdamW" if recipe else None, "{}"),
        "rate": (encoder_rate, "a peak learning rate of {} for the encoder"),
        "head rate": (head_rate, "{} for the head"),
        "offset rate": (
            recipe.get("train.offset_learning_rate"),
            "a peak rate of {} for offsets and cut points",
        ),
        "warm-up": (warmup, "a linear warm-up over {} and then linear decay"),
        "decay": (recipe.get("train.weight_decay"), "weight decay of {}"),
        "clipping": (recipe.get("train.max_grad_norm"), "gradients clipped to a norm of {}"),
        "batch": (recipe.get("train.batch_size"), "a batch size of {}"),
        "batching": (recipe.get("train.batching") if texts_recur else None, "batching by {}"),
        "upsampling": (_upsampling(recipe), "{}"),
    }
    phrases = {
        topic: words.format(text.setting(value, 4))
        for topic, (value, words) in topics.items()
        if value is not None
    }
    if "train.epochs" in recipe:
        epochs = counted(recipe["train.epochs"], "epoch")
        phrases["epochs"] = f"at most {epochs}, keeping the best by validation {profile.headline}"
    if recipe.get("train.thresholds") and task_of(group).has_thresholds:
        phrases["thresholds"] = "a decision threshold for each label, fitted on validation"
    return phrases


def _loss(group: SeedGroup) -> str | None:
    if not group.recipe:
        return None
    return group.recipe.get("train.loss") or task_of(group).default_loss


def _upsampling(recipe: Mapping[str, Any]) -> str | None:
    factor = recipe.get("upsampling.factor", 1)
    if factor == 1:
        return None
    if "upsampling.labels" in recipe:
        labels = f"one of {counted(len(recipe['upsampling.labels']), 'listed label')}"
    else:
        labels = f"a label that a pilot run learned badly (F1 threshold {recipe['upsampling.threshold']:g})"
    return f"{factor} copies of each training example that has {labels}"


def _metric_in_words(comparison: Comparison) -> str:
    """A paper must say which F1 it reports."""
    if comparison.metric != "f1":
        return comparison.metric
    if findings.has_several_labels(comparison):
        return "F1, as the harmonic mean of macro precision and macro recall,"
    return "macro F1"


def _testing(comparison: Comparison) -> list[str]:
    headline, basis = comparison.headline, comparison.basis
    if headline is None or basis is None:
        return []
    metric = _metric_in_words(comparison)
    sentences = [f"We scored {metric} on the {comparison.split} split, over {statements.rests_on(basis)}."]
    if headline.untested:
        return [*sentences, "There were too few seeds or texts to test the difference."]

    sentences.append(
        f"We tested the difference with a two-sided t test at a level of {comparison.alpha:g}, using "
        "Satterthwaite's degrees of freedom."
    )
    parts = [
        f"the variance of {group.name}'s mean over seeds"
        for group in (comparison.a, comparison.b)
        if len(group.seeds) > 1
    ]
    parts += ["the jackknife variance over held-out texts", "the squared small-sample bias of the difference"]
    sentences.append(f"Its variance is the sum of {text.listing(parts)}.")
    families = ["the other metrics", "the labels"]
    if comparison.slices:
        families.append("the slices of each column")
    sentences.append(f"Holm's correction was applied separately to {text.listing(families)}.")
    sentences += statements.seed_cautions(headline, comparison.alpha, comparison.a.name, comparison.b.name)
    if headline.paper.test in _PAPERS_TESTS and headline.paper.p_value is not None:
        test = _PAPERS_TESTS[headline.paper.test]
        sentences.append(f"Over seeds alone, {test} gives {text.p_clause(headline.paper.p_value)}.")
    if comparison.annotators is not None and comparison.annotators["score_p"].notna().any():
        sentences.append(
            "Annotators were tested in the same way, with variances moderated across annotators and the "
            "false discovery rate controlled by the adaptive Benjamini-Hochberg procedure."
        )
    return sentences
