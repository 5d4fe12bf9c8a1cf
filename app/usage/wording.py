"""Figures and their labels as pages and digests write them."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlencode

from app.spec.gpus import model_in_words
from app.usage.ledger.models import UNKNOWN_MODEL
from app.usage.scopes import Dimension
from app.usage.waste import Work

NOT_MEASURED = "not measured"


def number(value: float | None) -> str:
    """With as many digits as matter. A small amount is never rounded down to nothing."""
    if value is None:
        return NOT_MEASURED
    if isinstance(value, int) or not 0 < value < 9.95:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 0.05 else "<0.1"


def percent(share: float | None) -> str:
    if share is None:
        return NOT_MEASURED
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def change(now: float | None, before: float | None) -> str:
    """Empty if there is nothing to compare."""
    if now is None or not before:
        return ""
    if now >= 10 * before:
        return f"{now / before:,.0f}-fold"
    return f"{now / before - 1:+.0%}".replace("-0%", "+0%").replace("-", "\N{MINUS SIGN}")


def heading(dimension: Dimension) -> str:
    return "GPU model" if dimension is Dimension.GPU else dimension.capitalize()


def key(text: str | None, dimension: Dimension) -> str:
    if text is None:
        return "All others"
    if dimension != Dimension.GPU:
        return text or f"No {dimension}"
    if text == UNKNOWN_MODEL:
        return "Model not reported"
    return " + ".join(map(model_in_words, text.split(","))) or "No GPU"


def work(done: Work) -> str:
    return " · ".join(filter(None, done))


def address(path: str, values: Mapping[str, object]) -> str:
    """Empty values stay, since `project=` asks for the jobs that have none."""
    query = "&".join(_pair(name, str(value)) for name, value in values.items() if value is not None)
    return f"{path}?{query}".removesuffix("?")


@lru_cache(maxsize=4096)  # A report has hundreds of links, made of the same few parts.
def _pair(name: str, value: str) -> str:
    return urlencode({name: value})
