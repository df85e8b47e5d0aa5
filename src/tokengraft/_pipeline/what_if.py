"""What an extended tokenizer would gain with another setting, measured by making that tokenizer too."""

from dataclasses import dataclass
from typing import Any

from tokenizers import Tokenizer

from tokengraft._corpus import base_language, is_core
from tokengraft._errors import InputError
from tokengraft._learn.vocabulary import Vocabulary, joined
from tokengraft._pipeline.measure import evaluation_text
from tokengraft._pipeline.run import Run


@dataclass(frozen=True)
class Outcome:
    tokens_per_line: float  # in the new languages
    words_per_line: float  # the floor: no token spans two of the pre-tokenizer's words
    core_lines: int
    core_lines_changed: int


class WhatIf:
    def __init__(self, run: Run) -> None:
        self._run, text = run, evaluation_text(run).lines
        trained = {base_language(source.language) for source in run.corpus().sources}
        self.languages = [
            code for code in text if base_language(code) in trained and not is_core(code, run.params)
        ]
        self.lines = [line for code in self.languages for line in text[code] if line]
        self._core_lines = [line for code in text if is_core(code, run.params) for line in text[code] if line]
        self._base = run._core_tokenizer().tokenizer

    def base(self) -> Outcome:
        return self._measure(self._base)

    def saved(self) -> Outcome:
        return self._measure(_tokenizer(self._run, self._run.additions()))

    def with_settings(self, **changes: Any) -> Outcome | None:
        """None where the base or the text does not allow them."""
        variant = Run(self._run.params.model_copy(update=changes), self._run.out)
        try:
            return self._measure(_tokenizer(variant, variant._learn_additions(variant._blueprint.given)))
        except InputError:
            return None

    def _measure(self, tokenizer: Tokenizer) -> Outcome:
        encodings = tokenizer.encode_batch(self.lines, add_special_tokens=False)
        before, after = (
            [encoding.ids for encoding in each.encode_batch_fast(self._core_lines, add_special_tokens=False)]
            for each in (self._base, tokenizer)
        )
        return Outcome(
            sum(map(len, encodings)) / len(self.lines),
            sum(len(set(encoding.word_ids)) for encoding in encodings) / len(self.lines),
            len(before),
            sum(old != new for old, new in zip(before, after, strict=True)),
        )


def _tokenizer(run: Run, additions: Vocabulary) -> Tokenizer:
    return run._blueprint.algorithm.tokenizer(joined(run._blueprint.given, additions))
