"""The files beside a tokenizer, merged into one tokenizer_config.json as transformers merges them."""

from pathlib import Path
from typing import Any

from tokengraft._support.errors import InputError
from tokengraft._support.files import read_json
from tokengraft._tokenizer.classes import class_of

ROLES = ("bos", "eos", "unk", "pad", "cls", "sep", "mask")
LISTS = ("extra_special_tokens", "additional_special_tokens")  # transformers reads the first that is there
_JSON_FILES = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "config.json")
_TEMPLATE, _OTHER_TEMPLATES = "chat_template.jinja", "additional_chat_templates/*.jinja"
FILES = (*_JSON_FILES, _TEMPLATE, _OTHER_TEMPLATES)
LEGACY = "legacy_added_tokens"  # those of added_tokens.json, in order
FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def read_settings(folder: Path) -> dict[str, Any]:
    """The result names its `tokenizer_class` where the files tell, and the `model_type` beside it."""
    config, roles, added, model = (_checked(folder / name) for name in _JSON_FILES)
    if "added_tokens_decoder" not in config:
        config |= roles
        config |= {LEGACY: sorted(added, key=added.__getitem__)} if added else {}
    named = {path.stem: _text(path) for path in sorted(folder.glob(_OTHER_TEMPLATES))}
    if (folder / _TEMPLATE).is_file():
        named = {"default": _text(folder / _TEMPLATE)} | named
    if named:
        config["chat_template"] = as_chat_template(named)
    found = {"tokenizer_class": class_of(config, model), "model_type": model.get("model_type")}
    return config | {key: value for key, value in found.items() if isinstance(value, str)}


def as_chat_template(named: dict[str, str]) -> str | list[dict[str, str]]:
    entries = [{"name": name, "template": template} for name, template in named.items()]
    return named["default"] if list(named) == ["default"] else entries


def content(token: Any) -> Any:
    """A setting gives a token as a string, or as an object with flags."""
    return token.get("content") if isinstance(token, dict) else token


def listed_specials(config: dict[str, Any]) -> list[str]:
    """The special tokens that have no role."""
    listed: list = next((config[key] for key in LISTS if config.get(key) and isinstance(config[key], list)), [])
    return list(map(content, listed))


def numbered_tokens(config: dict[str, Any]) -> dict[int, dict[str, Any]]:
    """The added tokens to which the settings give an id, as the arguments of `AddedToken`."""
    found = {
        int(index): {key: token[key] for key in ("content", *FLAGS) if key in token}
        for index, token in config.get("added_tokens_decoder", {}).items()
    }
    return dict(sorted(found.items()))


def special_tokens(config: dict[str, Any]) -> list[str]:
    """All that the settings name, in the order in which transformers numbers the ones that are new."""
    keys = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
    named = [config.get(key) for key in (*keys, *(key for key in config if key.endswith("_token")))]
    if isinstance(config.get(LISTS[0]), dict):
        named += config[LISTS[0]].values()
    tokens = [*map(content, named), *listed_specials(config)]
    return list(dict.fromkeys(token for token in tokens if token and isinstance(token, str)))


def _checked(path: Path) -> dict[str, Any]:
    settings = read_json(path) if path.is_file() else {}
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold a JSON object.")
    for key, value in settings.items() if path.name != "config.json" else ():
        if not (isinstance(value, int) if path.name == "added_tokens.json" else _is_valid(key, value)):
            raise InputError(
                f"{path} has {repr(value)[:60]} as {key}, which is not valid there. Mend or remove it."
            )
    return settings


def _is_valid(key: str, value: Any) -> bool:
    def are_tokens(tokens: Any) -> bool:
        return all(isinstance(content(token), str) for token in tokens)

    if key == "added_tokens_decoder":
        entries = value.items() if isinstance(value, dict) else [("", None)]
        return all(index.isdecimal() and isinstance(x, dict) and are_tokens([x]) for index, x in entries)
    if value is None:
        return True
    if key in LISTS:
        return isinstance(value, list | dict) and are_tokens(value.values() if isinstance(value, dict) else value)
    return are_tokens([value]) if key == "tokenizer_class" or key in (f"{x}_token" for x in ROLES) else True


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 at byte {error.start:,}. Save it as UTF-8.") from error
