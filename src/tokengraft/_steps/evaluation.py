"""Choosing the text on which a run is measured."""

from collections import Counter, defaultdict

from tokengraft._analysis import bundled
from tokengraft._analysis.analysis import with_others
from tokengraft._analysis.text import EvaluationText, main_script
from tokengraft._corpus import Corpus, dominant_script, read_following_rows, read_pairs, read_texts
from tokengraft._params import Params
from tokengraft._steps.inputs import Inputs
from tokengraft._support.errors import InputError
from tokengraft._support.wording import listed, quoted
from tokengraft._text.languages import base_language, is_core
from tokengraft._tokenizer.search import Pairs

_HELD_OUT_STEP = 10


def check_inputs(params: Params) -> None:
    """Refuse a wrong baseline, evaluation text or retrieval text now, not after training."""
    with_others({}, params.baselines)
    retrieval_pairs(params)
    if params.eval_data:
        given_text(params.eval_data, params)


def evaluation_text(inputs: Inputs) -> EvaluationText:
    """`eval_data`; else the rows that follow each source's row limit; else the bundled sample."""
    params = inputs.params
    if params.eval_data:
        return given_text(params.eval_data, params)
    corpus = inputs.corpus
    following = _with_text(read_following_rows(params, inputs.cache)) if corpus.sources else {}
    if following:
        origin = "the rows that follow each source's training rows"
        core = _core_sample(params, following)
        if core and params.base_tokenizer:  # to see that the base's own language is split as before
            return EvaluationText(following | core, f"{origin}, and for {listed(core)} {bundled.ORIGIN}")
        return EvaluationText(following, origin)
    return EvaluationText(_sample(params, corpus), bundled.ORIGIN, is_sample=True)


def given_text(path: str, params: Params, languages: list[str] | None = None) -> EvaluationText:
    if not (lines := _with_text(read_texts(path, params, languages))):
        raise InputError(f"{path} holds no text to measure on. Give a file or folder that does.")
    return EvaluationText(lines, f"the text in {quoted(path)}")


def retrieval_pairs(params: Params) -> dict[str, Pairs]:
    found = read_pairs(params.retrieval_data, params) if params.retrieval_data else {}
    return {language: pairs for language, pairs in sorted(found.items()) if pairs}


def languages_of(corpus: Corpus) -> list[str]:
    return sorted({source.language for source in corpus.sources})


def in_focus(text: EvaluationText, trained: list[str]) -> list[str]:
    """The measured languages that were trained on, or all if there are none."""
    bases = set(map(base_language, trained))
    return [language for language in text.lines if base_language(language) in bases] or list(text.lines)


def _with_text(texts: dict[str, list[str]]) -> dict[str, list[str]]:
    return {language: lines for language, lines in sorted(texts.items()) if any(map(str.strip, lines))}


def _sample(params: Params, corpus: Corpus) -> dict[str, list[str]]:
    """The run's languages and the core's. If the sample has none of the run's, those in the same scripts."""
    lines = bundled.sample_for(languages_of(corpus))
    if not lines:
        scripts = set(map(dominant_script, corpus.sources))
        lines = {code: text for code, text in bundled.whole_sample().items() if main_script(text) in scripts}
    return dict(sorted((lines | _core_sample(params, lines)).items())) or bundled.sample_for(["en"])


def _core_sample(params: Params, present: dict[str, list[str]]) -> dict[str, list[str]]:
    if params.core_language is None or any(is_core(language, params) for language in present):
        return {}
    return bundled.sample_for([params.core_language])


def held_out_lines(corpus: Corpus, most: int) -> dict[str, list[str]]:
    """For each language, up to a tenth of the documents at the start of its running text, spread evenly."""
    running = [source for source in corpus.sources if not source.frequencies]
    shares, found = Counter(source.language for source in running), defaultdict[str, list[str]](list)
    for source in running:
        texts, count = next(source.shards()).texts(), -(-most // shares[source.language])
        step = max(len(texts) // count, _HELD_OUT_STEP)
        found[source.language] += texts[step - 1 :: step][:count]
    return _with_text(found)
