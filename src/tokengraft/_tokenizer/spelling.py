"""What each token of any tokenizer stands for: its bytes, its script, and how to show it."""

import re
from functools import cached_property
from itertools import filterfalse

import regex
from tokenizers import Tokenizer, models

from tokengraft._text.byte_level import FALLBACK_BYTES, readable_bytes, token_bytes
from tokengraft._text.scripts import script_of

SPECIAL, BYTES, SYMBOLS = "Special tokens", "Parts of characters", "Digits and symbols"
_LETTER = regex.compile(r"(?V1)[[\p{L}\p{M}]--[\p{Script=Common}\p{Script=Inherited}]]")


class Spelling:
    """A vocabulary without its notation: `##`, `▁`, `<0xE0>` and byte-level letters such as `Ġ`."""

    def __init__(self, raw: Tokenizer, byte_level: bool, ids: dict[str, int]) -> None:
        self._tokenizer, self.byte_level, self._ids = raw, byte_level, ids
        parts = (raw.normalizer, raw.pre_tokenizer, raw.decoder)
        settings = "".join(part.__getstate__().decode() for part in parts if part is not None)
        self.added = {id: token.content for id, token in raw.get_added_tokens_decoder().items()}
        self.prefix: str = getattr(raw.model, "continuing_subword_prefix", None) or ""
        self._suffix: str = getattr(raw.model, "end_of_word_suffix", None) or ""
        self._metaspace = '"▁"' in settings
        self._fallback = not self.byte_level and not isinstance(raw.model, models.WordPiece)

    @cached_property
    def tokens(self) -> dict[int, str]:
        """Every token, in the order of ids."""
        return dict(sorted(zip(self._ids.values(), self._ids, strict=True)))

    @cached_property
    def scripts(self) -> dict[int, str]:
        """For each id, the script of the token's first letter, or what it holds instead of letters."""
        if self.byte_level:
            return {id: self._script(id, token) for id, token in self.tokens.items()}
        # Most tokens begin with a letter, and that settles it.
        notation = "▁" + "".join(filterfalse(_LETTER.match, self.prefix))
        firsts = [token.lstrip(notation)[:1] for token in self.tokens.values()]
        known = {first: script_of(first) for first in set(firsts) if _LETTER.match(first)}
        found = zip(self.tokens.items(), map(known.get, firsts), strict=True)
        scripts = {id: script or self._script(id, token) for (id, token), script in found}
        return scripts | dict.fromkeys(self.added, SPECIAL)

    def is_fallback(self, token: str) -> bool:
        return self._fallback and token in FALLBACK_BYTES

    def is_byte(self, token: str) -> bool:
        return len(token) == 1 if self.byte_level else self.is_fallback(token)

    def utf8(self, id: int, token: str) -> bytes:
        """The text that a token matches, as UTF-8 that may begin or end inside a character."""
        if id in self.added:
            return token.encode()
        if self.is_fallback(token):
            return bytes([FALLBACK_BYTES[token]])
        token = token.removeprefix(self.prefix).removesuffix(self._suffix) or token
        if self.byte_level:
            try:
                return token_bytes(token)
            except UnicodeEncodeError:
                return token.encode()
        return (token.replace("▁", " ") if self._metaspace else token).encode()

    def readable(self, id: int) -> str:
        """A token for people: `▁` is a space, and `<0xE0>` a byte that is not a whole character."""
        token = self.tokens.get(id, "")
        return readable_bytes(self.utf8(id, token)) if self.byte_level else token.replace(" ", "▁")

    def split(self, text: str) -> list[str]:
        return [self.readable(id) for id in self._tokenizer.encode(text, add_special_tokens=False).ids]

    def _script(self, id: int, token: str) -> str:
        if id in self.added:
            return SPECIAL
        if self.byte_level or self.is_fallback(token):
            text = self.utf8(id, token).decode(errors="surrogateescape")
        else:
            text = token.removesuffix(self._suffix)
        if letter := _LETTER.search(text):
            return script_of(letter[0])
        return BYTES if re.search("[\udc80-\udcff]", text) else SYMBOLS
