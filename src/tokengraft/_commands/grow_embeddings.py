"""`tokengraft.grow_embeddings`."""

from os import PathLike
from typing import Any

from numpy import ndarray

from tokengraft._model import embeddings


def grow_embeddings(matrix: Any, tokenizer: str | PathLike[str], *, seed: int = 0) -> ndarray:
    """The base model's embedding matrix, with a row for each token that extending it added.

    `tokenizer` is the extended run, or its folder. New rows start as `adapt` starts them, from the rows of the
    token's old pieces.
    """
    folder: Any = getattr(tokenizer, "tokenizer_path", tokenizer)
    return embeddings.grow_embeddings(matrix, folder, seed)
