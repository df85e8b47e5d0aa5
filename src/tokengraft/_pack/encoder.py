"""Documents to one array of ids."""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import numpy as np
import xxhash
from tokenizers import Tokenizer

from tokengraft._pack.chats import ChatFormat, chat_format
from tokengraft._pack.chunks import MAX_CHUNK, split_document
from tokengraft._pack.prepared import Prepared
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._support.files import sha256_file
from tokengraft._support.kernels import lean_kernel
from tokengraft._text.texts import Texts
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.by_word import occurrences
from tokengraft._tokenizer.chat import rendered_chat
from tokengraft._tokenizer.encoded import ids_of
from tokengraft._tokenizer.rows import Rows

_BATCH_DOCUMENTS = 1024
_BATCH_CHUNKS = 16
# To check against the library: so many documents of each task, or one for so many bytes, and so much of each.
_SAMPLES, _BYTES_PER_SAMPLE, _SAMPLE_BYTES = 16, 2**18, 1000
_END_OF_TEXT = ("<|endoftext|>", "<|end_of_text|>", "<eos>", "</s>", "<｜end▁of▁sentence｜>")
# For each role: the role that stands in for it, its name and place in a message, and the parameter that adds it.
_FRAMING = {"bos": ("cls", "start", "before", "prepend_bos"), "eos": ("sep", "end", "after", "append_eos")}

_Frame = tuple[int | None, int | None]  # the ids before and after each document


class Disagreement(Exception):
    """Encoding by word gave other ids than the library did."""


@dataclass(frozen=True)
class Encoded:
    ids: np.ndarray
    counts: Counter[str]
    lengths: np.ndarray  # int32: the tokens of each document, with its start and end tokens
    hashes: np.ndarray  # of each document's ids
    learned: np.ndarray | None  # for chats, whether each token is a label


@dataclass(frozen=True)
class Encoder:
    prepared: Prepared
    checksum: str  # of the files that it was made from
    start_id: int | None
    end_id: int | None
    unknown_id: int | None
    lost_id: int | None  # stands for text that the tokenizer would drop
    plain: tuple[str, ...]  # special tokens that are spelled out where the text holds them
    markers: tuple[str, ...]  # special tokens that the text may use
    dtype: str
    facts: dict[str, Any]  # for the manifest
    chat: ChatFormat | None
    by_word: bool = False

    def __call__(self, texts: Texts) -> Encoded:
        counts = Counter(bytes=len(texts.data))
        rows = self._by_word(texts, counts) or self._by_library(texts, counts)
        counts["long_documents"] = sum(len(x) > MAX_CHUNK for x in texts.where(texts.sizes() > MAX_CHUNK).texts())
        counts["special_strings"] = int(occurrences(self.plain, texts).sum())
        counts["markers"] = int(occurrences(self.markers, texts).sum())
        return self._finished(texts, rows, (self.start_id, self.end_id), counts, None)

    def chats(self, texts: Texts) -> Encoded:
        """Encode conversations that are stored as JSON. Their template writes any start and end tokens."""
        assert self.chat
        counts = Counter[str]()
        rows, learned = self.prepared.chats(self.chat)(texts.texts(), counts)
        return self._finished(texts, rows, (None, None), counts, learned)

    def _finished(
        self, texts: Texts, rows: Rows, frame: _Frame, counts: Counter[str], learned: np.ndarray | None
    ) -> Encoded:
        lengths = rows.lengths + (2 - frame.count(None))
        ids = np.empty(lengths.sum(), self.dtype)
        _frame(rows.ids, rows.lengths, *(-1 if id is None else id for id in frame), ids)
        if self.lost_id is not None and self.lost_id in ids:
            raise self._lost(self.prepared.tokenizer, "".join(texts.texts()))
        counts.update(documents=len(texts), chunks=len(texts), tokens=len(ids))
        counts["labels"] = len(ids) if learned is None else int(learned.sum())
        counts["unknown_tokens"] = 0 if self.unknown_id is None else int(np.count_nonzero(ids == self.unknown_id))
        documents = Texts(ids.view(np.uint8), np.append(0, lengths.cumsum()) * ids.itemsize).documents()
        # A loop in Python, unlike `map`, lets the other threads have the interpreter lock meanwhile.
        hashes = np.array([xxhash.xxh3_64_intdigest(document) for document in documents], np.uint64).byteswap()
        return Encoded(ids, counts, lengths.astype("<i4"), hashes, learned)

    def _by_word(self, texts: Texts, counts: Counter[str]) -> Rows | None:
        encoder = self.prepared.words() if self.by_word else None
        if encoder is None:
            return None
        rows, declined = encoder(texts)
        places, count = np.flatnonzero(~declined), max(_SAMPLES, len(texts.data) // _BYTES_PER_SAMPLE)
        places, ends = places[:: len(places) // count + 1], rows.lengths.cumsum()
        samples = [bytes(texts.data[texts.offsets[at] : texts.offsets[at + 1]][:_SAMPLE_BYTES]) for at in places]
        starts = [sample.decode(errors="ignore") for sample in samples]
        again, unsure = encoder(Texts.from_texts(starts))
        sizes, wanted = texts.sizes()[places], ids_of(self.prepared.tokenizer, starts)
        for at, size, ours, skip, ids in zip(places, sizes, again.lines(), unsure, wanted, strict=True):
            found = rows.ids[ends[at] - rows.lengths[at] : ends[at]] if size <= _SAMPLE_BYTES else ours
            if not skip and found.tolist() != ids:
                raise Disagreement
        return rows.replaced(declined, self._by_library(texts.where(declined), counts)) if declined.any() else rows

    def _by_library(self, documents: Texts, counts: Counter[str]) -> Rows:
        tokenizer, parts = self.prepared.tokenizer, []
        for start in range(0, len(documents), _BATCH_DOCUMENTS):
            texts = documents.part(start, min(start + _BATCH_DOCUMENTS, len(documents))).texts()
            short = iter(ids_of(tokenizer, [text for text in texts if len(text) <= MAX_CHUNK]))
            rows = [
                np.array(next(short), np.int32) if len(text) <= MAX_CHUNK else _chunked(tokenizer, text, counts)
                for text in texts
            ]
            parts.append(Rows(np.concatenate(rows), np.array(list(map(len, rows)), np.int64)))
        return Rows.joined([Rows.of([]), *parts])

    def _lost(self, tokenizer: Tokenizer, text: str) -> InputError:
        characters = sorted(set(text))
        encoded = zip(characters, ids_of(tokenizer, characters), strict=True)
        lost = "".join(character for character, ids in encoded if self.lost_id in ids)
        return InputError(
            f"{self.facts['tokenizer']} has no unknown token, so it would silently drop what it cannot spell in "
            f"this text, such as {lost[:12]!r}. Remove those characters, or extend the tokenizer on this text."
        )


@lean_kernel
def _frame(ids: np.ndarray, lengths: np.ndarray, start_id: int, end_id: int, framed: np.ndarray) -> None:
    """Copy each document between the two ids, where they are not negative."""
    read = written = 0
    for length in lengths:
        if start_id >= 0:
            framed[written], written = start_id, written + 1
        for at in range(np.uint64(length)):
            framed[np.uint64(written) + at] = ids[np.uint64(read) + at]
        read, written = read + length, written + length
        if end_id >= 0:
            framed[written], written = end_id, written + 1


def _chunked(tokenizer: Tokenizer, text: str, counts: Counter[str]) -> np.ndarray:
    parts, pending = [], split_document(tokenizer, text)
    while chunks := list(islice(pending, _BATCH_CHUNKS)):
        for chunk, ids in zip(chunks, ids_of(tokenizer, [chunk.text for chunk in chunks]), strict=True):
            if ids[: len(chunk.lead)] != chunk.lead:  # text far past a cut has moved it
                counts["oversized_chunks"] += 1
                return np.array(ids_of(tokenizer, [text])[0], np.int32)
            counts["oversized_chunks"] += len(chunk.text) > MAX_CHUNK
            parts.append(np.fromiter(ids, np.int32, len(ids))[len(chunk.lead) :])
    counts["chunks"] += len(parts) - 1
    return np.concatenate(parts)


def build_encoder(loaded: LoadedTokenizer, params: Params) -> Encoder:
    tokenizer, lost_id = loaded.marking_losses or (loaded.tokenizer, None)
    spec = json.loads(tokenizer.to_str()) | {"post_processor": None}
    added = {token["content"]: token for token in spec["added_tokens"]}
    for marker in params.special_tokens:
        if marker not in added:
            raise InputError(
                f"special_tokens lists {marker!r}, which {loaded.name} does not have as an added token. "
                "Packing adds no tokens: remove it from the list, or train a tokenizer that has it."
            )
        added[marker]["special"] = False
    plain = tuple(content for content, token in added.items() if token["special"])
    model = tokenizer.model
    if spec["model"].get("dropout"):
        spec["model"]["dropout"] = model = None
    if loaded.family == "unigram":
        _hide_pieces(spec, plain)
        model = None
    end_token = _framing_token(loaded, params, "eos") if params.append_eos else None
    end_id = None if end_token is None else loaded.tokenizer.token_to_id(end_token)
    start_token = _framing_token(loaded, params, "bos") if params.prepend_bos else None
    start_id = None if start_token is None else loaded.tokenizer.token_to_id(start_token)
    vocab_size = max(loaded.ids.values(), default=0) + 1
    return Encoder(
        prepared=Prepared(spec, model),
        checksum=loaded.opened.checksum,
        start_id=start_id,
        end_id=end_id,
        unknown_id=loaded.unknown_id,
        lost_id=lost_id,
        plain=plain,
        markers=tuple(params.special_tokens),
        dtype="<u2" if max(vocab_size - 1, lost_id or 0) < 2**16 else "<i4",
        facts={
            "tokenizer": loaded.name,
            "tokenizer_sha256": sha256_file(loaded.path),
            "vocab_size": vocab_size,
            "start_token": start_token,
            "start_id": start_id,
            "end_token": end_token,
            "end_id": end_id,
            "special_tokens": params.special_tokens,
            "tokenizer_repository": loaded.repository,
            "ends_turns": not params.eos_token and _ends_turns(loaded, end_token),
        },
        chat=chat_format(loaded, params),
    )


def _ends_turns(loaded: LoadedTokenizer, token: str | None) -> bool:
    """An instruct tokenizer's end token often closes a turn. Its base model ended documents with another."""
    return token is not None and token not in _END_OF_TEXT and token in (rendered_chat(loaded.settings) or "")


def _framing_token(loaded: LoadedTokenizer, params: Params, role: Literal["bos", "eos"]) -> str:
    stand_in, kind, place, switch = _FRAMING[role]
    token = getattr(params, f"{role}_token") or loaded.special_token(role) or loaded.special_token(stand_in)
    if role == "eos" and not params.eos_token and _ends_turns(loaded, token):
        token = next((other for other in _END_OF_TEXT if other in loaded.added), token)
    if token is None or loaded.tokenizer.token_to_id(token) is None:
        raise InputError(
            f"{loaded.name} has no {f'{kind} token' if token is None else f'token {token!r}'} to put {place} each "
            f"document. Name one of its tokens with --set {role}_token=TOKEN, or use --set {switch}=false."
        )
    return token


def _hide_pieces(spec: dict[str, Any], specials: tuple[str, ...]) -> None:
    """Unigram would match `</s>` as an ordinary piece, so give it a name that stored text cannot hold."""
    hidden = {content: f"\0{content}" for content in specials}
    for piece in spec["model"]["vocab"]:
        piece[0] = hidden.get(piece[0], piece[0])
    for token in spec["added_tokens"]:
        token["content"] = hidden.get(token["content"], token["content"])
