"""Turning a list of merges into one rank for each token.

sentencepiece, tiktoken and llama.cpp's character BPE keep no merges. They join any two neighbours that spell a
token, the best-ranked token first. The text of a token is merged in the same steps wherever it stands, until a
merge crosses its edge. So only one merge can ever make the token: the last step in merging its text alone. With
that merge's rank for the token, both methods agree on all text, if tokens that no merge makes are kept out.
"""

from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Ranks:
    made: dict[str, int]  # token -> the rank of the merge that makes it
    stranded: dict[str, int]  # token that merging never makes -> the pieces that its text ends up in


def rank_tokens(tokens: list[str], merges: list[tuple[str, str]]) -> Ranks:
    """Rank the tokens that are longer than one character.

    >>> rank_tokens(["a", "ab", "bc", "abc"], [("a", "b"), ("b", "c"), ("a", "bc")])
    Ranks(made={'ab': 0, 'bc': 1}, stranded={'abc': 2})
    """
    rank_of = {pair: rank for rank, pair in enumerate(merges)}
    never = len(merges)
    made, stranded = {}, {}
    for token in tokens:
        pieces = list(token)
        while len(pieces) > 1:
            ranks = [rank_of.get(pair, never) for pair in pairwise(pieces)]
            best = min(ranks)
            if best == never:
                stranded[token] = len(pieces)
                break
            if len(pieces) == 2:
                made[token] = best
            place = ranks.index(best)
            pieces[place : place + 2] = [pieces[place] + pieces[place + 1]]
    return Ranks(made, stranded)
