"""Text encoded once, as flat arrays from which every metric is read."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tokenizers import Encoding, Tokenizer

from tokengraft._support.errors import InputError
from tokengraft._tokenizer.anatomy import LoadedTokenizer
from tokengraft._tokenizer.rows import Rows

_BATCH_CHARACTERS = 1_000_000  # an Encoding takes a hundred times the memory of its text


@dataclass(frozen=True)
class Encoded(Rows):
    lost_characters: int  # characters of the original text that an unknown token covers, or that are dropped


def encode(tokenizer: LoadedTokenizer, lines: Sequence[str], unknown: int | None = None) -> Encoded:
    """Encode without special tokens. Given the `unknown` id, also count the characters that it covers.

    Characters that a tokenizer drops for lack of an unknown token are always counted.
    """
    if not (twin := tokenizer.marking_losses):
        return _encoded(encodings(tokenizer, lines, with_offsets=unknown is not None), unknown)
    rows = (row for batch in _batches(lines) for row in twin[0].encode_batch(batch, add_special_tokens=False))
    marked = _encoded(rows, twin[1])
    if not marked.lost_characters:
        return marked
    plain = _encoded(encodings(tokenizer, lines, with_offsets=False), None)
    return replace(plain, lost_characters=marked.lost_characters)


def _encoded(rows: Iterator[Encoding], unknown: int | None) -> Encoded:
    ids, lengths, lost = array("i"), [], 0
    for encoding in rows:
        row = encoding.ids
        ids.extend(row)
        lengths.append(len(row))
        if unknown is not None and unknown in row:
            lost += int(covered(np.array(encoding.offsets)[np.array(row) == unknown]).sum())
    return Encoded(np.array(ids, np.int32), np.array(lengths, np.int64), lost)


def encodings(tokenizer: LoadedTokenizer, lines: Sequence[str], with_offsets: bool) -> Iterator[Encoding]:
    encoder = tokenizer.tokenizer.encode_batch if with_offsets else tokenizer.tokenizer.encode_batch_fast
    for batch in _batches(lines):
        try:
            yield from encoder(batch, add_special_tokens=False)
        except Exception as error:  # the library raises nothing narrower
            raise InputError(
                f"{tokenizer.name} cannot encode this text: {error}. Mend {tokenizer.path}."
            ) from error


def ids_of(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    try:
        batches = (tokenizer.encode_batch_fast(batch, add_special_tokens=False) for batch in _batches(texts))
        return [encoding.ids for batch in batches for encoding in batch]
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"The tokenizer cannot encode this text: {error}. Mend it, or use another.") from error


def covered(spans: np.ndarray) -> np.ndarray:
    """The characters that each span adds. Spans overlap where a normalizer makes several characters of one.

    >>> covered(np.array([[0, 2], [1, 2], [5, 8]])).tolist()
    [2, 0, 3]
    """
    done = np.maximum.accumulate(np.append(0, spans[:, 1]))
    return (done[1:] - np.maximum(spans[:, 0], done[:-1])).clip(0)


def _batches(lines: Sequence[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line) + 16
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
