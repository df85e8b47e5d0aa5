"""What the user must know about an extended base: as notes after training, and as the checks of `verify`."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tokengraft._algorithms.blueprint import Blueprint
from tokengraft._analysis import fidelity
from tokengraft._analysis.bundled import sample_for
from tokengraft._corpus import read_texts
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._support.files import sha256_file
from tokengraft._support.wording import named
from tokengraft._text.languages import base_language, is_core
from tokengraft._text.scripts import SHARED_SCRIPTS, script_of
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.encoded import ids_of

Checks = dict[str, bool | None]  # each claim and whether it holds, or None and why it is not checked


def notes(blueprint: Blueprint, folder: Path, trained: Iterable[str]) -> list[str]:
    params, base = blueprint.algorithm.params, blueprint.base
    if not base:
        return []
    ours = load_tokenizer(folder)
    losses = _dropped_scripts(params, ours) if params.keep_tokens else _changes(base, ours, params, trained)
    is_qwen = base.tokenizer_class.startswith("Qwen2") and "model_type" not in base.config
    overruled = ours.overruled_beside("qwen2") if is_qwen and params.mark_aware else ours.overruled
    found = [note for note in (losses, overruled) if note]
    if "model_type" in base.config and "tokenizer_class" not in base.config:
        found.append(
            f"{base.name} names no tokenizer_class, and that of {base.config['model_type']} is unknown. "
            "Run `tokengraft verify` with transformers installed, to compare this folder with it."
        )
    return found


def _dropped_scripts(params: Params, ours: LoadedTokenizer) -> str | None:
    """The scripts that the whole base spelled, and the trimmed one does not."""
    if ours.spells_anything:
        return None
    base = load_tokenizer(str(params.base_tokenizer))
    gone = (token.removeprefix(base.spelling.prefix) for token in base.ids if token not in ours.ids)
    letters = Counter(script_of(token) for token in sorted(gone) if len(token) == 1)
    scripts = [script.replace("_", " ") for script, _ in letters.most_common() if script not in SHARED_SCRIPTS]
    if not scripts:
        return None
    return (
        f"Letters of these scripts were dropped, and now become the unknown token: {named(scripts, 40)}. "
        "To keep a script, add text in it."
    )


def _changes(base: LoadedTokenizer, ours: LoadedTokenizer, params: Params, trained: Iterable[str]) -> str | None:
    """How many lines of the base's own languages are now split in another way."""
    new = {base_language(code) for code in trained if not is_core(code, params)}
    known = [*fidelity.served_languages(base), *params.keep_languages, *filter(None, [params.core_language])]
    own = set(map(base_language, known)) - new
    texts, origin = sample_for(own), "the bundled sample"
    if params.eval_data:
        with suppress(InputError):  # training does not need it
            texts, origin = read_texts(params.eval_data, params), "eval_data"
    changed = {}
    for code, lines in texts.items():
        count = len(fidelity.changed_lines(base, ours, lines)) if base_language(code) in own else 0
        if count:
            changed[code] = f"{count:,} of {len(lines):,} in {code}"
    if not changed:
        return None
    kept = ",".join([*params.keep_languages, *changed])
    return (
        f"The new tokens change how some lines of {origin} are split: {named(changed.values(), 12)}. "
        f"To allow no change, at a cost in tokens, set keep_languages={kept}."
    )


def checks(params: Params, folder: Path, manifest: dict[str, Any]) -> Checks:
    try:
        base, ours = load_tokenizer(str(params.base_tokenizer)), load_tokenizer(folder)
    except InputError as error:
        return {f"the comparison with the base: {error}": None}
    if sha256_file(base.path) != manifest["base_tokenizer_sha256"]:
        return {f"the comparison with the base: {base.path} has changed since the run": None}
    found: Checks = {}
    if not params.keep_tokens:
        moved = [token for token, index in base.ids.items() if ours.ids.get(token) != index]
        found[f"each of the base's {len(base.ids):,} tokens has its id" + _example(moved)] = not moved
    for code, lines in sample_for(fidelity.promised_languages(params)).items():
        spelled = zip(lines, ids_of(base.tokenizer, lines), strict=True)
        lines = [line for line, ids in spelled if base.unknown_id not in ids]  # a new letter may mend the others
        changed = fidelity.changed_lines(base, ours, lines)
        found[f"the {len(lines)} sample lines in {code} are split as before" + _example(changed)] = not changed
    if not fidelity.opens_alike(base):
        return found | {f"AutoTokenizer: it does not read {base.path.name} from the base's folder": None}
    if not find_spec("transformers"):
        return found | {"AutoTokenizer: install transformers to compare it on this folder and on the base": None}
    try:
        differences = fidelity.in_transformers(base, ours, params)
    except fidelity.Unopened as reason:
        return found | {f"AutoTokenizer: {reason}": False if reason.ours else None}
    return found | {
        f"AutoTokenizer gives the base's {aspect}" + (f": {how}" if how else ""): how is None
        for aspect, how in differences.items()
    }


def _example(cases: list[str]) -> str:
    return f", but for {len(cases):,} such as {min(cases)[:60]!r}" if cases else ""
