"""Ordered tokens, with the merges that made them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tokengraft._errors import InputError

PART = -1  # the count of a token that no merge made, but that is part of one that a merge did


@dataclass(frozen=True, repr=False)
class Vocabulary:
    """Tokens in id order: a core, candidates, or the additions to a core."""

    tokens: tuple[str, ...]
    # By token: how often its merge was made in training, or 0 for the alphabet and
    # other given tokens, or PART.
    _counts: tuple[int, ...]
    # By token: where a BPE merge joins it, or 0. WordPiece needs no merges once it has its tokens.
    _joints: tuple[int, ...]
    _facts: dict[str, Any] = field(default_factory=dict, compare=False)  # about its training, for the book

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"<{len(self):,} tokens>"

    @property
    def merges(self) -> list[tuple[str, str, int]]:
        """A BPE vocabulary's merges, as (left, right, count)."""
        rows = zip(self.tokens, self._joints, self._counts, strict=True) if any(self._joints) else ()
        return [(token[:joint], token[joint:], count) for token, joint, count in rows if joint]

    def _ids(self) -> dict[str, int]:
        return dict(zip(self.tokens, range(len(self)), strict=True))

    @cached_property
    def _digest(self) -> str:
        # No token holds a lone surrogate, so one can stand between them.
        text = "\ud800".join(self.tokens) + (str(self._joints) if any(self._joints) else "")
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()

    def without(self, tokens: Iterable[str]) -> "Vocabulary":
        """A copy that lacks these tokens, and any that BPE builds from them.

        >>> Vocabulary(("a", "b", "ab", "abb"), (0, 0, 5, 2), (0, 0, 1, 2)).without(["ab"]).tokens
        ('a', 'b')
        """
        dropped = {tokens} if isinstance(tokens, str) else set(tokens)
        if absent := sorted(dropped.difference(self.tokens)):
            raise InputError(f"Cannot drop {absent[0]!r}: it is not among these tokens.")
        for left, right, _ in self.merges:
            if left in dropped or right in dropped:
                dropped.add(left + right)
        return subset(self, [index for index, token in enumerate(self.tokens) if token not in dropped])


def unmerged(tokens: Iterable[str]) -> Vocabulary:
    tokens = tuple(tokens)
    return Vocabulary(tokens, (0,) * len(tokens), (0,) * len(tokens))


def joined(first: Vocabulary, second: Vocabulary) -> Vocabulary:
    columns = (first.tokens + second.tokens, first._counts + second._counts, first._joints + second._joints)
    return Vocabulary(*columns, first._facts | second._facts)


def subset(vocabulary: Vocabulary, indices: Sequence[int] | slice) -> Vocabulary:
    def picked(column: tuple) -> tuple:
        return column[indices] if isinstance(indices, slice) else tuple(map(column.__getitem__, indices))

    return Vocabulary(
        picked(vocabulary.tokens), picked(vocabulary._counts), picked(vocabulary._joints), vocabulary._facts
    )


def with_facts(vocabulary: Vocabulary, **facts: Any) -> Vocabulary:
    return replace(vocabulary, _facts=vocabulary._facts | facts)


def digest(vocabulary: Vocabulary) -> str:
    return vocabulary._digest


def to_json(vocabulary: Vocabulary) -> dict[str, Any]:
    columns = {"tokens": vocabulary.tokens, "counts": vocabulary._counts, "joints": vocabulary._joints}
    return columns | {"facts": vocabulary._facts}


def from_json(saved: dict[str, Any]) -> Vocabulary:
    return Vocabulary(tuple(saved["tokens"]), tuple(saved["counts"]), tuple(saved["joints"]), saved["facts"])
