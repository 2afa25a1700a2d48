"""What a sweep's own run shows: its fixed settings, its best trial, its page and the tuned recipe."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from rashomon.data.seen import seen_share
from rashomon.execution.seeds import recipe_params
from rashomon.reports.statements import seen_caution
from rashomon.reports.sweep import sweep_report
from rashomon.reports.sweep_descriptions import sweep_description
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import GroupSummary
from rashomon.spec.trials import Trial
from rashomon.sweeps.importance import importances
from rashomon.sweeps.search import Search
from rashomon.tracking import registry
from rashomon.tracking.runs import Run

log = logging.getLogger(__name__)

BEST_RECIPE = "best_recipe.yaml"
PAGE = "sweep.html"
SWEEP_FILES = (BEST_RECIPE, PAGE)


@dataclass(frozen=True, eq=False)
class SweepRun:
    run: Run
    search: Search

    def log_start(self) -> None:
        """A parameter can never change, and the best values do when a sweep goes on. So those are tags."""
        tuned = {f"recipe.{key}" for key in self.search.space}
        params = recipe_params(self.search.recipe)
        self.run.log_params({key: value for key, value in params.items() if key not in tuned})
        self.run.tag(**self.search.setup.tags)

    def log_best(self, trials: Sequence[Trial], best: Trial, tuned: Recipe) -> dict[str, str]:
        """Gives the content of the `SWEEP_FILES`."""
        search = self.search
        caution = self._caution()
        assert best.value is not None
        if caution:
            log.warning(caution)
        self.run.log_metrics({search.metric.key("validation"): best.value}, step=len(trials))
        self.run.tag(**{f"best.{key}": str(value) for key, value in best.params.items()})
        shares = importances(trials, search.space, search.metric)
        files = {
            BEST_RECIPE: tuned.to_yaml(),
            PAGE: sweep_report(search.recipe.name, trials, search.metric, shares, caution),
        }
        for name, content in files.items():
            self.run.log_text(name, content)
        self.describe(trials, best)
        return files

    def describe(self, trials: Sequence[Trial], best: Trial, retrained: GroupSummary | None = None) -> None:
        store = self.run.store
        links = {
            "Plots": self.run.link(PAGE),
            "Best recipe": self.run.link(BEST_RECIPE),
            "Best trial": Run.get(store, best.run_id).link(),
        }
        if self.search.pilot_run_id:
            links["Pilot"] = Run.get(store, self.search.pilot_run_id).link()
        if retrained and retrained.model:
            links["Tuned group"] = Run.get(store, retrained.run_id).link()
            links[retrained.model] = registry.link(retrained.model)
        self.run.describe(sweep_description(trials, best, self.search.metric, self._caution(), links))

    def _caution(self) -> str:
        return seen_caution({"validation": seen_share(self.search.setup.corpus, "validation")})
