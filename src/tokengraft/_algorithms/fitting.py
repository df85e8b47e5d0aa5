"""Fitting the extension of a base to its text: which letters it gains, and which languages it leaves alone."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tokengraft._algorithms.algorithm import Algorithm
from tokengraft._algorithms.blueprint import Blueprint
from tokengraft._algorithms.protection import Protection, is_written_in
from tokengraft._learn.alphabet import main_scripts, parse_characters
from tokengraft._support.errors import InputError
from tokengraft._support.progress import say_once
from tokengraft._text.languages import base_language, is_core
from tokengraft._text.scripts import SHARED_SCRIPTS, script_of, usual_scripts
from tokengraft._text.words import Words
from tokengraft._tokenizer.vocabulary import Vocabulary

_COVERAGE = 0.995  # of each language's characters must have a token, where the base has no bytes to spell them
_STRAY_SHARE = 1e-5  # a character of another script that is rarer than this gets no token


def fitted(
    blueprint: Blueprint,
    taken: Vocabulary,
    texts: Callable[[], Iterable[tuple[str, Words]]],
    served: Mapping[str, Sequence[str]],
) -> Algorithm:
    """The base's algorithm for these `texts`. `taken` are the tokens that it has whatever the text.

    `served` are the languages that it may have to protect, each with some lines of it.
    """
    algorithm, base, params = blueprint.algorithm, blueprint.base, blueprint.algorithm.params
    assert base
    shares, scripts, learned = {}, set[str](), set[str]()
    for language, words in texts():
        totals, _ = words.character_counts()
        points = np.flatnonzero(totals)
        shares[language] = dict(zip(map(chr, points), totals[points] / totals.sum(), strict=True))
        scripts |= main_scripts(totals)
        learned.add(base_language(language))
        if not usual_scripts(language):  # its name tells no language
            learned.update(code for code in served if is_written_in(code, words))
    if params.keep_core_segmentation or params.keep_languages:
        protected = {
            code: lines
            for code, lines in served.items()
            if is_core(code, params) or base_language(code) not in learned
        }
        protection = Protection(base, params, protected, scripts, lambda: (words for _, words in texts()))
        algorithm = replace(algorithm, permits=protection)
    if params.limit_alphabet or base.byte_level:
        return algorithm
    return replace(algorithm, letters=_letters(blueprint, algorithm, taken, shares, scripts))


def _letters(
    blueprint: Blueprint,
    algorithm: Algorithm,
    taken: Vocabulary,
    shares: dict[str, dict[str, float]],
    scripts: set[str],
) -> frozenset[str]:
    """The most frequent characters that fit. They come before any word, as text is lost without them."""
    params, own = algorithm.params, {*scripts, *SHARED_SCRIPTS}
    assert blueprint.base and params.new_tokens
    weights = Counter[str]()
    for share in shares.values():
        weights.update(share)
    wanted = [x for x, weight in weights.most_common() if script_of(x) in own or weight >= _STRAY_SHARE]
    ranked = list(dict.fromkeys([*sorted(parse_characters(params.base_alphabet)), *wanted]))
    costs = np.array([sum(token not in taken for token in forms) for forms in algorithm.letter_tokens(ranked)])
    sizes = costs.cumsum() + len(taken) - len(blueprint.given)  # the `new_tokens` that hold each letter
    if blueprint.base.spells_anything:  # its bytes lose nothing, so half of the room is left to words
        fits = sizes <= params.new_tokens // 2
    else:
        fits = sizes <= params.new_tokens
        smallest = max(_smallest(share, ranked, costs, sizes) for share in shares.values())
        if smallest > params.new_tokens:
            raise InputError(
                f"new_tokens is {params.new_tokens:,}, which would drop letters and lose their text. The smallest "
                f"new_tokens that spells {_COVERAGE:.1%} of the text is {smallest:,}, and {sizes[-1]:,} hold its "
                "whole alphabet. Only tokens beyond those join letters into words."
            )
        if not fits.all():
            say_once(
                f"The alphabet takes all of new_tokens, and its {np.count_nonzero(costs[~fits]):,} rarest letters "
                f"stay unknown. Set new_tokens above {sizes[-1]:,} to hold them all, and words too."
            )
    return frozenset(letter for letter, kept in zip(ranked, fits | (costs == 0), strict=True) if kept)


def _smallest(share: dict[str, float], ranked: list[str], costs: np.ndarray, sizes: np.ndarray) -> int:
    """The size at which the letters that are still missing make up little enough of one language's text."""
    missing = np.array([share.get(letter, 0) for letter in ranked]) * (costs > 0)
    left = missing.sum() - missing.cumsum()
    return int(sizes[np.argmax(left <= 1 - _COVERAGE)])
