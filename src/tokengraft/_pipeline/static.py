"""Distilling a static model for a run's tokenizer, with the run's text to fit and measure on."""

from pathlib import Path

from tokengraft._analysis import bundled
from tokengraft._analysis.text import EvaluationText, public_origin
from tokengraft._corpus import StoredSource
from tokengraft._pipeline.subject import Subject, spread_documents
from tokengraft._runs.folder import RunFolder
from tokengraft._static import distilling
from tokengraft._static.folder import FILES
from tokengraft._static.report import RECORD, Distillation
from tokengraft._static.texts import Language
from tokengraft._steps import evaluation
from tokengraft._steps.listed_words import drawn_lines
from tokengraft._support.errors import InputError
from tokengraft._text.languages import base_language

_POOL_BYTES, _LANGUAGE_BYTES = 48_000_000, 4_000_000  # of text in all, and the most in one language
_LISTED_WORDS, _DRAWN_LINES = 100_000, 3000


def build_static(run: RunFolder, folder: Path, subject: Subject | None = None) -> Distillation:
    return distill_into(subject or Subject.of(run), folder)


def distill_into(subject: Subject, folder: Path) -> Distillation:
    params = subject.inputs.params
    teacher = distilling.check_teacher(params)
    subject.check_output(folder, teacher, RECORD, FILES)
    if not subject.sources:
        raise InputError("Distilling needs text, and this tokenizer has none. Give some with --data.")
    languages = evaluation.languages_of(subject.inputs.corpus)
    sample = bundled.examples_for(languages)
    given = evaluation.given_text(params.eval_data, params) if params.eval_data else EvaluationText({})
    lines = {code: given.lines[code] for code in evaluation.in_focus(given, languages) if code in given.parallel}
    pairs, bases = evaluation.retrieval_pairs(params), set(map(base_language, languages))
    held_out = {line for own in given.lines.values() for line in own}
    held_out |= {text for own in pairs.values() for pair in own for text in pair}
    size = min(_POOL_BYTES // len(languages), _LANGUAGE_BYTES)
    job = distilling.Job(
        teacher=teacher,
        tokenizer=subject.tokenizer,
        params=params,
        text={x: _text([own for own in subject.sources if own.language == x], size, held_out) for x in languages},
        lines=lines if len(lines) > 1 else sample,
        origin=public_origin(given.origin) if len(lines) > 1 else bundled.ORIGIN,
        pairs={code: own for code, own in pairs.items() if base_language(code) in bases} or pairs,
        sample=sample,
        cache=subject.inputs.cache,
    )
    return distilling.distill(job, folder)


def _text(sources: list[StoredSource], size: int, held_out: set[str]) -> Language:
    """An equal share of each source of running text, or else the words of the lists."""
    if running := [source for source in sources if not source.frequencies]:
        documents = (text for source in running for text in spread_documents(source, size // len(running)))
        return Language([text for text in documents if text not in held_out], [])
    shards = [shard for source in sources for shard in source.shards()]
    counted = [
        item for x in shards if x.counts is not None for item in zip(x.texts(), x.counts.tolist(), strict=True)
    ]
    words = dict(sorted(counted, key=lambda item: -item[1])[:_LISTED_WORDS])
    return Language(drawn_lines(words, _DRAWN_LINES), list(words))
