"""Finding and running llama.cpp's converter."""

import os
import subprocess
import sys
from pathlib import Path

from tokengraft._model.checkpoint import LANGUAGE_MODEL, Checkpoint
from tokengraft._model.plan import check_extra
from tokengraft._support.errors import InputError, RunError, import_extra
from tokengraft._support.progress import working

NAME = "convert_hf_to_gguf.py"
MISSING = (
    f"A model's GGUF file needs llama.cpp's {NAME}, which is not on PATH. To get it, run: "
    'git clone https://github.com/ggml-org/llama.cpp && export PATH="$PATH:$PWD/llama.cpp"'
)


def converter_on_path() -> Path | None:
    """It need not be executable."""
    paths = (Path(folder, NAME) for folder in os.get_exec_path() if folder)
    return next(filter(Path.is_file, paths), None)


def check_convertible(model: Checkpoint) -> None:
    if model.kind != LANGUAGE_MODEL:
        raise InputError(
            f"{model.name} is no language model ({model.architecture or model.kind}), and only those are written "
            "as GGUF. For an encoder, use the onnx format."
        )
    if not converter_on_path():
        raise InputError(MISSING)
    check_extra()
    import_extra("gguf", "export")
    with working("Asking llama.cpp's converter"):
        failure = _run("--supports", model.architecture)
    if failure and failure.startswith("NotImplementedError"):
        raise InputError(
            f"llama.cpp's converter does not know the architecture {model.architecture}. Update llama.cpp, or run "
            "the model in transformers."
        )
    if failure:
        raise InputError(f"{NAME} does not start: {failure}. Install what its requirements.txt names.")


def convert(model: Checkpoint, path: Path, name: str) -> None:
    """Write the weights, in 16 bits and with no tokenizer."""
    precision = "bf16" if model.inputs[0].dtype == "BF16" else "f16"
    with working("Converting the weights"):
        failure = _run(str(model.root), "--outfile", str(path), "--outtype", precision, "--model-name", name)
    if failure:
        raise RunError(f"llama.cpp's converter failed on {model.architecture}, so nothing was written: {failure}")


def _run(*arguments: str) -> str | None:
    """The last line that it printed, if it failed."""
    command = [sys.executable, str(Path(__file__).with_name("convert_weights.py")), str(converter_on_path())]
    done = subprocess.run([*command, *arguments], capture_output=True, encoding="utf-8", errors="replace")
    lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
    return lines[-1] if done.returncode else None
