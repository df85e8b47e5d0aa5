"""How tokens spell bytes: as printable characters in byte-level BPE (a space is `Ġ`), and else as `<0x20>`."""

import re

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_SHIFTED = {byte: chr(0x100 + place) for place, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}
BYTE_CHARACTERS = [_SHIFTED.get(byte, chr(byte)) for byte in range(256)]
BYTE_OF = {character: byte for byte, character in enumerate(BYTE_CHARACTERS)}
FALLBACK_BYTES = {f"<0x{byte:02X}>": byte for byte in range(256)}
_TO_LATIN_1 = {ord(character): byte for character, byte in BYTE_OF.items()}


def spell_bytes(data: bytes) -> str:
    """
    >>> spell_bytes(" é".encode())
    'ĠÃ©'
    """
    return data.decode("latin-1").translate(_SHIFTED)


def token_bytes(token: str) -> bytes:
    return token.translate(_TO_LATIN_1).encode("latin-1")


def decodes_as_byte(token: str) -> bool:
    """Whether the byte-fallback decoder reads it as a byte, as it does `<0x4a>` in any letter case."""
    return token.upper().replace("X", "x") in FALLBACK_BYTES


def is_whole(data: bytes) -> bool:
    """Whether these bytes are whole UTF-8 characters."""
    return data.decode(errors="ignore").encode() == data


def readable_bytes(data: bytes) -> str:
    r"""
    >>> readable_bytes(b" k\xc3")
    '▁k<0xC3>'
    """
    text = data.decode(errors="surrogateescape").replace(" ", "▁")
    return re.sub("[\udc80-\udcff]", lambda match: f"<0x{ord(match[0]) - 0xDC00:02X}>", text)
