"""`tokengraft tokenize`: one text's characters, bytes, tokens and ids."""

import json
import re
from itertools import cycle
from os import PathLike, fspath
from typing import Any

from tokengraft._support.errors import InputError
from tokengraft._support.markup import visible
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.encoded import encode

_BACKGROUNDS = (153, 223, 157, 218)  # pale colours of the 256, under black text


def tokenize(tokenizer: str | PathLike[str], text: str) -> dict[str, Any]:
    """How a run, a tokenizer folder or a Hub model splits the text: `tokens`, `ids`, `offsets` and more."""
    return tokenization(load_tokenizer(fspath(tokenizer)), text)


def tokenization(tokenizer: LoadedTokenizer, text: str) -> dict[str, Any]:
    """What `--json` prints. Offsets count characters, and the template's special tokens are left out."""
    if re.search("[\ud800-\udfff]", text):
        raise InputError("The text is not valid UTF-8. Check your terminal's encoding.")
    lost = encode(tokenizer, [text], tokenizer.unknown_id).lost_characters
    encoding, spelling = tokenizer.tokenizer.encode(text, add_special_tokens=False), tokenizer.spelling
    ids, data = encoding.ids, text.encode()
    return {
        "text": text,
        "characters": list(text),
        "bytes": list(data),
        "tokens": [tokenizer.tokenizer.id_to_token(id) for id in ids],
        "readable_tokens": [spelling.readable(id) for id in ids],
        "ids": ids,
        "offsets": encoding.offsets,
        "unknown_characters": lost,
        "compression_ratio": len(text) / len(ids) if ids else None,  # characters per token
        "bytes_per_token": len(data) / len(ids) if ids else None,
    }


def describe(tokenizer: LoadedTokenizer, text: str, as_json: bool, color: bool) -> str:
    facts = tokenization(tokenizer, text)
    if as_json:
        plain = json.dumps(facts, ensure_ascii=False)
        return plain if visible(plain) == plain else json.dumps(facts)
    characters = [character.replace(" ", "▁") for character in text]
    rows = {
        f"Characters ({len(text):,})": _chips(characters, color),
        f"Bytes ({len(facts['bytes']):,})": _chips([character.encode().hex() for character in text], color),
        f"Tokens ({len(facts['ids']):,})": _chips(facts["readable_tokens"], color),
        "Ids": _chips([str(id) for id in facts["ids"]], color),
        "Compression": "none: there are no tokens",
    }
    if facts["ids"]:
        ratios = "{compression_ratio:.2f} characters per token, {bytes_per_token:.2f} bytes per token"
        rows["Compression"] = ratios.format(**facts)
    if facts["unknown_characters"]:
        rows["Unknown"] = f"{facts['unknown_characters']:,} of {len(text):,} characters are lost"
    width = max(map(len, rows))
    return "\n".join(f"{label:<{width}}  {value}".rstrip() for label, value in rows.items())


def _chips(pieces: list[str], color: bool) -> str:
    r"""
    >>> print(_chips(["a", "\x1b[2J"], color=False))
    a \x1b[2J
    """
    pieces = [visible(piece) for piece in pieces]
    if color:
        pieces = [f"\x1b[38;5;16;48;5;{shade}m{piece}\x1b[0m" for piece, shade in zip(pieces, cycle(_BACKGROUNDS))]
    return " ".join(pieces)
