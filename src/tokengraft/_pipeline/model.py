"""Adapting a model to a run's tokenizer, with the run's text to tune and measure on."""

from collections import Counter
from pathlib import Path

from tokengraft._analysis import bundled, fidelity
from tokengraft._analysis.text import EvaluationText, public_origin
from tokengraft._model import adapting, plan
from tokengraft._model.checkpoint import Checkpoint, open_checkpoint
from tokengraft._model.report import RECORD, Adaptation
from tokengraft._params import Params
from tokengraft._pipeline.subject import Subject, spread_documents
from tokengraft._runs.folder import RunFolder
from tokengraft._steps import evaluation
from tokengraft._steps.listed_words import listed_words
from tokengraft._support.errors import InputError
from tokengraft._support.files import sha256_file
from tokengraft._support.progress import say
from tokengraft._text.languages import base_language
from tokengraft._tokenizer import load_tokenizer

_POOL_BYTES, _POOL_BYTES_PER_TOKEN = 8_000_000, 40  # of text, from which the tuning text is chosen
_HELD_OUT_LINES = 200


def build_model(run: RunFolder, folder: Path, subject: Subject | None = None) -> Adaptation:
    """A `subject` takes the place of the run's own, to name another model or other text."""
    return adapt_into(subject or Subject.of(run), folder)


def adapt_into(subject: Subject, folder: Path) -> Adaptation:
    params = subject.inputs.params
    model = check_model(params, subject.manifest.get("base_tokenizer_sha256"))
    files = ["tokenizer.json", *(path.name for path in model.shards), *model.other_files()[0]]
    subject.check_output(folder, model, RECORD, files)
    served = [*subject.languages, *params.keep_languages, *filter(None, [params.core_language])]
    text = _held_out(subject, served)
    known = bundled.examples_for(fidelity.served_languages(model.tokenizer))
    new = set(map(base_language, subject.languages))
    known = {code: lines for code, lines in known.items() if base_language(code) not in new} or known
    job = adapting.Job(
        base=model,
        tokenizer=subject.tokenizer,
        params=params,
        languages=served,
        lines={language: text.lines[language] for language in evaluation.in_focus(text, served)},
        origin=public_origin(text.origin),
        pairs=evaluation.retrieval_pairs(params),
        sample=bundled.examples_for(served),
        known=[line for lines in zip(*known.values(), strict=False) for line in lines],
        documents=lambda tokens: _documents(subject, tokens, {x for held in text.lines.values() for x in held}),
        words=lambda: _words(model, subject.languages),
        cache=subject.inputs.cache,
    )
    return adapting.adapt(job, folder)


def check_model(params: Params, base_sha256: str | None = None) -> Checkpoint:
    """Refuse a model that cannot be adapted, or that was trained with another tokenizer than the run's base."""
    name = params.model or params.base_tokenizer
    if not name or (not params.model and Path(name).is_file()):
        raise InputError("No model is named. Give --model, or set `model`, to a Hub name or a folder.")
    model = open_checkpoint(name)
    model.check_supported()
    if model.by_token and params.base_tokenizer and sha256_file(model.tokenizer.path) != base_sha256:
        own, base = model.tokenizer.ids, load_tokenizer(params.base_tokenizer).ids
        if others := sum(base.get(token) != id for token, id in own.items()):
            raise InputError(
                f"{model.name} does not belong to this run's base, {params.base_tokenizer}: {others:,} of its "
                f"{len(own):,} tokens are missing there or have other ids. Give a model that was trained with "
                f"that tokenizer, or train again with base_tokenizer={model.name}."
            )
    return model


def check_tuning(params: Params, model: Checkpoint) -> None:
    """Refuse, before any training, a model that this machine cannot tune for the recipe's new tokens."""
    new_tokens = (params.new_tokens or len(params.required_tokens)) if params.base_tokenizer else params.vocab_size
    planned = plan.plan_for(model, params, new_tokens, drops_tokens=bool(params.keep_tokens))
    if planned and not planned.repairs:
        plan.check_machine(model, planned)


def _held_out(subject: Subject, languages: list[str]) -> EvaluationText:
    """The run's evaluation text. A trim chose its tokens by the training text, so it cannot hold any out."""
    inputs = subject.inputs
    sample = EvaluationText(bundled.sample_for([*languages, "en"]), bundled.ORIGIN, is_sample=True)
    if inputs.params.eval_data:
        return evaluation.evaluation_text(inputs)
    try:
        text = evaluation.evaluation_text(inputs) if subject.sources else sample
    except InputError as error:  # a run that has moved away from its text can still be adapted
        say(f"The run's text cannot be read, so the bundled sample stands in for it. {error}")
        return sample
    if not (text.is_sample and subject.sources) or "base_vocab_size" in subject.manifest:
        return text
    held = evaluation.held_out_lines(inputs.corpus, _HELD_OUT_LINES)
    if not held:
        return text
    others = ", and the bundled sample for the other languages" * bool(text.lines.keys() - held.keys())
    lines = dict(sorted((text.lines | held).items()))
    return EvaluationText(lines, f"training lines that tuning left out{others}")


def _documents(subject: Subject, tokens: int, held_out: set[str]) -> list[str]:
    """An equal share of each source of running text."""
    sources = [source for source in subject.sources if not source.frequencies]
    if not sources:
        raise InputError(
            "Tuning needs running text, and this tokenizer has none. Give some with --data, or set tune_tokens=0."
        )
    share = max(_POOL_BYTES, _POOL_BYTES_PER_TOKEN * tokens) // len(sources)
    return [text for source in sources for text in spread_documents(source, share) if text not in held_out]


def _words(model: Checkpoint, languages: list[str]) -> dict[str, int]:
    counts = Counter[str]()
    for language in languages:
        counts.update(listed_words(model.tokenizer, language, len(languages)))
    return counts
