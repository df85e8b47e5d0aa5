"""Cutting a long document into chunks whose tokens join up to those of the whole.

Encoding each piece on its own would change the text: a SentencePiece-style tokenizer puts `▁` before it, and
WordPiece takes the rest of a cut word for a new one. So a chunk starts with a *lead*, a repeat of the text just
before the cut, whose tokens are thrown away. The tokenizer itself is asked whether each cut is clean.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from tokenizers import Tokenizer

from tokengraft._tokenizer.encoded import ids_of

MAX_CHUNK = 20_000  # characters, the lead included
_CONTEXT = 256  # characters on each side of a cut at whitespace that decide whether it is clean
_SEPARATORS = ("\n\n", "\r\n\r\n", "\n", " ")
_TRIES = 4  # of each kind of cut


@dataclass(frozen=True, slots=True)
class Chunk:
    text: str
    lead: list[int]  # the ids that `text` starts with and that the chunk before has given already


@dataclass(frozen=True)
class _Cut:
    position: int
    lead_text: str
    lead: list[int]


def split_document(tokenizer: Tokenizer, text: str, limit: int = MAX_CHUNK) -> Iterator[Chunk]:
    """Chunks of at most `limit` characters. Only where no cut is clean is the last one longer."""
    last = _Cut(0, "", [])
    while (end := last.position + limit - len(last.lead_text)) < len(text):
        cut = _at_whitespace(tokenizer, text, end - limit // 2, end)
        cut = cut or _within_run(tokenizer, text, last.position, end, limit // 5)
        if cut is None:
            break
        yield Chunk(last.lead_text + text[last.position : cut.position], last.lead)
        last = cut
    yield Chunk(last.lead_text + text[last.position :], last.lead)


def _at_whitespace(tokenizer: Tokenizer, text: str, low: int, high: int) -> _Cut | None:
    """The last clean cut between paragraphs, or else between lines, or else between words."""
    for separator in _SEPARATORS:
        found = high
        for _ in range(_TRIES):
            found = text.rfind(separator, low, found)
            if found < 0:
                break
            # Some split regexes keep whitespace with the word after it, and some with the mark before it.
            for position in (found, found + len(separator)):
                if cut := _clean_cut(tokenizer, text, max(position - _CONTEXT, 0), position):
                    return cut
    return None


def _within_run(tokenizer: Tokenizer, text: str, start: int, end: int, context: int) -> _Cut | None:
    """A cut in unspaced text: between the tokenizer's own words, or else between two of its tokens."""
    [encoding] = tokenizer.encode_batch([text[start:end]], add_special_tokens=False)
    tokens = [start + offset for offset, _ in encoding.offsets]
    words = [tokens[index] for index, (one, other) in enumerate(pairwise(encoding.word_ids), 1) if one != other]
    for positions in (words, tokens, [end - context, end]):
        for position in reversed(positions[-_TRIES * 2 :]):
            # The lead starts at a boundary too, so that rules like "digits go in threes" stay in step.
            first = positions[max(bisect_right(positions, position - context) - 1, 0)]
            if not context <= position - first <= 2 * context:
                continue
            if cut := _clean_cut(tokenizer, text, first, position):
                return cut
    return _forced_cut(tokenizer, text, end, context)


def _clean_cut(tokenizer: Tokenizer, text: str, first: int, position: int) -> _Cut | None:
    """The cut with `text[first:position]` as its lead, if the text that follows leaves the lead's ids alone."""
    lead_text = text[first:position]
    lead, longer = ids_of(tokenizer, [lead_text, text[first : position + len(lead_text)]])
    return _Cut(position, lead_text, lead) if lead and longer[: len(lead)] == lead else None


def _forced_cut(tokenizer: Tokenizer, text: str, position: int, context: int) -> _Cut | None:
    """A cut through a token, as in one letter repeated without end, if it decodes to the same text.

    A line break as the lead takes the `▁` that the tokenizer would put before the next chunk.
    """
    left, right = text[position - context : position], text[position : position + context]
    lead, before, after, whole = ids_of(tokenizer, ["\n", left, "\n" + right, left + right])
    joined = tokenizer.decode(before + after[len(lead) :], skip_special_tokens=False)
    same = joined == tokenizer.decode(whole, skip_special_tokens=False)
    return _Cut(position, "\n", lead) if same and lead and after[: len(lead)] == lead else None
