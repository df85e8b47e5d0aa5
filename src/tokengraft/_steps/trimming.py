"""The trim step, cached: the order in which the base's tokens go, and the trimmed base that becomes the core."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokengraft._algorithms.trimming import order_of_removal, scripts_of, trimmed_config, trimmed_spec
from tokengraft._learn.pool import pool_words
from tokengraft._model.checkpoint import LANGUAGE_MODEL, Checkpoint
from tokengraft._model.damage import row_damage
from tokengraft._steps.base_model import BaseModel
from tokengraft._steps.counting import Counts, by_language
from tokengraft._steps.inputs import Inputs
from tokengraft._steps.listed_words import listed_words
from tokengraft._steps.weighting import dev_text, factors_of
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError
from tokengraft._support.files import fingerprint, read_json, sha256_file, write_json
from tokengraft._support.progress import counting
from tokengraft._text.splitting import add_up, count_lines, count_words
from tokengraft._text.words import Words
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.chat import USUAL_PROMPTS
from tokengraft._tokenizer.encoded import ids_of

_VERSION = 3
_LIST_WEIGHT = 4  # times that of the user's text in the same language


def kept_tokens(base: LoadedTokenizer, order: Sequence[str], size: int) -> list[str]:
    """The `size` tokens that go last, in the base's order."""
    smallest = len(base.tokens) - len(order)
    if not smallest <= size <= len(base.tokens):
        raise InputError(
            f"keep_tokens is {size:,}, and must be from {smallest:,}, which the special tokens and the "
            f"letters of these languages need, to the base's own {len(base.tokens):,}."
        )
    gone = set(order[: len(base.tokens) - size])
    return [token for token in base.tokens if token not in gone]


def ranked_tokens(
    inputs: Inputs, counts: Counts, model: BaseModel, held_out: Mapping[str, Sequence[str]] | None = None
) -> list[str]:
    """`held_out` are lines of the training text, or of `dev_data`, whose words must not count."""
    params, algorithm, base = inputs.params, inputs.blueprint.algorithm, inputs.blueprint.base
    assert base
    languages = sorted({source.language for source in counts.sources})
    factors, dev = factors_of(params, inputs.corpus, languages), dev_text(params, inputs.corpus, languages)
    needed = _needed(base, model.settings) if params.rank_by != "text" else set()
    weights = model.weights if params.rank_by == "model" else None
    encoder = weights if weights and weights.kind != LANGUAGE_MODEL else None

    def own_words() -> Iterator[tuple[str, Words]]:
        for language, own in by_language(counts.sources):
            parts = [own, count_lines(dev.get(language, ()), algorithm.profile)]
            if held_out:
                held = count_lines(held_out.get(language, ()), algorithm.profile)
                parts.append(replace(held, counts=-held.counts))
            words = add_up(parts)
            yield language, words.take((words.counts > 0).nonzero()[0])

    def with_list(language: str, own: Words) -> Words:
        listed = listed_words(base, language, len(languages))
        if listed and len(own):
            words = count_words(Words.of(listed), algorithm.profile)
            times = max(int(words.counts.sum()) // (_LIST_WEIGHT * int(own.counts.sum())), 1)
            return add_up([replace(own, counts=own.counts * times), words])
        return own

    def build(folder: Path) -> dict[str, Any]:
        pool = pool_words(own_words(), factors, params.equal_languages, params.damp_counts)
        scripts = scripts_of(pool)
        if params.rank_by != "text":
            masses = {code: pool.factors[code] * share.characters for code, share in pool.shares.items()}
            counted = zip(counting(languages, "Reading the word lists", "language"), own_words(), strict=True)
            words = ((language, with_list(language, own)) for _, (language, own) in counted)
            pool = pool_words(words, masses, equal=True, damp=params.damp_counts)
        order = order_of_removal(base, algorithm, pool, scripts, needed, row_damage(encoder) if encoder else None)
        write_json(folder / "order.json", order, indent=None)
        return {}

    key = params.pick("equal_languages", "damp_counts", "required_tokens", "keep_symbols", "rank_by") | {
        "version": _VERSION,
        "base": [sha256_file(base.path), fingerprint(base.config), encoder and model.checksums],
        "counts": [[source.language, source.key] for source in counts.sources],
        "weighing": fingerprint([factors, dev, held_out, sorted(needed)]),
    }
    return read_json(inputs.cache.get("trim", key, build).folder / "order.json")


def _needed(base: LoadedTokenizer, model: Checkpoint | None) -> set[str]:
    """The tokens that the model's configs name, and those of its prompts. A user's text seldom holds them."""
    ids, prompts = model.needed_tokens() if model else ([], [])
    prompts += [prompt for pair in USUAL_PROMPTS for prompt in pair]
    ids += [id for row in ids_of(base.tokenizer, [*prompts, *map(str.strip, prompts)]) for id in row]
    return {base.tokens[id] for id in ids if 0 <= id < len(base.tokens)}


def trimmed(base: LoadedTokenizer, kept: Sequence[str], cache: Cache) -> LoadedTokenizer:
    """The base with only these tokens, as a tokenizer.json in the cache."""

    def build(folder: Path) -> dict[str, Any]:
        write_json(folder / "tokenizer.json", trimmed_spec(base, set(kept)), indent=None)
        return {}

    inputs = {"version": _VERSION, "base": sha256_file(base.path), "kept": fingerprint([list(kept), base.config])}
    path = cache.get("trimmed", inputs, build).folder / "tokenizer.json"
    return replace(base, path=path, config=trimmed_config(base, kept))
