"""`rashomon demo`: the whole job, on a synthetic corpus whose annotators have planted biases."""

from pathlib import Path

from rashomon.comparison.compare import compare_groups
from rashomon.data.synthetic import annotated_corpus
from rashomon.execution.comparison_runs import log_comparison
from rashomon.execution.groups import Request, train_groups
from rashomon.execution.keys import training_key
from rashomon.execution.promotion import challenge
from rashomon.execution.workbench import open_workbench
from rashomon.reports.comparison import COMPARISON_FILES
from rashomon.reports.outputs import output_folder
from rashomon.spec.policy import Policy
from rashomon.spec.recipe import Overrides, Recipe, digest, load_recipe, with_option
from rashomon.spec.results import Demo
from rashomon.tracking import champions, registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.formats import read_group
from rashomon.tracking.scratch import scratch_folder

NAME = "synthetic-demo"
RECIPE = {
    "data": {"path": "synthetic.csv", "annotator": "annotator"},
    "model": {"encoder": "google/bert_uncased_L-2_H-128_A-2"},
    "train": {"epochs": 5, "learning_rate": 1e-3},
}


def demo(
    *,
    seeds: int | None = None,
    overrides: Overrides | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
) -> Demo:
    """Train a text-only and a personalized model, register both, compare them and promote the better.

    Args:
        seeds: How many seeds of each to train.
        overrides: Dotted recipe keys, such as `train.epochs`, and the values to give them.
        workers: How many processes to train in. By default one for each GPU.
        scheduler: The address of a Dask scheduler, to train on its workers instead.
        out: A folder for the comparison's report and tables.
    """
    report_folder = output_folder(out, COMPARISON_FILES)
    with scratch_folder() as folder, open_workbench(workers, scheduler) as bench:
        store = bench.store
        recipes = _recipes(folder / "synthetic.csv", with_option(overrides, "train.seeds", seeds))
        key = digest([training_key(bench.setup(recipe), recipe) for recipe in recipes])
        with attempt(store, "demo", "demo on a synthetic corpus", key) as run:
            trained = train_groups(bench, [Request(recipe, NAME, run) for recipe in recipes], "demo")
            text_only, personalized = (registry.resolve(store, str(group.model)) for group in trained)
            if champions.champion(store, NAME) is None:
                challenge(store, NAME, text_only, Policy(), parent=run)
            decision = challenge(store, NAME, personalized, Policy(), parent=run)
            groups = [read_group(version.run, str(version)) for version in (text_only, personalized)]
            return Demo(log_comparison(run, compare_groups(*groups), report_folder), decision)


def _recipes(corpus_file: Path, overrides: Overrides) -> list[Recipe]:
    """Write the corpus, and give a recipe for each architecture."""
    annotated_corpus().to_csv(corpus_file, index=False)
    base = load_recipe(Recipe.model_validate(RECIPE), {"data.path": str(corpus_file), **overrides})
    return [
        base.replace({"name": f"synthetic {architecture}", "model.architecture": architecture})
        for architecture in ("baseline", "user_id")
    ]
