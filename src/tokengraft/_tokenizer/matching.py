"""WordPiece's encoding, compiled: the longest token, again and again.

The trie is larger than the processor's cache, so many words go down it together, a character each in turn.
"""

import numpy as np

from tokengraft._support.instructions import prefetch
from tokengraft._support.kernels import kernel, lean_kernel
from tokengraft._text.characters import code_points
from tokengraft._text.texts import Texts
from tokengraft._text.trie import MISSING, Trie, child, prefetch_child
from tokengraft._tokenizer.rows import Rows

_BATCH = 512
_WORD, _NODE, _AT = range(3)  # the columns of a walk


def matched(words: Texts, trie: Trie, later: int, unknown: int, longest: int) -> Rows:
    """Tokens after a word's first hang from node `later`. A word that is too long, or gets stuck, is `unknown`."""
    points, starts = code_points(words)
    lengths = np.zeros(len(words), np.int64)
    _match(points, starts, lengths, trie, later, unknown, longest)
    return Rows.compacted(points, starts, lengths)


@kernel
def _match(
    points: np.ndarray, starts: np.ndarray, lengths: np.ndarray, trie: Trie, later: int, unknown: int, longest: int
) -> None:
    """Write each word's tokens over its code points."""
    walks, going = np.empty((_BATCH, 3), np.int64), np.empty(_BATCH, np.int64)
    found = np.empty(_BATCH, np.int64)  # for each word, token << 32 | how far it is read
    for first in range(0, len(lengths), _BATCH):
        count, root, own = 0, 0, starts[first:]
        for word in range(min(_BATCH, len(lengths) - first)):
            going[count], found[word] = word, 0
            count += own[word + 1] - own[word] > 1
        while count:
            for walk, word in enumerate(going[:count]):
                at = own[word] + (found[word] & 0xFFFFFFFF)
                walks[walk, _WORD], walks[walk, _NODE], walks[walk, _AT], found[word] = word, root, at, MISSING
                prefetch_child(trie, root, points[at])
            _walk(points, own, trie, walks, 0 if root == MISSING else count, found)
            turns, count, root = count, 0, later
            for word in going[:turns]:
                size = own[word + 1] - own[word] - 1
                if found[word] == MISSING or size > longest:
                    lengths[first + word], found[word] = 0, np.int64(unknown) << 32 | size
                points[own[word] + lengths[first + word]] = found[word] >> 32
                lengths[first + word] += 1
                going[count] = word
                count += found[word] & 0xFFFFFFFF < size


@lean_kernel
def _walk(
    points: np.ndarray, starts: np.ndarray, trie: Trie, walks: np.ndarray, count: int, found: np.ndarray
) -> None:
    """Take each walk as far down as it goes, and note the last token on its way."""
    while count:
        left = np.uint64(0)
        for walk in range(np.uint64(count)):
            at = walks[walk, _AT]
            node = child(trie, walks[walk, _NODE], points[np.uint64(at)])
            prefetch(trie.token_at, node)
            walks[left, _WORD], walks[left, _NODE], walks[left, _AT] = walks[walk, _WORD], node, at + 1
            left += np.uint64(node != MISSING)
        count = int(np.int64(left))
        for walk in range(left):
            word, node, at = np.uint64(walks[walk, _WORD]), walks[walk, _NODE], walks[walk, _AT]
            prefetch_child(trie, node, points[np.uint64(at)])
            token = np.int64(trie.token_at[np.uint64(node)])
            none = token >> 63
            found[word] = found[word] & none | (token << 32 | at - starts[word]) & ~none
