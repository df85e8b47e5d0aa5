"""An export from start to end: fit, write, check, put in place."""

import filecmp
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tokengraft._corpus import read_texts
from tokengraft._export.check import Check, Difference, check
from tokengraft._export.named_splits import CUTS_AT_MARKS, names_for, splitter
from tokengraft._export.portability import portability
from tokengraft._export.report import Report
from tokengraft._export.target import Target, sidecar_of
from tokengraft._export.to_gguf import MARKS_NOTE, NO_BYTES, NO_NAME, Gguf
from tokengraft._export.to_sentencepiece import SentencePiece
from tokengraft._export.to_tiktoken import Tiktoken, splits_alike
from tokengraft._export.to_vocab import Vocab
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._support.files import FORMAT_VERSION, read_manifest, sha256_file, write_json
from tokengraft._support.output import publishing
from tokengraft._support.progress import working
from tokengraft._tokenizer import LoadedTokenizer, Unfit
from tokengraft._tokenizer.chat import chat_templates

_FAMILIES = {"wordpiece": "WordPiece", "bpe": "character BPE", "byte_bpe": "byte-level BPE", "unigram": "Unigram"}
_TARGETS: dict[str, type[Target]] = {
    "sentencepiece": SentencePiece,
    "gguf": Gguf,
    "tiktoken": Tiktoken,
    "vocab": Vocab,
}


def export(
    tokenizer: LoadedTokenizer, format: str, out: Path, model: Path | None = None, data: str | None = None
) -> Report:
    """Write `tokenizer` to `out`. `model` is a GGUF file to copy, and `data` is more text for the check."""
    target = target_for(tokenizer, format)
    if model:
        if not isinstance(target, Gguf):
            raise InputError("--model names a GGUF file to copy, so it goes with --format gguf.")
        model = model.expanduser()
        target.copy_of(model)
    return publish(target, format, out, [model] if model else [], data)


def publish(target: Target, format: str, out: Path, inputs: list[Path], data: str | None) -> Report:
    """Write the target, check it and put it in place. None of the `inputs` is overwritten."""
    out, own = _main_file(target, out.expanduser()), target.loaded.path
    inputs = [own, own.with_name("tokenizer_config.json"), *inputs, *([Path(data)] if data else [])]
    _refuse_inputs(target.files(out), inputs)
    texts = read_check_texts(data)
    with publishing(out.parent, wait=True) as output:
        report = write_checked(target, format, output.staging / out.name, texts, out)
        _check_replaceable(output.staging, report.files)
    return report


def refusals(loaded: LoadedTokenizer) -> dict[str, str | None]:
    """For each format, why it cannot hold this tokenizer, or None if it can."""
    reasons: dict[str, str | None] = dict.fromkeys(_TARGETS)
    for format in _TARGETS:
        try:
            _fit(loaded, format)
        except Unfit as reason:
            reasons[format] = str(reason)
    return reasons


def target_for(loaded: LoadedTokenizer, format: str) -> Target:
    if format not in _TARGETS:
        raise InputError(f"There is no export format {format!r}. Choose from {', '.join(_TARGETS)}.")
    if loaded.family not in _FAMILIES:
        raise InputError(f"No export format holds a {loaded.model['type']} model. Keep using tokenizer.json.")
    try:
        return _fit(loaded, format)
    except Unfit as reason:
        others = " or ".join(name for name, refusal in refusals(loaded).items() if refusal is None)
        advice = f"Use {others}." if others else "No other format can either: keep using tokenizer.json."
        kind = _FAMILIES[loaded.family]
        raise InputError(f"The {format} format cannot hold this {kind} tokenizer: {reason}. {advice}") from None


def split_notes(regex: str) -> list[str]:
    """What a byte-level BPE gives up by splitting with this regex."""
    notes = [f"The split rules out {format} exports: {why}." for format, why in _ruled_out(regex).items()]
    return notes + [MARKS_NOTE for name in names_for(splitter(regex)) if name in CUTS_AT_MARKS]


def _ruled_out(regex: str) -> dict[str, str]:
    reasons = {} if names_for(splitter(regex)) else {"gguf": NO_NAME}
    return reasons if splits_alike(regex) else reasons | {"tiktoken": "tiktoken would cut text in other places"}


def check_format(family: str, format: str, regex: str | None = None, byte_fallback: bool = False) -> None:
    """Refuse, before any training, a format that no tokenizer of this family and these settings fits."""
    if family not in _TARGETS[format].families:
        others = " or ".join(name for name, target in _TARGETS.items() if family in target.families)
        kind, reason = _FAMILIES[family], _TARGETS[format].why_no_other
        raise InputError(f"The {format} format cannot hold a {kind} tokenizer: {reason}. Use {others}.")
    if (family, format) == ("unigram", "gguf") and byte_fallback:
        raise InputError(f"The gguf format cannot hold this Unigram tokenizer: {NO_BYTES}. Use sentencepiece.")
    why = regex and _ruled_out(regex).get(format)
    if why:
        raise InputError(f"The split rules out {format} exports: {why}. Choose another split or another format.")


def write_checked(target: Target, format: str, staged: Path, texts: list[str], out: Path) -> Report:
    """Write one export at `staged` and check it. The report names `out`, where it will be published."""
    with working(f"Writing {out.name}, and checking it in {target.runtime}"):
        loaded, findings = target.loaded, portability(target.loaded)
        target.write(staged)
        sidecar = _sidecar(target, format, staged)
        write_json(sidecar_of(staged), sidecar)
        checked = check(target, staged, texts)
        verdict = f"{_verdict(target, checked)} {target.check_model(staged)}".strip()
        differences = checked.known if checked else [Difference(cause, 0, None) for cause in target.expected]
        sidecar |= {
            "check": verdict,
            "known_differences": [difference.cause for difference in differences],
            "notes": target.notes,
            "portability": [asdict(finding) for finding in findings],
        }
        write_json(sidecar_of(staged), sidecar)
    end = loaded.roles.get("eos")
    return Report(
        format=format,
        files=[*target.files(out), sidecar_of(out)],
        runtime=target.runtime,
        check=checked,
        verdict=verdict,
        differences=differences,
        end_token=None if end is None else (loaded.tokens[end], end),
        notes=target.notes,
        portability=findings,
        usage=target.usage(out),
    )


def _fit(loaded: LoadedTokenizer, format: str) -> Target:
    if loaded.family not in _TARGETS[format].families:
        raise Unfit(_TARGETS[format].why_no_other)
    return _TARGETS[format](loaded)


def _main_file(target: Target, out: Path) -> Path:
    """`out`, or the customary name in it if it is a folder. For a pair of files, a bare name is a folder too.

    The first of a pair is JSON, and so is never named `.txt`.
    """
    if out.is_dir() or (not out.suffix and len(target.files(out)) > 1):
        return out / target.file_name
    return out.with_suffix(".json") if out.suffix == ".txt" and len(target.files(out)) > 1 else out


def read_check_texts(data: str | None) -> list[str]:
    return [text for texts in read_texts(data, Params()).values() for text in texts if text] if data else []


def _sidecar(target: Target, format: str, path: Path) -> dict[str, Any]:
    loaded = target.loaded
    sidecar: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "format": format,
        "tokenizer_sha256": sha256_file(loaded.path),
        "files": {file.name: sha256_file(file) for file in target.files(path)},
    }
    for role, index in loaded.roles.items():
        sidecar |= {f"{role}_token": loaded.tokens[index], f"{role}_token_id": index}
    sidecar["ids_before_text"], sidecar["ids_after_text"] = loaded.frame
    sidecar["chat_template"] = chat_templates(loaded.config).get("default")
    return sidecar | target.settings()


def _verdict(target: Target, checked: Check | None) -> str:
    runtime = target.runtime
    if checked is None:
        return f"Written but not verified: {runtime} is not installed. To check it, {target.how_to_install}."
    known = checked.texts - checked.identical
    rest = f", and {known:,} differ in known ways" if known else ""
    return f"Verified in {runtime}: {checked.identical:,} of {checked.texts:,} texts give the same ids{rest}."


def _refuse_inputs(files: list[Path], inputs: list[Path]) -> None:
    for file in files:
        if file.exists() and any(other.exists() and file.samefile(other) for other in inputs):
            raise InputError(f"{file} is an input of this export, and is never overwritten. Choose another --out.")


def _check_replaceable(staged: Path, files: list[Path]) -> None:
    """Only an earlier export may be replaced. The last file is the sidecar, which lists the others."""
    earlier = earlier_export(files[-1])
    for file in files:
        if not os.path.lexists(file) or (file == files[-1] and earlier):
            continue
        if not file.is_file() or not (
            file.stat().st_size == 0
            or filecmp.cmp(file, staged / file.name, shallow=False)
            or earlier.get(file.name) == sha256_file(file)
        ):
            raise InputError(f"{file} exists and is not an earlier export. Move it away, or choose another --out.")


def earlier_export(sidecar: Path) -> dict[str, str]:
    """The hashes of the files that were written with this sidecar."""
    try:
        hashes = read_manifest(sidecar).get("files")
    except InputError:
        return {}
    return hashes if isinstance(hashes, dict) else {}
