import pytest

from tests.browser.conftest import browser, look, open_page

__all__ = ["browser", "look", "open_page"]


@pytest.fixture
def report(capfd):
    """Prints figures, for the docs."""

    def report(text):
        with capfd.disabled():
            print(f"\n{text}")

    return report
