"""How often a text emits each token, from its word counts alone."""

from functools import partial

import numpy as np
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel

from tokengraft._support.parallel import ordered_map
from tokengraft._support.progress import bar
from tokengraft._text.word_table import add_counts
from tokengraft._text.words import Words
from tokengraft._tokenizer.anatomy import LoadedTokenizer
from tokengraft._tokenizer.by_word import encode_all, word_encoder

_WORDS_PER_BATCH = 2**16


def token_uses(tokenizer: LoadedTokenizer, texts: list[Words]) -> tuple[np.ndarray, np.ndarray]:
    """The uses by text and id, and by id those of them that start a word.

    The words are already normalised and split, so only the model sees them, each once.
    """
    bare = Tokenizer(tokenizer.tokenizer.model)
    if tokenizer.byte_level:
        bare.pre_tokenizer = ByteLevel(add_prefix_space=False, use_regex=False)
    elif tokenizer.family == "wordpiece" and tokenizer.pre_tokenizers:  # ours also cuts at unknown characters
        bare.pre_tokenizer = tokenizer.tokenizer.pre_tokenizer
    uses, total = np.zeros((len(texts), max(tokenizer.ids.values()) + 1), np.int64), sum(map(len, texts))
    starts = np.zeros(uses.shape[1], np.int64)
    encoder = word_encoder(bare, tokenizer.model) if total >= _WORDS_PER_BATCH else None
    batches = [
        (row, words.part(at, min(at + _WORDS_PER_BATCH, len(words))))
        for row, words in zip(uses, texts, strict=True)
        for at in range(0, len(words), _WORDS_PER_BATCH)
    ]
    encoded = ordered_map(partial(encode_all, bare, encoder), (batch for _, batch in batches), workers=2)
    with bar("Counting each token's uses", total, "word") as progress:
        for (text_uses, batch), rows in zip(batches, encoded, strict=True):
            add_counts(text_uses, rows.ids, rows.lengths, batch.counts)
            spelled = rows.lengths > 0
            np.add.at(starts, rows.ids[(rows.lengths.cumsum() - rows.lengths)[spelled]], batch.counts[spelled])
            progress.update(len(batch))
    return uses, starts
