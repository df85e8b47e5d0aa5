"""Sources to stored documents: the one reading path of training, evaluation and packing."""

from tokengraft._corpus.languages import base_language, is_core
from tokengraft._corpus.rows import Shard
from tokengraft._corpus.scripts import dominant_script, script_of
from tokengraft._corpus.store import Corpus, read_following_rows, store_corpus
from tokengraft._corpus.stored import StoredSource
from tokengraft._corpus.texts import read_pairs, read_texts

__all__ = [
    "Corpus",
    "Shard",
    "StoredSource",
    "base_language",
    "dominant_script",
    "is_core",
    "read_following_rows",
    "read_pairs",
    "read_texts",
    "script_of",
    "store_corpus",
]
