"""A real browser. Every test that shows a page also fails on a console error or a network request."""

import os
import shutil

import pytest

from report.browser import LAPTOP, sync_playwright
from rnnconform.report.output import write_report


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not (chromium and sync_playwright):
        stop = pytest.fail if os.environ.get("RNNCONFORM_REQUIRE_BROWSER") else pytest.skip
        stop("the browser tests need `chromium` on PATH, and the playwright package")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    complaints = []

    def open_report(run, **options):
        address = write_report(run, tmp_path).as_uri()
        page = browser.new_page(**{"viewport": LAPTOP, **options})
        page.set_default_timeout(10_000)
        page.on("pageerror", complaints.append)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: request.url.startswith(address) or complaints.append(request.url))
        page.goto(address)
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert complaints == []
