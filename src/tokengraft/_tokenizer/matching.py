"""WordPiece's encoding, compiled: the longest token, again and again, for many words at a time."""

import numpy as np

from tokengraft._support.kernels import lean_kernel
from tokengraft._text.characters import code_points
from tokengraft._text.texts import Texts
from tokengraft._text.trie import MISSING, WALKS, Trie, longest_tokens, start_walk
from tokengraft._tokenizer.rows import Rows


def matched(words: Texts, trie: Trie, later: int, unknown: int, longest: int) -> Rows:
    """Tokens after a word's first hang from node `later`. A word that is too long, or gets stuck, is `unknown`."""
    points, starts = code_points(words)
    lengths = np.zeros(len(words), np.int64)
    room = np.empty((WALKS, 3), np.int64), *np.empty((3, WALKS), np.int64)
    _match(points, starts, lengths, trie, later, unknown, longest, room)
    return Rows.compacted(points, starts, lengths)


@lean_kernel
def _match(
    points: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    trie: Trie,
    later: int,
    unknown: int,
    longest: int,
    room: tuple,
) -> None:
    """Write each word's tokens over its code points."""
    walks, found, words, read = room  # `words` are those that are not done, and `read` says how far they are
    for first in range(0, len(lengths), WALKS):
        count, root = 0, 0
        for word in range(first, min(first + WALKS, len(lengths))):
            words[count], read[count] = word, starts[word]
            count += starts[word + 1] - starts[word] > 1
        while count:
            for walk in range(count):
                start_walk(trie, points, walks, walk, root, read[walk])
            longest_tokens(trie, points, walks, count, found)
            turns, count, root = count, 0, later
            for turn in range(turns):
                word, token, at = words[turn], found[turn] >> 32, read[turn] + (found[turn] & 0xFFFFFFFF)
                start, end = starts[word], starts[word + 1] - 1
                if token == MISSING or end - start > longest:
                    token, at, lengths[word] = unknown, end, 0
                points[start + lengths[word]] = token
                lengths[word] += 1
                words[count], read[count] = word, at
                count += at < end
