"""`tokengraft pack`."""

from pathlib import Path
from typing import Any

from tokengraft import _pack
from tokengraft._commands.given import Place, parameters_for
from tokengraft._pipeline.named_tokenizers import fresh_tokenizer


def pack(tokenizer: Place, *, data: Place, out: Place, **parameters: Any) -> _pack.Report:
    """Turn the text at `data` into a language-model dataset in the folder `out`. Print the result."""
    params = parameters_for("packed", parameters | {"data": data})
    return _pack.pack(fresh_tokenizer(tokenizer), params, Path(out).expanduser())
