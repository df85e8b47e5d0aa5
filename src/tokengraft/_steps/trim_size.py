"""How many tokens a trim keeps. `auto` searches for the smallest size that leaves the model no worse."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tokengraft._model import plan
from tokengraft._model.checkpoint import LANGUAGE_MODEL, Checkpoint
from tokengraft._model.report import losses
from tokengraft._model.rows import RowMap
from tokengraft._model.writing import write_model
from tokengraft._steps.base_model import BaseModel
from tokengraft._steps.counting import Counts, by_language
from tokengraft._steps.evaluation import held_out_lines
from tokengraft._steps.inputs import Inputs
from tokengraft._steps.listed_words import drawn_lines, listed_words
from tokengraft._steps.trimming import kept_tokens, removal_order, write_trimmed
from tokengraft._steps.weighting import dev_text
from tokengraft._support.errors import RunError
from tokengraft._support.files import fingerprint, remove
from tokengraft._support.progress import bar, say_once
from tokengraft._support.scratch import scratch_folder
from tokengraft._text.splitting import most_frequent
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.encoded import encode
from tokengraft._tokenizer.vocabulary import Vocabulary, unmerged, with_facts

_VERSION = 1
_LINES, _DRAWN_LINES, _LANGUAGE_MODEL_LINES = 400, 300, 40  # for each language
_CHARACTERS = 240  # of a line
_STEP = 1.04  # the search ends when its bounds are this close
_HOPELESS, _HARMLESS = 1.1, 1.003  # tokens against the base: no model is run above one, or needed below the other
Lines = dict[str, list[str]]


def trimmed_core(inputs: Inputs, counts: Counts) -> Vocabulary:
    """What trimming leaves of the base. Its facts say what ranked the tokens, and which sizes were tried."""
    known, core = inputs.memo.get("trimmed", (None, None))
    if known == counts:
        return core
    params, base, model = inputs.params, inputs.blueprint.base, BaseModel(inputs.params)
    assert base and params.keep_tokens
    facts = _search(inputs, counts, base, model) if params.keep_tokens == "auto" else {"size": params.keep_tokens}
    kept = kept_tokens(base, removal_order(inputs, counts, model), facts["size"])
    has_rows = params.rank_by == "model" and model.weights and model.weights.kind != LANGUAGE_MODEL
    ranked_by = "language" if params.rank_by == "model" and not has_rows else params.rank_by
    core = with_facts(unmerged(kept), trimming=facts | {"ranked_by": ranked_by})
    inputs.memo["trimmed"] = counts, core
    return core


def _search(inputs: Inputs, counts: Counts, base: LoadedTokenizer, model: BaseModel) -> dict[str, Any]:
    languages = sorted({source.language for source in counts.sources})
    held = {**held_out_lines(inputs.corpus, _LINES), **dev_text(inputs.params, inputs.corpus, languages)}
    order = removal_order(inputs, counts, model, held)
    judge = model.weights if plan.has_extra() else None

    def build(_: Path) -> dict[str, Any]:
        lines = {code: [line[:_CHARACTERS] for line in text[:_LINES]] for code, text in held.items()}
        for code, own in by_language(counts.sources):
            words = listed_words(base, code, len(languages)) or most_frequent(own, 50_000).to_dict()
            lines[f"{code} words"] = drawn_lines(words, _DRAWN_LINES)
        try:
            return _bisect(base, order, lines, judge)
        except RunError:  # the model needs its own code
            return _bisect(base, order, lines, None)

    key = {"version": _VERSION, "order": fingerprint([order, held]), "model": judge and model.checksums}
    facts = inputs.cache.get("size", key | {"counts": [source.key for source in counts.sources]}, build).facts
    if facts["judged_by"] != "model":
        lack = "The model extra is not installed" if model.weights and not judge else "No `model` can be run"
        say_once(
            f"{lack.replace('`', '')}, so keep_tokens=auto went by tokens alone. It kept {facts['size']:,}, with "
            f"which held-out text takes at most {_HARMLESS} times the base's tokens."
        )
    return facts


def _bisect(base: LoadedTokenizer, order: Sequence[str], lines: Lines, model: Checkpoint | None) -> dict[str, Any]:
    usual = {name: max(len(encode(base, text).ids), 1) for name, text in lines.items()}
    harms = _model_test(model, lines) if model else None
    low, high, trials = len(base.tokens) - len(order), len(base.tokens), []
    steps = math.ceil(math.log2(max(math.log(high / low, _STEP), 1)))
    with bar("Choosing the size", steps, "size") as progress, scratch_folder() as folder:
        while high > low * _STEP + 1:
            size = round(math.sqrt(low * high))
            write_trimmed(base, kept_tokens(base, order, size), folder)
            trial = load_tokenizer(folder)
            ratio = max(len(encode(trial, text).ids) / usual[name] for name, text in lines.items())
            is_worse = ratio > _HOPELESS or harms(trial, folder / "model") if harms else ratio > _HARMLESS
            trials.append({"size": size, "tokens": ratio, "worse": bool(is_worse)})
            low, high = (size, high) if is_worse else (low, size)
            progress.update()
    return {"size": high, "judged_by": "model" if model else "tokens", "trials": trials}


def _model_test(model: Checkpoint, lines: Lines) -> Callable[[LoadedTokenizer, Path], bool]:
    """Whether the model with a trimmed tokenizer comes near to being worse, since other text will differ."""
    from tokengraft._model.measuring import Comparison

    most = _LANGUAGE_MODEL_LINES if model.kind == LANGUAGE_MODEL else _LINES
    comparison = Comparison(model, {name: text[:most] for name, text in lines.items()}, {})

    def harms(trial: LoadedTokenizer, folder: Path) -> bool:
        remove(folder)
        rows = RowMap(model.tokenizer, trial, model.inputs[0].shape[0])
        figures = comparison.figures(write_model(model, rows, folder), rows, tuned=False)
        return any(losses(row, with_margin=True) for row, _ in figures)

    return harms
