import re

import psutil
import pytest
from browsing import browser, hover_over_point, wait_until_drawn
from workspace import free_port

import rashomon

pytestmark = pytest.mark.slow


def test_the_report_is_interactive_inside_mlflows_own_ui(workspace):
    for architecture in ("baseline", "user_id"):
        rashomon.train("recipe.yaml", register="tone", overrides={"model.architecture": architecture})
    compared, port = rashomon.compare("tone/1", "tone/2"), free_port()
    with workspace.serving(port, "rashomon", "ui", "--port", port) as process, browser(1400, 1000) as visit:
        family = psutil.Process(process.pid).children(recursive=True)
        listening = {
            c.laddr.ip for member in family for c in member.net_connections() if c.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}

        link = re.search(r"http\S+", (workspace.folder / f"server-{port}.log").read_text())[0]
        visit.page.goto(link)
        visit.page.get_by_role("link", name="tone/2 against tone/1").wait_for()
        visit.page.get_by_text("test/f1_std").wait_for()
        visit.page.goto(f"{link.partition('?')[0]}/{compared.run_id}/artifacts/report.html")
        frame = visit.page.wait_for_selector("iframe.mlflow-html-iframe").content_frame()
        wait_until_drawn(frame)
        tooltip = hover_over_point(frame)
        assert any(text in tooltip for text in compared.comparison.maps.examples["text"])
        assert (visit.errors, visit.outside_requests) == ([], [])

        process.terminate()
        process.wait(60)
        assert psutil.wait_procs(family, 60)[1] == []
