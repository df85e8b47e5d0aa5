"""What kind of character each byte of a text belongs to, and finding the next byte of some kinds."""

from collections.abc import Callable

import numpy as np

from tokengraft._support.instructions import VECTOR_BYTES, first_byte
from tokengraft._support.kernels import CODE_POINTS, character_at, lean_kernel
from tokengraft._text.texts import Texts

_UNKNOWN = 0xFE
_INSIDE = 0xD800  # a surrogate, which no text holds, stands for the later bytes of a character
# By a character's first byte: its bits that count, and how far to shift away the bytes after the character.
_RUNS = [0x80, 0x40, 0x20, 0x10, 0x10]  # of ASCII, of later bytes, and of the first of two, three and four
_FIRST_BITS = np.arange(256) & np.repeat([0x7F, 0, 0x1F, 0x0F, 0x07], _RUNS)
_LEADS = ((_FIRST_BITS | np.repeat([0, _INSIDE, 0, 0, 0], _RUNS)) << 18).astype(np.uint64)
_SHIFTS = np.repeat([18, 18, 12, 6, 0], _RUNS).astype(np.uint8)


class CharacterTable:
    """A small number for each code point, asked of `classify` when the character first shows up in text.

    >>> CharacterTable(lambda x: 1 + x.isupper(), inside=9)(np.array(list("aÉ語".encode()), np.uint8))[:6].tolist()
    [1, 2, 9, 1, 9, 9]
    """

    def __init__(self, classify: Callable[[str], int], inside: int = 0) -> None:
        """`inside` is the kind of every byte of a character but its first."""
        self._classify = classify
        self._table = np.full(CODE_POINTS, _UNKNOWN, np.uint8)
        self._table[_INSIDE] = inside

    def __call__(self, data: np.ndarray) -> np.ndarray:
        """The kind of each byte, and then the spare bytes that `next_byte` needs."""
        kinds = np.empty(len(data) + VECTOR_BYTES, np.uint8)
        if _look_up(data, self._table, kinds):
            places = np.flatnonzero(kinds[: len(data)] == _UNKNOWN)
            points = places.copy()
            _decode(data, points)
            for point in np.flatnonzero(np.bincount(points)).tolist():
                self._table[point] = self._classify(chr(point))
            kinds[places] = self._table[points]
        return kinds


def code_points(texts: Texts) -> tuple[np.ndarray, np.ndarray]:
    """Each text's code points and then a CODE_POINTS, and where in that array each text starts, and the last ends.

    >>> points, starts = code_points(Texts.from_texts(["aÉ", ""]))
    >>> points[starts[0] :].tolist(), np.diff(starts).tolist()
    ([97, 201, 1114112, 1114112], [3, 1])
    """
    points, starts = np.empty(len(texts.data) + len(texts), np.int32), np.empty(len(texts) + 1, np.int64)
    _decode_all(texts.data, texts.offsets, points, starts)
    return points, starts


@lean_kernel
def next_byte(kinds: np.ndarray, at: int, end: int, bits: int, wanted: bool) -> int:
    """The first place from `at` on where `bool(kind & bits)` is `wanted`, or else `end`."""
    while True:
        step = first_byte(kinds, at, np.uint8(bits), wanted)
        at += step
        if (step < VECTOR_BYTES) | (at >= end):
            return min(at, end)


@lean_kernel
def _step_back(byte: np.uint8, later: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The code point at a byte, and `later` for the byte before. Read backwards, decoding needs no branch."""
    point = (_LEADS[byte] | later) >> _SHIFTS[byte]
    return point, later >> np.uint64(6) | np.uint64(byte & 0x3F) << np.uint64(12)


@lean_kernel
def _look_up(data: np.ndarray, table: np.ndarray, kinds: np.ndarray) -> bool:
    """Whether some kind is unknown."""
    later, at = np.uint64(0), np.uint64(len(data))
    while at:
        at -= np.uint64(1)
        point, later = _step_back(data[at], later)
        kinds[at] = table[point]
    unknown = False
    for place in range(np.uint64(len(data))):
        unknown |= kinds[place] == _UNKNOWN
    return unknown


@lean_kernel
def _decode(data: np.ndarray, places: np.ndarray) -> None:
    """Replace each place by the code point that starts there."""
    for number, place in enumerate(places):
        places[number] = character_at(data, place)[0]


@lean_kernel
def _decode_all(data: np.ndarray, offsets: np.ndarray, points: np.ndarray, starts: np.ndarray) -> None:
    later, size = np.uint64(0), np.uint64(len(points))
    for text in range(len(offsets) - 2, -1, -1):
        starts[text + 1], at = size, np.uint64(offsets[text + 1])
        size -= np.uint64(1)
        points[size] = CODE_POINTS
        while at > np.uint64(offsets[text]):
            at -= np.uint64(1)
            points[size - np.uint64(1)], later = _step_back(data[at], later)
            size -= np.uint64(data[at] & 0xC0 != 0x80)
    starts[0] = size
