"""Fixtures that open a published site in a real browser.

Tests import this module as well as load it as a plugin, hence PYTEST_DONT_REWRITE.
"""

import os
import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

PHONE = {"width": 360, "height": 700}

expect.set_options(timeout=90_000)  # A busy machine must not fail a test.


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        try:
            path = next(filter(None, map(shutil.which, names)), None)
            yield playwright.chromium.launch(executable_path=path)
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("no Chromium is installed")


@pytest.fixture
def page(browser):
    """A script's error, or a request to the outside, fails the test."""
    page = browser.new_page()
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request", lambda request: request.url.startswith("file:") or problems.append(request.url)
    )
    yield page
    page.close()
    assert problems == []


def titles(page, selector):
    return page.locator(selector).evaluate_all("all => all.map(a => a.title)")
