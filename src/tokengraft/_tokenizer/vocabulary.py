"""Ordered tokens, with the merges that made them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, overload

from tokengraft._support.errors import InputError
from tokengraft._support.wording import counted

PART = -1  # the count of a token that no merge made, but that is part of one that a merge did
_SHOWN_WHOLE = 50
_COLUMNS = ("tokens", "counts", "joints", "scores")


@dataclass(frozen=True, repr=False)
class Vocabulary:
    """Tokens in id order: a core, candidates, or the additions to a core.

    It reads like a tuple of its tokens, as `tokenizer.json` spells them, and a slice is a vocabulary too.

    >>> letters = unmerged("abc")
    >>> "b" in letters, letters[-1], letters[:2]
    (True, 'c', <2 tokens: 'a', 'b'>)
    """

    tokens: tuple[str, ...]
    # By token: how often its merge was made in training, or 0 for the alphabet and other given tokens, or PART.
    counts: tuple[int, ...]
    # By token: where a BPE merge joins it, or 0. WordPiece needs no merges once it has its tokens.
    joints: tuple[int, ...]
    facts: dict[str, Any] = field(default_factory=dict, compare=False)  # about its training, for the book
    scores: tuple[float, ...] = ()  # by token: its log probability, for an algorithm that has them
    dropped: frozenset[str] = field(default=frozenset(), compare=False)  # what was taken out, or kept out

    def __dir__(self) -> list[str]:
        return ["merges", "tokens", "without"]  # the rest is not public

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tokens)

    def __contains__(self, token: object) -> bool:
        return token in self._members

    @overload
    def __getitem__(self, place: int) -> str: ...
    @overload
    def __getitem__(self, place: slice) -> "Vocabulary": ...
    def __getitem__(self, place: int | slice) -> "str | Vocabulary":
        return subset(self, place) if isinstance(place, slice) else self.tokens[place]

    def __repr__(self) -> str:
        ends = [self.tokens] if len(self) <= _SHOWN_WHOLE else [self.tokens[:5], self.tokens[-5:]]
        shown = ", ..., ".join(", ".join(map(repr, end)) for end in ends)
        return f"<{counted(len(self), 'token')}: {shown}>" if shown else "<0 tokens>"

    @cached_property
    def _members(self) -> frozenset[str]:
        return frozenset(self.tokens)

    @property
    def merges(self) -> list[tuple[str, str, int]]:
        """A BPE vocabulary's merges, as (left, right, count)."""
        rows = zip(self.tokens, self.joints, self.counts, strict=True) if any(self.joints) else ()
        return [(token[:joint], token[joint:], count) for token, joint, count in rows if joint]

    def ids(self) -> dict[str, int]:
        return dict(zip(self.tokens, range(len(self)), strict=True))

    @cached_property
    def digest(self) -> str:
        # No token holds a lone surrogate, so one can stand between them.
        text = "\ud800".join(self.tokens) + (str(self.joints) if any(self.joints) else "")
        text += str(self.scores) if self.scores else ""
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()

    def without(self, tokens: Iterable[str]) -> "Vocabulary":
        """A copy that lacks these tokens, and any that BPE builds from them. Dropping one twice changes nothing.

        >>> Vocabulary(("a", "b", "ab", "abb"), (0, 0, 5, 2), (0, 0, 1, 2)).without(["ab"]).tokens
        ('a', 'b')
        """
        dropped = {tokens} if isinstance(tokens, str) else set(tokens)
        if absent := sorted(dropped.difference(self.tokens, self.dropped)):
            raise InputError(f"Cannot drop {absent[0]!r}: it is not among these tokens.")
        return lacking(self, dropped)


NOTHING = Vocabulary((), (), ())


def unmerged(tokens: Iterable[str]) -> Vocabulary:
    tokens = tuple(tokens)
    return Vocabulary(tokens, (0,) * len(tokens), (0,) * len(tokens))


def joined(first: Vocabulary, second: Vocabulary) -> Vocabulary:
    columns = (first.tokens + second.tokens, first.counts + second.counts, first.joints + second.joints)
    scored = (first, second) if first.scores or second.scores else ()
    scores = tuple(score for part in scored for score in part.scores or (0.0,) * len(part))
    return Vocabulary(*columns, first.facts | second.facts, scores)


def subset(vocabulary: Vocabulary, indices: Sequence[int] | slice) -> Vocabulary:
    def picked(column: tuple) -> Any:
        return column[indices] if isinstance(indices, slice) else tuple(map(column.__getitem__, indices))

    columns = {name: getattr(vocabulary, name) for name in _COLUMNS}
    return replace(vocabulary, **{name: picked(column) for name, column in columns.items() if column})


def lacking(vocabulary: Vocabulary, tokens: Iterable[str]) -> Vocabulary:
    """As `without`, for tokens that need not be there."""
    if not (dropped := set(tokens)):
        return vocabulary
    for left, right, _ in vocabulary.merges:
        if left in dropped or right in dropped:
            dropped.add(left + right)
    kept = [index for index, token in enumerate(vocabulary.tokens) if token not in dropped]
    return replace(subset(vocabulary, kept), dropped=vocabulary.dropped | dropped)


def with_facts(vocabulary: Vocabulary, **facts: Any) -> Vocabulary:
    return replace(vocabulary, facts=vocabulary.facts | facts)


def to_json(vocabulary: Vocabulary) -> dict[str, Any]:
    columns = {"tokens": vocabulary.tokens, "counts": vocabulary.counts, "joints": vocabulary.joints}
    return columns | {"facts": vocabulary.facts} | ({"scores": vocabulary.scores} if vocabulary.scores else {})


def from_json(saved: dict[str, Any]) -> Vocabulary:
    tokens, counts, joints, scores = (tuple(saved.get(name, ())) for name in _COLUMNS)
    return Vocabulary(tokens, counts, joints, saved["facts"], scores)
