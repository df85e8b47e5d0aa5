"""The order in which a vocabulary's tokens can go, the one whose loss costs least first."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Container, Mapping, Sequence

Pieces = Callable[[str, Container[str]], list[str]]
Damage = Callable[[str, list[str]], float]  # what one use of a token loses by falling into these pieces
_LOST_TEXT = 8  # losing a token's text counts as this many more tokens


def removal_order(
    tokens: Sequence[str],
    uses: Mapping[str, float],
    penalties: Mapping[str, float],
    fixed: Collection[str],
    pieces: Pieces,
    builds: bool,
    damage: Damage | None = None,
    advance: Callable[[], object] = lambda: None,
) -> list[str]:
    """Every token that need not stay. Of tokens that no text uses, the later in `tokens` goes first.

    A token's cost is the damage to its uses, plus its penalty. Once it is gone, its uses pass to its pieces.
    With `builds`, as in BPE, a token stays while another is made of it.

    >>> halves = lambda token, kept: {"ab": ["a", "b"], "abc": ["ab", "c"], "bc": ["b", "c"]}.get(token, [])
    >>> removal_order(["a", "b", "c", "ab", "bc", "abc"], {"abc": 5, "bc": 2}, {}, {*"abc"}, halves, builds=True)
    ['bc', 'abc', 'ab']
    """
    damage = damage or (lambda token, pieces: len(pieces) - 1)
    kept, amounts, order = set(tokens), Counter(uses), []
    places = {token: -place for place, token in enumerate(tokens) if token not in fixed}
    parts = {token: pieces(token, kept) for token in tokens} if builds else {}
    needed = Counter(part for found in parts.values() for part in found)
    heap = [(0.0, place, token) for token, place in places.items() if not needed[token]]
    heapq.heapify(heap)
    while heap:  # it holds lower bounds, so the cost on top is worked out before it is trusted
        bound, place, token = heapq.heappop(heap)
        found = parts[token] if builds else pieces(token, kept) if amounts[token] else []
        cost = amounts[token] and amounts[token] * (damage(token, found) if found else _LOST_TEXT)
        cost += penalties.get(token, 0)
        if cost > bound:
            heapq.heappush(heap, (cost, place, token))
            continue
        kept.remove(token)
        order.append(token)
        advance()
        for piece in found:
            amounts[piece] += amounts[token]
            needed[piece] -= 1
            if builds and not needed[piece] and piece in places:
                heapq.heappush(heap, (0.0, places[piece], piece))
    return order
