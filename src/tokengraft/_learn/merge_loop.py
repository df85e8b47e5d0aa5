"""The compiled merge loop. It gives the merges of `plain`, in time that is close to linear in the text.

All distinct words lie in one array of cells, with a GAP between them. Each pair that may become a token
has a row of its own and a list of the cells where it starts. A merge visits only its own list, and indexes
the pairs that it creates. It does not touch the pairs that it destroys: a pair's weight can only fall, so
a heap holds upper bounds, and the pair on top is recounted before it is trusted.

A long list is dear to recount, so a small table follows what merges take from the weights of such pairs.

Most pairs are far too light to be next. They wait outside the heap, which so stays in the processor's cache.
When the heap is empty, its floor is lowered, and the pairs that reach the new floor are recounted together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tokengraft._learn import heap as pairs
from tokengraft._learn.heap import COLUMNS, PAIR, WEIGHT
from tokengraft._support.instructions import prefetch
from tokengraft._support.kernels import lean_kernel
from tokengraft._support.limits import MAX_TOKEN_LENGTH

GAP = -1
_BLOCK_BITS = 8
_LOOK_AHEAD = 64
_STEPS_PER_CALL = 4096
_SHORT_LIST = 256  # a longer one gains nothing by being recounted with others
_FOLLOWED_BITS = 15
_TOO_RARE = -1
_HEAP_SIZE, _WAITING, _FLOOR, _LISTS_USED, _TOKENS = range(5)  # the entries of `sizes`
_NEIGHBOUR, _SUM_WEIGHT, _SUM_COUNT, _SUM_CELLS, _NEXT_FREE, _SHIFT = range(6)  # the columns of `sums`


class SpelledWords(NamedTuple):
    """Words as first symbols: GAP, a word, GAP, ..., GAP. Words of equal weight should be adjacent."""

    cells: np.ndarray
    # A run is a stretch of words with one weight, which ranks pairs, and one count, which min_frequency
    # applies to. Its row is (end cell, weight, count).
    runs: np.ndarray
    symbols: int  # in the text, each word as often as it occurs


class _State(NamedTuple):
    # Most arrays are unsigned, so that Numba need not test for negative indices.
    # A token covers span[token] cells, and its id stands in the first and the last of them.
    cells: np.ndarray
    span: np.ndarray
    runs: np.ndarray
    first_run: np.ndarray  # for each block of cells
    heap: np.ndarray
    waiting: np.ndarray  # rows as in the heap, in no order, for the pairs below its floor
    lists: np.ndarray  # each list ascends, and may hold cells where the pair no longer is; none starts at 0
    followed: np.ndarray  # rows of (upper bound, pair), by a hash of the pair; a later pair replaces an earlier
    # Scratch space for indexing one token's pairs. Each different neighbour gets a row of `sums`, from 1 on.
    places: np.ndarray  # the token's cells
    before: np.ndarray  # by place, neighbour + 1
    after: np.ndarray
    sums: np.ndarray
    row_of: np.ndarray  # by neighbour + 1; zero between uses
    merges: np.ndarray  # (left, right, weight, times merged), in the row of the token that they make
    sizes: np.ndarray
    min_frequency: int


def learn_merges(
    spelling: SpelledWords,
    first_id: int,
    limit: int,
    min_frequency: int,
    accept: Callable[[int, int], bool] | None = None,
    advance: Callable[[int], object] = lambda merges: None,
) -> np.ndarray:
    """Up to `limit` merges, as rows of (left, right, weight, times merged). `spelling.cells` is used up.

    `accept` is asked before each merge, and a pair that it refuses is never offered again.
    """
    state = _start(spelling, first_id, min(limit, len(spelling.cells)), min_frequency)
    sizes, last_id = state.sizes, len(state.span)
    arrays = tuple(state)  # Numba takes a plain tuple much faster than a named one
    while sizes[_TOKENS] < last_id and _settle(arrays):
        if not _has_room(arrays):
            state = _with_larger_heap(state)
            arrays = tuple(state)
        if accept is None:
            advance(_merge_many(arrays, min(_STEPS_PER_CALL, last_id - sizes[_TOKENS])))
        elif accept(*divmod(int(state.heap[0, PAIR]), 2**32)):
            advance(_merge_many(arrays, 1))
        else:
            pairs.pop(state.heap, sizes[_HEAP_SIZE])
            sizes[_HEAP_SIZE] -= 1
    return state.merges[first_id : sizes[_TOKENS]]


def _start(spelling: SpelledWords, first_id: int, limit: int, min_frequency: int) -> _State:
    cells, runs, tokens = spelling.cells, spelling.runs, first_id + limit
    heap, waiting = _room_for_pairs(len(cells) // 3 + 2 * tokens)
    state = _State(
        cells=cells,
        span=np.ones(tokens, np.uint32),
        runs=runs,
        first_run=np.searchsorted(runs[:, 0], np.arange(0, len(cells), 2**_BLOCK_BITS), "right").astype(np.uint32),
        heap=heap,
        waiting=waiting,
        # A cell starts one first pair. A merged occurrence retires a cell and starts at most two more pairs,
        # of which one takes the old pair's room.
        lists=np.empty(2 * len(cells), np.uint32),
        followed=np.full((2**_FOLLOWED_BITS, 2), -1, np.int64),
        places=np.empty(len(cells), np.uint32),
        before=np.empty(len(cells), np.uint32),
        after=np.empty(len(cells), np.uint32),
        sums=np.zeros((tokens + 2, 6), np.int64),
        row_of=np.zeros(tokens + 1, np.uint32),
        merges=np.zeros((tokens, 4), np.int64),
        sizes=np.array([0, 0, 2**63 - 1, 0, first_id], np.int64),
        min_frequency=min_frequency,
    )
    bounds, neighbours = np.zeros(first_id + 2, np.int64), np.empty(len(cells), np.uint32)
    _sort_cells(cells, state.lists, neighbours, bounds)
    state.sizes[_LISTS_USED] = bounds[-1]
    token = 0
    while (token := _index_first_pairs(tuple(state), token, neighbours, bounds)) < first_id:
        state = _with_larger_heap(state)
    return state


def _with_larger_heap(state: _State) -> _State:
    heap, waiting = _room_for_pairs(2 * len(state.heap))
    for new, old, size in ((heap, state.heap, _HEAP_SIZE), (waiting, state.waiting, _WAITING)):
        new[: state.sizes[size]] = old[: state.sizes[size]]
    return state._replace(heap=heap, waiting=waiting)


def _room_for_pairs(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows take no memory until they are used. The weights of waiting pairs lie together, for searching."""
    return np.empty((rows, COLUMNS), np.int64), np.empty((rows, COLUMNS), np.int64, order="F")


@lean_kernel
def _run_at(state: _State, cell: int) -> np.uint64:
    run = np.uint64(state.first_run[cell >> _BLOCK_BITS])
    while state.runs[run, 0] <= cell:
        run += np.uint64(1)
    return run


@lean_kernel
def _prefetch_pair(cells: np.ndarray, cell: int) -> None:
    """With its neighbours, it often lies in two lines of the processor's cache."""
    prefetch(cells, cell - 1)
    prefetch(cells, cell + 8)


@lean_kernel
def _ahead(places: np.ndarray, place: int) -> int:
    return places[np.uint64(min(place + _LOOK_AHEAD, len(places) - 1))]


@lean_kernel
def _index_pairs(
    state: _State, token: int, places: np.ndarray, others: np.ndarray, after: bool, start: int
) -> int:
    """Give a list and a row to each frequent pair of `token` and the neighbour after it, or before it.

    `others` has each place's neighbour + 1. The lists lie from `start` on. Returns where they end.
    """
    sums = state.sums
    for found in range(_sum_by_neighbour(state, places, others)):
        if len(places) > _SHORT_LIST and state.span[token] > 1:
            _take_weight(state, token, found + 1, after)
        start += _open_list(state, token, found + 1, after, start)
    for place in range(len(places)):
        row = others[place]
        free = sums[row, _NEXT_FREE]  # a pair with no list writes to lists[0], which saves a branch
        state.lists[np.uint64(free)] = places[place] - sums[row, _SHIFT]
        sums[row, _NEXT_FREE] = free + (free > 0)
    return start


@lean_kernel
def _sum_by_neighbour(state: _State, places: np.ndarray, others: np.ndarray) -> int:
    """Replace each of `others` by its row of `sums`, and return how many rows there are."""
    sums, found = state.sums, 0
    for place in range(len(places)):
        known = state.row_of[others[place]]
        found += known == 0
        row = np.uint32(known if known else found)
        sums[row, _NEIGHBOUR] = others[place] - 1
        state.row_of[others[place]] = row
        others[place] = row
        run = _run_at(state, places[place])
        sums[row, _SUM_WEIGHT] += state.runs[run, 1]
        sums[row, _SUM_COUNT] += state.runs[run, 2]
        sums[row, _SUM_CELLS] += 1
    return found


@lean_kernel
def _followed_row(pair: int) -> np.uint64:
    return np.uint64(pair) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _FOLLOWED_BITS)


@lean_kernel
def _take_weight(state: _State, token: int, row: int, after: bool) -> None:
    """What a new token's pair weighs, the pair of its half and the same neighbour has lost."""
    other = state.sums[row, _NEIGHBOUR]
    pair = state.merges[token, 1] << 32 | other if after else other << 32 | state.merges[token, 0]
    if other != GAP and state.followed[_followed_row(pair), PAIR] == pair:
        state.followed[_followed_row(pair), WEIGHT] -= state.sums[row, _SUM_WEIGHT]


@lean_kernel
def _open_list(state: _State, token: int, row: int, after: bool, start: int) -> int:
    """Returns its length. A pair that is too rare now always will be, since no later merge makes more of it."""
    sums, other, length = state.sums, state.sums[row, _NEIGHBOUR], 0
    sums[row, _NEXT_FREE] = 0
    if (
        sums[row, _SUM_COUNT] >= state.min_frequency
        and other != GAP
        and state.span[token] + state.span[other] <= MAX_TOKEN_LENGTH
    ):
        pair, length = token << 32 | other if after else other << 32 | token, sums[row, _SUM_CELLS]
        _offer(state, sums[row, _SUM_WEIGHT], pair, start, length)
        sums[row, _NEXT_FREE], sums[row, _SHIFT] = start, 0 if after else state.span[other]
    state.row_of[other + 1] = sums[row, _SUM_WEIGHT] = sums[row, _SUM_COUNT] = sums[row, _SUM_CELLS] = 0
    return length


@lean_kernel
def _sort_cells(cells: np.ndarray, lists: np.ndarray, neighbours: np.ndarray, bounds: np.ndarray) -> None:
    """A counting sort of the cells that start a pair. Token t is left in lists[bounds[t]:bounds[t + 1]]."""
    for cell in range(len(cells) - 1):
        bounds[np.uint64(cells[cell] + 2)] += (cells[cell] != GAP) & (cells[cell + 1] != GAP)
    bounds[0] = 1
    for token in range(len(bounds) - 1):
        bounds[token + 1] += bounds[token]
    for cell in range(len(cells) - 1):
        bound, is_pair = np.uint64(cells[cell] + 1), (cells[cell] != GAP) & (cells[cell + 1] != GAP)
        at = np.uint64(bounds[bound] * is_pair)  # any other cell goes to lists[0], which saves a branch
        lists[at], neighbours[at] = cell, cells[cell + 1] + 1
        bounds[bound] += is_pair


@lean_kernel
def _index_first_pairs(arrays: tuple, first: int, neighbours: np.ndarray, bounds: np.ndarray) -> int:
    """Index the pairs of each token from `first` on, while the heap has room. Returns the next token."""
    state = _State(*arrays)
    for token in range(first, state.sizes[_TOKENS]):
        if not _has_room(arrays):
            return token
        places = state.places[: bounds[token + 1] - bounds[token]]
        for place, cell in enumerate(state.lists[bounds[token] : bounds[token + 1]]):
            places[place] = cell
        _index_pairs(state, token, places, neighbours[bounds[token] :], True, bounds[token])
    return state.sizes[_TOKENS]


@lean_kernel
def _offer(state: _State, weight: int, pair: int, start: int, length: int) -> None:
    sizes = state.sizes
    if length > _SHORT_LIST:
        state.followed[_followed_row(pair), WEIGHT], state.followed[_followed_row(pair), PAIR] = weight, pair
    if weight >= sizes[_FLOOR]:
        pairs.push(state.heap, sizes[_HEAP_SIZE], weight, pair, start, length)
        sizes[_HEAP_SIZE] += 1
    elif weight != _TOO_RARE:
        pairs.put(state.waiting, sizes[_WAITING], weight, pair, start, length)
        sizes[_WAITING] += 1


@lean_kernel
def _prefetch_list(state: _State, rows: np.ndarray, row: int) -> None:
    prefetch(state.lists, pairs.row_of(rows, row)[2])


@lean_kernel
def _prefetch_cells(state: _State, rows: np.ndarray, row: int) -> None:
    _, _, start, length = pairs.row_of(rows, row)
    for cell in state.lists[start : start + min(_LOOK_AHEAD, length)]:
        _prefetch_pair(state.cells, cell)


@lean_kernel
def _recount(state: _State, pair: int, start: int, length: int) -> tuple[int, int]:
    """Clear the pair's list of stale cells. Returns its weight, or _TOO_RARE, and the list's length."""
    cells, places, left, right = state.cells, state.lists[start : start + length], pair >> 32, pair & 0xFFFFFFFF
    span, weight, count, kept = state.span[left], 0, 0, np.uint32(0)
    for place in range(len(places)):
        prefetch(cells, _ahead(places, place))
        prefetch(cells, _ahead(places, place) + span)
        cell = places[kept] = places[place]
        kept = np.uint32(kept + ((cells[cell] == left) & (cells[cell + span] == right)))
    for cell in places[:kept]:
        run = _run_at(state, cell)
        weight += state.runs[run, 1]
        count += state.runs[run, 2]
    return weight if count >= state.min_frequency else _TOO_RARE, int(np.int64(kept))


@lean_kernel
def _lowered(state: _State, bound: int, pair: int, length: int) -> int:
    row = _followed_row(pair)
    if length > _SHORT_LIST and state.followed[row, PAIR] == pair:
        return min(bound, state.followed[row, WEIGHT])
    return bound


@lean_kernel
def _lower_floor(state: _State) -> None:
    """Recount the waiting pairs that reach the new floor, and offer them again."""
    waiting, sizes, end = state.waiting, state.sizes, state.sizes[_WAITING]
    floor = sizes[_FLOOR] = sizes[_FLOOR] - 1 - sizes[_FLOOR] // 5
    for row in range(end - 1, -1, -1):
        if waiting[np.uint64(row), WEIGHT] >= floor:
            sizes[_WAITING] -= 1
            pairs.swap(waiting, row, sizes[_WAITING])
    for row in range(sizes[_WAITING], end):
        if row + 6 < end:  # each load is started well before it is needed
            _prefetch_list(state, waiting, row + 6)
            _prefetch_cells(state, waiting, row + 2)
        weight, pair, start, length = pairs.row_of(waiting, row)
        if length <= _SHORT_LIST:
            weight, length = _recount(state, pair, start, length)
        _offer(state, _lowered(state, weight, pair, length), pair, start, length)


@lean_kernel
def _settle(arrays: tuple) -> bool:
    """Recount the top pair until the one on top is truly the best. False if no pair is left."""
    state = _State(*arrays)
    heap, sizes = state.heap, state.sizes
    while True:
        while not sizes[_HEAP_SIZE]:
            if not sizes[_WAITING]:
                return False
            _lower_floor(state)
        bound, pair, start, length = pairs.row_of(heap, 0)
        weight = _lowered(state, bound, pair, length)
        if weight == bound:
            _prefetch_cells(state, heap, 0)
            weight, length = _recount(state, pair, start, length)
        if weight == bound:
            pairs.put(heap, 0, weight, pair, start, length)
            return True
        pairs.pop(heap, sizes[_HEAP_SIZE])
        sizes[_HEAP_SIZE] -= 1
        _offer(state, weight, pair, start, length)


@lean_kernel
def _has_room(arrays: tuple) -> bool:
    """Whether there is room for the pairs of one more merge: at most one for each token on each side."""
    state = _State(*arrays)
    sizes = state.sizes
    return sizes[_HEAP_SIZE] + sizes[_WAITING] + 2 * (sizes[_TOKENS] + 1) <= len(state.heap)


@lean_kernel
def _merge_top(state: _State) -> None:
    cells, heap, new = state.cells, state.heap, state.sizes[_TOKENS]
    weight, pair, start, length = pairs.row_of(heap, 0)
    left, right, places = pair >> 32, pair & 0xFFFFFFFF, state.lists[start : start + length]
    state.merges[new, 0], state.merges[new, 1], state.merges[new, 2] = left, right, weight
    state.span[new] = state.span[left] + state.span[right]
    pairs.pop(heap, state.sizes[_HEAP_SIZE])
    state.sizes[_HEAP_SIZE] -= 1
    state.sizes[_TOKENS] += 1
    if state.sizes[_HEAP_SIZE]:  # for the next merges
        _prefetch_cells(state, heap, 0)
        for row in range(1, min(state.sizes[_HEAP_SIZE], 5)):
            _prefetch_list(state, heap, row)
    merged, times, middle, last = np.uint32(0), 0, state.span[left], np.uint32(state.span[new] - 1)
    for place in range(len(places)):
        _prefetch_pair(cells, _ahead(places, place))
        cell = places[place]
        if cells[cell] == left:  # in "aaa", merging the first pair takes the second one's left half
            cells[cell] = cells[cell + middle] = cells[cell + last] = new
            times += state.runs[_run_at(state, cell), 2]
            before, after = cells[np.uint32(cell - 1)], cells[np.uint32(cell + last + 1)]
            if before == new:  # two in a row count as a pair only from the left one's side
                before, state.after[merged - 1] = GAP, new + 1
            for other in (np.int64(before), np.int64(after)):
                prefetch(state.row_of, other + 1)
                prefetch(state.span, other)
            state.places[merged], state.before[merged], state.after[merged] = cell, before + 1, after + 1
            merged = np.uint32(merged + 1)
    state.merges[new, 3], places = times, state.places[:merged]
    _index_pairs(state, new, places, state.after, True, start)
    state.sizes[_LISTS_USED] = _index_pairs(state, new, places, state.before, False, state.sizes[_LISTS_USED])


@lean_kernel
def _merge_many(arrays: tuple, steps: int) -> int:
    """Merge the settled pair, and the next best ones, up to `steps` in all. Returns how many."""
    state = _State(*arrays)
    for step in range(steps):
        if step and not (_has_room(arrays) and _settle(arrays)):
            return step
        _merge_top(state)
    return steps
