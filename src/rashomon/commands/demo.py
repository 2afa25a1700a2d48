"""`rashomon demo`: the whole job, on a synthetic corpus whose annotators have planted biases."""

from pathlib import Path
from tempfile import TemporaryDirectory

from rashomon.commands.promote import gate
from rashomon.comparison.compare import compare_groups
from rashomon.data.synthetic import annotated_corpus
from rashomon.execution.comparison_runs import log_comparison
from rashomon.execution.groups import Request, train_groups
from rashomon.execution.keys import training_key
from rashomon.execution.workbench import open_workbench
from rashomon.reports.comparison import COMPARISON_FILES
from rashomon.reports.outputs import output_folder
from rashomon.spec.policy import Policy
from rashomon.spec.recipe import Overrides, Recipe, digest, load_recipe, with_option
from rashomon.spec.results import Demo
from rashomon.tracking import champions, registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.formats import read_group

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
    """Train a text-only and a personalized model, register both, compare them and promote the better."""
    report_folder = output_folder(out, COMPARISON_FILES)
    with TemporaryDirectory() as folder, open_workbench(workers, scheduler) as bench:
        annotated_corpus().to_csv(corpus := Path(folder, "synthetic.csv"), index=False)
        overrides = {"data.path": str(corpus), **with_option(overrides, "train.seeds", seeds)}
        base, store = load_recipe(Recipe.model_validate(RECIPE), overrides), bench.store
        recipes = [
            base.replace({"name": f"synthetic {a}", "model.architecture": a}) for a in ("baseline", "user_id")
        ]
        key = digest([training_key(bench.setup(recipe), recipe) for recipe in recipes])
        with attempt(store, "demo", "demo on a synthetic corpus", key) as run:
            trained = train_groups(bench, [Request(recipe, NAME, run) for recipe in recipes], "demo")
            a, b = (registry.resolve(store, str(group.model)) for group in trained)
            if champions.champion(store, NAME) is None:
                with attempt(store, "promotion", f"promote {a}", parent=run) as step:
                    gate(step, a, None, Policy())
            with attempt(store, "promotion", f"promote {b}", parent=run) as step:
                decision = gate(step, b, champions.champion(store, NAME), Policy())
            comparison = compare_groups(read_group(a.run, str(a)), read_group(b.run, str(b)))
            return Demo(log_comparison(run, comparison, report_folder), decision)
