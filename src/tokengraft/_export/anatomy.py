"""A tokenizer taken apart into what the formats are built from."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from tokengraft._errors import InputError
from tokengraft._limits import MAX_VOCAB_SIZE
from tokengraft._loading import ROLES, LoadedTokenizer
from tokengraft._text.profiles import steps_of


class Unfit(Exception):
    """A format cannot represent this tokenizer. The message is the reason, as a clause."""


class Anatomy:
    def __init__(self, loaded: LoadedTokenizer) -> None:
        self.loaded = loaded
        self.model: dict[str, Any] = loaded.spec["model"]
        self.merges: list[tuple[str, str]] = [(left, right) for left, right in self.model.get("merges", [])]
        self.added: dict[str, dict[str, Any]] = {token["content"]: token for token in loaded.spec["added_tokens"]}
        self.normalizers = steps_of(loaded.spec["normalizer"])
        self.pre_tokenizers = steps_of(loaded.spec["pre_tokenizer"])
        self.ids: dict[str, int] = loaded.tokenizer.get_vocab()

    @cached_property
    def algorithm(self) -> str:
        byte_level = any(step["type"] == "ByteLevel" for step in self.normalizers + self.pre_tokenizers)
        kinds = {"WordPiece": "wordpiece", "Unigram": "unigram", "BPE": "byte_bpe" if byte_level else "bpe"}
        if self.model["type"] not in kinds:
            raise InputError(f"No export format holds a {self.model['type']} model. Keep using tokenizer.json.")
        return kinds[self.model["type"]]

    @cached_property
    def tokens(self) -> list[str]:
        """Every token at its id. An id that has no token gets a name that `ids` lacks."""
        size = max(self.ids.values(), default=-1) + 1
        if not 0 < size <= MAX_VOCAB_SIZE:
            raise Unfit(f"its vocabulary spans {size:,} ids, and an export holds 1 to {MAX_VOCAB_SIZE:,}")
        by_id = {index: token for token, index in self.ids.items()}
        if len(by_id) < len(self.ids):
            shared = min(index for token, index in self.ids.items() if by_id[index] != token)
            raise Unfit(f"two of its tokens share the id {shared}")
        return [by_id.get(index, f"[no token {index}]") for index in range(size)]

    @cached_property
    def roles(self) -> dict[str, int]:
        """The ids of `bos`, `eos` and the other roles that it fills. BERT's [SEP] serves as its end token."""
        found = {role: self.loaded.special_id(role) for role in ROLES}
        if self.model.get("unk_id") is not None:
            found["unk"] = self.model["unk_id"]
        elif self.model.get("unk_token") in self.ids:
            found["unk"] = self.ids[self.model["unk_token"]]
        for role, stand_in in (("bos", "cls"), ("eos", "sep")):
            if found[role] is None:
                found[role] = found[stand_in]
        return {role: index for role, index in found.items() if index is not None}

    @cached_property
    def frame(self) -> tuple[list[int], list[int]]:
        """The ids that the post-processor puts before and after a text."""
        encoding = self.loaded.tokenizer.encode(next(iter(self.added), "a"))
        inside = [place for place, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
        return (encoding.ids[: inside[0]], encoding.ids[inside[-1] + 1 :]) if inside else ([], [])

    @cached_property
    def stock_pipeline(self) -> str | None:
        """`BERT` or `GPT-2`, if the tokenizer prepares text as that model's loaders assume."""
        every = self.normalizers + self.pre_tokenizers
        kinds = [step["type"] for step in every]
        if kinds == ["BertNormalizer", "BertPreTokenizer"] and self.algorithm == "wordpiece":
            return "BERT"
        return "GPT-2" if kinds == ["ByteLevel"] and every[0].get("use_regex") else None

    def require_plain_bpe(self) -> None:
        if self.model.get("dropout"):
            raise Unfit("it drops merges at random")
        if affix := self.model.get("continuing_subword_prefix") or self.model.get("end_of_word_suffix"):
            raise Unfit(f"it marks parts of words with {affix!r}")

    def model_ids(self, word: str) -> list[int]:
        """The model's ids for a string that is already normalised and split."""
        return [token.id for token in self.loaded.tokenizer.model.tokenize(word)] if word else []

    def holds_added(self, text: str) -> bool:
        return any(token in text for token in self.added)


def encode_around(text: str, whole: dict[str, int], encode: Callable[[str], list[int]]) -> list[int]:
    """Give each of the `whole` tokens in the text its id, longest first, and `encode` what lies between.

    >>> encode_around("ab<s>c", {"<s>": 9}, lambda part: [len(part)])
    [2, 9, 1]
    """
    present = sorted((token for token in whole if token in text), key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, present))})", text) if present else [text]
    return [index for part in parts if part for index in ([whole[part]] if part in whole else encode(part))]
