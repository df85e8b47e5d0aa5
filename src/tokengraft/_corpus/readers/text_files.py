"""Files of lines: running text, and lists of words with their counts."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from tokengraft._corpus.readers.columns import parse_count
from tokengraft._corpus.readers.decoding import line_blocks, lines
from tokengraft._corpus.readers.rows import BLOCK_BYTES, Row, Rows, batched, checked_rows
from tokengraft._support.errors import InputError
from tokengraft._text.texts import Texts

_SAMPLE_LINES = 200
_COUNT = r"(?P<count>\d{1,30}(\.\d{1,30})?(e[-+]?\d\d?)?)"
_WORD_COUNT = re.compile(rf"(\d+\t)?(?P<word>\S{{1,100}}?)(?P<gap>[\t ,;]) *{_COUNT}\s*")  # maybe after a rank
_COUNT_WORD = re.compile(rf" *{_COUNT}(?P<gap>[\t ])(?P<word>\S{{1,100}})\s*")


def read_text(path: Path, encoding: str | None, check_kind: bool) -> Iterator[Rows]:
    """A document a line. The work is done a block at a time, with no Python for each line."""
    import pyarrow.compute as pc

    for number, block in enumerate(line_blocks(path, encoding)):
        if check_kind and number == 0:
            refuse_other_formats(path, block[: BLOCK_BYTES // 4].decode(errors="ignore"))
        whole = Texts(np.frombuffer(block, np.uint8), np.array([0, len(block) - 1]))
        yield checked_rows(Texts.from_arrow(pc.split_pattern(whole.to_arrow(), "\n").values))


def read_frequencies(path: Path, encoding: str | None) -> Iterator[Rows]:
    """A word and its count a line, in either order, with a tab, a space, a comma or a semicolon between."""
    return batched(_frequency_rows(path, encoding))


def refuse_word_counts(path: Path | str, sample: Sequence[str]) -> None:
    """Read as text, a table of counts would teach every word once, and the digits of its count with it."""
    sample = [line for line in sample if line.strip()]
    for pattern in (_WORD_COUNT, _COUNT_WORD):
        matches = [match for line in sample if (match := pattern.fullmatch(line))]
        words, counts = {match["word"] for match in matches}, [float(match["count"]) for match in matches]
        enough = 1 if all(match["gap"] == "\t" for match in matches) else 3
        header = len(sample) > 2 and not pattern.fullmatch(sample[0])
        numbered = len(counts) > 2 and set(np.diff(counts)) == {1}
        lettered = any(character.isalpha() for word in words for character in word)
        if len(words) >= max(enough, 0.9 * (len(sample) - header)) and lettered and not numbered:
            raise InputError(
                f"{path} looks like a list of words and their counts ({matches[0][0][:60]!r}). To read it as one, "
                "give it the suffix .freq. If it is running text, list it under `sources` with `format: text`."
            )


def refuse_other_formats(path: Path | str, head: str) -> None:
    sample = [line for line in head.split("\n", _SAMPLE_LINES)[:-1] if line.strip()]
    refuse_word_counts(path, sample)
    if (sample and all(map(_is_json_object, sample[:5]))) or re.match(r'\s*\[\s*\{\s*"[^"\n]*"\s*:', head):
        raise InputError(
            f"{path} looks like JSON, whose keys would be learned as words. Give it the suffix .jsonl. "
            "To learn from the JSON itself, list it under `sources` with `format: text`."
        )


def _is_json_object(line: str) -> bool:
    try:
        return line.lstrip().startswith('{"') and isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def _frequency_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    numbered = ((number, line) for number, line in enumerate(lines(path, encoding), 1) if line.strip())
    head = list(islice(numbered, _SAMPLE_LINES))
    gap, count_first = _layout([line for _, line in head])
    for number, line in chain(head, numbered):
        word, count = _split(line, gap, count_first)
        if number == head[0][0] and gap in line and count.strip('" ').replace("_", "").isalpha():
            continue  # a header
        if gap not in line.strip(" "):
            raise InputError(f"{path}, line {number}: expected a word and its count, but got {line[:60]!r}.")
        if gap == "\t" and gap in word:
            raise InputError(
                f"{path}, line {number}: expected a word and its count, but there are more columns. "
                "Keep those two, or make it a .tsv file whose header names `word` and `count`."
            )
        yield word, parse_count(count, f"{path}, line {number}")


def _layout(sample: list[str]) -> tuple[str, bool]:
    """The separator, and whether the count comes first: the reading that makes most counts numbers."""
    layouts = [(gap, count_first) for gap in "\t ,;" for count_first in (False, True)]
    if any("\t" in line for line in sample):
        layouts = layouts[:2]
    return max(layouts, key=lambda layout: sum(_split(line, *layout)[1].strip().isdigit() for line in sample))


def _split(line: str, gap: str, count_first: bool) -> tuple[str, str]:
    if count_first:
        count, _, word = line.lstrip(" ").partition(gap)
    else:
        word, _, count = line.rstrip().rpartition(gap)
    if gap in ",;" and len(word) > 2 and word[0] == word[-1] == '"':
        word = word[1:-1].replace('""', '"')
    return word.strip(" "), count
