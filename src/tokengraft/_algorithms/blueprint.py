"""Everything about a tokenizer but what it learns. This is the one place that reads a recipe's choice of kind."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from tokengraft._algorithms import pretrained
from tokengraft._algorithms.algorithm import Algorithm, Spec
from tokengraft._algorithms.kinds import ALGORITHMS
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._text.byte_level import BYTE_OF
from tokengraft._text.profiles import named_profile, profile_of
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.chat import chat_templates
from tokengraft._tokenizer.classes import GENERIC
from tokengraft._tokenizer.settings import LISTS, as_chat_template, listed_specials
from tokengraft._tokenizer.vocabulary import Vocabulary, unmerged

_ONLY_ON_A_BASE = {
    "keep_core_segmentation",
    "keep_served_languages",
    "core_alphabet",
    "keep_languages",
    "keep_symbols",
    "rank_by",
}
_SCRIPT_AWARE = {"fold_scripts", "split_han"}
_NOT_ON_A_BASE = {"vocab_size", "english_core_size", "algorithm", "text_profile", "split_regex", *_SCRIPT_AWARE}


@dataclass(frozen=True)
class Blueprint:
    algorithm: Algorithm
    given: Vocabulary  # the first tokens of the core, and all of it unless the core is trained
    config: dict[str, Any]  # tokenizer_config.json
    size: int
    size_parameter: str  # the parameter that sets `size`
    core_size: int | None  # of a trained core
    profile_name: str | None  # None for a base's own
    base: LoadedTokenizer | None = None
    late_specials: tuple[str, ...] = ()  # special tokens that go after the core, because the base lacks them


def blueprint_for(params: Params, base: LoadedTokenizer | None = None) -> Blueprint:
    """`base` takes the place of the recipe's `base_tokenizer`, as a trimmed copy of it does."""
    base = base or (load_tokenizer(params.base_tokenizer) if params.base_tokenizer else None)
    blueprint = _on_base(params, base) if base else _from_nothing(params)
    blueprint.algorithm.check()
    return blueprint


def _from_nothing(params: Params) -> Blueprint:
    kind = ALGORITHMS[params.algorithm]
    if (name := params.text_profile or kind.profiles[0]) not in kind.profiles:
        raise InputError(f"text_profile {name} does not suit {kind.name}: use {' or '.join(kind.profiles)}.")
    profile = named_profile(name, params)
    roles = kind.roles | _named_roles(params)
    specials = list(dict.fromkeys([*kind.roles.values(), *_named_specials(params, profile.byte_level)]))
    frame: Spec = {
        "version": "1.0",
        "truncation": _truncation(params),
        "padding": None,
        "added_tokens": _added_tokens(specials, first_id=0),
        "normalizer": profile.normalizer,
        "pre_tokenizer": profile.pre_tokenizer,
    } | kind.empty_frame(profile, {token: index for index, token in enumerate(specials)}, roles)
    algorithm = kind(params, profile, frame)
    config = _config(params, kind.config | {"tokenizer_class": GENERIC}, roles, specials) | {
        "clean_up_tokenization_spaces": bool(frame["decoder"].get("cleanup"))
    }
    if name == "bert":
        config |= {"tokenizer_class": "BertTokenizerFast", "do_lower_case": True}
    name = "split_regex" if params.split_regex and profile.byte_level else name
    given = unmerged(dict.fromkeys(specials + algorithm.base_tokens()))
    return Blueprint(algorithm, given, config, params.vocab_size, "vocab_size", params.english_core_size, name)


def _on_base(params: Params, base: LoadedTokenizer) -> Blueprint:
    kind, tokens = ALGORITHMS[pretrained.algorithm_of(base)], pretrained.tokens_of(base)
    frame = pretrained.with_mark_aware_regex(base) if params.mark_aware else base.spec
    ids = {token: index for index, token in enumerate(tokens)}
    registered = {token["content"] for token in frame["added_tokens"]}
    specials = [token for token in _named_specials(params, base.byte_level, registered) if token not in registered]
    late = [x for x in dict.fromkeys(pretrained.tokens_of_class(base, params) + specials) if x not in ids]
    added = [entry for token in specials if token in ids for entry in _added_tokens([token], ids[token])]
    frame = frame | {
        "added_tokens": frame["added_tokens"] + added + _added_tokens(late, first_id=len(tokens)),
        "truncation": _truncation(params) or frame["truncation"],
    }
    profile = profile_of(frame["normalizer"], frame["pre_tokenizer"])
    config = _config(params, pretrained.settings_of(base, frame, params), _named_roles(params), specials)
    size = len(tokens) + (params.new_tokens or 0)
    algorithm = kind(params, profile, frame)
    return Blueprint(algorithm, unmerged(tokens), config, size, "new_tokens", None, None, base, tuple(late))


def served_by(name: str) -> tuple[list[str], bool]:
    """The algorithms that read a parameter, or none if all do; and whether it works on a pretrained base.

    >>> served_by("split_han"), served_by("min_token_uses"), served_by("fairness")
    ((['wordpiece'], False), (['bpe', 'byte_bpe'], True), ([], True))
    """
    readers = [
        kind.name
        for kind in ALGORITHMS.values()
        if name in kind.parameters or (name in _SCRIPT_AWARE and "script_aware" in kind.profiles)
    ]
    return readers if len(readers) < len(ALGORITHMS) else [], name not in _NOT_ON_A_BASE


def idle_parameters(blueprint: Blueprint) -> list[str]:
    """The parameters that are set, but have no effect on this kind of tokenizer."""
    algorithm = blueprint.algorithm
    idle = {name for kind in ALGORITHMS.values() for name in kind.parameters}.difference(algorithm.parameters)
    idle |= algorithm.idle() | (_NOT_ON_A_BASE if blueprint.base else _ONLY_ON_A_BASE)
    idle |= set() if algorithm.profile.loses_no_word else _SCRIPT_AWARE
    return [name for name in algorithm.params.model_dump(exclude_defaults=True) if name in idle]


def _named_roles(params: Params) -> dict[str, str]:
    named = {"bos": params.bos_token, "eos": params.eos_token, "pad": params.pad_token}
    return {role: token for role, token in named.items() if token}


def _named_specials(params: Params, byte_level: bool, known: Container[str] = ()) -> list[str]:
    reserved = [f"<reserved_{number}>" for number in range(params.reserved_tokens)]
    specials = list(dict.fromkeys([*params.special_tokens, *_named_roles(params).values(), *reserved]))
    for token in specials:
        if len(token) < 2 or not token.isprintable() or token != token.strip():
            raise InputError(
                f"The special token {token!r} would swallow ordinary text. "
                "Use two or more printable characters, with no space at either end."
            )
        if byte_level and token not in known and not token.isascii() and set(token) <= BYTE_OF.keys():
            raise InputError(
                f"The special token {token!r} would not decode to itself: byte-level BPE uses its accented "
                "letters as the names of bytes. Spell it in ASCII."
            )
    return specials


def _added_tokens(tokens: list[str], first_id: int) -> list[Spec]:
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return [{"id": first_id + place, "content": token} | flags for place, token in enumerate(tokens)]


def _truncation(params: Params) -> Spec | None:
    settings = {"direction": "Right", "max_length": params.max_length, "strategy": "LongestFirst", "stride": 0}
    return settings if params.max_length else None


def _config(params: Params, config: Spec, roles: dict[str, str], specials: list[str]) -> dict[str, Any]:
    """The config, with what the recipe sets."""
    config = config | {f"{role}_token": token for role, token in roles.items()}
    listed, others = listed_specials(config), [token for token in specials if token not in roles.values()]
    lists = [key for key in LISTS if config.get(key) and isinstance(config[key], list)] or LISTS[-1:]
    if others and config.get(LISTS[0]) and LISTS[0] not in lists:  # named ones hide any list from transformers 5
        config |= config.pop(LISTS[0])
    optional = {
        **dict.fromkeys(lists, others and list(dict.fromkeys(listed + others))),
        "model_max_length": params.max_length,
        "chat_template": params.chat_template
        and as_chat_template(chat_templates(config) | {"default": params.chat_template}),
    }
    return config | {key: value for key, value in optional.items() if value}
