"""Small pieces of the computed sentences. What stands between backticks is shown as code."""

from collections.abc import Iterable


def quoted(text: str) -> str:
    return "`" + text.replace("`", "ˋ") + "`"


def listed(names: Iterable[str], most: int = 6) -> str:
    """
    >>> listed(["de"]), listed("abc"), listed("abcd", most=2)
    ('`de`', '`a`, `b` and `c`', '`a`, `b` and 2 more')
    """
    return named(map(quoted, names), most)


def named(names: Iterable[str], most: int = 6) -> str:
    """The same for a terminal, with no backticks."""
    items = list(names)
    if len(items) > most:
        items[most:] = [f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def cells_of(rows: list[dict[str, str]]) -> list[list[str]]:
    """A table's heading, and then its rows."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return [columns, *([row.get(column, "") for column in columns] for row in rows)]


def text_table(rows: list[dict[str, str]]) -> list[str]:
    """
    >>> text_table([{"a": "one", "b": "2"}])
    ['a    b', 'one  2']
    """
    cells = cells_of(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "line"), counted(1497, "line")
    ('1 line', '1,497 lines')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """
    >>> [percent(share) for share in (0, 0.00001, 0.0012, 0.036, 0.29)]
    ['0%', 'under 0.01%', '0.12%', '3.6%', '29%']
    """
    if 0 < share < 0.0001:
        return "under 0.01%"
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"
