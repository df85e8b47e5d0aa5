"""Giving a pretrained model's embedding matrix a row for each new token."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers.models import WordPiece

from tokengraft._errors import InputError
from tokengraft._files import FORMAT_VERSION, read_manifest
from tokengraft._loading import LoadedTokenizer, load_tokenizer

PIECES_FILE = "new_token_pieces.json"
_MOST_PADDING = 1024  # some models pad their matrix past the vocabulary, with rows that belong to no token
_NOISE = 0.1  # as a share of each column's standard deviation


def old_pieces(base: LoadedTokenizer, new_tokens: Sequence[str]) -> dict[str, Any]:
    """The ids that the base splits each new token into. The list is empty where the base cannot spell it."""
    model, settings = base.tokenizer.model, base.spec["model"]
    ids, size = base.tokenizer.get_vocab(), base.tokenizer.get_vocab_size()
    unknown, prefix = ids.get(settings["unk_token"]), settings["continuing_subword_prefix"]
    if prefix:  # a model that reads the start of its input as the inside of a word
        inner = {token[len(prefix) :]: index for token, index in ids.items() if token.startswith(prefix)}
        inside = WordPiece({"": size} | inner, unk_token="", continuing_subword_prefix="")

    def pieces(token: str) -> list[int]:
        continues = prefix and token.startswith(prefix)
        found = inside.tokenize(token[len(prefix) :]) if continues else model.tokenize(token)
        return [] if any(piece.id == unknown or not piece.value for piece in found) else [p.id for p in found]

    rows = [
        {"id": size + place, "token": token, "pieces": pieces(token)} for place, token in enumerate(new_tokens)
    ]
    return {"format_version": FORMAT_VERSION, "base_size": size, "tokens": rows}


def grow_embeddings(matrix: Any, tokenizer: str | Path, seed: int) -> np.ndarray:
    path = load_tokenizer(tokenizer).path.with_name(PIECES_FILE)
    if not path.is_file():
        raise InputError(f"{path.parent} has no {PIECES_FILE}: it was not made by extending a base_tokenizer.")
    record, matrix = read_manifest(path), np.asarray(matrix)
    size, tokens = record["base_size"], record["tokens"]
    most = size + max(_MOST_PADDING, len(tokens))
    if matrix.ndim != 2 or not size <= len(matrix) <= most or matrix.dtype.kind in "iub":
        raise InputError(
            f"Expected a matrix of floats with a row for each of the base's {size:,} tokens "
            f"(or up to {most:,} if it is padded), but got {matrix.dtype} of shape {matrix.shape}."
        )
    if spare := min(len(matrix) - size, len(tokens)):
        warnings.warn(
            f"The matrix has more rows than the base's {size:,} tokens. They are taken to be padding, and new "
            f"tokens get {spare:,} of them. If it was grown already, keep it as it is.",
            stacklevel=3,
        )
    old, random = matrix[:size], np.random.default_rng(seed)
    mean, spread = old.mean(axis=0, dtype=np.float64), old.std(axis=0, dtype=np.float64)
    grown = np.concatenate([old, np.empty((len(tokens), old.shape[1]), old.dtype), matrix[size + len(tokens) :]])
    for token in tokens:
        if token["pieces"]:
            grown[token["id"]] = old[token["pieces"]].mean(axis=0, dtype=np.float64)
        else:
            grown[token["id"]] = random.normal(mean, _NOISE * spread)
    return grown
