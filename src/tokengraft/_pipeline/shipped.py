"""Writing a run's model in the formats that its recipe exports."""

from pathlib import Path

from tokengraft._model.checkpoint import LANGUAGE_MODEL, Checkpoint, open_checkpoint
from tokengraft._params import Params
from tokengraft._runs.folder import RunFolder
from tokengraft._ship import shipping
from tokengraft._ship.converter import MISSING, converter_on_path
from tokengraft._steps import evaluation
from tokengraft._support.errors import InputError
from tokengraft._support.progress import say


def model_formats(params: Params) -> list[str]:
    """`gguf` also names the tokenizer's own export, so the model joins it only where that can be done."""
    if not params.model:
        return []
    wants_gguf = "gguf" in params.exports and converter_on_path()
    generates = wants_gguf and open_checkpoint(params.model).kind == LANGUAGE_MODEL
    return ["gguf"] * bool(generates) + ["onnx"] * ("onnx" in params.exports)


def check_shipping(params: Params, base: Checkpoint) -> None:
    formats = model_formats(params)
    for format in formats:
        shipping.check_format(base, format)
    if "gguf" in params.exports and "gguf" not in formats and base.kind == LANGUAGE_MODEL:
        say(f"Only the tokenizer is exported as gguf. {MISSING}")


def build_shipped(run: RunFolder, folder: Path) -> shipping.Shipment:
    if not (formats := model_formats(run.params)):
        raise InputError(
            "There is nothing to ship. Set `model`, and `exports` to onnx, or to gguf with llama.cpp."
        )
    text = evaluation.evaluation_text(run.inputs)
    lines = [line for code in evaluation.in_focus(text, run.languages()) for line in text.lines[code] if line]
    return shipping.ship(open_checkpoint(str(run.place("model"))), formats, folder, lines)
