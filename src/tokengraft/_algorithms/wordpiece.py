"""WordPiece: characters in two forms, joined without the second one's prefix, encoded by longest match."""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from tokengraft._algorithms.algorithm import DevText, Spec, template
from tokengraft._algorithms.piece_model import PieceModel
from tokengraft._learn.alphabet import common_characters, covered_scripts, parse_characters, text_alphabet
from tokengraft._learn.longest_match import Matcher
from tokengraft._learn.merge_loop import SpelledWords
from tokengraft._learn.pool import Pool
from tokengraft._learn.spelling import spell
from tokengraft._support.parallel import side_by_side
from tokengraft._support.process import release_memory
from tokengraft._text.profiles import MAX_WORD_CHARACTERS, TextProfile
from tokengraft._text.splitting import count_words, library_words
from tokengraft._text.words import Words
from tokengraft._tokenizer.vocabulary import Vocabulary, subset


class WordPiece(PieceModel):
    name, label = "wordpiece", "WordPiece"
    roles: ClassVar = {"unk": "[UNK]", "pad": "[PAD]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
    profiles = ("script_aware", "script_aware_cased", "bert")
    config: ClassVar = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}

    @staticmethod
    def empty_frame(profile: TextProfile, special_ids: Mapping[str, int], roles: Mapping[str, str]) -> Spec:
        single = ["[CLS]", "A", "[SEP]"]
        return {
            "post_processor": template(single, [*single, "B", "[SEP]"], special_ids),
            "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
            "model": {
                "type": "WordPiece",
                "unk_token": "[UNK]",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": MAX_WORD_CHARACTERS,
            },
        }

    def _spelled(self, pool: Pool) -> tuple[list[str], SpelledWords]:
        weights = pool.weights()
        letters, inner = self._letter_forms(pool, weights)
        first = {ord(letter): index for index, letter in enumerate(letters)}
        later = {ord(letter): len(letters) + index for index, letter in enumerate(inner)}
        release_memory()  # that of pooling
        as_stock = not (self.profile.loses_no_word or self.pretrained)
        spelled = spell(pool.words, weights, first, later, delete_unknown=as_stock)
        return [*letters, *(self._prefix + letter for letter in inner)], spelled

    def _letter_forms(self, pool: Pool, weights: np.ndarray) -> tuple[list[str], list[str]]:
        """The characters that can start a word, and those that can continue one."""
        letters, inner = self.alphabet(pool, weights)
        named = parse_characters(self.params.base_alphabet)
        if self.profile.loses_no_word:
            named |= letters | common_characters(covered_scripts(pool, self.params.workers))
        elif self.pretrained:  # one letter that lacks a form makes its whole word unknown
            named |= letters
        if named:  # Twice in a row, a character shows what it normalises to and whether it stands alone.
            doubled = count_words(Words.of({f"{c} {c}{c}": 1 for c in sorted(named)}), self.profile)
            more_letters, more_inner = text_alphabet(doubled, doubled.counts, None)
            letters, inner = letters | more_letters, inner | more_inner
        return sorted(letters), sorted(inner)

    def letter_tokens(self, letters: Sequence[str]) -> list[list[str]]:
        words_of = library_words(self.profile)
        return [[x, self._prefix + x] if len(words_of(x + x)) == 1 else [x] for x in letters]

    def candidates_wanted(self, core: Vocabulary, size: int) -> int:
        """Bekko v1 asks for the final size plus the core's, as the core's own tokens turn up again."""
        return math.ceil(size * self.params.candidate_factor) + 2 * len(core)

    def select(
        self, core: Vocabulary, candidates: Vocabulary, size: int, pool: Callable[[], Pool], dev: DevText
    ) -> Vocabulary:
        if self.params.candidate_factor == 1:
            return subset(candidates, slice(size))
        build_matcher = partial(Matcher, core.tokens + candidates.tokens, self._prefix, self.params.workers)
        training, matcher = side_by_side(pool, build_matcher)
        return self._choose(core, candidates, size, training, dev, matcher)

    def _required_tokens(self) -> Iterable[str]:
        """Our pre-tokenizer cuts a word at any letter that lacks a token in both forms."""
        letters = sorted(set("".join(self.required))) if self.profile.loses_no_word else []
        return [*letters, *(self._prefix + letter for letter in letters), *self.required]

    def pieces(self, token: str, kept: Container[str]) -> list[str]:
        prefix, found = self._prefix, list[str]()
        while token != prefix:
            shortest = 1 + len(prefix) * token.startswith(prefix)
            ends = range(len(token) - (not found), shortest - 1, -1)
            if (end := next((end for end in ends if token[:end] in kept), None)) is None:
                return []
            found.append(token[:end])
            token = prefix + token[end:]
        return found

    def build(self, vocabulary: Vocabulary) -> Spec:
        ids = vocabulary.ids()
        spec = self.frame | {"model": self.frame["model"] | {"vocab": ids}}
        if self.profile.loses_no_word:
            inner = [token[-1] for token in ids if token[:-1] == self._prefix and token[-1] in ids]
            spec["pre_tokenizer"] = self.profile.saved_pre_tokenizer(inner)
        return spec

    def extra_files(self, core: Vocabulary, additions: Vocabulary) -> dict[str, str]:
        return {"vocab.txt": "\n".join(core.tokens + additions.tokens) + "\n"}
