"""Giving a pretrained model's embedding matrix a row for each new token."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from tokengraft._algorithms.folder import PIECES_FILE
from tokengraft._model.rows import fresh_rows
from tokengraft._support.errors import InputError
from tokengraft._support.files import read_manifest
from tokengraft._tokenizer import load_tokenizer

_MOST_PADDING = 1024  # some models pad their matrix past the vocabulary, with rows that belong to no token


def grow_embeddings(matrix: Any, tokenizer: str | Path, seed: int) -> np.ndarray:
    extended = load_tokenizer(tokenizer)
    path = extended.path.with_name(PIECES_FILE)
    if not path.is_file():
        raise InputError(f"{path.parent} has no {PIECES_FILE}: it was not made by extending a base_tokenizer.")
    record, matrix = read_manifest(path), np.asarray(matrix)
    size, tokens = record["base_size"], record["tokens"]
    most = size + max(_MOST_PADDING, len(tokens))
    if (
        matrix.ndim != 2
        or not record.get("fewest_rows", size) <= len(matrix) <= most
        or matrix.dtype.kind in "iub"
    ):
        raise InputError(
            f"Expected a matrix of floats with a row for each of the base's {size:,} tokens "
            f"(or up to {most:,} if it is padded), but got {matrix.dtype} of shape {matrix.shape}."
        )
    if rowless := range(len(matrix), size):
        warnings.warn(
            f"The matrix has no rows for the base's last {len(rowless):,} added tokens. They get new ones.",
            stacklevel=3,
        )
        tokens, size = [{"id": id, "pieces": []} for id in rowless] + tokens, len(matrix)
    if spare := min(len(matrix) - size, len(tokens)):
        warnings.warn(
            f"The matrix has more rows than the base's {size:,} tokens. They are taken to be padding, and new "
            f"tokens get {spare:,} of them. If it was grown already, keep it as it is.",
            stacklevel=3,
        )
    fresh = fresh_rows(extended, [token["pieces"] for token in tokens], matrix.__getitem__, size, seed=seed)
    grown = np.concatenate([matrix[:size], np.empty(fresh.shape, matrix.dtype), matrix[size + len(tokens) :]])
    grown[[token["id"] for token in tokens]] = fresh
    return grown
