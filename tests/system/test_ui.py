"""MLflow's own UI in a real browser. After the table of runs, every page is reached by clicking."""

import os
import re
import socket
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import requests
from browsing import browser, hover_over_point, wait_until_drawn
from registered import LENIENT
from workspace import end, free_port, wait_for

import rashomon
from rashomon.spec.errors import UserError

pytestmark = pytest.mark.slow

REASON = "<img src=x> @someone :smile: *says* it misreads sarcasm"


def make_history():
    """tone/2 replaced tone/1 as the champion by an override, and was rolled back. tone/3 was refused."""
    for batch_size in (16, 32, 24):
        overrides = {"train.batch_size": batch_size, "train.learning_rate": 1e-2}
        rashomon.train("recipe.yaml", register="tone", overrides=overrides)
    rashomon.promote("tone/1", policy=LENIENT)
    rashomon.promote("tone/2", dry_run=True)
    rashomon.promote("tone/2", override="The deadline.")
    rashomon.rollback("tone", reason=REASON)
    rashomon.promote("tone/3")
    rashomon.sweep("recipe.yaml", trials=2, seeds=1, register="tuned", overrides={"train.epochs": 1})


def look(page, name):
    """With RASHOMON_SCREENSHOTS set to a folder, each screen is kept there for a person to look at."""
    if folder := os.environ.get("RASHOMON_SCREENSHOTS"):
        page.wait_for_timeout(1000)
        page.screenshot(path=Path(folder, f"{name}.png"))


def link(page, name):
    return page.get_by_role("link", name=name).first


def follow(page, name):
    """Clicks a link, and gives the page that it leads to. Those in a description open a new tab."""
    found = link(page, name)
    if found.get_attribute("target") != "_blank":
        found.click()
        return page
    with page.context.expect_page() as opened:
        found.click()
    page.close()
    return opened.value


def preview(page):
    frame = page.wait_for_selector("iframe.mlflow-html-iframe").content_frame()
    wait_until_drawn(frame)
    return frame


def open_table(context, address):
    page = context.new_page()
    page.goto(address)
    link(page, "refused tone/3").wait_for()
    return page


def click_through_the_history(context, address):
    page = open_table(context, address)
    # MLflow's assistant covers a third of the window until it is closed, once.
    page.get_by_role("button", name="Close").last.click()
    for name in ("would refuse tone/2", "overridden tone/2", "rolled back tone/2", "promoted tone/1"):
        link(page, name).wait_for()
    link(page, "tone/2 · batch_size 32 · recipe · 2 seeds").wait_for()
    look(page, "runs")

    page = follow(page, "refused tone/3")
    page.get_by_text("tone/3 did not become the champion").wait_for()
    look(page, "refusal")
    page = follow(page, "Open tone/3")
    page.get_by_text(re.compile(r"^Refused on .*, when it faced tone/1\.$")).wait_for()
    page.get_by_role("listitem").get_by_text("tone/3 has 2 seeds; the policy asks for 5.").wait_for()
    page.get_by_text(re.compile("^Training: .* batch_size 24,")).wait_for()
    look(page, "version")
    page = follow(page, "Open the comparison report")
    assert "tone/3" in preview(page).locator("h1").inner_text()
    assert "confidence" in hover_over_point(preview(page))
    look(page, "report")
    page.close()

    page = follow(open_table(context, address), "rolled back tone/2")
    page = follow(page, "Open tone/2")
    click_through_the_registry(page)
    click_through_the_sweep(open_table(context, address))


def click_through_the_registry(page):
    """From the page of tone/2."""
    reason = page.get_by_role("listitem").get_by_text(f"Reason: {REASON}", exact=True)
    reason.wait_for()
    assert reason.locator("*").count() == 0
    page.get_by_role("link", name="tone", exact=True).first.click()
    for status in ("Refused on", "Rolled back on", "Restored as champion", "was made champion"):
        page.get_by_text(status).first.wait_for()
    look(page, "model")

    page = follow(page, "Version 1")
    page.get_by_text(re.compile("^Restored as champion")).wait_for()
    page.locator("a[href*='/models/m-']").first.click()
    page.get_by_text("These are the files of tone/1").wait_for()
    page.get_by_text("test/f1", exact=True).first.wait_for()
    assert page.get_by_text("Not registered").count() == 0
    look(page, "logged model")

    page = follow(page, "Study this model")
    frame = preview(page)
    headings = ["Data map", "Curves", "Confusion matrix", "Hardest training examples"]
    assert frame.locator("h2").all_inner_texts() == headings
    assert re.search(r"w\d+ w\d+", hover_over_point(frame, "map"))
    look(page, "group page")
    page.get_by_text("model_card.md").click()
    page.get_by_text("Fingerprint").wait_for()
    look(page, "card")
    page.get_by_role("tab", name="Overview").click()
    link(page, "Registered as tone/1").wait_for()
    look(page, "group")
    page.close()


def click_through_the_sweep(page):
    """From the table of runs."""
    page = follow(page, "recipe sweep")
    page.get_by_text(re.compile(r"Trial \d is the best of 2, with a validation f1 of")).wait_for()
    look(page, "sweep")
    destinations = {
        "Best trial": r"It upsampled .*\.",
        "Pilot": r"rashomon\.kind: pilot",
        "Tuned group": "Registered as tuned/1",
    }
    for name, words in destinations.items():
        with page.context.expect_page() as opened:
            page.get_by_role("link", name=name, exact=True).first.click()
        opened.value.get_by_text(re.compile(words)).first.wait_for()
        look(opened.value, name.lower())
        opened.value.close()
    page.close()


@contextmanager
def visiting():
    with browser(1400, 1000) as visit:
        context = visit.page.context
        context.on("weberror", lambda error: visit.errors.append(str(error.error)))
        yield context
        assert (visit.errors, visit.outside_requests) == ([], [])


def test_rashomon_ui_tells_the_whole_story_on_sqlite(workspace):
    make_history()
    log = workspace.folder / "ui.log"
    port = free_port()
    with log.open("w") as file:
        process = workspace.start("rashomon", "ui", "--port", port, stdout=file, stderr=file)
    try:
        address = wait_for(
            lambda: process.poll() is not None or re.search(r"Open (http\S+)\n", log.read_text())
        )
        assert process.poll() is None, log.read_text()
        assert requests.get(address[1], timeout=60).ok  # At the first try, since the link is printed last.
        family = psutil.Process(process.pid).children(recursive=True)
        connections = [connection for member in family for connection in member.net_connections()]
        assert {found.laddr.ip for found in connections if found.status == "LISTEN"} == {"127.0.0.1"}
        with visiting() as context:
            click_through_the_history(context, address[1])

        process.terminate()
        process.wait(60)
        assert psutil.wait_procs(family, 60)[1] == []
    finally:
        end(process)


def test_a_server_on_postgresql_tells_it_too_while_two_workers_train(
    workspace, postgres, monkeypatch, caplog
):
    endless = ["--set=train.epochs=100000", "--set=train.patience=100000", "--set=train.batch_size=1"]
    with workspace.mlflow_server(postgres.uri):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", workspace.uri)
        make_history()
        assert list(Path("served").rglob("group.html")) and not list(Path().glob("mlruns/**/group.html"))
        with caplog.at_level("INFO"):
            rashomon.ui()
        address = re.search(r"Open (http\S+)", caplog.text)[1]

        with Path("train.log").open("w") as log:
            command = ["rashomon", "train", "recipe.yaml", "--workers", 2, *endless]
            training = workspace.start(*command, stdout=log, stderr=log)
        try:

            def both_seeds_show():
                assert training.poll() is None, Path("train.log").read_text()
                notes = [
                    run.data.tags.get("mlflow.note.content", "") for run in workspace.runs("group", "RUNNING")
                ]
                return any(note.count("has done epoch") == 2 for note in notes)

            wait_for(both_seeds_show, 600)
            for member in psutil.Process(training.pid).children(recursive=True):
                member.nice(19)  # The browser needs the processor more.
            with visiting() as context:
                click_through_the_history(context, address)
                page = follow(open_table(context, address), "batch_size 1, ")
                page.get_by_text(re.compile(r"Training: 0 of 2 seeds done, .* About .* left")).wait_for()
                for words in ("Seed 42 has done epoch", "Seed 43 has done epoch", "progress/validation_f1"):
                    page.get_by_text(words).first.wait_for()
                look(page, "running group")
            assert training.poll() is None
        finally:
            end(training)


def test_a_port_that_is_taken_is_named_and_no_link_is_printed(workspace, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken, caplog.at_level("INFO"):
        port = taken.getsockname()[1]
        with pytest.raises(UserError, match=f"Port {port} is taken"):
            rashomon.ui(port)
    assert "http" not in caplog.text
