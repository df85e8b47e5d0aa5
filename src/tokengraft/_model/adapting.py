"""From a model and a tokenizer to a folder: write it, tune it, and measure the effect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from tokengraft._model import checkpoint as kinds
from tokengraft._model import plan as planning
from tokengraft._model import snippets
from tokengraft._model.card import write_card
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.plan import Plan
from tokengraft._model.report import RECORD, Adaptation, losses, total_loss
from tokengraft._model.rows import RowMap
from tokengraft._model.writing import write_model, write_tuned
from tokengraft._params import Params
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.files import FORMAT_VERSION, checksum_file, fingerprint, sha256_file, write_json
from tokengraft._support.output import unstaged
from tokengraft._support.progress import say, working
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.search import Pairs

_TUNING_VERSION = 5
# The most that are measured in each language. A language model is slow, and each of its tokens is a sample.
_MOST_LINES, _MOST_PAIRS = {kinds.LANGUAGE_MODEL: 100, kinds.STATIC: 5000, kinds.SPARSE: 300}, {kinds.SPARSE: 300}
_USUAL_MOST = 1500
_MOST_CHARACTERS = 2000  # of a line
_EXAMPLES = 6
_SAMPLE = "sample "  # before a language's code, for its lines of the bundled sample
_TOKENS_PER_REPAIR_LINE = 10


@dataclass(frozen=True)
class Job:
    base: Checkpoint
    tokenizer: LoadedTokenizer
    params: Params
    languages: list[str]  # those that the model is for
    lines: dict[str, list[str]]  # held-out text, by language
    origin: str  # completes "Measured on ..."
    pairs: dict[str, Pairs]
    sample: dict[str, list[str]]  # lines that may be published, by language
    known: list[str]  # lines in the languages that the base knew
    documents: Callable[[int], list[str]]  # enough to choose this many tokens from
    words: Callable[[], dict[str, int]]  # of the languages, with their counts
    cache: Cache

    @cached_property
    def comparison(self) -> Any:
        """Raises an InputError without the model extra."""
        planning.check_extra()
        from tokengraft._model.measuring import Comparison

        most = _MOST_PAIRS.get(self.base.kind, _USUAL_MOST)
        lines = _lines(self) | {_SAMPLE + language: text for language, text in self.sample.items()}
        return Comparison(self.base, lines, {language: _spread(x, most) for language, x in self.pairs.items()})


@dataclass(frozen=True)
class _Measured:
    languages: list[dict[str, Any]]
    cases: list[dict[str, str]]  # of the held-out text
    sample_cases: list[dict[str, str]]
    failure: str | None = None  # why the models could not be run


def adapt(job: Job, folder: Path) -> Adaptation:
    """Fill the folder."""
    base = job.base
    rows = RowMap(base.tokenizer, job.tokenizer, base.by_token[0].shape[0])
    ordinary = rows.pieces.keys() - rows.new.spelling.added.keys()
    plan = planning.plan_for(base, job.params, len(ordinary), rows.drops_tokens)
    if job.params.tune_tokens not in ("auto", 0) and not plan:
        say("tune_tokens has no effect: " + ("a static model needs none." if ordinary else "no row is new."))
    text = _prepare(job, rows, plan) if plan and not plan.repairs else None
    with working("Writing the model"):
        result = write_model(base, rows, folder)
    tuning = _tune(job, rows, result, plan, text) if plan and text else None
    measured = _measure(job, rows, result, tuned=bool(plan and text and plan.layers))
    if plan and plan.repairs and not measured.failure and (plan.is_chosen or any(map(losses, measured.languages))):
        measured, tuning = _repair(job, rows, result, plan, measured)
    writings = []
    if base.kind == kinds.LANGUAGE_MODEL and not measured.failure:
        openings = [" ".join(lines[3].split()[:4])[:40] for lines in job.sample.values()]
        writings = job.comparison.writings(result, openings[:3])
    record = _record(job, rows, result) | {
        "tuning": tuning,
        "measured_on": job.origin,
        "not_measured": measured.failure,
        "languages": measured.languages,
        "cases": measured.cases if job.params.publish_text else measured.sample_cases,
        "cases_quote_text": job.params.publish_text,
        "writings": writings,
    }
    write_json(folder / RECORD, record)
    adapted = Adaptation(unstaged(folder), record, measured.cases)
    write_card(adapted, base, job.languages, folder)
    return adapted


def _prepare(job: Job, rows: RowMap, plan: Plan) -> snippets.Snippets:
    """Choose the text, and say how long it will take."""
    seconds, generates = planning.check_machine(job.base, plan), job.base.kind == kinds.LANGUAGE_MODEL
    with working("Choosing the text to tune on"):
        documents = job.documents(plan.tokens)
        if plan.repairs and not generates:
            words = job.words()
            changed = dict(compress(words.items(), rows.changed(list(words))))
            count = plan.tokens // _TOKENS_PER_REPAIR_LINE
            documents = snippets.with_words(documents, changed, count, job.params.seed) or documents
        text = snippets.choose(documents, rows, plan.tokens, generates, job.params.seed)
    if not text.batches:
        raise InputError(
            f"No text with a new token fits in tune_tokens={job.params.tune_tokens}. Give running text in the new "
            "tokens' languages with --data, raise tune_tokens, or set tune_tokens=0."
        )
    parts = ["the new rows"] * bool(rows.pieces) + ["the layers"] * plan.layers
    say(
        f"Tuning {' and '.join(parts)} on {sum(text.tokens):,} tokens will take "
        f"{planning.duration(seconds * sum(text.tokens))}. If it is stopped, the same command resumes it."
    )
    return text


def _tune(job: Job, rows: RowMap, result: Checkpoint, plan: Plan, text: snippets.Snippets) -> dict[str, Any]:
    files = [*job.base.shards, job.base.root / "config.json", rows.old.path, rows.new.path]
    inputs = {"files": list(map(checksum_file, files)), "text": fingerprint([text.batches, job.known])}
    inputs |= {"settings": fingerprint([job.base.pooling, plan.layers, rows.new.config, _TUNING_VERSION])}
    progress = job.cache.root / "tune" / f"{fingerprint(inputs)[:32]}.progress"

    def build(entry: Path) -> dict[str, Any]:
        from tokengraft._model.tuning import tune

        arrays, curve = tune(job.base, result, rows, text, job.known, plan.layers, progress)
        np.savez(entry / "tuned.npz", allow_pickle=False, **arrays)
        unseen = (text.seen == 0) & ~rows.are_bytes
        return {"tokens": sum(text.tokens), "unseen_rows": int(unseen.sum()), "losses": curve}

    entry = job.cache.get("tune", inputs, build)
    progress.unlink(missing_ok=True)
    with np.load(entry.folder / "tuned.npz") as arrays:
        write_tuned(result, list(rows.pieces), arrays)
    return entry.facts | {"layers": plan.layers}


def _repair(
    job: Job, rows: RowMap, result: Checkpoint, plan: Plan, untuned: _Measured
) -> tuple[_Measured, dict[str, Any] | None]:
    """Tune a trimmed model, and keep that only if the held-out text shows a gain."""
    try:
        text = _prepare(job, rows, plan)
    except InputError as error:
        if plan.is_chosen:
            raise
        say(f"The trimmed model is not repaired. {error}")
        return untuned, None
    tuning = _tune(job, rows, result, plan, text)
    tuned = _measure(job, rows, result, tuned=True)
    if sum(map(total_loss, tuned.languages)) < sum(map(total_loss, untuned.languages)):
        return tuned, tuning | {"untuned": untuned.languages}
    say("Tuning gave no gain on the held-out text, so the model is written untuned.")
    write_model(job.base, rows, result.folder)
    return untuned, None


def _lines(job: Job) -> dict[str, list[str]]:
    most = _MOST_LINES.get(job.base.kind, _USUAL_MOST)
    return {
        language: _spread([line[:_MOST_CHARACTERS] for line in text if line.strip()], most)
        for language, text in job.lines.items()
    }


def _measure(job: Job, rows: RowMap, result: Checkpoint, tuned: bool) -> _Measured:
    try:
        found = list(job.comparison.figures(result, rows, tuned))
    except (InputError, RunError) as error:
        counts = [{"language": language} | rows.counts(lines) for language, lines in _lines(job).items()]
        return _Measured(counts, [], [], str(error))

    def cases(of_the_sample: bool) -> list[dict[str, str]]:
        own = (
            case for row, cases in found if row["language"].startswith(_SAMPLE) == of_the_sample for case in cases
        )
        return [{"text": text, "change": how} for _, text, how in sorted(own, reverse=True)[:_EXAMPLES]]

    languages = [row for row, _ in found if not row["language"].startswith(_SAMPLE)]
    if not rows.pieces:  # how well new tokens are read is not in question
        languages = [row | {"only_trimmed": True} for row in languages]
    return _Measured(languages, cases(False), cases(True))


def _spread(items: Sequence[Any], most: int) -> list[Any]:
    return [items[index * len(items) // most] for index in range(most)] if len(items) > most else list(items)


def _record(job: Job, rows: RowMap, result: Checkpoint) -> dict[str, Any]:
    """What was written."""
    base = job.base
    library = "sentence-transformers" if base.modules else "transformers"
    left_out = [name for name in base.other_files()[1] if not (result.folder / name).exists()]
    return {
        "format_version": FORMAT_VERSION,
        "tokenizer_sha256": sha256_file(job.tokenizer.path),
        "model": base.repository or "base",
        "kind": base.kind,
        "library": "model2vec" if base.inputs[0].name == "embeddings" else library,
        "architecture": base.architecture,
        "prompts": base.prompts,
        "chats": bool(rows.new.config.get("chat_template")),
        "base_rows": rows.held,
        "rows": len(rows.source),
        "kept_rows": int((rows.source >= 0).sum()),
        "unspelled_rows": sum(not pieces for pieces in compress(rows.pieces.values(), ~rows.are_bytes)),
        "examples": [
            [rows.new.spelling.readable(id), list(map(rows.old.spelling.readable, pieces))]
            for id, pieces in _spread([item for item in rows.pieces.items() if item[1]], _EXAMPLES)
        ],
        "base_megabytes": base.size / 1e6,
        "megabytes": result.size / 1e6,
        "tensors": [tensor.name for tensor in base.by_token],
        "files_left_out": [name for name in left_out if name not in (RECORD, "README.md")],
        "notes": _notes(rows, result),
    }


def _notes(rows: RowMap, result: Checkpoint) -> list[str]:
    old, new = rows.old, rows.new
    notes = {
        "The base puts other special tokens around a text than this tokenizer does, and the model expects them.": (
            result.kind != kinds.STATIC and list(old.frame) != [rows.source[ids].tolist() for ids in new.frame]
        ),
        "The base has a chat template, and this tokenizer has none. Set `chat_template` and `special_tokens`.": (
            old.config.get("chat_template") and not new.config.get("chat_template")
        ),
        "The base's last added tokens had no rows. They now have untrained ones.": rows.held < len(old.tokens),
        "Only the encoder is tuned and measured. Test what the decoder writes on your own task.": (
            result.kind == kinds.ENCODER_DECODER
        ),
    }
    return [note for note, applies in notes.items() if applies]
