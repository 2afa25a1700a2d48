import json
import re

import numpy as np

from rashomon.reports.sweep import sweep_report
from rashomon.reports.upsampling import label_distribution
from rashomon.spec.records import Selection
from rashomon.spec.trials import Trial
from rashomon.tasks import make_task

F1 = make_task("multi_class", "ab").headline


def plots_of(page):
    found = json.loads(re.search(r'id="plots">(.*?)</script>', page)[1])
    return {name: json.dumps(plot) for name, plot in found.items()}


def test_the_best_trial_is_a_complete_one_and_rates_get_a_log_axis():
    trials = [
        Trial(0, "COMPLETE", {"train.learning_rate": 1e-5, "train.epochs": 2}, 0.4),
        Trial(1, "PRUNED", {"train.learning_rate": 1e-3, "train.epochs": 3}, 0.9),
        Trial(2, "COMPLETE", {"train.learning_rate": 1e-4, "train.epochs": 4}, 0.5),
    ]
    page = sweep_report("values", trials, F1, {})
    assert "Trial 2 is the best of 3" in page
    scales = {name: "LogScale" in plot for name, plot in plots_of(page).items()}
    assert scales == {"history": False, "parameter-0": True, "parameter-1": False}


def test_a_sweep_of_failures_says_why():
    page = sweep_report("values", [Trial(0, "FAIL", {"train.loss": "f1"}, error="The loss is NaN.")], F1, {})
    assert "No trial for values is complete" in page
    assert "The loss is NaN." in page


def test_the_upsampling_page_gives_each_chosen_labels_reason_and_counts():
    chosen = [Selection("rare", "F1 is low")]
    page = label_distribution(["rare", "common"], np.array([7, 90]), np.array([28, 93]), chosen)
    assert "1 of 2 labels upsampled" in page
    assert re.search(r"rare<td[^>]*>F1 is low<td[^>]*>7<td[^>]*>28\n", page)


def test_the_page_tells_too_few_trials_from_no_effect():
    trials = [Trial(0, "COMPLETE", {"train.epochs": 2}, 0.4)]
    too_few, no_effect = sweep_report("values", trials, F1, None), sweep_report("values", trials, F1, {})
    assert "It takes 10 trials" in too_few
    assert "No parameter explains more" in no_effect
    assert "importance" not in plots_of(too_few) | plots_of(no_effect)


def test_the_best_trial_for_a_distance_is_the_lowest_and_is_not_shown_in_percent():
    trials = [
        Trial(0, "COMPLETE", {"train.epochs": 2}, 0.17),
        Trial(1, "COMPLETE", {"train.epochs": 3}, 0.15),
    ]
    page = sweep_report("scale", trials, make_task("ordinal", "abc").headline, None)
    assert "Trial 1 is the best of 2 for scale, with a validation absolute_distance of 0.1500<" in page
