"""Which kinds of tokenizer each format can hold."""

from tokengraft._errors import InputError

NAMES = {
    "wordpiece": "WordPiece",
    "bpe": "character BPE",
    "byte_bpe": "byte-level BPE",
    "unigram": "Unigram",
}
# For each format: the algorithms that it holds, and why it holds no others.
FORMATS = {
    "sentencepiece": (("bpe", "unigram"), "it works on characters, with no split regex and no ## prefix"),
    "gguf": (("bpe", "byte_bpe"), "llama.cpp would normalise the text its own way, and give other ids"),
    "tiktoken": (("byte_bpe",), "it holds only ranked byte strings"),
    "vocab": (("wordpiece", "bpe", "byte_bpe"), "its files have no place for scores"),
}


def check_name(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"There is no export format {format!r}. Choose from {', '.join(FORMATS)}.")


def check_format(algorithm: str, format: str) -> None:
    """Refuse a format that no tokenizer of this algorithm fits."""
    check_name(format)
    algorithms, reason = FORMATS[format]
    if algorithm not in algorithms:
        others = " or ".join(name for name, (held, _) in FORMATS.items() if algorithm in held)
        raise InputError(
            f"The {format} format cannot hold a {NAMES[algorithm]} tokenizer: {reason}. Use {others}."
        )
