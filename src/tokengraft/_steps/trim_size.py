"""How many tokens a trim keeps. `auto` searches for the smallest size that leaves the model no worse."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokengraft._algorithms.blueprint import blueprint_for
from tokengraft._algorithms.folder import write_loadable
from tokengraft._algorithms.trimming import trimmed_config, trimmed_spec
from tokengraft._model import plan
from tokengraft._model.checkpoint import LANGUAGE_MODEL, Checkpoint
from tokengraft._model.report import losses
from tokengraft._model.rows import RowMap
from tokengraft._model.writing import write_model
from tokengraft._params import Params
from tokengraft._steps.base_model import BaseModel
from tokengraft._steps.counting import Counts, by_language
from tokengraft._steps.evaluation import held_out_lines
from tokengraft._steps.inputs import Inputs
from tokengraft._steps.listed_words import drawn_lines, listed_words
from tokengraft._steps.trimming import kept_tokens, ranked_tokens
from tokengraft._steps.weighting import dev_text
from tokengraft._support.errors import RunError
from tokengraft._support.files import fingerprint, remove, write_json
from tokengraft._support.progress import bar, say_once
from tokengraft._support.scratch import scratch_folder
from tokengraft._text.splitting import most_frequent
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.encoded import encode
from tokengraft._tokenizer.vocabulary import Vocabulary, unmerged, with_facts

_VERSION = 2
_LINES, _DRAWN_LINES, _LANGUAGE_MODEL_LINES = 400, 300, 40  # for each language
_CHARACTERS = 240  # of a line
_STEP = 1.04  # the search ends when its bounds are this close
# Tokens, as a multiple of the base's. Above the first, no model is run. With no model, the second is the limit.
_HOPELESS, _HARMLESS = 1.1, 1.003
Lines = dict[str, list[str]]
Test = Callable[[LoadedTokenizer, Path], bool]  # takes a trimmed tokenizer, and a folder to write its model to


def trimmed_core(inputs: Inputs, counts: Counts) -> Vocabulary:
    """What trimming leaves of the base. Its facts say what ranked the tokens, and which sizes were tried."""
    known, core = inputs.memo.get("trimmed", (None, None))
    if known == counts:
        return core
    params, base, model = inputs.params, inputs.blueprint.base, BaseModel(inputs.params)
    assert base and params.keep_tokens
    facts = _search(inputs, counts, base, model) if params.keep_tokens == "auto" else {"size": params.keep_tokens}
    kept = kept_tokens(base, ranked_tokens(inputs, counts, model), facts["size"])
    has_rows = params.rank_by == "model" and model.weights and model.weights.kind != LANGUAGE_MODEL
    ranked_by = "language" if params.rank_by == "model" and not has_rows else params.rank_by
    core = with_facts(unmerged(kept), trimming=facts | {"ranked_by": ranked_by})
    inputs.memo["trimmed"] = counts, core
    return core


def _search(inputs: Inputs, counts: Counts, base: LoadedTokenizer, model: BaseModel) -> dict[str, Any]:
    languages = sorted({source.language for source in counts.sources})
    held = {**held_out_lines(inputs.corpus, _LINES), **dev_text(inputs.params, inputs.corpus, languages)}
    order = ranked_tokens(inputs, counts, model, held)
    judge = model.weights if plan.has_extra() else None

    def build(_: Path) -> dict[str, Any]:
        lines = {code: [line[:_CHARACTERS] for line in text[:_LINES]] for code, text in held.items()}
        for code, own in by_language(counts.sources):
            words = listed_words(base, code, len(languages)) or most_frequent(own, 50_000).to_dict()
            lines[f"{code} words"] = drawn_lines(words, _DRAWN_LINES)
        return _bisect(inputs.params, base, order, lines, _model_test(judge, lines) if judge else None)

    key = {"version": _VERSION, "order": fingerprint([order, held]), "model": judge and model.checksums}
    facts = inputs.cache.get("size", key | {"counts": [source.key for source in counts.sources]}, build).facts
    if facts["judged_by"] != "model":
        lack = "The model extra is not installed" if model.weights and not judge else "There is no model to run"
        say_once(
            f"{lack}, so keep_tokens=auto went by tokens alone. It kept {facts['size']:,}, with "
            f"which held-out text takes at most {_HARMLESS} times the base's tokens."
        )
    return facts


def _bisect(
    params: Params, base: LoadedTokenizer, order: Sequence[str], lines: Lines, harms: Test | None
) -> dict[str, Any]:
    usual = {name: max(len(encode(base, text).ids), 1) for name, text in lines.items()}
    low, high, trials = len(base.tokens) - len(order), len(base.tokens), []
    steps = math.ceil(math.log2(max(math.log(high / low, _STEP), 1)))
    with bar("Choosing the size", steps, "size") as progress, scratch_folder() as folder:
        while high > low * _STEP + 1:
            size = round(math.sqrt(low * high))
            trial = _written(params, base, kept_tokens(base, order, size), folder)
            ratio = max(len(encode(trial, text).ids) / usual[name] for name, text in lines.items())
            is_worse = ratio > _HOPELESS or harms(trial, folder / "model") if harms else ratio > _HARMLESS
            trials.append({"size": size, "tokens": ratio, "worse": bool(is_worse)})
            low, high = (size, high) if is_worse else (low, size)
            progress.update()
    return {"size": high, "judged_by": "model" if harms else "tokens", "trials": trials}


def _written(params: Params, base: LoadedTokenizer, kept: list[str], folder: Path) -> LoadedTokenizer:
    """The trimmed tokenizer, with the settings that the run would give it."""
    write_json(folder / "tokenizer.json", trimmed_spec(base, set(kept)), indent=None)
    bare = replace(base, path=folder / "tokenizer.json", config=trimmed_config(base, kept))
    blueprint = blueprint_for(params, bare)
    write_loadable(folder, blueprint, blueprint.given)
    return load_tokenizer(folder)


def _model_test(model: Checkpoint, lines: Lines) -> Test | None:
    """Whether the trimmed model comes near to being worse, since other text will differ. None if it cannot run."""
    from tokengraft._model.measuring import Comparison

    most = _LANGUAGE_MODEL_LINES if model.kind == LANGUAGE_MODEL else _LINES
    comparison = Comparison(model, {name: text[:most] for name, text in lines.items()}, {})
    try:
        _ = comparison.judge
    except RunError:  # it needs its own code
        return None

    def harms(trial: LoadedTokenizer, folder: Path) -> bool:
        remove(folder)
        rows = RowMap(model.tokenizer, trial, model.inputs[0].shape[0])
        figures = comparison.figures(write_model(model, rows, folder), rows, tuned=False)
        return any(losses(row, with_margin=True) for row, _ in figures)

    return harms
