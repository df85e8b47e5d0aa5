"""Telling a row that is empty from one that has its text in another column than most rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import regex

from tokengraft._corpus.readers.columns import TEXT_NAMES, Columns, is_metadata, plain
from tokengraft._support.errors import InputError

Cells = Mapping[str, Any]
_TEXT = regex.compile(r"[\p{L}\p{So}]")  # a letter or an emoji


class EmptyRows:
    """Skipping a row must lose no text, unless the user has named the one column to read.

    A column that is filled beside the text in `sample`, such as a title, describes a document and is none itself.
    That excuses no row that lacks the text column altogether, which is a row of another kind.
    """

    def __init__(self, columns: Columns, sample: Iterable[Cells]) -> None:
        self.columns = columns
        self.keys = {columns.text, columns.text.partition(".")[0]}  # the text's, and that of an object around it
        self.descriptive: set[str] = set()
        for cells in sample:
            if cells.get(columns.text):
                self.descriptive.update(name for name in _filled(cells) if plain(name) not in TEXT_NAMES)
        self.descriptive.update(columns.chat)

    def check(self, cells: Cells, where: str) -> None:
        """Call this for a row that gave no text."""
        other_kind = not self.columns.chat and cells.keys().isdisjoint(self.keys)
        others = [name for name in _filled(cells) if other_kind or name not in self.descriptive]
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
    return isinstance(cell, str) and bool(_TEXT.search(cell))
