"""A heap of candidate pairs: the greatest weight on top, and among equals the lowest pair of ids."""

import numpy as np

from tokengraft._support.kernels import lean_kernel

# The columns of a row. PAIR is left << 32 | right. LIST is length << 32 | start, of the pair's positions.
COLUMNS = 3
WEIGHT, PAIR, LIST = range(COLUMNS)
_CHILDREN = 4  # a shallow heap misses the processor's cache less often


@lean_kernel
def _precedes(heap: np.ndarray, row: int, weight: int, pair: int) -> bool:
    return (heap[row, WEIGHT] > weight) | (heap[row, WEIGHT] == weight) & (heap[row, PAIR] < pair)


@lean_kernel
def put(heap: np.ndarray, row: int, weight: int, pair: int, start: int, length: int) -> None:
    heap[row, WEIGHT], heap[row, PAIR], heap[row, LIST] = weight, pair, length << 32 | start


@lean_kernel
def row_of(heap: np.ndarray, row: int) -> tuple[int, int, int, int]:
    return heap[row, WEIGHT], heap[row, PAIR], heap[row, LIST] & 0xFFFFFFFF, heap[row, LIST] >> 32


@lean_kernel
def _move(heap: np.ndarray, source: int, row: int) -> None:
    for column in range(COLUMNS):
        heap[row, column] = heap[source, column]


@lean_kernel
def swap(heap: np.ndarray, first: int, second: int) -> None:
    kept = row_of(heap, second)
    _move(heap, first, second)
    put(heap, first, *kept)


@lean_kernel
def push(heap: np.ndarray, size: int, weight: int, pair: int, start: int, length: int) -> None:
    """Add a row to a heap that holds `size`."""
    row = size
    while row > 0 and not _precedes(heap, (row - 1) // _CHILDREN, weight, pair):
        _move(heap, (row - 1) // _CHILDREN, row)
        row = (row - 1) // _CHILDREN
    put(heap, row, weight, pair, start, length)


@lean_kernel
def pop(heap: np.ndarray, size: int) -> None:
    """Take the top row from a heap that holds `size`."""
    row, size = 0, size - 1
    weight, pair, start, length = row_of(heap, size)
    while _CHILDREN * row + 1 < size:
        best = _CHILDREN * row + 1
        for child in range(best + 1, min(best + _CHILDREN, size)):
            best += (child - best) * _precedes(heap, child, heap[best, WEIGHT], heap[best, PAIR])
        if not _precedes(heap, best, weight, pair):
            break
        _move(heap, best, row)
        row = best
    put(heap, row, weight, pair, start, length)
