"""A table of parameters, pasted from a spreadsheet: a row of names, then a row for each task."""

import csv
import io
import re

from app.spec.arrays import MOST_TASKS

Row = dict[str, str]


def read_table(text: str) -> list[Row]:
    text = re.sub(r"\A\ufeff?(sep=.\r?\n)?|(?m:^```\w*\r?$)", "", text)
    delimiter = _delimiter(text)
    try:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"That cannot be read as a table: {error}.") from None
    # Markdown puts a rule below the names.
    rows = [(number, row) for number, row in rows if not re.fullmatch(r"(:?---+:?)*", "".join(row))]
    if not 1 < len(rows) <= MOST_TASKS + 1:
        raise ValueError(f"Paste a row of names, and below it 1 to {MOST_TASKS:,} rows of values.")

    (_, heading), *body = rows
    names = {column: _name(cell) for column, cell in enumerate(heading) if cell}
    if len(set(names.values())) < len(names):
        raise ValueError("Two columns have the same name.")
    return [_row(number, cells, names, heading) for number, cells in body]


def write_table(rows: list[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter="\t", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _delimiter(text: str) -> str:
    first = next((line for line in text.splitlines() if line.strip()), "")
    aligned = " " if "  " in first.strip() else "\t"
    return next((sign for sign in "\t;,|" if sign in first), aligned)


def _name(cell: str) -> str:
    """A column called learning rate gives the variable learning_rate."""
    if re.fullmatch(r"[-+.,0-9eE]*[0-9]", cell):
        raise ValueError(f"The first row must name the columns, but holds {cell}.")
    return re.sub(r"[\s.-]+", "_", cell.lstrip("-$"))


def _row(number: int, cells: list[str], names: dict[int, str], heading: list[str]) -> Row:
    if cells == heading:
        raise ValueError(f"Line {number} repeats the names. Remove it.")
    for column, cell in enumerate(cells):
        if cell and column not in names:
            raise ValueError(
                f"Line {number} has “{cell[:40]}” in a column with no name. "
                "The first line must hold the names, with no title above it."
            )
        if re.fullmatch(r"[-+]?[\d.]*\d[,'\s\u2019]\d+([.,]\d+)?([eE][-+]?\d+)?", cell):
            raise ValueError(
                f"Line {number}: programs do not read {cell} as a number. "
                "Write it with a decimal point, and with nothing between the thousands."
            )
    if len(cells) <= max(names):
        raise ValueError(f"Line {number} has fewer cells than there are names.")
    return {name: cells[column] for column, name in names.items()}
