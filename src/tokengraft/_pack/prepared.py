"""A tokenizer as packing needs it. Each process opens it once, and it travels to a Dask worker with each task."""

import json
import threading
import zlib
from functools import cached_property, lru_cache
from typing import Any

from tokenizers import AddedToken, Tokenizer, models

from tokengraft._pack.chats import ChatEncoder, ChatFormat
from tokengraft._tokenizer.by_word import WordEncoder, word_encoder
from tokengraft._tokenizer.settings import FLAGS

_NO_MODEL = {"type": "BPE", "vocab": {}, "merges": []}


class Prepared:
    def __init__(self, spec: dict[str, Any], model: models.Model | None = None) -> None:
        """`spec` is a tokenizer.json. If its `model` is open already, it is shared."""
        self.tokenizer = Tokenizer.from_str(json.dumps(spec | {"model": _NO_MODEL, "added_tokens": []}))
        self.tokenizer.model = model or Tokenizer.from_str(json.dumps({"model": spec["model"]})).model
        added = ({key: token[key] for key in ("content", *FLAGS)} for token in spec["added_tokens"])
        self.tokenizer.add_tokens([AddedToken(**token) for token in added])
        self.tokenizer.encode_special_tokens = True  # which means: as ordinary text
        self._spec, self._lock = spec, threading.Lock()
        self._chats: ChatEncoder | None = None

    def __reduce__(self) -> tuple:
        return _received, (self._compressed,)

    def words(self) -> WordEncoder | None:
        with self._lock:
            return self._words

    def chats(self, format: ChatFormat) -> ChatEncoder:
        with self._lock:
            if self._chats is None or self._chats.format != format:
                added = [dict(token) for token in self._spec["added_tokens"]]  # it changes them
                self._chats = ChatEncoder(self._spec | {"added_tokens": added}, format)
            return self._chats

    @cached_property
    def _words(self) -> WordEncoder | None:
        return word_encoder(self.tokenizer, self._spec["model"])

    @cached_property
    def _compressed(self) -> bytes:
        return zlib.compress(json.dumps(self._spec).encode(), 1)


@lru_cache(maxsize=1)
def _received(compressed: bytes) -> Prepared:
    return Prepared(json.loads(zlib.decompress(compressed)))
