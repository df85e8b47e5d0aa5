"""Exporting a model's folder, by a command or as a stage of a run."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokengraft._analysis.bundled import examples_for
from tokengraft._analysis.fidelity import served_languages
from tokengraft._export import Report
from tokengraft._export.exporting import publish, read_check_texts, target_for, write_checked
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.report import RECORD as ADAPTATION
from tokengraft._ship import converter, to_onnx
from tokengraft._ship.to_gguf import GgufModel
from tokengraft._support.errors import InputError
from tokengraft._support.files import FORMAT_VERSION, sha256_file, write_json
from tokengraft._support.ledger import check_kind, check_replaceable
from tokengraft._support.output import publishing, unstaged
from tokengraft._tokenizer import LoadedTokenizer

FORMATS = ("gguf", "onnx")
RECORD = "shipping.json"
_MOST_LINES, _MOST_CHARACTERS = 300, 2000


@dataclass(frozen=True)
class Shipment:
    """A run's model in the formats of other runtimes. `record` is its shipping.json."""

    folder: Path
    record: dict[str, Any] = field(repr=False)

    def verdict(self) -> str:
        return " ".join(export["verdict"] for export in self.record["exports"])

    def advice(self) -> list[str]:
        return [note for export in self.record["exports"] for note in export["notes"]]


def check_format(model: Checkpoint, format: str) -> None:
    """Refuse, before any long work, a model that the format's runtime cannot run."""
    if format not in FORMATS:
        raise InputError(f"A model folder is written as gguf or onnx, and {format} holds only a tokenizer.")
    model.check_supported()
    if format == "gguf":
        converter.check_convertible(model)
        target_for(model.tokenizer, format)
    else:
        to_onnx.check_exportable(model)


def export_model(
    tokenizer: LoadedTokenizer, model: Checkpoint, format: str, out: Path, data: str | None
) -> Report:
    if (model.tokenizer.ids, model.tokenizer.merges) != (tokenizer.ids, tokenizer.merges):
        raise InputError(
            f"{model.name} has another tokenizer than {tokenizer.name}. Give --model the folder that "
            "`tokengraft adapt` wrote for it."
        )
    check_format(model, format)
    if format == "gguf":
        return publish(GgufModel(model), format, out, list(model.folder.iterdir()), data)
    if out.resolve() == model.folder:
        raise InputError(f"{out} is the model's own folder. Choose another --out.")
    check_kind(out, to_onnx.SIDECAR)
    names = [to_onnx.FULL, to_onnx.SMALL, "README.md", *model.files_but_weights()]
    check_replaceable(out, names, [model.folder, data])
    lines = _lines(model, read_check_texts(data))
    with publishing(out) as output:
        return to_onnx.write_onnx(model, output.folder(), lines)


def ship(model: Checkpoint, formats: list[str], folder: Path, texts: list[str]) -> Shipment:
    """Fill a run's folder. Its record holds the paths from the run's folder, so that it may be published."""
    reports, out = [], unstaged(folder)
    for format in formats:
        check_format(model, format)
        if format == "gguf":
            path = folder / GgufModel.file_name
            reports.append(write_checked(GgufModel(model), format, path, texts, unstaged(path)))
        else:
            reports.append(to_onnx.write_onnx(model, folder, _lines(model, texts)))
    exports = [
        {"format": x.format, "verdict": x.verdict, "notes": x.notes, "usage": x.usage.replace(str(out), out.name)}
        for x in reports
    ]
    record = {"format_version": FORMAT_VERSION, "tokenizer_sha256": sha256_file(model.tokenizer.path)}
    write_json(folder / RECORD, record | {"exports": exports})
    shutil.copyfile(model.folder / ADAPTATION, folder / ADAPTATION)
    return Shipment(out, record | {"exports": exports})


def _lines(model: Checkpoint, texts: list[str]) -> list[str]:
    """Those that are given, or else the bundled sample in the languages that the model serves."""
    if not texts:
        sample = examples_for(served_languages(model.tokenizer))
        texts = [line for lines in sample.values() for line in lines]
    return [text[:_MOST_CHARACTERS] for text in texts[:: len(texts) // _MOST_LINES + 1]]
