"""A batch script in colours."""

from markupsafe import Markup
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import inherit
from pygments.lexers.shell import BashLexer
from pygments.token import Comment


class _BatchLexer(BashLexer):
    """Sets a scheduler's directives apart from plain comments."""

    tokens = {"root": [(r"^#(SBATCH|BSUB|BATCHDECK)\b.*", Comment.Preproc), inherit]}


def lines(script: str) -> list[Markup]:
    html = highlight(script, _BatchLexer(stripnl=False), HtmlFormatter(nowrap=True))
    return [Markup(line) for line in html.removesuffix("\n").split("\n")]
