"""Cutting a pretrained tokenizer down to what some languages need. The tokens that stay keep their order."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from tokengraft._algorithms.algorithm import Algorithm, Spec
from tokengraft._learn.alphabet import common_characters, covered_scripts
from tokengraft._learn.pool import Pool
from tokengraft._learn.pruning import Damage, removal_order
from tokengraft._support.progress import bar
from tokengraft._text.scripts import script_of, usual_scripts
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.chat import rendered_chat
from tokengraft._tokenizer.encoded import ids_of
from tokengraft._tokenizer.token_uses import token_uses

# Sentinels and task or language tags, which some bases hold as ordinary pieces. Spare ones may go.
_MARKER = re.compile(r" ?(<(?!unused)[^<>\s]{2,}>|\[[A-Z_/]{3,}\]|__[a-z]{2,3}(_[A-Za-z]+)?__)")
_IN_ANY_TEXT = {"Common", "Inherited", "Latin"}  # emoji, signs, accents, and the letters of names


def order_of_removal(
    base: LoadedTokenizer,
    algorithm: Algorithm,
    pool: Pool,
    scripts: set[str],
    needed: set[str],
    damage: Damage | None,
) -> list[str]:
    """All the tokens that may go. Any size is a prefix of this order.

    The letters of the `scripts` stay, as do the `needed` tokens. Without `damage`, a loss counts in tokens.
    """
    [everywhere], at_starts = token_uses(base, [replace(pool.words, counts=pool.weights())])
    uses = dict(zip(base.tokens, everywhere.tolist(), strict=True))
    with bar("Ranking the base's tokens", len(base.tokens), "token") as progress:
        served = {*scripts, "Common", "Inherited"}
        texts = {
            token: base.spelling.utf8(index, token).decode(errors="ignore")
            for index, token in enumerate(base.tokens)
        }
        # Of tokens that the text never uses, those in other scripts go first, and then the base's rarest.
        tokens = [token for token in base.tokens if token in base.ids]
        tokens.sort(key=lambda token: not served.issuperset(map(script_of, texts[token])))
        gaps = [token for token in base.tokens if token not in base.ids]
        fixed, builds = _fixed(base, algorithm, texts, scripts) | needed, algorithm.builds_on_pieces
        # Splitting the first token of a word moves a model's output most, so it counts as one more token.
        penalties = {} if damage else dict(zip(base.tokens, at_starts.tolist(), strict=True))
        order = removal_order(tokens, uses, penalties, fixed, algorithm.pieces, builds, damage, progress.update)
    return gaps + order


def scripts_of(pool: Pool) -> set[str]:
    return covered_scripts(pool).union(*map(usual_scripts, pool.shares)) - {"Common", "Unknown"}


def _fixed(base: LoadedTokenizer, algorithm: Algorithm, texts: dict[str, str], scripts: set[str]) -> set[str]:
    """Special tokens, bytes, the served scripts' letters, everyday punctuation, and the chat template's tokens."""
    common = common_characters(()) | {" "}

    def is_letter(token: str) -> bool:
        text = texts[token]
        return len(text) == 1 and (text in common or script_of(text) in scripts or script_of(text) == "Inherited")

    entries = [form for entry in algorithm.params.required_tokens for form in (entry, f" {entry}")]
    emitted = ids_of(base.tokenizer, [rendered_chat(base.settings) or "", *entries])
    ids = {*base.roles.values(), *base.frame[0], *base.frame[1], *(index for row in emitted for index in row)}
    fixed = {*base.added, *(base.tokens[index] for index in ids), *filter(base.spelling.is_byte, base.tokens)}
    fixed.update(token for token, text in texts.items() if _MARKER.fullmatch(text))
    if algorithm.params.keep_symbols and not (base.spells_anything or base.byte_level):
        fixed.update(_symbols(texts))
    return fixed if base.byte_level else fixed.union(filter(is_letter, base.tokens))


def _symbols(texts: dict[str, str]) -> list[str]:
    """The tokens without which a character that any language's text may hold would become unknown."""
    alone, found = {text for text in texts.values() if len(text) == 1}, []
    for token, text in texts.items():
        letter = text.strip()
        needed = text in alone or letter not in alone  # a base may know a character only after a space
        if len(letter) == 1 and needed and script_of(letter) in _IN_ANY_TEXT:
            found.append(token)
    return found


def trimmed_spec(base: LoadedTokenizer, kept: Collection[str]) -> Spec:
    """The base's tokenizer.json with only these tokens, and every id in it renumbered."""
    ids = {token: index for index, token in enumerate(token for token in base.tokens if token in kept)}
    model = dict(base.model)
    if base.family == "unigram":
        scores = dict(model["vocab"])
        model["vocab"] = [[token, scores.get(token, 0.0)] for token in ids]
        model["unk_id"] = None if model["unk_id"] is None else ids[base.tokens[model["unk_id"]]]
    else:
        model["vocab"] = ids
    if "merges" in model:
        model["merges"] = [pair for pair in base.merges if all(x in ids for x in (*pair, "".join(pair)))]
    moved = {base.ids[token]: index for token, index in ids.items() if token in base.ids}
    settings = {key: _renumbered(base.spec[key], moved) for key in ("added_tokens", "post_processor", "padding")}
    return base.spec | settings | {"model": model}


def trimmed_config(base: LoadedTokenizer, kept: Iterable[str]) -> dict[str, Any]:
    moved = {str(base.ids[token]): str(index) for index, token in enumerate(kept) if token in base.ids}
    config = {key: value for key, value in base.config.items() if key != "vocab_size"}
    if isinstance(listed := config.get("added_tokens_decoder"), dict):
        config["added_tokens_decoder"] = {moved[old]: token for old, token in listed.items() if old in moved}
    return config


def _renumbered(value: Any, moved: dict[int, int], key: str = "") -> Any:
    """
    >>> _renumbered({"sep": ["[SEP]", 102], "x": {"ids": [101], "type_id": 1}}, {101: 2, 102: 3})
    {'sep': ['[SEP]', 3], 'x': {'ids': [2], 'type_id': 1}}
    """
    if isinstance(value, dict):
        return {name: _renumbered(item, moved, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_renumbered(item, moved, key) for item in value]
    is_id = type(value) is int and key in ("id", "ids", "cls", "sep", "pad_id")
    return moved.get(value, value) if is_id else value
