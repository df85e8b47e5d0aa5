"""`tokengraft export`."""

from os import fspath
from pathlib import Path

from tokengraft import _export
from tokengraft._commands.given import Place, absolute
from tokengraft._model.checkpoint import open_checkpoint
from tokengraft._pipeline.named_tokenizers import fresh_tokenizer
from tokengraft._ship.shipping import export_model
from tokengraft._support.errors import InputError


def export(
    tokenizer: Place, *, format: str, out: Place, model: Place | None = None, data: Place | None = None
) -> _export.Report:
    """Write the tokenizer as `sentencepiece`, `gguf`, `tiktoken` or `vocab`, and check it in that runtime.

    With a folder for `model`, the whole model is written, as `gguf` or `onnx`. With a GGUF file, that is copied
    with this tokenizer. `data` is more text for the check. Print the result.
    """
    loaded, text = fresh_tokenizer(tokenizer), fspath(data) if data else None
    if model and absolute(model).is_dir():
        checkpoint = open_checkpoint(fspath(model))
        return export_model(loaded, checkpoint, format, Path(out).expanduser(), text)
    if format == "onnx":
        raise InputError("The onnx format holds a model. Give --model the folder that `tokengraft adapt` wrote.")
    return _export.export(loaded, format, Path(out), Path(model) if model else None, text)
