"""The trim step, cached: the order in which the base's tokens go, and the trimmed base that becomes the core."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokengraft._algorithms.trimming import order_of_removal, trimmed_config, trimmed_spec
from tokengraft._learn.pool import pool_words
from tokengraft._steps.counting import Counts, by_language
from tokengraft._steps.inputs import Inputs
from tokengraft._steps.weighting import dev_text, factors_of
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError
from tokengraft._support.files import fingerprint, read_json, sha256_file, write_json
from tokengraft._text.splitting import add_up, count_lines
from tokengraft._tokenizer import LoadedTokenizer

_VERSION = 2


def tokens_to_keep(inputs: Inputs, counts: Counts) -> list[str]:
    """The `keep_tokens` tokens of the base that the text needs most, in the base's order."""
    base, size = inputs.blueprint.base, inputs.params.keep_tokens
    assert base and size
    order = removal_order(inputs, base, counts)
    smallest = len(base.tokens) - len(order)
    if not smallest <= size <= len(base.tokens):
        raise InputError(
            f"keep_tokens is {size:,}, and must be from {smallest:,}, which the special tokens and the "
            f"letters of these languages need, to the base's own {len(base.tokens):,}."
        )
    gone = set(order[: len(base.tokens) - size])
    return [token for token in base.tokens if token not in gone]


def removal_order(inputs: Inputs, base: LoadedTokenizer, counts: Counts) -> list[str]:
    params, algorithm = inputs.params, inputs.blueprint.algorithm
    languages = sorted({source.language for source in counts.sources})
    factors, dev = factors_of(params, inputs.corpus, languages), dev_text(params, inputs.corpus, languages)

    def build(folder: Path) -> dict[str, Any]:
        words = (
            (language, add_up([own, count_lines(dev.get(language, ()), algorithm.profile)]))
            for language, own in by_language(counts.sources)
        )
        pool = pool_words(words, factors, params.equal_languages, params.damp_counts)
        write_json(folder / "order.json", order_of_removal(base, algorithm, pool), indent=None)
        return {}

    key = params.pick("equal_languages", "damp_counts", "required_tokens", "keep_symbols") | {
        "version": _VERSION,
        "base": [sha256_file(base.path), fingerprint(base.config)],
        "counts": [[source.language, source.key] for source in counts.sources],
        "weighing": fingerprint([factors, dev]),
    }
    return read_json(inputs.cache.get("trim", key, build).folder / "order.json")


def trimmed(base: LoadedTokenizer, kept: Sequence[str], cache: Cache) -> LoadedTokenizer:
    """The base with only these tokens, as a tokenizer.json in the cache."""

    def build(folder: Path) -> dict[str, Any]:
        write_json(folder / "tokenizer.json", trimmed_spec(base, set(kept)), indent=None)
        return {}

    inputs = {"version": _VERSION, "base": sha256_file(base.path), "kept": fingerprint([list(kept), base.config])}
    path = cache.get("trimmed", inputs, build).folder / "tokenizer.json"
    return replace(base, path=path, config=trimmed_config(base, kept))
