import shutil

import pytest
from browser_kit import launch_chromium
from page_kit import Visits
from playwright.sync_api import sync_playwright
from review_kit import write_survey


@pytest.fixture
def table(tmp_path):
    """`ranked.csv` of the eight folds of `review_kit.ROWS`."""
    return write_survey(tmp_path / "survey")


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def visits(browser):
    with Visits(browser) as visits:
        yield visits
    assert not visits.problems
