"""The steps of the compare notebook: several tokenizers measured on one text."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokengraft._analysis import bundled
from tokengraft._analysis.analysis import Analysis, analyse, with_others
from tokengraft._analysis.ranking import ranking
from tokengraft._analysis.text import EvaluationText
from tokengraft._notebook.parameters import given_parameters, located
from tokengraft._params import Params, load_params
from tokengraft._params.recipes import anchor
from tokengraft._pipeline import runner
from tokengraft._pipeline.named_tokenizers import fresh_tokenizer
from tokengraft._pipeline.stages import TOKENIZER
from tokengraft._runs.folder import manifest_in, open_finished
from tokengraft._runs.layout import STAGING_VARIABLE, run_folder
from tokengraft._steps.evaluation import evaluation_text, given_text, in_focus, languages_of, retrieval_pairs
from tokengraft._steps.inputs import Inputs
from tokengraft._support.assets import working_folders
from tokengraft._support.errors import InputError
from tokengraft._support.ledger import check_replaceable
from tokengraft._support.output import publishing
from tokengraft._support.wording import counted, named
from tokengraft._tokenizer import LoadedTokenizer


@dataclass(frozen=True, repr=False)
class Comparison:
    tokenizers: dict[str, LoadedTokenizer]  # the baselines come on top of these
    text: EvaluationText
    focus: list[str]
    swept: bool
    params: Params
    out: Path

    def __repr__(self) -> str:
        return f"<comparison of {named(self.tokenizers)} on {counted(len(self.text.lines), 'language')}>"


def open_comparison(namespace: Mapping[str, Any]) -> Comparison:
    """The tokenizers and the text that the compare notebook's parameters name."""
    given = given_parameters(namespace)
    given.pop("embedding_width", None)  # only a chart needs it
    places, labels = anchored(_as_list(given.pop("tokenizers", None))), _as_list(given.pop("labels", None))
    recipe, folder, given = located(given)
    out = run_folder("compare", folder)
    check_out(out)
    recipe, places = recipe and _as_staged(recipe), list(map(_as_staged, places))
    if labels and len(set(labels)) != len(places):
        raise InputError(f"Give a different label for each of the {len(places)} tokenizers, or no labels.")
    params = load_params(recipe or (None if places else "demo"), given)
    loaded = list(map(fresh_tokenizer, places))
    if labels:
        tokenizers = dict(zip(labels, loaded, strict=True))
    elif places:
        tokenizers = with_others({}, places)
    else:
        tokenizers = _trained(params, out / "runs" / "recipe")
    if recipe or not places:
        inputs = Inputs(params)
        text = evaluation_text(inputs)
        return Comparison(tokenizers, text, in_focus(text, languages_of(inputs.corpus)), bool(labels), params, out)
    if params.eval_data:
        text = given_text(params.eval_data, params, params.languages or None)
    else:
        lines = bundled.sample_for(params.languages or _trained_on(tokenizers)) or bundled.whole_sample()
        text = EvaluationText(lines, bundled.ORIGIN, is_sample=True)
    return Comparison(tokenizers, text, list(text.lines), False, params, out)


def measure_comparison(comparison: Comparison) -> Analysis:
    """Measure every tokenizer, and write the figures to `analysis` in the output folder."""
    params, out = comparison.params, comparison.out
    analysis = analyse(comparison.tokenizers, params, comparison.text, retrieval_pairs(params))
    analysis.focus, analysis.swept = comparison.focus, list(comparison.tokenizers) if comparison.swept else []
    analysis.findings = ranking(analysis)
    with publishing(Path(os.environ.get(STAGING_VARIABLE) or out)) as output:
        analysis.save(output.folder("analysis"))
    return analysis


def _trained(params: Params, out: Path) -> dict[str, LoadedTokenizer]:
    with publishing(out) as output, runner.new_run(params, out, output) as run:
        runner.update(run, TOKENIZER)
    return open_finished(out).tokenizers()


def _trained_on(tokenizers: dict[str, LoadedTokenizer]) -> list[str]:
    """The languages of those tokenizers that runs made. Another program's manifest names none."""
    languages: set[str] = set()
    for tokenizer in tokenizers.values():
        with suppress(InputError, OSError, KeyError, TypeError):
            languages |= {x["language"] for x in manifest_in(tokenizer.path.parent)["sources"]}
    return sorted(languages)


def _as_staged(place: str) -> str:
    """During a sweep, its runs are still in the staging folder."""
    staging = Path(os.environ.get(STAGING_VARIABLE, ""))
    if staging.name and Path(place).is_relative_to(staging.parent):
        staged = staging / Path(place).relative_to(staging.parent)
        return str(staged) if staged.exists() else place
    return place


def anchored(tokenizers: list[str]) -> list[str]:
    return [anchor(place, working_folders(), may_be_hub_name=True) for place in tokenizers]


def _as_list(value: Any) -> list[str]:
    """`papermill -p` gives a list as `a,b`."""
    items = value if isinstance(value, list | tuple) else str(value or "").strip("[]").split(",")
    return [str(item).strip() for item in items if str(item).strip()]


def check_out(out: Path) -> None:
    if (out / "params.yml").is_file() and (out / "corpus").is_dir():
        raise InputError(f"{out} is a run folder, and this would replace its book. Choose another --out.")
    check_replaceable(out, [])
    check_replaceable(out / "analysis", ["metrics.csv", "retrieval.csv", "summary.json"])
    check_replaceable(out / "book", ["index.html"])
