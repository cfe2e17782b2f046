"""Helpers for tests that use real Chromium."""

import contextlib
import shutil

from playwright.sync_api import Error, sync_playwright

from tests.support.act.tools import lacking


@contextlib.contextmanager
def chromium():
    installed = filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser")))
    with sync_playwright() as playwright:
        for binary in (*installed, None):  # The last is Playwright's own.
            with contextlib.suppress(Error):
                started = playwright.chromium.launch(executable_path=binary)
                break
        else:
            lacking("No Chromium starts here. `make test` installs one.")
        yield started


def colour(element, which):
    """Return a computed CSS colour as red, green and blue, whatever its notation."""
    return element.evaluate(
        """(element, which) => {
            const pen = new OffscreenCanvas(1, 1).getContext("2d");
            pen.fillStyle = getComputedStyle(element)[which];
            pen.fillRect(0, 0, 1, 1);
            return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
        }""",
        which,
    )
