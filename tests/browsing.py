"""A real browser for tests. It records page errors, and records and blocks whatever would leave loopback."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Page, sync_playwright

LOOPBACK = ("127.0.0.1", "localhost", "::1")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]

# Where, within its plot, lies the point of a map that is farthest from the origin.
OUTERMOST_POINT = """name => {
    const view = views[name];
    const renderer = view.model.renderers.find((renderer) => renderer.name === "points");
    const {data} = renderer.data_source;
    const [xs, ys] = [data[renderer.glyph.x.field], data[renderer.glyph.y.field]];
    const reach = Array.from(xs, (x, index) => Math.hypot(x, ys[index]));
    const index = reach.reduce((best, value, index) => (value > reach[best] ? index : best), 0);
    return {x: view.frame.x_scale.compute(xs[index]), y: view.frame.y_scale.compute(ys[index])};
}"""


@dataclass
class Visit:
    page: Page
    errors: list[str] = field(default_factory=list)
    """Uncaught exceptions, in the page or any of its frames."""
    outside_requests: list[str] = field(default_factory=list)


@contextmanager
def browser(width=1400, height=900, touch=False):
    """Yields a `Visit` whose page is blank. Skips the test where there is no Chromium."""
    executable = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=FLAGS) as app,
    ):
        viewport = {"width": width, "height": height}
        context = app.new_context(viewport=viewport, has_touch=touch, service_workers="block")
        context.set_default_timeout(60_000)
        visit = Visit(context.new_page())

        def block(route):
            visit.outside_requests.append(route.request.url)
            route.abort()

        context.route(_is_outside, block)
        visit.page.on("pageerror", lambda error: visit.errors.append(str(error)))
        yield visit


def wait_until_drawn(frame):
    """`frame` is a Playwright page or frame that holds one of our reports."""
    frame.wait_for_selector("body[data-ready]", state="attached")


def point_at(frame, plot="examples"):
    """A locator for a map, and the position in it of its outermost point."""
    wait_until_drawn(frame)
    element = frame.locator(f"#plot-{plot}")
    element.scroll_into_view_if_needed()
    return element, frame.evaluate(OUTERMOST_POINT, plot)


def hover_over_point(frame, plot="examples"):
    """Moves the mouse onto a map's outermost point, and returns the text of the tooltip that appears."""
    element, position = point_at(frame, plot)
    element.hover(position={"x": position["x"] + 1, "y": position["y"]})
    element.hover(position=position)
    return frame.locator(".bk-tooltip-content:visible").first.inner_text()


def _is_outside(url):
    parts = urlsplit(url)
    return parts.scheme not in ("file", "data", "blob", "about") and parts.hostname not in LOOPBACK
