"""Whether an extended tokenizer treats the base's own languages as the base does, in `transformers` too."""

from collections.abc import Callable
from typing import Any

from tokengraft._analysis.bundled import sample_for, whole_sample
from tokengraft._params import Params
from tokengraft._text.languages import is_core
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.encoded import ids_of
from tokengraft._tokenizer.probes import probes
from tokengraft._tokenizer.sentencepiece import is_sentencepiece

_SERVED = 1.6  # a base serves a language whose sample takes at most this many times the tokens of English


class Unopened(Exception):
    """`AutoTokenizer` cannot open the base, or else, if `ours`, the extended folder."""

    def __init__(self, folder: str, error: Exception, ours: bool) -> None:
        super().__init__(f"it cannot open {folder} ({' '.join(str(error).split())[:200]})")
        self.ours = ours


def promised_languages(params: Params) -> list[str]:
    core = [params.core_language] if params.keep_core_segmentation and params.core_language else []
    return [] if params.keep_tokens or params.required_tokens else [*core, *params.keep_languages]


def changed_lines(base: LoadedTokenizer, ours: LoadedTokenizer, lines: list[str]) -> list[str]:
    """Those that are split into other tokens, whatever their ids."""
    old, new = ([[x.tokens[i] for i in ids] for ids in ids_of(x.tokenizer, lines)] for x in (base, ours))
    return [line for line, before, after in zip(lines, old, new, strict=True) if before != after]


def protected_languages(base: LoadedTokenizer, params: Params) -> dict[str, list[str]]:
    """The core language and those that the base serves, as far as the recipe keeps them, with their samples."""
    if not params.keep_core_segmentation:
        return {}
    core = params.core_language
    served = [code for code in served_languages(base) if not is_core(code, params)]
    found = sample_for(served if params.keep_served_languages else [])
    return (found | {core: sample_for([core]).get(core, [])}) if core else found


def served_languages(base: LoadedTokenizer) -> list[str]:
    """The languages of the bundled sample that the base spells, in few more tokens than English."""
    if base.family == "unigram" and base.unknown_id is None:
        return []  # it cannot even encode the languages that it lacks
    rows = {code: ids_of(base.tokenizer, lines) for code, lines in whole_sample().items()}
    spelled = {code: ids for code, ids in rows.items() if 2 * sum(base.unknown_id in x for x in ids) <= len(ids)}
    cost = {code: sum(map(len, ids)) for code, ids in spelled.items()}
    most = _SERVED * cost.get("en", min(cost.values(), default=0))
    return [code for code in cost if cost[code] <= most]


def in_transformers(base: LoadedTokenizer, ours: LoadedTokenizer, params: Params) -> dict[str, str | None]:
    """For each thing that `AutoTokenizer` does, the first difference between the two folders, or None.

    It leaves out what the recipe sets, and text for which the vocabulary has new tokens.
    """
    before, after = _opened(base, is_ours=False), _opened(ours, is_ours=True)

    def unchanged(texts: list[str]) -> list[str]:
        changed = changed_lines(base, ours, texts)
        return [text for text in texts if text not in changed]

    sample = sample_for([params.core_language or "en", *params.keep_languages]).values()
    texts = unchanged([*(line for lines in sample for line in lines), *(text for _, text in probes(base))])
    old, new = (_behaviour(x, texts, unchanged, params) for x in (before, after))
    return {aspect: _first_difference(cases, new[aspect]) for aspect, cases in old.items()}


def opens_alike(base: LoadedTokenizer) -> bool:
    """Whether `AutoTokenizer` on the base's folder would read the file that we read."""
    return base.path.name in ("tokenizer.json", "vocab.txt") or (
        is_sentencepiece(base.path)
        and "tokenizer_class" in base.config
        and not base.path.with_name("tokenizer.json").exists()
    )


def _opened(loaded: LoadedTokenizer, is_ours: bool) -> Any:
    from transformers import AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(loaded.path.parent, trust_remote_code=False, local_files_only=True)
    except Exception as error:  # its errors share no base class
        raise Unopened(loaded.name, error, is_ours) from error


def _behaviour(
    auto: Any, texts: list[str], unchanged: Callable[[list[str]], list[str]], params: Params
) -> dict[str, dict[str, Any]]:
    """By aspect, each case and its result. Trimming moves ids, so then tokens stand for them."""

    def named(ids: list[int]) -> list:
        return auto.convert_ids_to_tokens(ids) if params.keep_tokens else ids

    def call(*arguments: Any, **options: Any) -> Any:
        result = dict(auto(*arguments, verbose=False, **options))
        rows = result["input_ids"]
        return result | {"input_ids": list(map(named, rows)) if isinstance(arguments[0], list) else named(rows)}

    chosen = {key for key in ("bos_token", "eos_token", "pad_token") if getattr(params, key)}
    specials: dict[str, Any] = {
        key: [x, *named([auto.convert_tokens_to_ids(x)])]
        for key, x in auto.special_tokens_map.items()
        if isinstance(x, str)
    }
    specials = {
        key: specials.get(key) for key in (*auto.SPECIAL_TOKENS_ATTRIBUTES, *specials) if key not in chosen
    }
    listed = set(auto.all_special_tokens) - {getattr(auto, key) for key in chosen}
    padding = {"padding_side": auto.padding_side, "truncation_side": auto.truncation_side}
    if auto.pad_token and not params.pad_token:
        padding["a batch"] = call(texts[:3], padding=True)
    if not params.max_length:
        padding["model_max_length"] = auto.model_max_length
    prompts: dict[str, Any] = {} if params.chat_template or chosen else _prompts(auto, texts[0] if texts else "")
    prompts |= {
        text: call(text, add_special_tokens=False) for text in unchanged(list(filter(None, prompts.values())))
    }
    return {
        "ids": {text: [call(text)["input_ids"], call(text, text)["input_ids"]] for text in texts},
        "returned keys": {"a pair of texts": {key: key == "input_ids" or x for key, x in call("a", "b").items()}},
        "padding and truncation": padding,
        "special tokens": specials
        | {token: named([auto.convert_tokens_to_ids(token)]) for token in sorted(listed)},
        "chat prompts": prompts,
        "decoded text": {text: auto.decode(auto(text, verbose=False)["input_ids"]) for text in texts},
    }


def _prompts(auto: Any, text: str) -> dict[str, Any]:
    saved = auto.chat_template if isinstance(auto.chat_template, dict) else {"default": auto.chat_template}
    messages = [{"role": role, "content": text} for role in ("user", "assistant", "user")]
    prompts: dict[str, Any] = {}
    for name in (name for name, template in saved.items() if template):
        try:
            prompt = auto.apply_chat_template(
                messages, chat_template=saved[name], add_generation_prompt=True, tokenize=False
            )
        except Exception:  # a template is a program, and may want tools or documents
            prompt = None
        prompts |= {f"the template {name}": saved[name], f"the prompt of {name}": prompt}
    return prompts


def _first_difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    for case, result in old.items():
        if result != new.get(case):
            return f"for {case[:60]!r}, the base gives {result!r:.200} and this folder {new.get(case)!r:.200}"
    return None
