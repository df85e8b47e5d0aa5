"""Text encoded once, as flat arrays from which every metric is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from tokenizers import Encoding, models

from tokengraft._errors import InputError
from tokengraft._loading import LoadedTokenizer

_BATCH_CHARACTERS = 1_000_000  # an Encoding takes a hundred times the memory of its text


@dataclass(frozen=True)
class Encoded:
    ids: np.ndarray  # every line's ids, end to end
    lengths: np.ndarray  # tokens in each line
    lost_characters: int  # characters of the original text that an unknown token covers

    def lines(self) -> list[np.ndarray]:
        return np.split(self.ids, np.cumsum(self.lengths))[:-1]


def encode(tokenizer: LoadedTokenizer, lines: Sequence[str], unknown: int | None = None) -> Encoded:
    """Encode without special tokens. Given the `unknown` id, also count the characters that it covers."""
    encoder = tokenizer.tokenizer.encode_batch_fast if unknown is None else tokenizer.tokenizer.encode_batch
    parts, lost = [np.empty(0, np.int32)], 0
    lengths: list[int] = []
    for batch in _batches(lines):
        try:
            encodings = encoder(batch, add_special_tokens=False)
        except Exception as error:  # the library raises nothing narrower
            raise InputError(
                f"{tokenizer.name} cannot encode this text: {error}. Mend {tokenizer.path}."
            ) from error
        rows = [encoding.ids for encoding in encodings]
        parts.append(np.fromiter(chain.from_iterable(rows), np.int32))
        lengths += map(len, rows)
        if unknown is not None:
            pairs = zip(encodings, rows, strict=True)
            lost += sum(_covered(encoding, ids, unknown) for encoding, ids in pairs if unknown in ids)
    return Encoded(np.concatenate(parts), np.array(lengths, np.int64), lost)


def unknown_id(tokenizer: LoadedTokenizer) -> int | None:
    """The id that the model gives to text it cannot spell, or None if it can spell anything."""
    model = tokenizer.tokenizer.model
    if isinstance(model, models.Unigram):
        return tokenizer.spec["model"].get("unk_id")
    fallback = (model.token_to_id(f"<0x{byte:02X}>") is not None for byte in range(256))
    if getattr(model, "byte_fallback", False) and all(fallback):
        return None
    return model.token_to_id(model.unk_token) if model.unk_token else None


def _covered(encoding: Encoding, ids: list[int], unknown: int) -> int:
    """Spans overlap where the normalizer makes several characters out of one, which then counts once."""
    covered = done = 0
    for token, (start, end) in zip(ids, encoding.offsets, strict=True):
        if token == unknown and end > done:
            covered += end - max(start, done)
            done = end
    return covered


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
