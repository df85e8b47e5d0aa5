"""Each language's weight in learning, and the dev text that tuning measures it on."""

from unicodedata import normalize

from tokengraft._algorithms.algorithm import DevText
from tokengraft._corpus import Corpus, dominant_script, read_texts
from tokengraft._learn.pool import group_factors
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._text.forms import Form, form_of
from tokengraft._text.languages import base_language, same_language

_SAMPLE_ROWS = 1000
# Bekko v1's script groups. Any other language joins the group of its dominant script.
_GROUPS = {
    "Arabic": "ar fa",
    "CJK": "ja ko zh",
    "Cyrillic": "bg ru sr uk",
    "Greek": "el",
    "Indic": "bn hi te",
    "Hebrew": "he",
    "Thai": "th",
    "Latin": "ca cs da de es et fi fr hr hu id it nl no pl pt ro sk sl sv sw tr vi yo",
}
_SCRIPTS_IN_GROUP = {
    "CJK": "Han Hiragana Katakana Hangul",
    "Indic": "Bengali Devanagari Gujarati Gurmukhi Kannada Malayalam Oriya Sinhala Tamil Telugu",
}


def factors_of(params: Params, corpus: Corpus, languages: list[str]) -> dict[str, float]:
    factors: dict[str, float] = dict.fromkeys(languages, 1)
    if params.script_balanced:
        factors |= group_factors({language: _script_group(language, corpus) for language in languages})
    for code, weight in params.language_weights.items():
        if not (matches := _matching(code, languages)):
            raise InputError(f"language_weights names {code}, but the additions come from {', '.join(languages)}.")
        for language in matches:
            factors[language] *= weight
    return factors


def _script_group(language: str, corpus: Corpus) -> str:
    for group, members in _GROUPS.items():
        if base_language(language) in members.split():
            return group
    script = dominant_script(next(source for source in corpus.sources if source.language == language))
    return next((group for group, scripts in _SCRIPTS_IN_GROUP.items() if script in scripts.split()), script)


def dev_text(params: Params, corpus: Corpus, languages: list[str]) -> DevText:
    """The dev lines of each trained language, under the name and in the Unicode form that it has in training."""
    dev = _dev_lines(params, languages)
    forms = other_forms(corpus, dev)
    return dev | {code: [normalize(form, line) for line in dev[code]] for code, form in forms.items()}


def other_forms(corpus: Corpus, texts: DevText) -> dict[str, Form]:
    """The languages of `texts` whose training text has the other Unicode form, and that form."""
    found = {}
    for language, lines in texts.items():
        sources = [source for source in corpus.sources if same_language(source.language, language)]
        trained = form_of(text for source in sources for text in source.first_rows(_SAMPLE_ROWS).texts())
        if trained and form_of(lines) not in (trained, None):
            found[language] = trained
    return found


def _dev_lines(params: Params, languages: list[str]) -> dict[str, list[str]]:
    if not params.dev_data:
        return {}
    texts = read_texts(params.dev_data, params)
    if list(texts) == ["und"] and len(languages) == 1:
        return {languages[0]: texts["und"]}
    matches = {language: _matching(language, list(texts)) for language in languages}
    dev = {language: texts[codes[0]] for language, codes in matches.items() if codes}
    if not dev:
        raise InputError(f"dev_data has text in {', '.join(texts)}, but none in {', '.join(languages)}.")
    return dev


def _matching(language: str, among: list[str]) -> list[str]:
    if language in among:
        return [language]
    return [code for code in among if base_language(code) == base_language(language)]
