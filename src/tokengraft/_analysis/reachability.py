"""Tokens that no text yields.

A token is reachable once the tokenizer has been seen to emit it, so that answer is never wrong. Each
token is tried alone, and those still unseen are then tried after and before other text.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import filterfalse, islice, pairwise

from tokenizers import models

from tokengraft._analysis.partial_characters import completions
from tokengraft._text.byte_level import is_whole
from tokengraft._text.texts import Texts
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.by_word import WordEncoder, encode_all

_ROUNDS = (1, 3, 12, 48, 448, 3584)  # texts tried for each token that is still unseen
_WORDS_PER_TEXT = 100
_SURROUNDINGS = [("\n", ""), ("", ""), ("", "a"), ("0", "0"), ("a", ""), (".", ""), (" ", ""), ("", " a")]


def unreachable(tokenizer: LoadedTokenizer, ids: Iterable[int], encoder: WordEncoder | None = None) -> list[int]:
    """Those of `ids` for which the search finds no text. The tokenizer's `encoder` makes it faster."""
    search = _Search(tokenizer)
    ids = list(ids)
    # Most tokens fall to one cheap try, in which many share a text.
    first = [search.first_text(id) for id in ids]
    texts = ["\n".join(first[at : at + _WORDS_PER_TEXT]) for at in range(0, len(first), _WORDS_PER_TEXT)]
    seen = _emitted(tokenizer, encoder, texts)
    pending = {id: search.texts(id) for id in ids if id not in seen}
    for tries in _ROUNDS:
        texts = [text for untried in pending.values() for text in islice(untried, tries)]
        seen |= _emitted(tokenizer, encoder, texts)
        pending = {id: untried for id, untried in pending.items() if id not in seen}
    return list(pending)


def _emitted(tokenizer: LoadedTokenizer, encoder: WordEncoder | None, texts: list[str]) -> set[int]:
    return set(encode_all(tokenizer.tokenizer, encoder, Texts.from_texts(texts)).ids.tolist())


class _Search:
    def __init__(self, tokenizer: LoadedTokenizer) -> None:
        self.tokenizer, self.spelling, self.model = tokenizer, tokenizer.spelling, tokenizer.tokenizer.model

    def first_text(self, id: int) -> str:
        token = self.spelling.tokens[id]
        text = self.spelling.utf8(id, token).decode(errors="ignore")
        if self._continues_word(token):
            return (self._word_starts.get(self.spelling.scripts[id]) or self._any_starts)[0] + text
        return text

    def texts(self, id: int) -> Iterator[str]:
        """Texts that hold the token, the likeliest to yield it first."""
        token = self.spelling.tokens[id]
        if self._merges_never_build(id, token):
            return
        data = self.spelling.utf8(id, token)
        if not is_whole(data):
            yield from completions(data)
            return
        text = data.decode()
        if not self._continues_word(token):
            yield from (before + text + after for before, after in _SURROUNDINGS)
        if self._continues_word(token) or not isinstance(self.model, models.WordPiece):
            starts = self._word_starts.get(self.spelling.scripts[id], [])
            yield from (start + text for start in dict.fromkeys([*starts, *self._any_starts]))
            yield from (text + start for start in starts)

    def _continues_word(self, token: str) -> bool:
        prefix = self.spelling.prefix
        return token.startswith(prefix) and prefix not in ("", token)

    def _merges_never_build(self, id: int, token: str) -> bool:
        """No merge crosses the edges of an emitted token, so BPE must also build it from its symbols alone."""
        if not isinstance(self.model, models.BPE) or self.spelling.prefix or self.model.end_of_word_suffix:
            return False
        if id in self.spelling.added or self.spelling.is_fallback(token):
            return False
        return [piece.id for piece in self.model.tokenize(token)] != [id]

    @cached_property
    def _word_starts(self) -> dict[str, list[str]]:
        """For each script, a few tokens that no other token begins with: the longest match must stop there."""
        spelling, id_of = self.spelling, self.tokenizer.ids
        tokens = sorted(filterfalse(self._continues_word, spelling.tokens.values()))
        leaves = [token for token, following in pairwise([*tokens, ""]) if not following.startswith(token)]
        candidates = defaultdict(list)
        for id in filterfalse(spelling.added.__contains__, map(id_of.__getitem__, sorted(leaves, key=len))):
            candidates[spelling.scripts[id]].append(id)
        starts = {}
        for script, ids in candidates.items():
            texts = (spelling.utf8(id, spelling.tokens[id]) for id in ids[:: len(ids) // 200 + 1])
            whole = (data.decode() for data in texts if is_whole(data))
            if found := list(islice(filter(self._opens, whole), 4)):
                starts[script] = found
        return starts

    @cached_property
    def _any_starts(self) -> list[str]:
        return [starts[0] for starts in self._word_starts.values()] or ["a"]

    def _opens(self, text: str) -> bool:
        """Whether a word can go on after this text, as it cannot after a comma or a Han character in BERT."""
        word_ids = self.tokenizer.tokenizer.encode(text + text.strip(), add_special_tokens=False).word_ids
        return len(set(word_ids)) == 1
