"""What a sweep remembers of each trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

TrialState = Literal["COMPLETE", "PRUNED", "FAIL"]

FEWEST_FOR_IMPORTANCE = 10
"""With fewer scored trials, nothing is said of which parameters matter."""


@dataclass(frozen=True)
class Trial:
    number: int
    state: TrialState
    params: Mapping[str, Any]
    """Dotted recipe keys and the values tried."""
    value: float | None = None
    """The headline metric on validation; None where the trial failed."""
    curve: tuple[float, ...] = ()
    """The same for each epoch."""
    run_id: str = ""
    effect: str = ""
    """A hash of what the parameters amount to. Trials with equal effects train alike."""
    same_as: int | None = None
    """The earlier trial of the same effect, whose result this one took without training."""
    error: str | None = None
    seconds: float | None = None
    """How long it trained, where that is known."""
    upsampled: tuple[str, ...] | None = None
    """The labels that it upsampled, where they are known."""

    @property
    def outcome(self) -> str:
        """In one word: complete, pruned, failed or repeated."""
        if self.state == "FAIL":
            return "failed"
        return self.state.lower() if self.same_as is None else "repeated"

    @property
    def is_final(self) -> bool:
        """Of the failures, only divergence is sure to come again. A stored trial tells it by its message."""
        return self.state != "FAIL" or "turned NaN" in (self.error or "")


def best_trial(trials: Sequence[Trial], higher_is_better: bool) -> Trial | None:
    """The best of those that ran to their end; of equals, the first."""
    complete = [trial for trial in trials if trial.state == "COMPLETE"]
    choose = max if higher_is_better else min
    return choose(complete, key=lambda trial: trial.value or 0.0, default=None)
