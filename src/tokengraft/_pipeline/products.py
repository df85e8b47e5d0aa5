"""How the analysis, the exports and the packed dataset are built from a run's tokenizer."""

from pathlib import Path

from tokengraft import _pack
from tokengraft._analysis.analysis import BASE, CORE, MERGED, Analysis, analyse
from tokengraft._analysis.text import EvaluationText
from tokengraft._analysis.verdict import Verdict
from tokengraft._export.exporting import refusals, target_for, write_checked
from tokengraft._export.report import Report
from tokengraft._runs.folder import RunFolder
from tokengraft._steps import evaluation
from tokengraft._steps.weighting import other_forms
from tokengraft._support.errors import InputError
from tokengraft._text.forms import Form
from tokengraft._text.languages import is_core

_DOCUMENTS_PER_SOURCE = 200
_CHARACTERS_PER_DOCUMENT = 2000


def build_analysis(run: RunFolder, folder: Path, text: EvaluationText | None = None) -> Analysis:
    """The core, the merged tokenizer and the baselines, measured on the evaluation text."""
    params, trained = run.params, run.languages()
    text = text or evaluation.evaluation_text(run.inputs)
    own = run.tokenizers()
    if params.keep_tokens:
        own = {BASE: own[CORE], MERGED: own[MERGED]}
    result = analyse(own, params, text, evaluation.retrieval_pairs(params))
    result.subject, result.bare_core = MERGED, params.base_tokenizer is None
    result.english_core = bool(params.base_tokenizer or params.english_core_size) and is_core("en", params)
    result.focus = evaluation.in_focus(text, trained)
    verdict = Verdict(result, params, trained, run.inputs.blueprint.profile_name, _other_forms(run, text))
    result.findings, result.headline = verdict.findings(), verdict.headline()
    result.save(folder)
    return result


def _other_forms(run: RunFolder, text: EvaluationText) -> dict[str, Form]:
    """Where the tokenizer tells the two forms apart, the languages whose training text has the other one."""
    normalizer = run.tokenizer().tokenizer.normalizer
    if normalizer and normalizer.normalize_str("e\u0301") == normalizer.normalize_str("\u00e9"):
        return {}
    try:
        return other_forms(run.inputs.corpus, text.lines)
    except InputError:  # a run that has moved away from its text can still be measured
        return {}


def export_formats(run: RunFolder) -> list[str]:
    if run.params.tokenizer_exports:
        return run.params.tokenizer_exports
    return [format for format, refusal in refusals(run.tokenizer()).items() if refusal is None]


def build_exports(run: RunFolder, folder: Path, formats: list[str]) -> list[Report]:
    tokenizer, published = run.tokenizer(), run.out / folder.name
    targets = {format: target_for(tokenizer, format) for format in formats}
    texts = [
        text[:_CHARACTERS_PER_DOCUMENT]
        for source in run.inputs.corpus.sources
        for text in next(source.shards()).texts()[:_DOCUMENTS_PER_SOURCE]
    ]
    return [
        write_checked(target, format, folder / target.file_name, texts, published / target.file_name)
        for format, target in targets.items()
    ]


def token_stream(run: RunFolder) -> _pack.TokenStream:
    encoder = _pack.build_encoder(run.tokenizer(), run.params)
    return _pack.tokenize_corpus(encoder, run.inputs.corpus, run.params, run.inputs.cache)


def build_packed(run: RunFolder, folder: Path, stream: _pack.TokenStream) -> _pack.Report:
    return _pack.Report(run.out / folder.name, _pack.write_dataset(stream, run.params, folder))
