"""What each candidate token is worth to a greedy longest-match encoder, for any choice of tokens.

This prices tokens; it encodes nobody's text. The longest candidate that starts at each character of each
word is found once. Every shorter match there is one of its prefixes, so under any choice of tokens the
encoder's next token is that candidate's longest chosen prefix, which a table gives in one step.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from tokengraft._support.instructions import prefetch
from tokengraft._support.kernels import character_at, kernel, lean_kernel
from tokengraft._support.parallel import ordered_map, worker_count
from tokengraft._text.trie import MISSING, Trie, build_trie, child, prefetch_child
from tokengraft._text.words import Words

# The tables are far larger than the processor's cache, so each loop asks early for the rows that it will need.
_LOOK_AHEAD = 16
_BATCH_CHARACTERS = 2048


class Matches(NamedTuple):
    longest: np.ndarray  # for each character of each word
    offsets: np.ndarray  # word i is longest[offsets[i]:offsets[i + 1]]


class Matcher:
    """Candidates are numbered as given. One more, of length 1 and always chosen, is the unknown character.

    With an empty `prefix`, a token may stand anywhere in a word.
    """

    def __init__(self, tokens: Sequence[str], prefix: str, workers: int | None = None) -> None:
        self._workers, self._later_root = worker_count(workers), int(bool(prefix))
        count, lengths = len(tokens), np.fromiter(map(len, tokens), np.int32, len(tokens))
        continues = np.fromiter(map(str.startswith, tokens, repeat(prefix)), bool) & (lengths > len(prefix))
        self._length = np.append(lengths - continues * len(prefix), 1).astype(np.int32)
        # Node 0 starts a word, and node 1 continues one.
        self._trie, shorter = build_trie(tokens, continues * len(prefix.encode()))
        self._shorter = np.append(np.where(shorter == MISSING, count, shorter), count)
        self._by_length = np.argsort(self._length, kind="stable")
        self._priced: tuple[np.ndarray, ...] = ()  # the last choice, and its tables

    def match(self, words: Words) -> Matches:
        offsets = np.concatenate([[0], np.cumsum(words.lengths())])
        matches = Matches(np.empty(offsets[-1], np.int32), offsets)

        def fill(part: tuple[int, int]) -> None:
            edges, longest = words.offsets[part[0] : part[1] + 1], matches.longest[offsets[part[0]] :]
            unknown, walks = len(self._length) - 1, np.full((_LOOK_AHEAD, 5), MISSING, np.int64)
            _match(words.data, edges[0], edges[1:], self._trie, self._later_root, unknown, longest, walks)

        list(ordered_map(fill, self._parts(matches), self._workers))
        return matches

    def price(self, matches: Matches, weights: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted tokens that having each candidate saves, all else as chosen, and each word's tokens."""
        if not self._priced or not np.array_equal(self._priced[0], chosen):
            tables = _steps(np.append(chosen, True), self._shorter, self._length, self._by_length)
            self._priced = (chosen.copy(), *tables)
        _, steps, table = self._priced
        tokens = np.empty(len(weights), np.int64)
        room = _BATCH_CHARACTERS + np.diff(matches.offsets).max(initial=0)

        def savings(part: tuple[int, int]) -> np.ndarray:
            words, own, offsets = slice(*part), table.copy(), matches.offsets[part[0] : part[1] + 1]
            _add_savings(matches.longest, offsets, weights[words], steps, own, tokens[words], room)
            return own[:, _SAVING]

        return reduce(np.add, ordered_map(savings, self._parts(matches), self._workers))[:-1], tokens

    def _parts(self, matches: Matches) -> list[tuple[int, int]]:
        """Stretches of words with about equally many characters, one for each worker."""
        cuts = np.searchsorted(matches.offsets, np.linspace(0, matches.offsets[-1], self._workers + 1)[1:-1])
        return list(pairwise([0, *cuts.tolist(), len(matches.offsets) - 1]))


@lean_kernel
def _match(
    data: np.ndarray,
    start: int,
    ends: np.ndarray,
    trie: Trie,
    later_root: int,
    unknown: int,
    longest: np.ndarray,
    walks: np.ndarray,
) -> None:
    """Several walks down the trie take their steps in turn, so that each waits for memory while the others go."""
    word, place, root, under_way = 0, 0, 0, 0
    while word < len(ends) or under_way:
        for walk in range(len(walks)):
            node, point, at, end, own = (
                walks[walk, 0],
                walks[walk, 1],
                walks[walk, 2],
                walks[walk, 3],
                walks[walk, 4],
            )
            if node != MISSING:
                longest[own] = longest[own] if trie.token_at[node] == MISSING else trie.token_at[node]
                node = MISSING if point == MISSING else child(trie, node, point)
                under_way -= node == MISSING
            if node == MISSING:
                while word < len(ends) and start == ends[word]:
                    word, root = word + 1, 0
                if word == len(ends):
                    walks[walk, 0] = MISSING
                    continue
                node, at, end, own, longest[place] = root, start, ends[word], place, unknown
                root, start, place, under_way = later_root, character_at(data, start)[1], place + 1, under_way + 1
            point = MISSING
            if at < end:
                point, at = character_at(data, at)
                prefetch_child(trie, node, point)
            prefetch(trie.token_at, node)
            walks[walk, 0], walks[walk, 1], walks[walk, 2], walks[walk, 3], walks[walk, 4] = (
                node,
                point,
                at,
                end,
                own,
            )


_SAVING, _RULE = range(2)
_LOW = 2**32 - 1


@kernel
def _steps(
    chosen: np.ndarray, shorter: np.ndarray, length: np.ndarray, shortest_first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each candidate: how far the encoder goes where it is the longest match, and a row for its saving.

    The low half of the row's rule is how far the encoder would go if the choice of this candidate were reversed.
    The high half is the next shorter candidate, or MISSING if this one is chosen.
    """
    steps, table = length.copy(), np.zeros((len(chosen), 2), np.int64)
    for place, token in enumerate(shortest_first):
        prefetch(steps, shorter[shortest_first[min(place + _LOOK_AHEAD, len(steps) - 1)]])
        steps[token] = steps[token if chosen[token] else shorter[token]]
    for token in range(len(chosen)):
        after = np.int64(shorter[token])
        table[token, _RULE] = MISSING << 32 | steps[after] if chosen[token] else after << 32 | length[token]
    return steps, table


@kernel
def _add_savings(
    longest: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    table: np.ndarray,
    tokens: np.ndarray,
    room: int,
) -> None:
    # For a batch of words, each with a cell after its end: the tokens that it takes from each character on.
    cost, ahead = np.zeros(room + 1, np.int64), np.zeros(room + 1, np.int64)
    visits, word = np.zeros((room + _LOOK_AHEAD + 1, 3), np.int64), 0  # a candidate, a cell of `cost`, a weight
    while word < len(weights):
        cell = count = 0
        while word < len(weights) and cell < _BATCH_CHARACTERS:
            start, size = offsets[word], offsets[word + 1] - offsets[word]
            cost[cell + size] = 0
            for at in range(size - 1, -1, -1):
                prefetch(steps, longest[min(start + at + 2 * _LOOK_AHEAD, len(longest) - 1)])
                ahead[at] = steps[longest[start + at]]
                cost[cell + at] = 1 + cost[cell + at + ahead[at]]
            tokens[word], at = cost[cell], 0
            while at < size:
                visits[count, 0], visits[count, 1], visits[count, 2] = (
                    longest[start + at],
                    cell + at,
                    weights[word],
                )
                count, at = count + 1, at + ahead[at]
            cell, word = cell + size + 1, word + 1
        while count:  # each longer match would be taken instead, if it were chosen
            left = 0
            for visit in range(count):
                prefetch(table, 2 * visits[visit + _LOOK_AHEAD, 0])
                token, at, weight = visits[visit, 0], visits[visit, 1], visits[visit, 2]
                after, gain = table[token, _RULE] >> 32, cost[at] - 1 - cost[at + (table[token, _RULE] & _LOW)]
                table[token, _SAVING] += weight * (-gain if after == MISSING else gain)
                visits[left, 0], visits[left, 1], visits[left, 2] = after, at, weight
                left += after != MISSING
            count = left
