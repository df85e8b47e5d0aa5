"""Running llama.cpp's tokenizer."""

import json
import subprocess
from pathlib import Path

from tokengraft._support.errors import RunError
from tokengraft._support.scratch import scratch_folder

PROGRAM = "llama-tokenize"
_TEXTS_PER_CALL = 4000  # its search for special tokens is quadratic in their number


def separator_among(tokens: list[str]) -> str | None:
    """The first of the added tokens that llama.cpp, which cuts out the longest first, finds beside any text.

    >>> separator_among(["    ", "<a>", "<a>>", "<b>"])
    '<a>>'
    """

    def overlap(left: str, right: str) -> bool:
        return any(left.endswith(right[:size]) for size in range(1, min(len(left), len(right))))

    for token in tokens:
        rivals = (other for other in tokens if len(other.encode()) >= len(token.encode()))
        if not any(overlap(token, other) or overlap(other, token) or token in other != token for other in rivals):
            return token
    return None


def encode(model: Path, texts: list[str], separator: tuple[str, int] | None) -> list[list[int]]:
    """Encode each text. With a special token to put between them, thousands share one start of the program."""
    if separator is None:
        return [_run(model, text) for text in texts]
    token, token_id = separator
    encoded = []
    for start in range(0, len(texts), _TEXTS_PER_CALL):
        batch = texts[start : start + _TEXTS_PER_CALL]
        ids = iter(_run(model, "".join(text + token for text in batch)))
        for text in batch:
            own, to_pass = [], text.count(token)
            for index in ids:
                to_pass -= index == token_id
                if to_pass < 0:
                    break
                own.append(index)
            encoded.append(own)
    return encoded


def cause_of(log: str, status: int) -> str:
    """The line of a program's log that says why it failed."""
    lines = log.strip().splitlines() or [f"exit status {status}"]
    return next((line for line in lines if "error" in line.lower()), lines[-1])


def _run(model: Path, text: str) -> list[int]:
    with scratch_folder() as folder:
        prompt = folder / "prompt.txt"
        prompt.write_bytes(text.encode())
        command = [PROGRAM, "-m", str(model), "-f", str(prompt), "--ids", "--no-bos", "--no-escape"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        cause = cause_of(done.stderr, done.returncode)
        raise RunError(
            f"{PROGRAM} failed on the export, so nothing was written: {cause!r}. Is llama.cpp up to date?"
        )
    return json.loads(done.stdout.strip().splitlines()[-1])
