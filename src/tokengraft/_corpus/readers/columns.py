"""Deciding which column of a table holds the text, and reading its cells."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from tokengraft._corpus.readers.rows import MAX_COUNT
from tokengraft._support.errors import InputError

WORD_NAMES = ("word", "words", "token", "term", "wordform", "form", "lemma", "type")
COUNT_NAMES = ("count", "counts", "frequency", "freq", "occurrences", "n")
_CHAT_NAMES = ("messages", "conversations", "conversation")
# The columns that belong to a conversation beside its messages.
CHAT_EXTRAS = ("system", "system_prompt", "tools", "functions", "chat_template_kwargs")
TEXT_NAMES = (
    *("text", "texts", "sentence", "sentences", "content", "body", "document", "paragraph", "line", "pos"),
    *("prompt", "completion", *_CHAT_NAMES),
)
_METADATA = re.compile(
    r"|unnamed: \d+|__index_level_\d+__|(.*[_ .])?(id|uuid|guid|idx|index|url|uri|date|time|timestamp|hash|path)"
    r"|lang|language|locale|script|label|category|split|domain|license|licence|author|file|filename"
)
_COUNT = re.compile(r"\d{1,30}(\.0{1,2})?|\d(\.\d{1,30})?[eE]\+?\d{1,2}", re.ASCII)


@dataclass(frozen=True)
class Wanted:
    """What the user said of a table."""

    column: str | None = None
    frequencies: bool = False
    or_text: bool = False  # the column was named with other files in mind, so `text` will do too
    turns: bool = False  # a conversation is wanted as its messages, and not as their text


class Labels(Wanted):
    """The column that gives each row's language."""


@dataclass(frozen=True)
class Columns:
    text: str
    count: str | None = None
    chat: tuple[str, ...] = ()  # the columns that together hold a conversation
    turns: bool = False
    named: bool = field(default=False, repr=False)  # by the user, so that the other columns are not wanted


class NoColumn(InputError):
    """The table lacks the column that was asked for."""


def choose_columns(
    names: Sequence[str], textual: Sequence[str], wanted: Wanted, where: str, lists: Sequence[str] = ()
) -> Columns:
    """The column that was asked for, else `text`, a conversation, a word and its count, or the only one it can be.

    >>> choose_columns(["id", "Sentence", "stars"], ["id", "Sentence"], Wanted(), "de.csv")
    Columns(text='Sentence', count=None, chat=(), turns=False)
    >>> choose_columns(["Word", "Freq"], ["Word"], Wanted(), "de.csv")
    Columns(text='Word', count='Freq', chat=(), turns=False)
    """
    if chat := _chat_columns(names, textual, lists, wanted):
        return Columns(chat[0], chat=chat, turns=wanted.turns, named=bool(wanted.column))
    text = _text_column(names, textual, wanted, where)
    count = _named([name for name in names if name != text], COUNT_NAMES, where)
    if wanted.frequencies and count is None:
        raise InputError(f"{where} has no column named count or frequency. Its columns are {name_list(names)}.")
    if wanted.frequencies or plain(text) in WORD_NAMES:
        return Columns(text, count, named=bool(wanted.column))
    if count and plain(count) != "n" and not wanted.column and (len(names) == 2 or plain(text) != "text"):
        raise InputError(
            f"{where} may be a frequency list: its columns are {name_list(names)}. If it is, rename "
            f"{text[:60]!r} to `word`. If it is running text, name that column with text_column."
        )
    return Columns(text, named=bool(wanted.column))


def plain(name: str) -> str:
    return name.strip().casefold()


def is_metadata(name: str) -> bool:
    return bool(_METADATA.fullmatch(plain(name)))


def name_list(names: Sequence[str]) -> str:
    shown = ", ".join(f"{name[:60]!r}" for name in names[:30]) or "none"
    return shown + (f" and {len(names) - 30:,} more" if len(names) > 30 else "")


def parse_count(cell: str, where: str) -> int:
    """A count as programs and spreadsheets write it. `1.000` and `1,000` mean one thing here and another there.

    >>> [parse_count(cell, "de.freq") for cell in ("12", " 12.0", "3e9")]
    [12, 12, 3000000000]
    """
    cell = cell.strip()
    if cell.isdigit() and cell.isascii() and len(cell) < 19:
        return int(cell)
    if _COUNT.fullmatch(cell) and (number := Decimal(cell)) <= MAX_COUNT and number == int(number):
        return int(number)
    raise InputError(
        f"{where}: the count {cell[:40]!r} is not a whole number from 0 to {MAX_COUNT}. "
        "Write counts as plain digits, and scale relative frequencies up."
    )


def not_text(where: str, column: str, kind: str) -> InputError:
    return InputError(
        f"{where}: the column {column[:60]!r} holds {kind}, not text. "
        "Make it one string a row, or name another column with text_column."
    )


def _chat_columns(
    names: Sequence[str], textual: Sequence[str], lists: Sequence[str], wanted: Wanted
) -> tuple[str, ...]:
    if wanted.frequencies or (not wanted.column and "text" in map(plain, names)):
        return ()
    if chats := [name for name in lists if plain(name) in _CHAT_NAMES and wanted.column in (None, name)]:
        return (chats[0],)
    # Messages may be saved as a string. Beside other text, a string under `conversation` may well be an id.
    saved = [name for name in textual if plain(name) in _CHAT_NAMES and wanted.column in (None, name)]
    others = [name for name in textual if not is_metadata(name) and plain(name).split(".")[0] not in CHAT_EXTRAS]
    if saved and (wanted.column or others == saved[:1] or plain(saved[0]) != "conversation"):
        return (saved[0],)
    pair = tuple(name for part in ("prompt", "completion") for name in textual if plain(name) == part)
    return pair if not wanted.column and len(set(map(plain, pair))) == 2 else ()


def _text_column(names: Sequence[str], textual: Sequence[str], wanted: Wanted, where: str) -> str:
    if wanted.column:
        if names.count(wanted.column) == 1:
            return wanted.column
        if found := _named(names, [plain(wanted.column), *["text"] * wanted.or_text], where):
            return found
        option = "language_column" if isinstance(wanted, Labels) else "text_column"
        raise NoColumn(
            f"{where} has no column {wanted.column!r}. Its columns are {name_list(names)}. Name one with {option}."
        )
    if found := _named(names, ["text"], where):
        return found
    candidates = [name for name in textual if not is_metadata(name)]
    if _named(names, COUNT_NAMES, where) and (found := _named(candidates, WORD_NAMES[:6], where)):
        return found
    if len(candidates) == 1:
        return candidates[0]
    if [name for name in candidates if "." not in name] == ["content"]:  # beside objects that describe it
        return "content"
    problem = "Several columns could be the text" if candidates else "No column looks like text"
    raise InputError(f"{where}: {problem}. Its columns are {name_list(names)}. Name one: --set text_column=NAME")


def _named(names: Sequence[str], choices: Iterable[str], where: str) -> str | None:
    for choice in choices:
        found = [name for name in names if plain(name) == choice]
        if len(found) > 1:
            raise InputError(
                f"{where} has several columns named {choice!r}: {name_list(names)}. Rename all but one."
            )
        if found:
            return found[0]
    return None
