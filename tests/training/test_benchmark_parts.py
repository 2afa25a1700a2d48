"""One part of a benchmark that fails or hangs loses nothing else."""

import json
import time

import psutil
import pytest

from benchmarks.parts import Part, results_table

pytestmark = pytest.mark.slow
COMMAND = "benchmarks.parts:run_command"


def soon():
    return time.time() + 120


def test_parts_that_raise_or_die_leave_errors_and_the_next_one_its_result(tmp_path):
    raises = Part("raises", tmp_path, "json:loads", "{")
    dies = Part("dies", tmp_path, "os:_exit", 3)
    works = Part("works", tmp_path, "json:loads", '{"ms": 7}')
    assert "JSONDecodeError" in raises.finish(soon())["error"]
    assert "Traceback" in (tmp_path / "raises.log").read_text()
    assert "status 3" in dies.finish(soon())["error"]
    assert works.finish(soon())["ms"] == 7
    assert json.loads((tmp_path / "works.json").read_text())["ms"] == 7


def test_a_part_past_its_limit_is_stopped_with_the_command_that_it_started(tmp_path):
    (tmp_path / "hang.py").write_text("import os, time\nprint(os.getpid(), flush=True)\ntime.sleep(600)")
    part = Part("hangs", tmp_path, COMMAND, tmp_path, "hang")
    log = tmp_path / "hangs.log"
    deadline = soon()
    while not (log.exists() and log.read_text().endswith("\n")):
        assert time.time() < deadline
        time.sleep(0.1)
    command = psutil.Process(int(log.read_text()))
    assert "time limit" in part.finish(time.time())["error"]
    while True:
        try:
            if command.status() == psutil.STATUS_ZOMBIE:
                break
        except psutil.NoSuchProcess:
            break
        assert time.time() < deadline
        time.sleep(0.1)


def test_a_contender_that_failed_gets_no_ratio():
    results = {"ours": {"s": 2.0}, "slow": {"s": 9.0}, "broken": {"s": 50.0, "error": "no memory"}}
    _, _, slow, broken = results_table(results, "s", "ours").splitlines()
    assert slow.split() == ["slow", "9.0", "4.5"]
    assert broken.split() == ["broken", "no", "memory"]
