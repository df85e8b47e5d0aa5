"""`tokengraft sweep`."""

import re
from collections.abc import Mapping
from itertools import product
from math import prod
from os import fspath
from pathlib import Path
from typing import Any

from tokengraft._algorithms.blueprint import blueprint_for
from tokengraft._book.job import report
from tokengraft._commands.given import Place, recipe_and_folder
from tokengraft._notebook.comparison import check_out
from tokengraft._params import TRAINING, Params, deciding, load_params
from tokengraft._pipeline import runner
from tokengraft._pipeline.stages import TOKENIZER
from tokengraft._steps.evaluation import check_inputs
from tokengraft._steps.survey import announce
from tokengraft._support.errors import InputError
from tokengraft._support.output import publishing
from tokengraft._support.progress import say

MAX_VARIANTS = 64


def sweep(recipe: Place = "demo", *, vary: Mapping[str, Any], out: Place | None = None, **parameters: Any) -> Path:
    """Train a tokenizer for each value in `vary`, such as `{"vocab_size": [50_000, 100_000]}`, and compare them.

    Returns the book's front page. The runs are in `out/runs`.
    """
    values = {key: x.split(",") if isinstance(x, str) else list(x) for key, x in vary.items()}
    variants = _variants(fspath(recipe), parameters, values)
    _, folder = recipe_and_folder(recipe, out, parameters | {key: x[0] for key, x in values.items()})
    folder = folder if out else Path(f"{folder}-sweep")
    check_out(folder)
    check_inputs(next(iter(variants.values())))
    with publishing(folder) as output:
        folders = {label: output.home / "runs" / _folder_name(label, n) for n, label in enumerate(variants, 1)}
        # The smaller ones then find their merges in the cache.
        largest_first = sorted(variants, key=lambda x: -(variants[x].new_tokens or variants[x].vocab_size))
        for number, label in enumerate(largest_first, start=1):
            say(f"[{number}/{len(variants)}] {label}")
            try:
                with runner.new_run(variants[label], folders[label], output) as run:
                    announce(run.inputs)
                    runner.update(run, TOKENIZER)
            except InputError as error:
                raise InputError(f"With {label}: {error}") from None
        # Rows that follow the longest training text follow every other too.
        longest = max(variants, key=lambda label: _row_limits(variants[label]))
        for_notebook = {
            "recipe": str(folders[longest] / "params.yml"),
            "tokenizers": list(map(str, folders.values())),
            "labels": list(variants),
        }
        return report("compare", for_notebook, output, f"A sweep over {' and '.join(vary)}")


def _variants(recipe: str, overrides: dict, vary: dict[str, list[str]]) -> dict[str, Params]:
    """Every combination, validated, under a label such as `vocab_size=50000`."""
    if not vary or not all(vary.values()):
        raise InputError("Give the values to sweep over, such as --vary vocab_size=50k,100k.")
    if idle := [key for key in vary if key in Params.model_fields and key not in deciding(*TRAINING)]:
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
        sizes = [key for key in vary if key in ("vocab_size", "english_core_size")]
        if params.base_tokenizer and sizes:
            raise InputError(f"{sizes[0]} has no effect with a base_tokenizer. Vary new_tokens instead.")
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
