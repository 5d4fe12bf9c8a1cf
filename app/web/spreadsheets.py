"""Tables as CSV files in which a spreadsheet finds no formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from fastapi import Response

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def to_csv(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, heading))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel takes it for Latin-1.


def csv_file(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(content, headers=headers, media_type="text/csv; charset=utf-8")


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return value
    # Where the separator is a semicolon, a cell also begins after one, or after a line break.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]{0,20}[-=+@])", r"\1'", value)
