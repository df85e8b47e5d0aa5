"""What the algorithms have in common. Each subclass holds all that is particular to one of them."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from tokenizers import Tokenizer

from tokengraft._learn.alphabet import text_alphabet
from tokengraft._learn.pool import Pool
from tokengraft._params import Params
from tokengraft._text.profiles import TextProfile
from tokengraft._tokenizer.vocabulary import Vocabulary

Spec = dict[str, Any]  # a tokenizer.json
DevText = Mapping[str, Sequence[str]]  # lines by language


@dataclass(frozen=True)
class Algorithm(ABC):
    params: Params
    profile: TextProfile
    # The tokenizer that the vocabulary goes into: a pretrained one, or an empty one of ours.
    frame: Spec
    # Whether a new token leaves the segmentation of the base's languages alone, where the recipe asks for that.
    permits: Callable[[str], bool] | None = None
    letters: frozenset[str] | None = None  # the characters that may get a token, if not `limit_alphabet`'s
    banned: frozenset[str] = frozenset()  # tokens that will be dropped, so that nothing may be built on them
    required: tuple[str, ...] = ()  # words, as the profile gives them, that must each be one token
    parallel: DevText = field(default_factory=dict)  # the same lines in each language, for `fairness`

    name: ClassVar[str]  # as in recipes
    label: ClassVar[str]  # as in manifests
    roles: ClassVar[dict[str, str]]  # its own special tokens, in id order
    profiles: ClassVar[tuple[str, ...]]  # the text profiles that suit it; the first is its default
    parameters: ClassVar[tuple[str, ...]]  # those that it reads, apart from the ones that all algorithms read
    config: ClassVar[dict[str, Any]] = {"model_input_names": ["input_ids", "attention_mask"]}  # for transformers
    reweighs: ClassVar[bool] = False  # whether fairness means learning again with other weights
    builds_on_pieces: ClassVar[bool] = False  # whether a token can be reached only while its `pieces` are kept
    version: ClassVar[int] = 1  # raise it when `learn` or `select` would give another result

    @staticmethod
    @abstractmethod
    def empty_frame(profile: TextProfile, special_ids: Mapping[str, int], roles: Mapping[str, str]) -> Spec:
        """The model, post-processor and decoder of a new tokenizer."""

    @abstractmethod
    def learn(self, core: Vocabulary, pool: Callable[[], Pool], wanted: int) -> Vocabulary:
        """The alphabet of the pooled words, then merges, up to `wanted` in all. Asking for more only appends."""

    @abstractmethod
    def candidates(self, core: Vocabulary, learned: Vocabulary, wanted: int) -> Vocabulary:
        """Tokens that `core` lacks, from the first `wanted` that were learned."""

    @abstractmethod
    def candidates_wanted(self, core: Vocabulary, size: int) -> int:
        """How many tokens to learn, to choose `size` additions from."""

    @abstractmethod
    def select(
        self, core: Vocabulary, candidates: Vocabulary, size: int, pool: Callable[[], Pool], dev: DevText
    ) -> Vocabulary:
        """At most `size` of the candidates, their alphabet included."""

    @abstractmethod
    def requiring(self, vocabulary: Vocabulary) -> Vocabulary:
        """What must follow `vocabulary` for each required word to be one token."""

    @abstractmethod
    def pieces(self, token: str, kept: Container[str]) -> list[str]:
        """For trimming: what a token of the frame falls into once it is gone. Empty if its text would be lost."""

    @abstractmethod
    def build(self, vocabulary: Vocabulary) -> Spec:
        """The frame, with this vocabulary in it."""

    def base_tokens(self) -> list[str]:
        """The tokens that follow the special ones before any text is read."""
        return []

    def extra_files(self, core: Vocabulary, additions: Vocabulary) -> dict[str, str]:
        """The text of the files that only this algorithm puts in the tokenizer folder."""
        return {}

    def check(self) -> None:  # noqa: B027
        """Refuse a goal that this algorithm cannot pursue."""

    def idle(self) -> set[str]:
        """Those of its `parameters` that have no effect in this recipe."""
        return set()

    @property
    def pretrained(self) -> bool:
        return "vocab" in self.frame["model"]

    def tokenizer(self, vocabulary: Vocabulary) -> Tokenizer:
        """The library's tokenizer for this vocabulary, without truncation or padding."""
        return Tokenizer.from_str(json.dumps(self.build(vocabulary) | {"truncation": None, "padding": None}))

    def alphabet(self, pool: Pool, weights: np.ndarray) -> tuple[set[str], set[str]]:
        """The characters of the text that get a token, and which of them occur inside a word."""
        letters, inner = text_alphabet(pool.words, weights, self.params.limit_alphabet)
        return (letters, inner) if self.letters is None else (letters & self.letters, inner & self.letters)

    def letter_tokens(self, letters: Sequence[str]) -> list[list[str]]:
        """The tokens that each character needs to be spelled anywhere in a word."""
        return [[letter] for letter in letters]

    def spelled(self, word: str) -> str:
        """A word as the model takes it."""
        return word

    def readable(self, token: str) -> str:
        return token


def template(single: Sequence[str], pair: Sequence[str], special_ids: Mapping[str, int]) -> Spec:
    """A post-processor from items such as `[CLS]`, `A` and `B`. All from the second text on have type id 1."""

    def piece(place: int, item: str) -> Spec:
        kind = "Sequence" if item in ("A", "B") else "SpecialToken"
        return {kind: {"id": item, "type_id": int(place >= len(single))}}

    used = sorted({*single, *pair} - {"A", "B"})
    return {
        "type": "TemplateProcessing",
        "single": [piece(place, item) for place, item in enumerate(single)],
        "pair": [piece(place, item) for place, item in enumerate(pair)],
        "special_tokens": {token: {"id": token, "ids": [special_ids[token]], "tokens": [token]} for token in used},
    }
