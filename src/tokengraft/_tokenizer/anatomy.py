"""The one object that knows a tokenizer, ours or anybody's: its family, parts, special tokens and settings."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from tokengraft._support.limits import MAX_VOCAB_SIZE
from tokengraft._text.byte_level import FALLBACK_BYTES
from tokengraft._text.profiles import Component, is_byte_level
from tokengraft._tokenizer.classes import BY_MODEL_TYPE, DEFAULTS, FORCED, GENERIC
from tokengraft._tokenizer.opening import Opened, open_tokenizer
from tokengraft._tokenizer.settings import FLAGS, ROLES, content, numbered_tokens
from tokengraft._tokenizer.spelling import Spelling

_LOST = "\0lost"  # stored text holds no NUL
# For a tokenizer that names no special token, and has no class that we know.
_CUSTOMARY = {
    "bos": ("<s>", "<bos>", "<|endoftext|>"),
    "eos": ("</s>", "<eos>", "<|endoftext|>"),
    "unk": ("[UNK]", "<unk>", "<|endoftext|>"),
    "pad": ("[PAD]", "<pad>"),
    "cls": ("[CLS]",),
    "sep": ("[SEP]",),
    "mask": ("[MASK]", "<mask>"),
}


class Unfit(Exception):
    """A job cannot take this tokenizer. The message is the reason, as a clause."""


@dataclass(frozen=True)
class LoadedTokenizer:
    name: str  # a short label for tables
    path: Path  # its tokenizer.json, its SentencePiece model or its vocab.txt
    config: dict[str, Any]  # tokenizer_config.json, filled in from the files beside it
    repository: str | None = None  # on the Hub, if it came from there

    @cached_property
    def opened(self) -> Opened:
        return open_tokenizer(self.path, self.config)

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer, with saved truncation and padding switched off."""
        return self.opened.tokenizer

    @cached_property
    def spec(self) -> dict[str, Any]:
        """tokenizer.json in today's form (a typed model, merges as pairs), with its saved settings."""
        return self.opened.written | {key: self.opened.saved[key] for key in ("truncation", "padding")}

    @cached_property
    def renumbered(self) -> dict[str, int]:
        """Added tokens with the id that the files give them, where the library gives another."""
        listed = [(token["id"], token) for token in self.opened.saved["added_tokens"] or []]
        listed += numbered_tokens(self.config).items()
        return {x["content"]: index for index, x in listed if self.ids.get(x["content"], index) != index}

    @cached_property
    def tokenizer_class(self) -> str:
        """The class under which transformers treats it as it does in its own folder."""
        model_type, named = self.config.get("model_type"), self.config.get("tokenizer_class") or GENERIC
        if model_type in FORCED and not self.overruled:
            return BY_MODEL_TYPE[model_type]
        return GENERIC if self.byte_level and named.startswith("LlamaTokenizer") else named

    @property
    def overruled(self) -> str | None:
        """A warning, if the model beside it makes `AutoTokenizer` split text in another way."""
        return self.overruled_beside(self.config.get("model_type"))

    def overruled_beside(self, model_type: str | None) -> str | None:
        steps = [step.get("pattern", step["type"]) for step in self.normalizers + self.pre_tokenizers]
        if model_type not in FORCED or steps == ["NFC", {"Regex": FORCED[model_type]}, "ByteLevel"]:
            return None
        return (
            f"Beside a config.json of type {model_type}, AutoTokenizer in transformers 5 forces "
            f"{BY_MODEL_TYPE[model_type]}, whose normalizer and split regex give other ids. "
            f"Load it there with {GENERIC}.from_pretrained(FOLDER)."
        )

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The config, with the defaults of its class that it leaves unsaid."""
        defaults = DEFAULTS.get(self.tokenizer_class.removesuffix("Fast"), {}).items()
        has = self.tokenizer.token_to_id
        return {key: x for key, x in defaults if not key.endswith("_token") or has(x) is not None} | self.config

    def special_token(self, role: str) -> str | None:
        """The token with one of the ROLES, such as `eos`."""
        if any(f"{other}_token" in self.settings for other in ROLES):
            return content(self.settings.get(f"{role}_token"))
        return next((token for token in _CUSTOMARY[role] if token in self.added), None)

    def special_id(self, role: str) -> int | None:
        token = self.special_token(role)
        return None if token is None else self.tokenizer.token_to_id(token)

    @property
    def model(self) -> dict[str, Any]:
        return self.opened.written["model"]

    @cached_property
    def merges(self) -> list[tuple[str, str]]:
        return [(left, right) for left, right in self.model.get("merges", [])]

    @cached_property
    def added(self) -> dict[str, dict[str, Any]]:
        """By content, as tokenizer.json lists them."""
        tokens = sorted(self.tokenizer.get_added_tokens_decoder().items())
        return {x.content: {"id": id} | {key: getattr(x, key) for key in ("content", *FLAGS)} for id, x in tokens}

    @property
    def ids(self) -> dict[str, int]:
        return self.opened.ids

    @property
    def normalizers(self) -> list[Component]:
        return self.opened.normalizers

    @property
    def pre_tokenizers(self) -> list[Component]:
        return self.opened.pre_tokenizers

    @cached_property
    def family(self) -> str:
        """`wordpiece`, `bpe`, `byte_bpe`, `unigram` or `wordlevel`."""
        kind = type(self.tokenizer.model).__name__.lower()
        return "byte_bpe" if kind == "bpe" and self.byte_level else kind

    @property
    def byte_level(self) -> bool:
        return is_byte_level(self.normalizers + self.pre_tokenizers)

    @property
    def spelling(self) -> Spelling:
        return self.opened.spelling

    @cached_property
    def spells_anything(self) -> bool:
        """Whether it has a token for each byte, so that no text is lost."""
        if self.family == "unigram" and self.model.get("byte_fallback"):
            return all(token in self.ids for token in FALLBACK_BYTES)
        return self.opened.has_every_byte

    @cached_property
    def unknown_id(self) -> int | None:
        """The id that the model gives to text it cannot spell, or None if it can spell anything."""
        if self.family == "unigram":
            return self.model.get("unk_id")
        model = self.tokenizer.model
        if getattr(model, "byte_fallback", False) and self.opened.has_every_byte:
            return None
        return model.token_to_id(model.unk_token) if model.unk_token else None

    @cached_property
    def marking_losses(self) -> tuple[Tokenizer, int] | None:
        """A BPE with no unknown token silently drops what it cannot spell. This is a twin with one, and its id."""
        if "bpe" not in self.family or self.unknown_id is not None or self.opened.has_every_byte:
            return None
        model = self.model | {"vocab": self.ids | {_LOST: len(self.tokens)}, "unk_token": _LOST, "fuse_unk": False}
        spec = self.spec | {"model": model, "truncation": None, "padding": None}
        return Tokenizer.from_str(json.dumps(spec)), len(self.tokens)

    @cached_property
    def tokens(self) -> list[str]:
        """Every token at its id. An id that has no token gets a name that `ids` lacks."""
        size = max(self.ids.values(), default=-1) + 1
        if not size:
            raise Unfit(f"its vocabulary spans 0 ids, and an export holds 1 to {MAX_VOCAB_SIZE:,}")
        by_id = {index: token for token, index in self.ids.items()}
        return [by_id.get(index, f"[no token {index}]") for index in range(size)]

    @cached_property
    def roles(self) -> dict[str, int]:
        """The ids of `bos`, `eos` and the other roles that it fills. BERT's [SEP] serves as its end token."""
        found = {role: self.special_id(role) for role in ROLES}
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
        encoding = self.tokenizer.encode(next(iter(self.added), "a"))
        inside = [place for place, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
        return (encoding.ids[: inside[0]], encoding.ids[inside[-1] + 1 :]) if inside else ([], [])

    @cached_property
    def stock_pipeline(self) -> str | None:
        """`BERT` or `GPT-2`, if the tokenizer prepares text as that model's loaders assume."""
        every = self.normalizers + self.pre_tokenizers
        kinds = [step["type"] for step in every]
        if kinds == ["BertNormalizer", "BertPreTokenizer"] and self.family == "wordpiece":
            return "BERT"
        return "GPT-2" if kinds == ["ByteLevel"] and every[0].get("use_regex") else None

    def model_ids(self, word: str) -> list[int]:
        """The model's ids for a string that is already normalised and split."""
        return [token.id for token in self.tokenizer.model.tokenize(word)] if word else []

    def holds_added(self, text: str) -> bool:
        return any(token in text for token in self.added)
