"""`compare` and `sweep`: several tokenizers on one text, as a book."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from filelock import FileLock

from tokengraft._analysis import bundled
from tokengraft._analysis.analysis import Analysis, analyse, with_others
from tokengraft._analysis.ranking import ranking
from tokengraft._analysis.text import EvaluationText
from tokengraft._assets import working_folders
from tokengraft._cache import Cache
from tokengraft._corpus import store_corpus
from tokengraft._errors import InputError
from tokengraft._folders import check_replaceable, locked, replacing
from tokengraft._graft.blueprint import blueprint_for
from tokengraft._loading import LoadedTokenizer, load_tokenizer
from tokengraft._params import NOT_TRAINING, Params, load_params
from tokengraft._params.recipes import anchor
from tokengraft._pipeline.layout import run_folder
from tokengraft._pipeline.measure import (
    check_inputs,
    choose_text,
    given_text,
    in_focus,
    languages_of,
    retrieval_pairs,
    tokenizers_of,
)
from tokengraft._pipeline.opening import given_parameters, located
from tokengraft._pipeline.stages import train
from tokengraft._progress import say

MAX_VARIANTS = 64
MEASURING = ("eval_data", "retrieval_data", "baselines", "languages", "encoding", "text_column")


@dataclass(frozen=True, repr=False)
class Comparison:
    tokenizers: dict[str, LoadedTokenizer]  # the baselines come on top of these
    text: EvaluationText
    focus: list[str]
    swept: bool
    params: Params
    out: Path


def compare(tokenizers: list[str], data: str, out: Path, params: Params) -> Path:
    """Measure the tokenizers on the text at `data`. Returns the book's front page."""
    if not tokenizers:
        raise InputError("Name at least one tokenizer to compare: a run folder, a tokenizer.json or a Hub model.")
    params = load_params(None, params.pick(*MEASURING), {"eval_data": data})
    _check_out(out)
    with_others({}, tokenizers)
    check_inputs(params)
    with locked(out):
        parameters = params.model_dump(mode="json", exclude_defaults=True) | {"tokenizers": _anchored(tokenizers)}
        return _report(parameters, out, "Tokenizers compared")


def sweep(recipe: str, overrides: dict, vary: dict[str, list[str]], out: Path) -> Path:
    """Train the recipe for each combination of values, in `out/runs`, and compare the results."""
    variants = _variants(recipe, overrides, vary)
    _check_out(out)
    check_inputs(next(iter(variants.values())))
    with locked(out):
        folders = {
            label: (out / "runs" / _folder_name(label, n)).absolute() for n, label in enumerate(variants, 1)
        }
        # The smaller ones then find their merges in the cache.
        largest_first = sorted(variants, key=lambda x: -(variants[x].new_tokens or variants[x].vocab_size))
        for number, label in enumerate(largest_first, start=1):
            say(f"[{number}/{len(variants)}] {label}")
            try:
                train(variants[label], folders[label])
            except InputError as error:
                raise InputError(f"With {label}: {error}") from None
        # Rows that follow the longest training text follow every other too.
        longest = max(variants, key=lambda label: _row_limits(variants[label]))
        parameters = {
            "recipe": str(folders[longest] / "params.yml"),
            "tokenizers": list(map(str, folders.values())),
            "labels": list(variants),
        }
        return _report(parameters, out, f"A sweep over {' and '.join(vary)}")


def open_comparison(namespace: Mapping[str, Any]) -> Comparison:
    """The tokenizers and the text that the compare notebook's parameters name."""
    given = given_parameters(namespace)
    given.pop("embedding_width", None)  # only a chart needs it
    places, labels = _anchored(_as_list(given.pop("tokenizers", None))), _as_list(given.pop("labels", None))
    recipe, folder, given = located(given)
    out = run_folder("compare", folder)
    _check_out(out)
    if labels and len(set(labels)) != len(places):
        raise InputError(f"Give a different label for each of the {len(places)} tokenizers, or no labels.")
    params = load_params(recipe or (None if places else "demo"), given)
    if labels:
        tokenizers = dict(zip(labels, map(load_tokenizer, places), strict=True))
    elif places:
        tokenizers = with_others({}, places)
    else:
        tokenizers = tokenizers_of(train(params.model_copy(update={"baselines": []}), out / "runs" / "recipe"))
    if recipe or not places:
        cache = Cache(params.cache_dir)
        corpus = store_corpus(params, cache)
        text = choose_text(params, cache, corpus)
        return Comparison(tokenizers, text, in_focus(text, languages_of(corpus)), bool(labels), params, out)
    if params.eval_data:
        text = given_text(params.eval_data, params, params.languages or None)
    else:
        lines = bundled.sample_for(params.languages) or bundled.whole_sample()
        text = EvaluationText(lines, bundled.ORIGIN, is_sample=True)
    return Comparison(tokenizers, text, list(text.lines), False, params, out)


def measure_comparison(comparison: Comparison) -> Analysis:
    """Measure every tokenizer, and write the figures to `analysis` in the output folder."""
    params, out = comparison.params, comparison.out
    analysis = analyse(comparison.tokenizers, params.baselines, comparison.text, retrieval_pairs(params))
    analysis.focus, analysis.swept = comparison.focus, list(comparison.tokenizers) if comparison.swept else []
    analysis.findings = ranking(analysis)
    out.mkdir(parents=True, exist_ok=True)
    # The command that started this notebook holds the lock of `out`, so this folder has one of its own.
    with FileLock(out / ".analysis.lock"), replacing(out / "analysis") as folder:
        analysis.save(folder)
    return analysis


def _variants(recipe: str, overrides: dict, vary: dict[str, list[str]]) -> dict[str, Params]:
    """Every combination, validated, under a label such as `vocab_size=50000`."""
    if not vary or not all(vary.values()):
        raise InputError("Give the values to sweep over, such as --vary vocab_size=50k,100k.")
    if idle := [key for key in vary if key in NOT_TRAINING]:
        raise InputError(f"{idle[0]} does not change a tokenizer, so it cannot be varied. Give it with --set.")
    if (count := prod(map(len, vary.values()))) > MAX_VARIANTS:
        raise InputError(f"This sweep has {count:,} combinations. Give fewer values: the limit is {MAX_VARIANTS}.")
    variants: dict[str, Params] = {}
    for values in product(*vary.values()):
        chosen = dict(zip(vary, values, strict=True))
        try:
            params = load_params(recipe, overrides, chosen)
            blueprint_for(params)
        except InputError as error:
            raise InputError(f"With {_label(chosen)}: {error}") from None
        if params.output_dir:
            raise InputError("A sweep makes several tokenizers, so output_dir cannot name their place. Use --out.")
        if params.base_tokenizer and (idle := [key for key in vary if key in ("vocab_size", "english_core_size")]):
            raise InputError(f"{idle[0]} has no effect with a base_tokenizer. Vary new_tokens instead.")
        if params not in variants.values():
            numbers = {key: value for key, value in params.pick(*vary).items() if type(value) is int}
            variants[_label(chosen | numbers)] = params
    return variants


def _label(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _folder_name(label: str, number: int) -> str:
    """
    >>> _folder_name("vocab_size=500, damp_counts=true", 1), _folder_name("data=../a b", 2)
    ('vocab_size=500,damp_counts=true', '2-data=.._a_b')
    """
    name = label.replace(", ", ",")
    safe = re.sub(r"[^a-z0-9_.,=-]", "_", name.lower())[:100]
    return name if safe == name else f"{number}-{safe}"


def _row_limits(params: Params) -> tuple[float, float]:
    return params.rows_per_language or float("inf"), params.english_rows_per_source or float("inf")


def _anchored(tokenizers: list[str]) -> list[str]:
    return [anchor(place, working_folders(), may_be_hub_name=True) for place in tokenizers]


def _as_list(value: Any) -> list[str]:
    """`papermill -p` gives a list as `a,b`."""
    items = value if isinstance(value, list | tuple) else str(value or "").strip("[]").split(",")
    return [str(item).strip() for item in items if str(item).strip()]


def _check_out(out: Path) -> None:
    if (out / "params.yml").is_file() and (out / "corpus").is_dir():
        raise InputError(f"{out} is a run folder, and this would replace its book. Choose another --out.")
    check_replaceable(out, [])
    check_replaceable(out / "analysis", ["metrics.csv", "retrieval.csv", "summary.json"])
    check_replaceable(out / "book", ["index.html"])


def _report(parameters: dict[str, Any], out: Path, title: str) -> Path:
    from tokengraft._pipeline.job import report  # papermill and Sphinx, which the notebook itself does not need

    return report("compare", parameters, out, title)
