"""An export from start to end: fit, write, check, put in place."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from tokengraft._errors import InputError
from tokengraft._export.anatomy import Anatomy, Unfit
from tokengraft._export.check import Check, Difference, check
from tokengraft._export.families import FORMATS, NAMES, check_name
from tokengraft._export.output import publish, refuse_inputs, staging
from tokengraft._export.portability import portability
from tokengraft._export.probes import chat_templates
from tokengraft._export.report import Report
from tokengraft._export.target import Target, sidecar_of
from tokengraft._export.to_gguf import Gguf
from tokengraft._export.to_sentencepiece import SentencePiece
from tokengraft._export.to_tiktoken import Tiktoken
from tokengraft._export.to_vocab import Vocab
from tokengraft._files import FORMAT_VERSION, sha256_file, write_json
from tokengraft._loading import LoadedTokenizer
from tokengraft._progress import working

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
    target = target_for(Anatomy(tokenizer), format)
    out = _main_file(target, out.expanduser())
    model = model and model.expanduser()
    inputs = [tokenizer.path, tokenizer.path.with_name("tokenizer_config.json"), *([model] if model else [])]
    refuse_inputs(target.files(out), inputs)
    if model:
        if not isinstance(target, Gguf):
            raise InputError("--model names a GGUF file to copy, so it goes with --format gguf.")
        target.copy_of(model)
    return write_checked(target, format, out, _read(data) if data else [])


def refusals(anatomy: Anatomy) -> dict[str, str | None]:
    """For each format, why it cannot hold this tokenizer, or None if it can."""
    reasons: dict[str, str | None] = dict.fromkeys(FORMATS)
    for format in FORMATS:
        try:
            _fit(anatomy, format)
        except Unfit as reason:
            reasons[format] = str(reason)
    return reasons


def target_for(anatomy: Anatomy, format: str) -> Target:
    check_name(format)
    try:
        return _fit(anatomy, format)
    except Unfit as reason:
        others = " or ".join(name for name, refusal in refusals(anatomy).items() if refusal is None)
        advice = f"Use {others}." if others else "No other format can either: keep using tokenizer.json."
        kind = NAMES[anatomy.algorithm]
        raise InputError(f"The {format} format cannot hold this {kind} tokenizer: {reason}. {advice}") from None


def write_checked(
    target: Target, format: str, out: Path, texts: list[str], known_as: Path | None = None
) -> Report:
    """Write and check one export. `known_as` is the path to report, if `out` is in a folder that will move."""
    with working(f"Writing {out.name}, and checking it in {target.runtime}"), staging(out) as staged:
        anatomy, findings = target.anatomy, portability(target.anatomy)
        target.write(staged)
        sidecar = _sidecar(target, format, staged)
        write_json(sidecar_of(staged), sidecar)
        checked = check(target, staged, texts)
        verdict = _verdict(target, checked)
        differences = checked.known if checked else [Difference(cause, 0, None) for cause in target.expected]
        sidecar |= {
            "check": verdict,
            "known_differences": [difference.cause for difference in differences],
            "notes": target.notes,
            "portability": [asdict(finding) for finding in findings],
        }
        write_json(sidecar_of(staged), sidecar)
        publish(staged.parent, [*target.files(out), sidecar_of(out)])
    out, end = known_as or out, anatomy.roles.get("eos")
    return Report(
        format=format,
        files=[*target.files(out), sidecar_of(out)],
        runtime=target.runtime,
        check=checked,
        verdict=verdict,
        differences=differences,
        end_token=None if end is None else (anatomy.tokens[end], end),
        notes=target.notes,
        portability=findings,
        usage=target.usage(out),
    )


def _fit(anatomy: Anatomy, format: str) -> Target:
    algorithms, reason = FORMATS[format]
    if anatomy.algorithm not in algorithms:
        raise Unfit(reason)
    return _TARGETS[format](anatomy)


def _main_file(target: Target, out: Path) -> Path:
    """`out`, or the customary name in it if it is a folder. For a pair of files, a bare name is a folder too.

    The first of a pair is JSON, and so is never named `.txt`.
    """
    if out.is_dir() or (not out.suffix and len(target.files(out)) > 1):
        return out / target.file_name
    return out.with_suffix(".json") if out.suffix == ".txt" and len(target.files(out)) > 1 else out


def _read(data: str) -> list[str]:
    from tokengraft._corpus import read_texts
    from tokengraft._params import Params

    return [text for texts in read_texts(data, Params()).values() for text in texts if text]


def _sidecar(target: Target, format: str, path: Path) -> dict[str, Any]:
    anatomy = target.anatomy
    sidecar: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "format": format,
        "tokenizer_sha256": sha256_file(anatomy.loaded.path),
        "files": {file.name: sha256_file(file) for file in target.files(path)},
    }
    for role, index in anatomy.roles.items():
        sidecar |= {f"{role}_token": anatomy.tokens[index], f"{role}_token_id": index}
    sidecar["ids_before_text"], sidecar["ids_after_text"] = anatomy.frame
    sidecar["chat_template"] = chat_templates(anatomy.loaded.config).get("default")
    return sidecar | target.settings()


def _verdict(target: Target, checked: Check | None) -> str:
    if checked is None:
        return (
            f"Written but not verified: {target.runtime} is not installed. To check it, {target.how_to_install}."
        )
    known = checked.texts - checked.identical
    rest = f", and {known:,} differ in known ways" if known else ""
    return (
        f"Verified in {target.runtime}: {checked.identical:,} of {checked.texts:,} texts give the same ids{rest}."
    )
