"""Which of a model's rows each token of another tokenizer starts from. Tokens are matched by what they spell."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tokenizers.models import WordPiece

from tokengraft._text.byte_level import is_whole, spell_bytes
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.by_word import rows_of
from tokengraft._tokenizer.encoded import encode
from tokengraft._tokenizer.rows import Rows

_ANCHOR = "q"  # put before a token's text, so that the old tokenizer reads it as it would inside a line
_NOISE = 0.1  # as a share of each column's standard deviation
_SAMPLE = 4096  # rows, from which the mean and the spread of all are taken


@dataclass(frozen=True)
class RowMap:
    """From the `old` tokenizer, which the model was trained with, to the `new` one."""

    old: LoadedTokenizer
    new: LoadedTokenizer
    held: int  # the model's rows: more than its tokens if it is padded, fewer if its last added tokens have none

    @cached_property
    def source(self) -> np.ndarray:
        """For each new id, the old id of the same token, or -1."""
        old, new = self.old, self.new
        alike = _notation(old) == _notation(new)
        spelled = {} if alike else {_spelled(old, id): id for id in reversed(old.spelling.tokens)}
        stand_ins = {new.roles[role]: old.roles[role] for role in reversed(new.roles) if role in old.roles}
        source = np.full(len(new.tokens), -1)
        for id, token in new.spelling.tokens.items():
            if alike or id in new.spelling.added:
                source[id] = old.ids.get(token, stand_ins.get(id, -1))
            else:
                source[id] = spelled.get(_spelled(new, id), -1)
        return np.where(source < self.held, source, -1)

    @cached_property
    def pieces(self) -> dict[int, list[int]]:
        """The old ids that spell each token which has no row. There are none if the old tokenizer cannot."""
        split, new = _splitter(self.old), self.new
        ordinary = new.spelling.tokens.keys() - new.spelling.added.keys()
        missing = np.flatnonzero(self.source < 0).tolist()
        return {id: split(_spelled(new, id)) if id in ordinary else [] for id in missing}

    @cached_property
    def are_bytes(self) -> np.ndarray:
        """For each of `pieces`, whether it is a lone byte. A base may lack those that hardly any text has."""
        spelling = self.new.spelling
        return np.array([spelling.is_byte(spelling.tokens[id]) for id in self.pieces], bool)

    def new_id(self, old_id: int) -> int | None:
        """The token that has taken over this one's row."""
        found = np.flatnonzero(self.source == old_id)
        return int(found[0]) if len(found) else self.new.ids.get(self.old.spelling.tokens.get(old_id, ""))

    def changed(self, lines: Sequence[str]) -> np.ndarray:
        """Whether the two tokenizers split each line differently."""
        new = rows_of(self.new, lines)
        return rows_of(self.old, lines).differing(Rows(self.source[new.ids], new.lengths))

    def counts(self, lines: Sequence[str]) -> dict[str, int]:
        """What the two tokenizers make of these lines."""
        found = {"lines": len(lines), "changed_lines": int(self.changed(lines).sum())}
        found["characters"] = sum(map(len, lines))
        for name, tokenizer in (("base_", self.old), ("", self.new)):
            encoded = encode(tokenizer, lines, tokenizer.unknown_id)
            found |= {f"{name}tokens": len(encoded.ids), f"{name}lost_characters": encoded.lost_characters}
        return found

    @cached_property
    def drops_tokens(self) -> bool:
        return len(np.unique(self.source[self.source >= 0])) < min(len(self.old.ids), self.held)


def fresh_rows(
    old: LoadedTokenizer,
    spellings: Collection[list[int]],
    rows_at: Callable[[np.ndarray], np.ndarray],
    held: int,
    summed: bool = False,
    seed: int = 0,
) -> np.ndarray:
    """A row for each list of old ids: the mean of their rows, weighted by length, or their sum.

    One for an empty list is drawn near the mean of the first `held` rows.
    """
    sample = rows_at(np.arange(0, held, held // _SAMPLE + 1))
    mean, spread, random = sample.mean(axis=0), sample.std(axis=0), np.random.default_rng(seed)
    fresh = np.empty((len(spellings), *mean.shape), np.result_type(sample, np.float32))
    for place, pieces in enumerate(spellings):
        if not pieces:
            fresh[place] = random.normal(mean, _NOISE * spread)
        elif summed:
            fresh[place] = rows_at(np.array(pieces)).sum(axis=0)
        else:
            fresh[place] = np.average(rows_at(np.array(pieces)), axis=0, weights=lengths_of(old, pieces))
    return fresh


def lengths_of(tokenizer: LoadedTokenizer, ids: Sequence[int]) -> list[int]:
    """The bytes that each token spells, less any space."""
    return [len(_spelled(tokenizer, id).strip()) or 1 for id in ids]


def _notation(tokenizer: LoadedTokenizer) -> tuple[bool, str, str]:
    suffix = getattr(tokenizer.tokenizer.model, "end_of_word_suffix", None)
    return tokenizer.byte_level, tokenizer.spelling.prefix, suffix or ""


def _spelled(tokenizer: LoadedTokenizer, id: int) -> bytes:
    """A token's bytes. One that starts a word has a space before it, in WordPiece too."""
    token, prefix = tokenizer.spelling.tokens[id], tokenizer.spelling.prefix
    starts_word = bool(prefix) and token[:1].isalnum() and not token.startswith(prefix)
    return b" " * starts_word + tokenizer.spelling.utf8(id, token)


def _splitter(old: LoadedTokenizer) -> Callable[[bytes], list[int]]:
    normalizer, pre_tokenizer, prefix = old.tokenizer.normalizer, old.tokenizer.pre_tokenizer, old.spelling.prefix
    inside = old.tokenizer.model
    if prefix:  # a model that reads the start of its input as the inside of a word
        inner = {token.removeprefix(prefix): id for token, id in old.ids.items() if token.startswith(prefix)}
        inside = WordPiece(inner | {"": old.unknown_id or 0}, unk_token="", continuing_subword_prefix="")

    def words(text: str) -> list[str]:
        text = normalizer.normalize_str(text) if normalizer else text
        return [word for word, _ in pre_tokenizer.pre_tokenize_str(text)] if pre_tokenizer else [text]

    anchor = "".join(words(_ANCHOR))

    def split(data: bytes) -> list[int]:
        if not is_whole(data):
            if old.byte_level:
                return old.model_ids(spell_bytes(data))
            return [old.ids[name] for byte in data if (name := f"<0x{byte:02X}>") in old.ids]
        first, *others = words(_ANCHOR + data.decode())
        ids = [token.id for token in inside.tokenize(first.removeprefix(anchor))] if first != anchor else []
        ids += [id for word in others for id in old.model_ids(word)]
        if old.unknown_id in ids:  # WordPiece may know a letter only at the start of a word
            return split(b" " + data) if prefix and not data.startswith(b" ") else []
        return ids

    return split
