"""A template as a TOML file, to be read by people and kept in git."""

import re
import tomllib

import tomlkit
from fastapi import Response
from tomlkit.items import String, StringType, Trivia

from app.errors import Invalid
from app.library.content import Content
from app.library.models import Version
from app.spec.findings import Blocked, validated
from app.spec.values import LONGEST_SCRIPT
from app.web import diffs

ENDING = ".batchdeck.toml"
LARGEST = 2 * LONGEST_SCRIPT

_HEADING = "# A Batchdeck template.\n"
_UNFIT_FOR_LITERAL = re.compile(r"'''|[\x00-\x08\x0b-\x1f\x7f]")


def write(content: Content) -> str:
    return _HEADING + tomlkit.dumps({key: _readable(v) for key, v in content.stored().items()})


def read(data: bytes) -> Content:
    if len(data) > LARGEST:
        raise Invalid("That file is over 2 MB, which no template is.", field="file")
    try:
        return validated(Content, tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise Invalid("That is not UTF-8 text. Save the file as UTF-8.", field="file") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Invalid(f"That is not a template's TOML file: {error}.", field="file") from None
    except Blocked as blocked:
        problems = (f"{f.field}: {f.message}".lstrip(": ") for f in blocked.findings[:5])
        raise Invalid(" ".join(problems), field="file") from None


def download(content: Content) -> Response:
    name = re.sub(r"[^a-z0-9]+", "-", content.name.lower()).strip("-") or "template"
    headers = {"Content-Disposition": f'attachment; filename="{name}{ENDING}"'}
    return Response(write(content), headers=headers, media_type="application/toml")


def difference(before: Content | Version | None, after: Content) -> list[diffs.Line]:
    """The file holds everything, so its diff hides nothing."""
    before = Content.of(before) if isinstance(before, Version) else before
    return diffs.diff(write(before) if before else "", write(after))


def _readable(value: object) -> object:
    """Shell goes between literal quotes where it can, so that it reads as it was typed."""
    if isinstance(value, dict):
        return {key: _readable(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if "\n" in value and not _UNFIT_FOR_LITERAL.search(value):
        return String(StringType.MLL, value, f"\n{value}", Trivia())
    is_literal = re.search(r'["\\]', value) and "'" not in value and value.isprintable()
    return tomlkit.string(value, literal=bool(is_literal))
