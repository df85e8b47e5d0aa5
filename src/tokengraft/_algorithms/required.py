"""From the entries of `required_tokens` to the words that an algorithm must make single tokens of."""

from collections.abc import Sequence

from tokengraft._support.wording import named
from tokengraft._text.profiles import WORD_START, TextProfile
from tokengraft._text.splitting import library_words
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.encoded import ids_of


def required_words(entries: Sequence[str], profile: TextProfile) -> tuple[tuple[str, ...], dict[str, list[str]]]:
    """The words, and each entry that the profile does not leave as one word, with what it makes of it.

    >>> from tokengraft._text.profiles import GPT2_REGEX, byte_level_with, profile_of
    >>> required_words(["mRNA", "a-b", "\\t\\t"], profile_of(None, byte_level_with(GPT2_REGEX)))
    (('mRNA', ' mRNA', '\\t\\t'), {'a-b': ['a', '-', 'b']})
    """
    if not entries:
        return (), {}
    words_of, words, cut = library_words(profile), [], {}
    for entry in entries:
        if entry.isspace():
            forms = [words_of(entry)]
        else:
            entry = entry.strip()
            forms = [_without_blanks(words_of(entry)), _without_blanks(words_of(f"a {entry}"))[1:]]
        if broken := [form for form in forms if len(form) != 1]:
            cut[entry] = broken[0]
        else:
            words += [form[0] for form in forms]
    return tuple(dict.fromkeys(words)), cut


def required_notes(entries: Sequence[str], profile: TextProfile, made: LoadedTokenizer) -> list[str]:
    """Which entries the finished tokenizer does not give as one token, and what to do about it."""
    cut, notes = required_words(entries, profile)[1], []
    stripped = (entry.strip() or entry for entry in entries)
    whole = [text for text in stripped if text not in cut]
    split = [text for text, ids in zip(whole, ids_of(made.tokenizer, whole), strict=True) if len(ids) != 1]
    if cut:
        shown = named((f"{entry!r} (into {' | '.join(words) or 'nothing'})" for entry, words in cut.items()), 10)
        regex = ", keep it whole with split_regex" if profile.byte_level else ""
        notes.append(
            f"The pre-tokenizer cuts {len(cut):,} of required_tokens, and no token can span a cut: {shown}. "
            f"For each, list its pieces instead{regex}, or put it in special_tokens, which match anywhere."
        )
    if split:
        notes.append(
            f"These required_tokens are still split, as a dropped token or a core's score is in the way: "
            f"{named(map(repr, split), 10)}. Only special_tokens can force them."
        )
    return notes


def _without_blanks(words: list[str]) -> list[str]:
    """Some splits leave the space before a number as a word of its own."""
    return [word for word in words if word.strip(f" {WORD_START}")]
