"""Reading what format 1 stored. No other code knows of an older format, and nothing here writes.

Two releases wrote format 1. The first had no `written_in` in params.yml, no checksums in its ledgers, and did not
record a notebook's edits as parameters.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from tokengraft._support.cache import Cache, Entry
from tokengraft._support.errors import InputError
from tokengraft._support.files import checksum_file, fingerprint, read_json, sha256_file


def parameters(values: dict[str, Any]) -> dict[str, Any]:
    """A saved params.yml, with the values under which today's code repeats its run."""
    if str(values.get("format_version")) != "1":
        return values
    is_bpe = values.get("algorithm") in ("bpe", "byte_bpe") and not values.get("base_tokenizer")
    if (is_bpe and "written_in" not in values) or not values.get("dev_data"):
        values = values | {"fairness": 0}  # it had no effect then
    if str(values.get("pack")).lower() == "true":
        values = {"shuffle": False} | values
    if values.get("keep_tokens"):
        values = {"keep_symbols": False, "rank_by": "text"} | values
    if str(values.get("tune_tokens", 0)) != "0":
        values = {"tune": "rows"} | values
    elif not values.get("model"):  # it was the default then, and no model was made with it
        values = values | {"tune_tokens": "auto"}
    keeps_core = str(values.get("keep_core_segmentation")).lower() != "false"
    if values.get("base_tokenizer") and values.get("new_tokens") and keeps_core:
        values = {"keep_served_languages": False} | values
        core, kept = values.get("core_language", "en"), values.get("keep_languages") or []
        if core and isinstance(kept, list) and core not in kept and not values.get("core_alphabet"):
            values["keep_languages"] = [*kept, core]  # the core language was protected by its alphabet
    return values


def edit_record(record: dict[str, Any]) -> dict[str, Any]:
    """A saved vocabulary or a tokenizer's manifest."""
    return {"repeatable": not record.get("edited")} | record


def stored_text(cache: Cache, inputs: dict[str, Any]) -> Entry | None:
    """The entry in which release 1 or 2 stored the source that has these cache inputs today.

    Streamed text is always taken, as it may be the only copy. A local file is at hand, since its hash is in the
    inputs, so it is read again where those releases could misread it: if it is a table, or held NUL bytes.
    """

    def without_unset(settings: dict[str, Any]) -> dict[str, Any]:
        later = ("only", "turns", "whole_files")  # these were in a key only when set
        kept = {name: value for name, value in settings.items() if value or name not in later}
        return {name: without_unset(value) if isinstance(value, dict) else value for name, value in kept.items()}

    entry = cache.find("store", without_unset(inputs) | {"version": 1})
    if entry is None or "files" not in inputs:
        return entry
    if isinstance(inputs["files"], str):  # one hash of many files, which does not tell their formats
        return None
    formats = {inputs["reading"]["format"] or by_name for by_name, _ in inputs["files"]}
    return entry if formats <= {None, "text", "frequencies"} and not entry.facts["repaired"] else None


def ledger(ledger_file: Path, names: list[str]) -> dict[str, str]:
    """Checksums for a ledger that is only a list of names. A file that has changed since gets an empty one.

    The folder's manifest tells that, or else whether the file is newer than the ledger.
    """
    folder, hashes = ledger_file.parent, {}
    with suppress(InputError, AttributeError, TypeError, ValueError):
        hashes = dict(read_json(folder / "manifest.json").get("files", {}))

    def is_unchanged(name: str) -> bool:
        if not (folder / name).is_file():
            return False
        if name in hashes:
            return sha256_file(folder / name) == hashes[name]
        return (folder / name).stat().st_mtime <= ledger_file.stat().st_mtime + 2

    return {name: checksum_file(folder / name) if is_unchanged(name) else "" for name in names}


def unrecorded_hashes(product: Path) -> set[str]:
    """An analysis that does not name its tokenizer is of the one beside it, until that is made again."""
    with suppress(InputError, KeyError, TypeError):
        manifest = read_json(product.parent / "tokenizer" / "manifest.json")
        if manifest["format_version"] == 1 and (product / "summary.json").is_file():
            return {manifest["tokenizer_sha256"]}
    return set()


def is_whole_run(run: Path, tokenizer: Path, params: Any) -> bool:
    """Whether a run that has no stamps agrees with itself, so that it may be stamped as it stands.

    It does not if a notebook saved other parameters or another stage, and then did not make the tokenizer again.
    """
    with suppress(InputError, OSError, ValueError, LookupError, TypeError):
        stages = [json.loads((run / name / "vocabulary.json").read_bytes()) for name in ("core", "extension")]
        corpus, manifest = (read_json(folder / "manifest.json") for folder in (run / "corpus", tokenizer))
        recorded = {
            "format_version": 1,
            "stages_sha256": fingerprint([[stage["inputs"], stage["sha256"]] for stage in stages]),
            **params.pick("recipe_id", "rows_per_language", "english_rows_per_source", "script_balanced"),
            **_sizes(params, manifest),
        }
        same_text = [x["sha256"] for x in corpus["sources"]] == [x["sha256"] for x in manifest["sources"]]
        if not params.dev_data:  # `parameters` has switched it off
            stored = yaml.safe_load((run / "params.yml").read_bytes())
            params = params.model_copy(update={"fairness": float(stored.get("fairness", 0))})
        same_parameters = "parameters_sha256" not in manifest or manifest["parameters_sha256"] in _hashes(params)
        same_records = all(manifest.get(key, value) == value for key, value in recorded.items())
        return same_text and same_parameters and same_records
    return False


def _sizes(params: Any, manifest: dict[str, Any]) -> dict[str, int]:
    if params.base_tokenizer:
        total = manifest["english_core_size"] + (params.new_tokens or 0)
        return {"vocab_size_requested": total} if params.learns_additions else {}
    core = params.english_core_size if not manifest["edited"] else None
    return {"vocab_size_requested": params.vocab_size} | ({"english_core_size": core} if core else {})


# The parameters that `parameters_sha256` covered, where they did not have their defaults.
_HASHED = """languages core_language rows_per_language english_rows_per_source encoding text_column language_column
document text_profile split_regex fold_scripts split_han max_words algorithm vocab_size english_core_size
min_frequency limit_alphabet base_alphabet candidate_factor target_compression min_token_uses required_tokens
drop_tokens vacated_tokens script_balanced equal_languages language_weights damp_counts fairness new_tokens
keep_tokens keep_languages keep_core_segmentation core_alphabet mark_aware special_tokens reserved_tokens bos_token
eos_token pad_token chat_template max_length"""


def _hashes(params: Any) -> list[str]:
    """With and without the core language that `parameters` adds to `keep_languages`."""
    others = [code for code in params.keep_languages if code != params.core_language]
    variants = (params, params.model_copy(update={"keep_languages": others}))
    names = set(_HASHED.split())
    return [fingerprint(each.model_dump(mode="json", include=names, exclude_defaults=True)) for each in variants]
