"""What a model that writes text depends on: exact round trips, and how numbers and indentation are split."""

import re
from itertools import takewhile

from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.encoded import encode, ids_of

LONGEST_RUN = 64
_DIGIT = re.compile("[0-9]").search
_CONTEXT = 12  # characters on each side of a difference


def changed_by_round_trip(tokenizer: LoadedTokenizer, texts: list[str]) -> list[tuple[str, str]]:
    """The texts that decode to something else, each with what it becomes."""
    decoded = tokenizer.tokenizer.decode_batch(ids_of(tokenizer.tokenizer, texts), skip_special_tokens=False)
    return [(text, back) for text, back in zip(texts, decoded, strict=True) if text != back]


def around_difference(text: str, other: str) -> tuple[str, str]:
    """
    >>> around_difference("It was the end of the Road, and of the story.", "It was the end of the road")
    (' end of the Road, and of', ' end of the road')
    """
    at = sum(takewhile(bool, map(str.__eq__, text, other)))
    shown = slice(max(at - _CONTEXT, 0), at + _CONTEXT)
    return text[shown], other[shown]


def numbers_and_indents(tokenizer: LoadedTokenizer) -> dict[str, int]:
    """The figures that the manual's page on metrics defines, by their headings."""
    spelling = tokenizer.spelling
    numeric = {
        tokenizer.ids[token]: token for token in filter(_DIGIT, tokenizer.ids) if token not in tokenizer.added
    }
    digits = {id: sum(map(spelling.utf8(id, token).count, b"0123456789")) for id, token in numeric.items()}
    numbers = encode(tokenizer, [f"a {number}" for number in range(1000)]).lines()
    whole = sum(any(digits.get(id) == len(str(n)) for id in ids.tolist()) for n, ids in enumerate(numbers))

    def longest_run(blank: str) -> int:
        """Each run ends a text, where no word can take its last space."""
        runs = [blank * length for length in range(1, LONGEST_RUN + 1)]
        rows = encode(tokenizer, [f"a{run}" for run in runs]).lines()
        lasts = (spelling.utf8(ids[-1], spelling.tokens[ids[-1]]) if len(ids) else b"" for ids in rows)
        return sum(takewhile(bool, (last == run.encode() for run, last in zip(runs, lasts, strict=True))))

    return {
        "Most digits in a token": max(digits.values(), default=0),
        "Numbers below 1,000 kept whole": whole,
        "Spaces in one token": longest_run(" "),
        "Tabs in one token": longest_run("\t"),
    }
