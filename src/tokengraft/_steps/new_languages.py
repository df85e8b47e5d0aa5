"""Which languages to graft onto a base, when `--data` replaces the text that the recipe's own were meant for."""

from collections.abc import Mapping
from typing import Any

from tokengraft._corpus.plans import plan_corpus
from tokengraft._params import Params
from tokengraft._support.cache import Cache
from tokengraft._support.progress import say_once
from tokengraft._support.wording import named
from tokengraft._text.languages import UNDETERMINED, same_language


def with_languages_of_data(params: Params, given: Mapping[str, Any]) -> Params:
    """`given` are the parameters that the user set. If the data has none of the recipe's languages, all count."""
    if not (params.base_tokenizer and params.languages and given.get("data")) or "languages" in given:
        return params
    every = params.model_copy(update={"languages": []})
    found = sorted({plan.language for plan in plan_corpus(every, Cache(params.cache_dir))[0]})
    if any(same_language(code, wanted) for code in found for wanted in (*params.languages, UNDETERMINED)):
        return params
    say_once(f"The data has no {named(params.languages)}, which the recipe names. Reading {named(found)} instead.")
    return every
