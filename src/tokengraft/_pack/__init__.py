"""A corpus and a tokenizer to a language-model dataset: blocks of ids as Parquet, or bare arrays."""

from tokengraft._pack.dataset import pack, write_dataset
from tokengraft._pack.encoder import build_encoder
from tokengraft._pack.report import Report
from tokengraft._pack.stream import TokenStream, tokenize_corpus

__all__ = ["Report", "TokenStream", "build_encoder", "pack", "tokenize_corpus", "write_dataset"]
