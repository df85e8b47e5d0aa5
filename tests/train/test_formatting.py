"""The bytes of tokenizer.json, which no library's version may change."""

import json

from tokengraft._algorithms.folder import _formatted


def test_a_vocabulary_of_every_character_is_written_as_python_writes_it():
    vocab = {chr(point): point for point in range(0x110000) if not 0xD800 <= point < 0xE000}
    written = json.dumps(vocab, ensure_ascii=False, separators=(",\n      ", ": "))
    expected = f'{{\n  "model": {{\n    "vocab": {written}\n  }}\n}}'.encode()
    assert _formatted({"model": {"vocab": vocab}}).splitlines() == expected.splitlines()
