import pytest

from tests.support.browser import chromium, tabs


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright holds this thread's event loop."""
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    with tabs(browser) as opener:
        yield opener
