"""What each candidate token is worth to a greedy longest-match encoder, for any choice of tokens.

This prices tokens; it encodes nobody's text. The longest candidate that starts at each character of each
word is found once. Every shorter match there is one of its prefixes, so under any choice of tokens the
encoder's next token is that candidate's longest chosen prefix, which a table gives in one step.
"""

from collections.abc import Sequence
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from tokengraft._support.instructions import prefetch
from tokengraft._support.kernels import CODE_POINTS, kernel
from tokengraft._support.parallel import ordered_map, worker_count
from tokengraft._text.characters import code_points
from tokengraft._text.trie import MISSING, WALKS, Trie, build_trie, longest_tokens, start_walk
from tokengraft._text.words import Words

# The tables are far larger than the processor's cache, so each loop asks early for the rows that it will need.
_LOOK_AHEAD = 16
_BATCH_CHARACTERS, _BATCH_WORDS = 2048, 2**16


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
        self._shorter = np.append(np.where(shorter == MISSING, count, shorter), count).astype(np.int32)
        self._by_length = np.argsort(self._length, kind="stable").astype(np.int32)
        self._priced: tuple[np.ndarray, ...] = ()  # the last choice, and its tables
        self._tables = np.empty((self._workers, count + 1, 2), np.int64)  # scratch space for each worker

    def match(self, words: Words) -> Matches:
        offsets = np.concatenate([[0], np.cumsum(words.lengths())])
        matches = Matches(np.empty(offsets[-1], np.int32), offsets)

        def fill(part: tuple[int, int]) -> None:
            points, starts = code_points(words.part(*part))
            unknown, longest = len(self._length) - 1, matches.longest[offsets[part[0]] : offsets[part[1]]]
            _match(points[starts[0] :], self._trie, self._later_root, unknown, longest)

        parts = pairwise([*range(0, len(words), _BATCH_WORDS), len(words)])
        list(ordered_map(fill, parts, self._workers))
        return matches

    def price(self, matches: Matches, weights: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted tokens that having each candidate saves, all else as chosen, and each word's tokens."""
        if not self._priced or not np.array_equal(self._priced[0], chosen):
            tables = _steps(np.append(chosen, True), self._shorter, self._length, self._by_length)
            self._priced = (chosen.copy(), *tables)
        _, steps, rules = self._priced
        tokens = np.empty(len(weights), np.int64)
        room = _BATCH_CHARACTERS + np.diff(matches.offsets).max(initial=0)

        def savings(job: tuple[tuple[int, int], np.ndarray]) -> np.ndarray:
            (first, last), table = job
            words, offsets = slice(first, last), matches.offsets[first : last + 1]
            _add_savings(matches.longest, offsets, weights[words], steps, rules, table, tokens[words], room)
            return table[:-1, _SAVING]

        parts = ordered_map(savings, zip(self._parts(matches), self._tables, strict=True), self._workers)
        return sum(parts, np.zeros(len(chosen), np.int64)), tokens

    def _parts(self, matches: Matches) -> list[tuple[int, int]]:
        """Stretches of words with about equally many characters, one for each worker."""
        cuts = np.searchsorted(matches.offsets, np.linspace(0, matches.offsets[-1], self._workers + 1)[1:-1])
        return list(pairwise([0, *cuts.tolist(), len(matches.offsets) - 1]))


@kernel
def _match(points: np.ndarray, trie: Trie, later_root: int, unknown: int, longest: np.ndarray) -> None:
    walks, found = np.empty((WALKS, 3), np.int64), np.empty(WALKS, np.int64)
    at, root = 0, 0
    for first in range(0, len(longest), WALKS):
        count, wanted = 0, min(WALKS, len(longest) - first)
        while count < wanted:
            start_walk(trie, points, walks, count, root, at)
            in_word = points[at] != CODE_POINTS
            count, root, at = count + in_word, later_root * in_word, at + 1
        longest_tokens(trie, points, walks, count, found)
        for walk in range(count):
            longest[first + walk] = unknown if found[walk] == MISSING else found[walk] >> 32


_SAVING, _RULE = range(2)
_LOW = 2**32 - 1


@kernel
def _steps(
    chosen: np.ndarray, shorter: np.ndarray, length: np.ndarray, shortest_first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each candidate: how far the encoder goes where it is the longest match, and a rule for its saving.

    The low half of the rule is how far the encoder would go if the choice of this candidate were reversed.
    The high half is the next shorter candidate, or MISSING if this one is chosen.
    """
    steps, rules = length.copy(), np.empty(len(chosen), np.int64)
    for place, token in enumerate(shortest_first):
        prefetch(steps, shorter[shortest_first[min(place + _LOOK_AHEAD, len(steps) - 1)]])
        steps[token] = steps[token if chosen[token] else shorter[token]]
    for token in range(len(chosen)):
        after = np.int64(shorter[token])
        rules[token] = MISSING << 32 | steps[after] if chosen[token] else after << 32 | length[token]
    return steps, rules


@kernel
def _add_savings(
    longest: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    rules: np.ndarray,
    table: np.ndarray,
    tokens: np.ndarray,
    room: int,
) -> None:
    for candidate, rule in enumerate(rules):  # side by side, so that a visit touches memory once
        table[candidate, _SAVING], table[candidate, _RULE] = 0, rule
    # For each character of a batch: how far its token goes, and the tokens from there to the batch's end.
    ahead, cost = np.zeros(room, np.uint32), np.zeros(room + 1, np.int32)
    word_at = np.zeros(room + 1, np.int64)  # where a word starts. Elsewhere it is an earlier word
    visits, word = np.zeros((room + _LOOK_AHEAD + 1, 3), np.int64), 0  # a candidate, a cell of `cost`, a weight
    while word < len(weights):
        first, start = word, offsets[word]
        while word < len(weights) and offsets[word] - start < _BATCH_CHARACTERS:
            word_at[offsets[word] - start] = word
            word += 1
        own = longest[start : offsets[word]]
        size = cell = np.uint64(len(own))
        for place in range(size):
            ahead[place] = steps[np.uint32(own[place])]
        cost[size] = 0
        while cell:
            cell -= np.uint64(1)
            cost[cell] = 1 + cost[cell + ahead[cell]]
        for each in range(first, word):
            tokens[each] = cost[offsets[each] - start] - cost[offsets[each + 1] - start]
        count, owner = 0, first
        while cell < size:
            owner = max(owner, word_at[cell])
            visits[count, 0], visits[count, 1], visits[count, 2] = own[cell], cell, weights[owner]
            count, cell = count + 1, cell + ahead[cell]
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
