"""BPE's encoding, compiled: the merge of the lowest rank, leftmost first, until none is left.

Words of about one length stand side by side in lanes, as doubly linked lists. So the best merge of every lane is
found by vector instructions, and the processor need not wait for one merge to begin the next.
"""

from typing import NamedTuple

import numpy as np

from tokengraft._support.instructions import prefetch
from tokengraft._support.kernels import lean_kernel
from tokengraft._text.trie import MISSING
from tokengraft._tokenizer.rows import Rows

_ID_BITS, _RANK_BITS, _PLACE_BITS = np.uint64(22), np.uint64(20), np.uint64(12)
MAX_MERGES = 2**20 - 1  # and the rank of a pair that is in no merge
MAX_SYMBOLS = 2**12 - 2  # in a word. The time is quadratic in their number
_EDGE = 2**22 - 2  # the symbol on both sides of a word, which is in no merge
_NO_OFFER = 2**32 - 1  # an offer is rank << 12 | place, so the lowest goes first
_LANES, _ONE = np.uint64(64), np.uint64(1)


class Merges(NamedTuple):
    table: np.ndarray  # a cuckoo table, so a look-up has no branch. An entry is left << 42 | right << 20 | rank
    made: np.ndarray  # by rank


def merges_of(ids: np.ndarray) -> Merges:
    """From rows of (left, right, made), by rank. As in the library, a repeated pair has its last rank."""
    pairs = ids[:, 0].astype(np.uint64) << _ID_BITS | ids[:, 1].astype(np.uint64)
    table = np.full(5 * len(ids) // 2 + 16, MAX_MERGES, np.uint64)
    while not _fill(table, pairs):
        table = np.full(len(table) * 5 // 4, MAX_MERGES, np.uint64)
    return Merges(table, ids[:, 2].astype(np.uint32))


def merged(words: Rows, merges: Merges) -> Rows:
    """`words.ids` is used up. A MISSING symbol stays, and a word of too many symbols becomes one.

    >>> merged(Rows.of([[0, 0, 0, 1], [], [1]]), merges_of(np.array([[0, 0, 2], [0, 1, 3]]))).ids.tolist()
    [2, 3, 1]
    """
    starts, too_long = words.lengths.cumsum() - words.lengths, words.lengths > MAX_SYMBOLS
    words.ids[starts[too_long]], lengths = MISSING, np.where(too_long, 1, words.lengths)
    order = lengths.astype(np.uint16).argsort(kind="stable")
    starts_in_order, lengths_in_order = starts[order], lengths[order]
    cells = (lengths.max(initial=0) + 2) * int(_LANES)
    by_cell = (np.empty(cells, kind) for kind in (np.uint32, np.uint32, np.uint16, np.uint16))
    room = (*by_cell, np.empty(_LANES, np.uint32), np.empty(_LANES, np.uint64))
    _merge(words.ids, starts_in_order, lengths_in_order, merges, room)
    lengths[order] = lengths_in_order
    return Rows.compacted(words.ids, starts, lengths)


@lean_kernel
def _slots(table: np.ndarray, pair: np.uint64) -> tuple[np.uint64, np.uint64]:
    half, size = np.uint64(32), np.uint64(len(table))
    first, second = pair * np.uint64(0x9E3779B97F4A7C15), pair * np.uint64(0xD6E8FEB86659FD93)
    return (first >> half) * size >> half, np.uint64(np.uint32(first ^ second >> half)) * size >> half


@lean_kernel
def _fill(table: np.ndarray, pairs: np.ndarray) -> bool:
    """False if some entries keep pushing each other out. A free slot says that pair 0 has no rank."""
    for rank in range(len(pairs) - 1, -1, -1):
        entry, slot = pairs[rank] << _RANK_BITS | np.uint64(rank), _slots(table, pairs[rank])[0]
        tries = 1000 if _rank(table, pairs[rank]) == MAX_MERGES else -1
        while tries > 0 and entry != np.uint64(MAX_MERGES):
            entry, table[slot] = table[slot], entry
            first, second = _slots(table, entry >> _RANK_BITS)
            slot, tries = slot ^ first ^ second, tries - 1
        if not tries:
            return False
    return True


@lean_kernel
def _rank(table: np.ndarray, pair: np.uint64) -> np.uint64:
    first, second = _slots(table, pair)
    return min(table[first] ^ pair << _RANK_BITS, table[second] ^ pair << _RANK_BITS, np.uint64(MAX_MERGES))


@lean_kernel
def _offer(table: np.ndarray, place: np.uint64, left: np.uint32, right: np.uint32) -> np.uint64:
    return _rank(table, np.uint64(left) << _ID_BITS | np.uint64(right)) << _PLACE_BITS | place


@lean_kernel
def _merge(ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray, merges: Merges, room: tuple) -> None:
    """Leave each word's tokens where its symbols began. The shortest word is first.

    A place in a lane is the cell `place * _LANES + lane`.
    """
    (table, made), (symbols, offers, after, before, best, going) = merges, room
    for first in range(0, len(lengths), np.int64(_LANES)):
        own_starts, own_lengths = starts[first:], lengths[first : first + np.int64(_LANES)]
        lanes, longest = np.uint64(len(own_lengths)), np.uint64(own_lengths[-1])
        for cell in range((longest + np.uint64(2)) * _LANES):
            symbols[cell], offers[cell] = _EDGE, _NO_OFFER
            after[cell], before[cell] = cell // _LANES + _ONE, cell // _LANES - _ONE
        for lane in range(lanes):
            start, left = np.uint64(own_starts[lane]), np.uint32(_EDGE)
            coming = own_starts[min(lane + _LANES, np.uint64(len(own_starts) - 1))]
            prefetch(ids, coming)
            prefetch(ids, coming + np.int64(longest))
            for place in range(np.uint64(own_lengths[lane])):
                right = np.uint32(ids[start + place] & (_EDGE + 1))
                symbols[(place + _ONE) * _LANES + lane] = right
                offers[place * _LANES + lane], left = _offer(table, place, left, right), right
        count = _ONE
        while count:
            count = _lanes_with_offers(offers, longest, best, going)
            for turn in range(count):
                lane = going[turn]
                here, token = np.uint64(best[lane] & (MAX_SYMBOLS + 1)), made[best[lane] >> _PLACE_BITS]
                cell = here * _LANES + lane
                previous, gone = np.uint64(before[cell]), after[cell] * _LANES + lane
                earlier, later = previous * _LANES + lane, after[gone] * _LANES + lane
                symbols[cell], after[cell], before[later], offers[gone] = token, after[gone], here, _NO_OFFER
                offers[cell] = _offer(table, here, token, symbols[later])
                offers[earlier] = _offer(table, previous, symbols[earlier], token)
        for lane in range(lanes):
            start, size, at = np.uint64(own_starts[lane]), np.uint64(0), _LANES + lane
            while symbols[at] != _EDGE:
                ids[start + size] = symbols[at] if symbols[at] < _EDGE else MISSING
                size, at = size + _ONE, after[at] * _LANES + lane
            own_lengths[lane] = size


@lean_kernel
def _lanes_with_offers(offers: np.ndarray, longest: np.uint64, best: np.ndarray, going: np.ndarray) -> np.uint64:
    """Put each lane's lowest offer in `best`, and the lanes that have one in `going`. Returns their number."""
    for lane in range(_LANES):
        best[lane] = offers[_LANES + lane]
    for place in range(np.uint64(2), longest):
        for lane in range(_LANES):
            best[lane] = min(best[lane], offers[place * _LANES + lane])
    count = np.uint64(0)
    for lane in range(_LANES):
        going[count] = lane
        count += np.uint64(best[lane] >> _PLACE_BITS != MAX_MERGES)
    return count
