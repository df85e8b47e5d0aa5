"""Unigram: each token has a log probability, and a word is split in the likeliest way.

The merge loop proposes the candidates, selection keeps those that save the most tokens, and hard EM scores them.
"""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from functools import cached_property, partial
from string import printable

from tokengraft._algorithms.algorithm import DevText, Spec
from tokengraft._algorithms.bpe import CharacterBpe
from tokengraft._algorithms.piece_model import PieceModel
from tokengraft._learn.alphabet import parse_characters
from tokengraft._learn.lattice import Lattice
from tokengraft._learn.merge_loop import SpelledWords
from tokengraft._learn.pool import Pool, pool_words
from tokengraft._learn.spelling import spell
from tokengraft._support.parallel import side_by_side
from tokengraft._text.byte_level import FALLBACK_BYTES, decodes_as_byte
from tokengraft._text.profiles import WORD_START, TextProfile
from tokengraft._tokenizer.vocabulary import Vocabulary, lacking

# The library also matches a byte's name, such as `<0x41>`, in the text. At this score, spelling it out wins.
_BYTE_SCORE, _LOWEST_SCORE = -200.0, -30.0
_LEAST_FACTOR = 2


class Unigram(PieceModel):
    name, label, profiles = "unigram", "Unigram", ("sentencepiece",)
    roles = CharacterBpe.roles

    @staticmethod
    def empty_frame(profile: TextProfile, special_ids: Mapping[str, int], roles: Mapping[str, str]) -> Spec:
        model = {"type": "Unigram", "unk_id": special_ids["<unk>"], "byte_fallback": True}
        return CharacterBpe.empty_frame(profile, special_ids, roles) | {"model": model}

    @property
    def _factor(self) -> float:
        return max(self.params.candidate_factor, _LEAST_FACTOR)

    def base_tokens(self) -> list[str]:
        return list(FALLBACK_BYTES)

    def _spelled(self, pool: Pool) -> tuple[list[str], SpelledWords]:
        weights = pool.weights()
        letters = self.alphabet(pool, weights)[0] | {WORD_START}
        letters |= parse_characters(self.params.base_alphabet) | set("" if self.pretrained else printable[:94])
        ids = {ord(letter): index for index, letter in enumerate(sorted(letters))}
        return sorted(letters), spell(pool.words, weights, ids, ids)

    def candidates_wanted(self, core: Vocabulary, size: int) -> int:
        """The core's own tokens turn up again, though in one language only a part of a large core's do."""
        return math.ceil(size * self._factor) + min(len(core), 30_000)

    def candidates(self, core: Vocabulary, learned: Vocabulary, wanted: int) -> Vocabulary:
        found = super().candidates(core, learned, wanted)
        names = [x for x in found.tokens if x[0] == "<" and decodes_as_byte(x)]
        return replace(lacking(found, names), dropped=frozenset())

    def select(
        self, core: Vocabulary, candidates: Vocabulary, size: int, pool: Callable[[], Pool], dev: DevText
    ) -> Vocabulary:
        build_lattice = partial(Lattice, core.tokens + candidates.tokens, self.params.workers)
        training, lattice = side_by_side(pool, build_lattice)
        return self._scored(core, self._choose(core, candidates, size, training, dev, lattice), training)

    def requiring(self, vocabulary: Vocabulary) -> Vocabulary:
        """Without text, each gets the lowest score at which it is reached."""
        needed = super().requiring(vocabulary)
        return self._scored(vocabulary, needed, pool_words([], {})) if len(needed) else needed

    def _scored(self, core: Vocabulary, additions: Vocabulary, pool: Pool) -> Vocabulary:
        # The unknown token's score follows the lowest one, so on a base that must not fall.
        lowest = min(self._given_scores.values(), default=_LOWEST_SCORE)
        lattice = Lattice(core.tokens + additions.tokens, self.params.workers)
        scores = lattice.estimate(pool.words, pool.weights(), self._scores(core), lowest)
        return replace(additions, scores=tuple(scores))

    @cached_property
    def _given_scores(self) -> dict[str, float]:
        return dict(self.frame["model"].get("vocab", ()))

    def _scores(self, vocabulary: Vocabulary) -> list[float]:
        given = self._given_scores or dict.fromkeys(FALLBACK_BYTES, _BYTE_SCORE)
        learned = vocabulary.scores or (0.0,) * len(vocabulary)
        return [given.get(token, score) for token, score in zip(vocabulary.tokens, learned, strict=True)]

    def pieces(self, token: str, kept: Container[str]) -> list[str]:
        scores = self._given_scores
        best: dict[int, tuple[float, list[str]]] = {0: (0.0, [])}  # for each prefix that can be spelled
        for end in range(1, len(token) + 1):
            splits = [
                (score + scores[piece], [*before, piece])
                for start, (score, before) in best.items()
                if (piece := token[start:end]) in kept and piece != token and piece in scores
            ]
            if splits:
                best[end] = max(splits)
        return best.get(len(token), (0.0, []))[1]

    def build(self, vocabulary: Vocabulary) -> Spec:
        pieces = list(zip(vocabulary.tokens, self._scores(vocabulary), strict=True))
        return self.frame | {"model": self.frame["model"] | {"vocab": pieces}}
