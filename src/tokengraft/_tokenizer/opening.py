"""Opening a tokenizer's file in the library. A large one takes seconds, so the latest few stay open."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import xxhash
from tokenizers import AddedToken, Tokenizer

from tokengraft._support.errors import InputError
from tokengraft._support.limits import MAX_VOCAB_SIZE
from tokengraft._text.byte_level import BYTE_CHARACTERS, FALLBACK_BYTES
from tokengraft._text.profiles import Component, is_byte_level, steps_of
from tokengraft._tokenizer.bert_vocab import VOCAB_FILE, read_bert_vocab
from tokengraft._tokenizer.sentencepiece import is_sentencepiece, read_sentencepiece
from tokengraft._tokenizer.settings import LEGACY, numbered_tokens, special_tokens
from tokengraft._tokenizer.spelling import Spelling


@dataclass(frozen=True)
class _File:
    """Two are equal if they give the same tokenizer, wherever they lie."""

    content: bytes = field(repr=False)
    name: str
    config: str
    path: Path = field(compare=False)
    is_sound: bool = field(compare=False)


class Opened:
    """It is shared by all who open the same content, so nobody may change any part of it."""

    def __init__(self, file: _File) -> None:
        config = json.loads(file.config)
        self.checksum = xxhash.xxh3_128_hexdigest(file.content + file.config.encode())
        self._json = None if is_sentencepiece(file.path) or file.name == VOCAB_FILE else file.content
        self.tokenizer = tokenizer = _read(file, config)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        # transformers adds the tokens that only the settings name, and the model has rows for them.
        added = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
        special = special_tokens(config)
        numbered = [*numbered_tokens(config).values()]
        numbered += [{"content": token, "special": token in special} for token in config.get(LEGACY, ())]
        tokenizer.add_tokens([AddedToken(**token) for token in numbered if token["content"] not in added])
        tokenizer.add_special_tokens([x for x in special if tokenizer.token_to_id(x) is None])
        if not file.is_sound and (fault := self._fault()):
            raise InputError(f"{file.path} cannot encode text reliably: {fault}. Mend it, or get it again.")

    @cached_property
    def ids(self) -> dict[str, int]:
        return _in_order(self.tokenizer)

    @cached_property
    def saved(self) -> dict[str, Any]:
        """What the library does not keep of the file."""
        saved = json.loads(self._json) if self._json else {}
        return {key: saved.get(key) for key in ("truncation", "padding", "added_tokens")}

    @cached_property
    def written(self) -> dict[str, Any]:
        """tokenizer.json as the library would write it."""
        return json.loads(self.tokenizer.to_str())

    @cached_property
    def normalizers(self) -> list[Component]:
        return _steps(self.tokenizer.normalizer)

    @cached_property
    def pre_tokenizers(self) -> list[Component]:
        return _steps(self.tokenizer.pre_tokenizer)

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling(self.tokenizer, is_byte_level(self.normalizers + self.pre_tokenizers), self.ids)

    @cached_property
    def has_every_byte(self) -> bool:
        """Whether it has a token for each byte that UTF-8 uses."""
        model, byte_level = self.tokenizer.model, self.spelling.byte_level
        if not (byte_level or getattr(model, "byte_fallback", False)):
            return False
        tokens = list(BYTE_CHARACTERS if byte_level else FALLBACK_BYTES)
        return all(model.token_to_id(token) is not None for token in tokens[:0xC0] + tokens[0xC2:0xF5])

    def _fault(self) -> str | None:
        ids, model = self.ids, self.tokenizer.model
        numbers, unknown = set(ids.values()), getattr(model, "unk_token", None)
        if max(numbers, default=0) >= MAX_VOCAB_SIZE:
            return f"it has the id {max(numbers):,}, and ids must be below {MAX_VOCAB_SIZE:,}"
        if ids and unknown and model.token_to_id(unknown) is None and not self.has_every_byte:
            return f"its unknown token {unknown!r} is not in the model's vocabulary"
        if len(numbers) < len(ids):
            return f"two of its tokens share the id {Counter(ids.values()).most_common(1)[0][0]}"
        return None


_latest = lru_cache(maxsize=4)(Opened)  # a run's two tokenizers, and two baselines


def open_tokenizer(path: Path, config: dict[str, Any], is_sound: bool = False) -> Opened:
    """A file that we have just numbered ourselves `is_sound`, and its vocabulary need not be gone through."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return _latest(_File(content, path.name, json.dumps(config), path, is_sound))


def _read(file: _File, config: dict[str, Any]) -> Tokenizer:
    if is_sentencepiece(file.path):
        return read_sentencepiece(file.path, config)
    if file.name == VOCAB_FILE:
        return read_bert_vocab(file.path, config)
    try:
        return Tokenizer.from_str(file.content.decode())
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{file.path} is not a tokenizer.json that `tokenizers` loads: {error}.") from error


def _in_order(tokenizer: Tokenizer) -> dict[str, int]:
    """Every token's id, the lowest first. `get_vocab` is slower, and needed only if ids are missing or shared."""
    numbers = range(tokenizer.get_vocab_size(with_added_tokens=False))
    ids = dict(zip(map(tokenizer.model.id_to_token, numbers), numbers, strict=True))
    added = {token.content: id for id, token in sorted(tokenizer.get_added_tokens_decoder().items())}
    if None in ids or len(ids) < len(numbers) or any(ids.get(x, id) != id for x, id in added.items()):
        return dict(sorted(tokenizer.get_vocab().items(), key=itemgetter(1)))
    return ids | added


def _steps(part: Any) -> list[Component]:
    """Read from the library's object, which is much quicker than parsing a large vocabulary."""
    return [] if part is None else steps_of(json.loads(part.__getstate__()))
