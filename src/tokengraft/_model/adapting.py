"""From a model and a tokenizer to a folder: write it, tune its new rows, and measure the effect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tokengraft._model import snippets
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.report import RECORD
from tokengraft._model.rows import RowMap
from tokengraft._model.writing import write_model, write_tuned
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError, RunError, import_extra
from tokengraft._support.files import FORMAT_VERSION, checksum_file, fingerprint, sha256_file, write_json
from tokengraft._support.progress import say, working
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.encoded import encode

_TUNING_VERSION = 3
# For each language, spread evenly. A language model is slow, and each of its tokens is an observation.
MOST_LINES = {"language model": 100, "encoder": 1500, "encoder-decoder": 1500, "static": 5000}
MOST_PAIRS = 1500
_MOST_CHARACTERS = 2000  # of a line
_EXAMPLES = 6


@dataclass(frozen=True)
class Job:
    base: Checkpoint
    tokenizer: LoadedTokenizer
    lines: dict[str, list[str]]  # held-out text, by language
    origin: str  # completes "Measured on ..."
    pairs: dict[str, list[tuple[str, str]]]
    documents: Callable[[], list[str]]  # to tune on
    tune_tokens: int
    seed: int
    cache: Cache


def check_extra() -> None:
    for module in ("torch", "transformers"):
        import_extra(module, "model")


def adapt(job: Job, folder: Path) -> dict[str, Any]:
    """Fill the folder, and return its record."""
    base = job.base
    rows = RowMap(base.tokenizer, job.tokenizer, base.by_token[0].shape[0])
    with working("Writing the model"):
        result = write_model(base, rows, folder)
    tuning = _tune(job, rows, result) if job.tune_tokens and rows.pieces and base.kind != "static" else None
    if job.tune_tokens and not tuning:
        say("tune_tokens has no effect: " + ("a static model needs none." if rows.pieces else "no row is new."))
    languages, not_measured = _measure(job, rows, result)
    record = {
        "format_version": FORMAT_VERSION,
        "tokenizer_sha256": sha256_file(job.tokenizer.path),
        "model": "base" if Path(base.name).expanduser().is_dir() else base.name,
        "kind": base.kind,
        "library": "model2vec"
        if base.inputs[0].name == "embeddings"
        else "sentence-transformers"
        if base.modules
        else "transformers",
        "base_rows": rows.held,
        "rows": len(rows.source),
        "kept_rows": int((rows.source >= 0).sum()),
        "unspelled_rows": sum(not pieces for pieces in rows.pieces.values()),
        "examples": [
            [rows.new.spelling.readable(id), list(map(rows.old.spelling.readable, pieces))]
            for id, pieces in _spread([item for item in rows.pieces.items() if item[1]], _EXAMPLES)
        ],
        "base_megabytes": sum(path.stat().st_size for path in base.shards) / 1e6,
        "megabytes": sum(path.stat().st_size for path in result.shards) / 1e6,
        "tensors": [tensor.name for tensor in base.by_token],
        "files_left_out": [
            name for name in base.other_files()[1] if not (folder / name).exists() and name != RECORD
        ],
        "tuning": tuning,
        "measured_on": job.origin,
        "not_measured": not_measured,
        "languages": languages,
        "notes": _notes(rows, result),
    }
    write_json(folder / RECORD, record)
    return record


def _tune(job: Job, rows: RowMap, result: Checkpoint) -> dict[str, Any]:
    lessons = snippets.choose(job.documents(), rows, job.tune_tokens, job.base.kind == "language model", job.seed)
    if not lessons.batches:
        raise InputError(
            f"No text with a new token fits in tune_tokens={job.tune_tokens}. Raise it, give running text in "
            "the new tokens' languages with --data, or set tune_tokens=0."
        )
    files = [*job.base.shards, job.base.root / "config.json", rows.old.path, rows.new.path]
    inputs = {"files": list(map(checksum_file, files)), "text": fingerprint(lessons.batches)}
    inputs |= {"pooling": job.base.pooling, "version": str(_TUNING_VERSION)}
    progress = job.cache.root / "tune" / f"{fingerprint(inputs)[:32]}.progress"

    def build(entry: Path) -> dict[str, Any]:
        from tokengraft._model.network import load_pair
        from tokengraft._model.tuning import tune

        tuned, losses = tune(*load_pair(job.base, result, tuning=True), rows, lessons, progress)
        for role, values in tuned.items():
            np.save(entry / f"{role}.npy", values)
        return {"tokens": sum(lessons.tokens), "unseen_rows": int((lessons.seen == 0).sum()), "losses": losses}

    entry = job.cache.get("tune", inputs, build)
    progress.unlink(missing_ok=True)
    write_tuned(result, list(rows.pieces), {path.stem: np.load(path) for path in entry.folder.glob("*.npy")})
    return entry.facts


def _measure(job: Job, rows: RowMap, result: Checkpoint) -> tuple[list[dict[str, Any]], str | None]:
    """Each language's figures, and if the models could not be run, why."""
    networks, not_measured = None, None
    try:
        check_extra()
        from tokengraft._model.measuring import measure
        from tokengraft._model.network import load_pair

        networks = load_pair(job.base, result)
    except (InputError, RunError) as error:
        not_measured = str(error)
    languages = []
    for language, text in job.lines.items():
        lines = _spread([line[:_MOST_CHARACTERS] for line in text if line.strip()], MOST_LINES[job.base.kind])
        old, new = (encode(tokenizer, lines, tokenizer.unknown_id) for tokenizer in (rows.old, rows.new))
        changed = np.array(
            [not np.array_equal(x, rows.source[y]) for x, y in zip(old.lines(), new.lines(), strict=True)]
        )
        figures = {"language": language, "lines": len(lines), "changed_lines": int(changed.sum())}
        figures |= {"characters": sum(map(len, lines))}
        for name, encoded in (("base_", old), ("", new)):
            figures |= {f"{name}tokens": len(encoded.ids), f"{name}lost_characters": encoded.lost_characters}
        if networks:
            figures |= measure(*networks, lines, changed, _spread(job.pairs.get(language, []), MOST_PAIRS))
        languages.append(figures)
    return languages, not_measured


def _spread(items: Sequence[Any], most: int) -> list[Any]:
    return [items[index * len(items) // most] for index in range(most)] if len(items) > most else list(items)


def _notes(rows: RowMap, result: Checkpoint) -> list[str]:
    old, new = rows.old, rows.new
    notes = {
        "The base puts other special tokens around a text than this tokenizer does, and the model expects them.": (
            result.kind != "static" and list(old.frame) != [rows.source[ids].tolist() for ids in new.frame]
        ),
        "The base has a chat template, and this tokenizer has none. Set `chat_template` and `special_tokens`.": (
            old.config.get("chat_template") and not new.config.get("chat_template")
        ),
        "The base's last added tokens had no rows. They now have untrained ones.": rows.held < len(old.tokens),
        "Only the encoder is tuned and measured. Test what the decoder writes on your own task.": (
            result.kind == "encoder-decoder"
        ),
    }
    return [note for note, applies in notes.items() if applies]
