"""Saving rows as CSV that a spreadsheet opens without running anything."""

import csv
import io
from pathlib import Path
from typing import Any

from tokengraft._files import write_text


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(column for row in rows for column in row)))
    writer.writeheader()
    writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)
    write_text(path, text.getvalue())


def _cell(value: Any) -> Any:
    """
    >>> [_cell("=1+1"), _cell("de"), _cell(-1 / 3)]
    ["'=1+1", 'de', -0.3333333333]
    """
    if isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@")) or value.startswith(tuple("\t\r\n"))):
        return f"'{value}"
    return round(value, 10) if isinstance(value, float) else value
