"""`tokengraft export`."""

from os import fspath
from pathlib import Path

from tokengraft import _export
from tokengraft._commands.given import Place
from tokengraft._pipeline.named_tokenizers import fresh_tokenizer


def export(
    tokenizer: Place, *, format: str, out: Place, model: Place | None = None, data: Place | None = None
) -> _export.Report:
    """Write the tokenizer as `sentencepiece`, `gguf`, `tiktoken` or `vocab`, and check it in that runtime.

    `model` is a GGUF file to copy with this tokenizer, and `data` is more text for the check. Print the result.
    """
    model_file, text = Path(model) if model else None, fspath(data) if data else None
    return _export.export(fresh_tokenizer(tokenizer), format, Path(out), model_file, text)
