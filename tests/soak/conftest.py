from tests.browser.conftest import browser, look, open_page

__all__ = ["browser", "look", "open_page"]
