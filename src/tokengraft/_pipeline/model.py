"""Adapting a model to a run's tokenizer, with the run's text to tune and measure on."""

from itertools import islice
from pathlib import Path

from tokengraft._analysis import bundled
from tokengraft._analysis.text import EvaluationText, public_origin
from tokengraft._model import adapting
from tokengraft._model.checkpoint import Checkpoint, open_checkpoint
from tokengraft._model.report import RECORD, Adaptation
from tokengraft._params import Params
from tokengraft._runs.folder import RunFolder
from tokengraft._steps import evaluation
from tokengraft._steps.inputs import Inputs
from tokengraft._support.errors import InputError
from tokengraft._support.files import sha256_file
from tokengraft._support.ledger import check_kind, check_replaceable
from tokengraft._support.output import unstaged
from tokengraft._support.progress import say
from tokengraft._tokenizer import load_tokenizer

_POOL_BYTES, _POOL_BYTES_PER_TOKEN = 8_000_000, 40  # of text, from which the tuning text is chosen


def build_model(run: RunFolder, folder: Path, inputs: Inputs | None = None) -> Adaptation:
    """`inputs` take the place of the run's own, to name another model or other text."""
    inputs = inputs or run.inputs
    params, out = inputs.params, unstaged(folder)
    model = check_model(params, run.manifest()["base_tokenizer_sha256"])
    if out.is_relative_to(model.folder) or out == run.out.resolve():
        raise InputError(f"{out} is the run's folder or lies in the model's. Choose another output folder.")
    check_kind(out, RECORD)
    names = [RECORD, "tokenizer.json", *(path.name for path in model.shards), *model.other_files()[0]]
    check_replaceable(out, names, [model.folder, params.data, params.eval_data])
    served = [*run.languages(), *params.keep_languages, *filter(None, [params.core_language])]
    text = _held_out(inputs, served)
    job = adapting.Job(
        model,
        run.tokenizer(),
        {language: text.lines[language] for language in evaluation.in_focus(text, served)},
        public_origin(text.origin),
        evaluation.retrieval_pairs(params),
        lambda: _documents(inputs, {line for held in text.lines.values() for line in held}),
        params.tune_tokens,
        params.seed,
        inputs.cache,
    )
    return Adaptation(out, adapting.adapt(job, folder))


def check_model(params: Params, base_sha256: str | None = None) -> Checkpoint:
    """Refuse a model that cannot be adapted, or that was trained with another tokenizer than the run's base."""
    if not params.model:
        raise InputError("No model is named. Give --model, or set `model`, to a Hub name or a folder.")
    if params.tune_tokens:
        adapting.check_extra()
    model = open_checkpoint(params.model)
    if model.by_token and params.base_tokenizer and sha256_file(model.tokenizer.path) != base_sha256:
        own, base = model.tokenizer.ids, load_tokenizer(params.base_tokenizer).ids
        if others := sum(base.get(token) != id for token, id in own.items()):
            raise InputError(
                f"{model.name} does not belong to this run's base, {params.base_tokenizer}: {others:,} of its "
                f"{len(own):,} tokens are missing there or have other ids. Give a model that was trained with "
                f"that tokenizer, or train again with base_tokenizer={model.name}."
            )
    return model


def _held_out(inputs: Inputs, languages: list[str]) -> EvaluationText:
    if inputs.params.eval_data:
        return evaluation.evaluation_text(inputs)
    try:
        return evaluation.evaluation_text(inputs)
    except InputError as error:  # a run that has moved away from its text can still be adapted
        say(f"The run's text cannot be read, so the bundled sample stands in for it. {error}")
        return EvaluationText(bundled.sample_for([*languages, "en"]), bundled.ORIGIN, is_sample=True)


def _documents(inputs: Inputs, held_out: set[str]) -> list[str]:
    """An equal share of each source of running text, spread over it."""
    sources = [source for source in inputs.corpus.sources if not source.frequencies]
    if not sources:
        raise InputError(
            "Tuning needs running text, and this run has only word frequencies. Give some with --data."
        )
    share = max(_POOL_BYTES, _POOL_BYTES_PER_TOKEN * inputs.params.tune_tokens) // len(sources)
    documents: list[str] = []
    for source in sources:
        texts = (text for shard in source.shards() for text in shard.texts())
        documents += [text for text in islice(texts, 0, None, source.bytes // share + 1) if text not in held_out]
    return documents
