"""Reading a pretrained tokenizer as a core."""

from collections.abc import Container, Sequence
from typing import Any

from tokenizers.models import WordPiece

from tokengraft._algorithms.algorithm import Spec
from tokengraft._algorithms.kinds import ALGORITHMS
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._support.files import FORMAT_VERSION
from tokengraft._text.profiles import GPT2_REGEX, mark_aware, split_by
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.classes import DEFAULTS, FORCED, GENERIC
from tokengraft._tokenizer.settings import LEGACY, LISTS, ROLES, content, numbered_tokens, special_tokens

# Settings about the base's own files, code or size, which are not true of the new folder.
_STALE_SETTINGS = (
    *("auto_map", "name_or_path", "special_tokens_map_file", "tokenizer_file", "vocab_file", "merges_file"),
    *("from_slow", "is_local", "local_files_only", "vocab_size", LEGACY),
)
_MOST_GAPS = 10_000


def algorithm_of(base: LoadedTokenizer) -> str:
    model = base.model
    if base.family not in ALGORITHMS:
        raise InputError(f"{base.name} is a {model['type']} tokenizer, which cannot be extended. Choose another.")
    if model["type"] == "BPE" and (model["continuing_subword_prefix"] or model["end_of_word_suffix"]):
        raise InputError(f"{base.name} is a BPE that marks word ends or continuations, which cannot be extended.")
    return base.family


def tokens_of(base: LoadedTokenizer) -> list[str]:
    """Its tokens in id order, added ones included: outside the model's own vocabulary their ids would move."""
    for token, index in base.renumbered.items():
        raise InputError(
            f"The files of {base.name} give {token!r} the id {index}, but `tokenizers` and `transformers` load it "
            f"as {base.ids[token]}. In a copy of the base, give it the id that the model was trained with: write "
            f"{base.ids[token]} wherever it is listed, or put all added tokens in model.vocab with their ids."
        )
    if not base.ids or len(base.tokens) - len(base.ids) > _MOST_GAPS:
        raise InputError(
            f"{base.name} has no tokens, or over {_MOST_GAPS:,} ids without one. Choose another base."
        )
    return base.tokens  # a gap gets a placeholder, which no text can reach


def tokens_of_class(base: LoadedTokenizer, params: Params) -> list[str]:
    """Special tokens that the base lacks and its class appends on loading. They must get the same ids again."""
    defaults = {} if params.keep_tokens else DEFAULTS.get(base.tokenizer_class.removesuffix("Fast"), {})
    return [token for token in special_tokens(defaults | base.config) if token not in base.ids]


def settings_of(base: LoadedTokenizer, frame: Spec, params: Params) -> dict[str, Any]:
    """The tokenizer_config.json under which `AutoTokenizer` treats `frame` as it treats the base.

    The base's class stays, with all that it does. It would discard a changed regex, so then only its defaults do.
    """
    config = {key: value for key, value in base.config.items() if key not in _STALE_SETTINGS}
    config["tokenizer_class"] = GENERIC if params.mark_aware else base.tokenizer_class
    if params.mark_aware:
        ruled = {"padding_side"} if frame["padding"] else set()  # the saved padding comes before the class's
        config = {key: x for key, x in base.settings.items() if key not in {*_STALE_SETTINGS, *ruled}} | config
    if config.get("model_type") not in FORCED:
        config.pop("model_type", None)
    if config.get("add_prefix_space") is True and config["tokenizer_class"].startswith(("Llama", "T5")):
        del config["add_prefix_space"]  # it is their default, and makes transformers 4 look for the old .model
    # Naming one role ends the guessing of the others, so then the guesses are written too.
    guessed = params.bos_token or params.eos_token or params.pad_token
    roles = (role for role in ROLES if guessed or f"{role}_token" in base.settings)
    config |= {f"{role}_token": token for role in roles if (token := base.special_token(role))}
    config |= {key: content(x) for key, x in config.items() if key.endswith("_token") and isinstance(x, dict)}
    config |= {key: list(map(content, config[key])) for key in LISTS if isinstance(config.get(key), list)}
    if "added_tokens_decoder" in config:  # where it exists, a model's class reads no other list
        listed = {token["content"]: token for token in numbered_tokens(config).values()}
        config["added_tokens_decoder"] = {
            str(token["id"]): listed.get(token["content"]) or {key: x for key, x in token.items() if key != "id"}
            for token in frame["added_tokens"]
            if token["content"] in listed or token["content"] not in base.added
        }
    return config


def with_mark_aware_regex(base: LoadedTokenizer) -> Spec:
    before, after = base.pre_tokenizers, []
    for step in before:
        if step["type"] == "Split" and "Regex" in step["pattern"]:
            after.append(step | {"pattern": {"Regex": mark_aware(step["pattern"]["Regex"])}})
        elif step["type"] == "ByteLevel" and step["use_regex"]:
            if step["add_prefix_space"] or base.config.get("add_prefix_space"):
                raise InputError(
                    f"{base.name} adds a space before its regex runs, so mark_aware cannot replace it."
                )
            after += [split_by(mark_aware(GPT2_REGEX)), step | {"use_regex": False}]
        else:
            after.append(step)
    if after == before:
        raise InputError(f"{base.name} has no split regex that cuts at combining marks. Unset mark_aware.")
    return base.spec | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": after}}


def old_pieces(base: LoadedTokenizer, new_tokens: Sequence[str], added: Container[str]) -> dict[str, Any]:
    """The ids that the base splits each new token into. The list is empty where the base cannot spell it.

    An `added` token is matched in raw text, so its pieces are those of that text.
    """
    model, ids, size = base.tokenizer.model, base.ids, len(base.tokens)
    unknown, prefix = base.unknown_id, base.spelling.prefix
    twin = base.marking_losses  # whose unknown token, like that of `inside`, has the id `size`
    if prefix:  # a model that reads the start of its input as the inside of a word
        inner = {token[len(prefix) :]: index for token, index in ids.items() if token.startswith(prefix)}
        inside = WordPiece({"": size} | inner, unk_token="", continuing_subword_prefix="")

    def pieces(token: str) -> list[int]:
        try:
            if token in added:
                found = base.tokenizer.encode(token, add_special_tokens=False).ids
            elif prefix and token.startswith(prefix):
                found = [piece.id for piece in inside.tokenize(token[len(prefix) :])]
            else:
                found = [piece.id for piece in (twin[0].model if twin else model).tokenize(token)]
        except Exception:  # a Unigram with no unknown token; the library raises nothing narrower
            return []
        return [] if unknown in found or size in found else found

    rows = [
        {"id": size + place, "token": token, "pieces": pieces(token)} for place, token in enumerate(new_tokens)
    ]
    # A model may lack rows for the last added tokens, as text-only Gemma 3 does for its image token.
    fewest = max((index for token, index in ids.items() if token not in base.added), default=-1) + 1
    return {"format_version": FORMAT_VERSION, "base_size": size, "fewest_rows": fewest, "tokens": rows}
