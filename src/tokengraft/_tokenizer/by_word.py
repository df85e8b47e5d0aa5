"""Encoding each distinct word once. It gives the library's ids, and declines a text where it cannot be sure."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pyarrow.compute as pc
from tokenizers import Tokenizer

from tokengraft._text.by_step import encoding_steps, normalizing_step, word_starts
from tokengraft._text.profiles import TextProfile, steps_of
from tokengraft._text.spans import Cut, Step, between_spaces
from tokengraft._text.texts import Texts
from tokengraft._text.words import Words
from tokengraft._tokenizer.anatomy import LoadedTokenizer
from tokengraft._tokenizer.encoded import ids_of
from tokengraft._tokenizer.opening import Opened
from tokengraft._tokenizer.rows import Rows
from tokengraft._tokenizer.word_models import DECLINED, WordModel, word_model

MAX_TEXT_BYTES = 2**23  # a text takes some twenty times its size while it is encoded
_BULK_CHARACTERS = 500_000


@dataclass(frozen=True, repr=False)
class WordEncoder:
    """It keeps no words between calls, so its memory depends on the batch alone, and threads can share it."""

    steps: list[Step]
    model: WordModel
    added: list[str]  # tokens that the library looks for in the text as it is
    normalizers: list[Step]
    normalized_added: list[str]  # and those that it looks for after these normalizers

    @property
    def stops_at_spaces(self) -> bool:
        """Whether a text's tokens are those of what stands between its spaces, one after another."""
        return self.steps[:1] == [between_spaces]

    def __call__(self, texts: Texts) -> tuple[Rows, np.ndarray]:
        """The ids, and which texts were declined. Those have a huge word, an added token or a character that a
        BPE cannot spell. Their rows mean nothing, and the caller asks the library."""
        huge = texts.sizes() > MAX_TEXT_BYTES
        if huge.any():
            kept = texts.where(~huge)
            texts = Texts(kept.data, kept.offsets[np.append(0, np.cumsum(~huge))])
        words = Words(texts.data, texts.offsets, np.zeros(len(texts), np.int64)).writable()
        rows = self._encode(words, self.steps)
        declined = huge | rows.holding(DECLINED) | (occurrences(self.added, words) > 0)
        if self.normalized_added:
            normalized = reduce(lambda words, step: step(words), self.normalizers, words)
            declined |= occurrences(self.normalized_added, normalized) > 0
        return rows, declined

    def _encode(self, texts: Words, steps: list[Step]) -> Rows:
        if not steps:
            return self.model.encode(texts)
        if not isinstance(steps[0], Cut):
            return self._encode(steps[0](texts), steps[1:])
        distinct, numbers, pieces = steps[0].numbered(texts)
        return self._encode(distinct, steps[1:]).gather(numbers, pieces)


def word_encoder(tokenizer: Tokenizer, written: dict[str, Any] | None = None) -> WordEncoder | None:
    """None for a pipeline that only the library knows. Give its model as `written` in JSON, if that is at hand."""
    parts = (tokenizer.normalizer, tokenizer.pre_tokenizer)
    normalizer, pre_tokenizer = (None if part is None else json.loads(part.__getstate__()) for part in parts)
    profile = TextProfile(normalizer, pre_tokenizer)
    if (steps := encoding_steps(profile)) is None:
        return None
    if (model := word_model(written or json.loads(tokenizer.model.__getstate__()), profile.byte_level)) is None:
        return None
    if model.joiners is not None:  # a SentencePiece-style BPE hands its model a whole text as one word
        steps.append(word_starts(except_after=model.joiners))
    added = tokenizer.get_added_tokens_decoder().values()
    live = [x for x in added if not (x.special and tokenizer.encode_special_tokens)]
    later = [x.content for x in live if x.normalized and profile.normalizer]
    return WordEncoder(
        steps,
        model,
        [x.content for x in live if not (x.normalized and profile.normalizer)],
        list(map(normalizing_step, steps_of(profile.normalizer))) if later else [],
        [tokenizer.normalizer.normalize_str(content) for content in later],
    )


def encoder_for(loaded: LoadedTokenizer, characters: int) -> WordEncoder | None:
    """None also for so little text that the library is done before ours is built."""
    return _encoder_of(loaded.opened) if characters >= _BULK_CHARACTERS else None


@lru_cache(maxsize=2)
def _encoder_of(opened: Opened) -> WordEncoder | None:
    return word_encoder(opened.tokenizer, opened.written["model"])


def rows_of(loaded: LoadedTokenizer, lines: Sequence[str]) -> Rows:
    """Every line's ids, by whichever encoder is quicker."""
    texts = Texts.from_texts(lines)
    return encode_all(loaded.tokenizer, encoder_for(loaded, len(texts.data)), texts)


def encode_all(tokenizer: Tokenizer, encoder: WordEncoder | None, texts: Texts) -> Rows:
    """Every text's ids. The library encodes those that our encoder declines, or all if there is no encoder."""
    if encoder is None:
        return Rows.of(ids_of(tokenizer, texts.texts()))
    rows, declined = encoder(texts)
    return rows.replaced(declined, encode_all(tokenizer, None, texts.where(declined)))


def occurrences(strings: Sequence[str], texts: Texts) -> np.ndarray:
    """How often each text holds one of the strings.

    >>> occurrences(["<s>", "a.b"], Texts.from_texts(["<s>a.b<s", "> axb"])).tolist()
    [2, 0]
    """
    pattern, joined = "|".join(map(re.escape, strings)), Texts(texts.data, texts.offsets[[0, -1]])
    if not (strings and pc.match_substring_regex(joined.to_arrow(), pattern).true_count):  # one search is quicker
        return np.zeros(len(texts), np.int64)
    counts = pc.count_substring_regex(texts.to_arrow(), pattern)
    return np.frombuffer(counts.buffers()[1], np.int64, len(texts))
