"""Whole texts around a byte-level token that begins or ends inside a character."""

import random
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

from tokengraft._text.byte_level import is_whole

_CONTINUATIONS = bytes(range(0x80, 0xC0))
_TRIES = 4096

# The characters that complete a token, as the bytes to put before and after it. Split regexes cut between
# classes of characters, so they are grouped by the first letter of their Unicode category.
_Choices = dict[str, list[tuple[bytes, bytes]]]


def completions(data: bytes) -> Iterator[str]:
    r"""Texts whose UTF-8 holds `data`, in a fixed but scattered order. There are none if no UTF-8 can hold it.

    >>> b"\xa4a\xe0\xa4" in next(completions(b"\xa4a\xe0\xa4")).encode()
    True
    >>> list(completions(b"\xff"))
    []
    """
    rest = data.lstrip(_CONTINUATIONS)
    head = data[: len(data) - len(rest)]
    cut = next((at for at in range(len(rest), len(rest) - 4, -1) if at >= 0 and is_whole(rest[:at])), None)
    if cut is None or len(head) > 3:
        return
    heads, tails = _heads(head, open_ended=not rest), _tails(rest[cut:])
    if not heads or not tails:
        return
    chance, classes = random.Random(0), list(product(heads, tails))
    classes.sort(key=lambda pair: (pair[0] != pair[1], "L" not in pair))
    tried = set()
    for attempt in range(_TRIES):
        head_class, tail_class = classes[attempt % len(classes)]
        (before, inside), (_, after) = chance.choice(heads[head_class]), chance.choice(tails[tail_class])
        text = (before + data + inside + after).decode()
        if text not in tried:
            tried.add(text)
            yield from (text, f"\n{text}")  # some tokenizers put a space before the first character


@lru_cache(maxsize=512)
def _heads(head: bytes, open_ended: bool) -> _Choices:
    """Characters that end with `head`, or that hold it anywhere if nothing follows it in the token."""
    if not head:
        return {"L": [(b"", b"")]}
    options = []
    for lead in range(0xC2, 0xF5):
        spare = _length(lead) - 1 - len(head)
        for filler in _fillers(spare, 64):
            for split in range(spare + 1) if open_ended else [spare]:
                options.append((bytes([lead]) + filler[:split], filler[split:]))
    return _by_class(head, options)


@lru_cache(maxsize=512)
def _tails(tail: bytes) -> _Choices:
    """Characters that begin with `tail`."""
    if not tail:
        return {"L": [(b"", b"")]}
    return _by_class(tail, [(b"", filler) for filler in _fillers(_length(tail[0]) - len(tail), 4096)])


def _length(lead: int) -> int:
    return 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4


@lru_cache
def _fillers(length: int, most: int) -> list[bytes]:
    """Runs of continuation bytes: all of them, or an even spread if there are more than `most`."""
    if length < 0:
        return []
    step = 64**length // most | 1
    return [bytes(0x80 | code >> 6 * at & 63 for at in range(length)) for code in range(0, 64**length, step)]


def _by_class(part: bytes, options: list[tuple[bytes, bytes]]) -> _Choices:
    choices = defaultdict(list)
    for before, after in options:
        if is_whole(before + part + after):
            choices[unicodedata.category((before + part + after).decode()[0])[0]].append((before, after))
    return dict(choices)
