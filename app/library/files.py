"""A template as a TOML file, to be read by people and kept in git."""

import re
import tomllib

from fastapi import Response

from app.errors import Invalid
from app.library.documents import KINDS, Document
from app.library.models import JOB, Version
from app.spec.findings import Blocked, validated
from app.spec.values import LONGEST_SCRIPT
from app.web import diffs
lazy from app.library import toml_writing  # To keep the portal small at rest.

ENDING = ".batchdeck.toml"
LARGEST = 2 * LONGEST_SCRIPT

_HEADING = "# A Batchdeck template.\n"


def write(content: Document) -> str:
    held = ({} if content.kind == JOB else {"kind": content.kind}) | content.stored()
    return _HEADING + toml_writing.dumps(held)


def read(data: bytes) -> Document:
    if len(data) > LARGEST:
        raise Invalid("That file is over 2 MB, which no template is.", field="file")
    try:
        held = tomllib.loads(data.decode("utf-8-sig"))
        if not (kind := KINDS.get(str(held.pop("kind", JOB)))):
            raise Invalid(f"kind: This must be {' or '.join(KINDS)}.", field="file")
        return validated(kind, held)
    except UnicodeDecodeError:
        raise Invalid("That is not UTF-8 text. Save the file as UTF-8.", field="file") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Invalid(f"That is not a template's TOML file: {error}.", field="file") from None
    except Blocked as blocked:
        problems = (f"{f.field}: {f.message}".lstrip(": ") for f in blocked.findings[:5])
        raise Invalid(" ".join(problems), field="file") from None


def download(content: Document) -> Response:
    name = re.sub(r"[^a-z0-9]+", "-", content.name.lower()).strip("-") or "template"
    headers = {"Content-Disposition": f'attachment; filename="{name}{ENDING}"'}
    return Response(write(content), headers=headers, media_type="application/toml")


def difference(before: Document | Version | None, after: Document) -> list[diffs.Line]:
    """The file holds everything, so its diff hides nothing."""
    before = Document.of(before) if isinstance(before, Version) else before
    return diffs.diff(write(before) if before else "", write(after))
