"""Telling a row that is empty from one that has its text in another column than most rows."""

from collections.abc import Iterable, Mapping
from typing import Any

from tokengraft._corpus.readers.columns import TEXT_NAMES, Columns, is_metadata, plain
from tokengraft._support.errors import InputError

Cells = Mapping[str, Any]


class EmptyRows:
    """Skipping a row must lose no text, unless the user has named the one column to read.

    A column that is filled beside the text in `sample`, such as a title, describes a document and is none itself.
    """

    def __init__(self, columns: Columns, sample: Iterable[Cells]) -> None:
        self.columns = columns
        self.descriptive: set[str] = set()
        for cells in sample:
            if cells.get(columns.text):
                self.descriptive.update(name for name in _filled(cells) if plain(name) not in TEXT_NAMES)
        self.descriptive.update(columns.chat)

    def check(self, cells: Cells, where: str) -> None:
        """Call this for a row that gave no text."""
        others = [name for name in _filled(cells) if name not in self.descriptive]
        if others and not self.columns.named:
            raise InputError(
                f"{where}: the row has no text under {self.columns.text[:60]!r}, but has some under "
                f"{others[0][:60]!r}. Give every row the same column, or put each kind of row in a file of its "
                "own. To read one column and skip the other rows, name it with text_column."
            )


def _filled(cells: Cells) -> list[str]:
    return [name for name, cell in cells.items() if not is_metadata(name) and _holds_text(cell)]


def _holds_text(cell: Any) -> bool:
    if isinstance(cell, dict):
        return bool(_filled(cell))
    if isinstance(cell, list):
        return any(map(_holds_text, cell))
    return isinstance(cell, str) and any(map(str.isalpha, cell))
