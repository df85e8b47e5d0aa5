"""The tokenizer folder: writing its files, and checking them against its manifest."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pydantic_core
from tokenizers import Tokenizer

from tokengraft._algorithms.blueprint import Blueprint
from tokengraft._algorithms.pretrained import old_pieces
from tokengraft._support.errors import InputError
from tokengraft._support.files import (
    FORMAT_VERSION,
    atomic_path,
    read_json,
    read_manifest,
    sha256_file,
    write_json,
    write_text,
)
from tokengraft._support.ledger import files_in
from tokengraft._support.wording import named
from tokengraft._tokenizer import load_tokenizer
from tokengraft._tokenizer.chat import missing_markers, turn_end
from tokengraft._tokenizer.conformance import conformance
from tokengraft._tokenizer.opening import open_tokenizer
from tokengraft._tokenizer.vocabulary import NOTHING, Vocabulary, joined

CORE_FILE = "english-core-vocab.json"
MANIFEST = "manifest.json"
PIECES_FILE = "new_token_pieces.json"
# Every file that a tokenizer folder may hold.
FILES = {
    "tokenizer.json": "The tokenizer itself: all that the tokenizers library needs",
    "tokenizer_config.json": "The settings that transformers adds",
    "special_tokens_map.json": "Which special token has which role",
    "vocab.txt": "The tokens, one on each line, in id order",
    "bpe_model.json": "The vocabulary and merges, with each merge's frequency and the compression it reached",
    CORE_FILE: "The core's tokens, in id order",
    PIECES_FILE: "The base's pieces for each new token, to grow an embedding matrix from",
    "conformance.json": "Texts with their ids, to test a port against",
    MANIFEST: "What it was made from, and the hash of each file",
}


def append(blueprint: Blueprint, core: Vocabulary, additions: Vocabulary = NOTHING) -> Vocabulary:
    """The core, then the additions. An edit in a notebook may have made that impossible."""
    vocabulary, given = joined(core, additions), blueprint.given.tokens
    tokens = set(vocabulary.tokens)
    if core.tokens[: len(given)] != given:
        raise InputError(
            f"The core's first {len(given):,} tokens are fixed by the recipe. Put back what was dropped."
        )
    if additions.tokens[: len(blueprint.late_specials)] != blueprint.late_specials[: len(additions)]:
        raise InputError("A special token was dropped from the additions. Remove it from special_tokens instead.")
    if len(tokens) < len(vocabulary) or not all(tokens.issuperset(merge[:2]) for merge in vocabulary.merges):
        raise InputError("These additions were made for another core. Learn them again from this one.")
    return vocabulary


def write_loadable(folder: Path, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
    """What `tokenizers` and `transformers` read. We format the JSON, so that no library version changes a byte."""
    spec, config = blueprint.algorithm.build(vocabulary), blueprint.config
    if blueprint.algorithm.params.chat_template:
        config = _for_chats(blueprint, [token["content"] for token in spec["added_tokens"]])
    with atomic_path(folder / "tokenizer.json") as partial:
        partial.write_bytes(_formatted(spec) + b"\n")
    write_json(folder / "tokenizer_config.json", config)
    keys = [key for key in config if key.endswith(("_token", "_special_tokens"))]
    specials = {key: config[key] for key in keys if isinstance(config[key], str | list)}
    write_json(folder / "special_tokens_map.json", specials)


def _for_chats(blueprint: Blueprint, added: list[str]) -> dict[str, Any]:
    """The config for a recipe's own template. Runtimes stop at `eos_token`, so that is the end of a turn."""
    config, added = blueprint.config, [*added, *blueprint.late_specials]
    if missing := missing_markers(config, added):
        raise InputError(
            f"chat_template writes {named(missing, 10)}, which would break into pieces. "
            "Add each to special_tokens, or change chat_template."
        )
    end = None if blueprint.algorithm.params.eos_token else turn_end(config, added)
    return config | {"eos_token": end} if end else config


def _formatted(value: Any, depth: int = 1) -> bytes:
    """Indented JSON, except that the long vocabulary and merges go through fast encoders."""
    indent = "\n" + "  " * depth
    if isinstance(value, dict) and depth < 3 and value:
        items = (f'{indent}"{key}": '.encode() + _formatted(item, depth + 1) for key, item in value.items())
        return b"{%s%s}" % (b",".join(items), indent[:-2].encode())
    if isinstance(value, dict) and set(map(type, value.values())) == {int}:
        return b"{%s}" % pydantic_core.to_json(value, indent=2 * depth)[1:-1].strip()
    between = "," + indent if isinstance(value, dict) else ", "
    return json.dumps(value, ensure_ascii=False, separators=(between, ": ")).encode()


def write_folder(
    folder: Path, blueprint: Blueprint, core: Vocabulary, additions: Vocabulary, facts: dict[str, Any]
) -> None:
    """`facts` is what the manifest says about the run."""
    vocabulary = append(blueprint, core, additions)
    write_loadable(folder, blueprint, vocabulary)
    loaded = load_tokenizer(folder)
    tokenizer = open_tokenizer(loaded.path, loaded.config, is_sound=True).tokenizer
    write_json(folder / "conformance.json", conformance(loaded))
    write_json(folder / CORE_FILE, core.tokens, indent=None)
    for name, text in blueprint.algorithm.extra_files(core, additions).items():
        write_text(folder / name, text)
    if blueprint.base:
        pieces = old_pieces(blueprint.base, additions.tokens, blueprint.late_specials)
        write_json(folder / PIECES_FILE, pieces, indent=None)
    files = {name: sha256_file(folder / name) for name in files_in(folder)}
    manifest = {
        "format_version": FORMAT_VERSION,
        "algorithm": blueprint.algorithm.label,
        "lowercase": bool(tokenizer.normalizer) and tokenizer.normalizer.normalize_str("A") == "a",
        "vocab_size_requested": blueprint.size,
        "vocab_size_actual": tokenizer.get_vocab_size(),
        "english_core_size": len(core),
        "english_core_ids_preserved": _ids_preserved(tokenizer, core.tokens),
        "tokenizer_sha256": files["tokenizer.json"],
        **facts,
        "files": files,
        "versions": {name: version(name) for name in ("tokengraft", "tokenizers", "numba", "numpy", "pyarrow")},
    }
    write_json(folder / MANIFEST, manifest)


def changed_files(folder: Path, manifest: dict[str, Any]) -> list[str]:
    return [
        name
        for name, sha256 in manifest["files"].items()
        if not (folder / name).is_file() or sha256_file(folder / name) != sha256
    ]


def check_folder(folder: Path) -> dict[str, bool]:
    """Each claim about the folder, and whether it holds."""
    manifest = read_manifest(folder / MANIFEST)
    try:
        changed = changed_files(folder, manifest)
        checks = {f"{name} has its recorded hash": name not in changed for name in manifest["files"]}
        if changed:
            return checks
        loaded, core = load_tokenizer(folder / "tokenizer.json"), read_json(folder / CORE_FILE)
        tokenizer = loaded.tokenizer
        size, requested = tokenizer.get_vocab_size(), manifest["vocab_size_requested"]
        may_be_smaller = manifest["edited"] or manifest["target_compression"]
        return checks | {
            "tokenizer_sha256 is the hash of tokenizer.json": (
                manifest["tokenizer_sha256"] == sha256_file(folder / "tokenizer.json")
            ),
            f"the vocabulary has the recorded {manifest['vocab_size_actual']:,} tokens, numbered from 0": (
                sorted(loaded.ids.values()) == list(range(manifest["vocab_size_actual"]))
            ),
            f"that is {'at most' if may_be_smaller else 'exactly'} the {requested:,} requested": (
                size <= requested if may_be_smaller else size == requested
            ),
            f"the {manifest['english_core_size']:,} core tokens have their ids": (
                len(core) == manifest["english_core_size"]
                and manifest["english_core_ids_preserved"] is True
                and _ids_preserved(tokenizer, core)
            ),
            f"the algorithm is {manifest['algorithm']}": type(tokenizer.model).__name__ == manifest["algorithm"],
        }
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        return {f"{MANIFEST} is complete ({type(error).__name__}: {error})": False}


def _ids_preserved(tokenizer: Tokenizer, core: Sequence[str]) -> bool:
    return all(tokenizer.token_to_id(token) == index for index, token in enumerate(core))
