"""From the entries of `drop_tokens` to the tokens that they mean."""

from itertools import islice

from tokengraft._algorithms.blueprint import Blueprint, blueprint_for
from tokengraft._params import Params
from tokengraft._steps.inputs import Inputs
from tokengraft._text.byte_level import BYTE_OF, spell_bytes
from tokengraft._text.profiles import WORD_START
from tokengraft._tokenizer import LoadedTokenizer

_MOST_NAMED = 10  # each costs a search of all the words


def with_spelled_drops(params: Params) -> Params:
    """Spell each entry as a token would be, so that `Nicht` drops `nicht` from an uncased vocabulary."""
    if not params.drop_tokens:
        return params
    blueprint = blueprint_for(params)
    spelled = dict.fromkeys(_as_token(entry, blueprint) for entry in params.drop_tokens)
    return params.model_copy(update={"drop_tokens": list(spelled)})


def _as_token(entry: str, blueprint: Blueprint) -> str:
    profile = blueprint.algorithm.profile
    is_byte_spelling = profile.byte_level and set(entry) <= BYTE_OF.keys()
    if is_byte_spelling or entry in blueprint.given or entry in blueprint.late_specials:
        return entry
    text = entry
    if profile.normalizer:  # whatever it puts at the start of a text lands before the `|`
        text = profile.library().normalizer.normalize_str("|" + entry).partition("|")[2]
    if profile.byte_level:
        return spell_bytes(text.encode())
    return text.replace(" ", "" if blueprint.algorithm.name == "wordpiece" else WORD_START) or entry


def unmatched_drops(inputs: Inputs, tokenizer: LoadedTokenizer) -> list[str]:
    """The first few entries that no word of the training text holds, so that no token could have matched them."""
    text = "\n".join("\n".join(source.words().texts()) for source in inputs.counts.sources)
    words = text.replace(WORD_START, " ").encode()
    utf8 = tokenizer.spelling.utf8
    absent = (entry for entry in inputs.params.drop_tokens if utf8(-1, entry).strip() not in words)
    return list(islice(absent, _MOST_NAMED))
