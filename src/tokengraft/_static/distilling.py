"""From a teacher, a tokenizer and text to a static model's folder: read, fit, measure and write."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import regex

from tokengraft._model import checkpoint as kinds
from tokengraft._model.card import HERE, write_readme
from tokengraft._model.checkpoint import Checkpoint, open_checkpoint
from tokengraft._model.plan import check_extra
from tokengraft._params import Params
from tokengraft._static import figures, report, rows, texts
from tokengraft._static.folder import StaticModel
from tokengraft._static.report import RECORD, Distillation
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError
from tokengraft._support.files import FORMAT_VERSION, fingerprint, sha256_file, write_json
from tokengraft._support.output import unstaged
from tokengraft._support.progress import say, working
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.encoded import encode
from tokengraft._tokenizer.search import Pairs, nearest

_TOKENS_PER_LANGUAGE, _FEWEST_TOKENS, _MOST_TOKENS = 200_000, 600_000, 2_000_000  # that the teacher reads
_TEMPLATE = Path(__file__).with_name("static.md.jinja")
_FRONT_MATTER = {
    "library_name": "model2vec",
    "pipeline_tag": "sentence-similarity",
    "tags": ["sentence-transformers", "static-embeddings", "tokengraft"],
}
_WHITENING_LINES = 20_000
_TIMED_LINES = 200
_NEIGHBOUR_LINES, _NEIGHBOUR_LANGUAGES = (3, 4, 6, 8, 9, 11), 6  # of the sample, whose longest words are shown


@dataclass(frozen=True)
class Job:
    teacher: Checkpoint
    tokenizer: LoadedTokenizer
    params: Params
    text: dict[str, texts.Language]
    lines: dict[str, list[str]]  # held-out translations
    origin: str  # of those
    pairs: dict[str, Pairs]
    sample: dict[str, list[str]]  # lines that may be published, by language
    cache: Cache


def check_teacher(params: Params) -> Checkpoint:
    if not params.teacher:
        raise InputError("No teacher is named. Give --teacher, or set `teacher`, to a Hub name or a folder.")
    check_extra()
    teacher = open_checkpoint(params.teacher)
    teacher.check_supported()
    if teacher.kind != kinds.ENCODER or not teacher.modules:
        found = "an encoder that was not trained to give one vector for a text (it has no modules.json)"
        found = {kinds.ENCODER: found, kinds.STATIC: "static itself"}.get(teacher.kind, f"a {teacher.kind}")
        raise InputError(
            f"{teacher.name} is no sentence encoder: it is {found}. Give a sentence-transformers model, such as "
            "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2."
        )
    if params.dimensions > teacher.width:
        raise InputError(f"{teacher.name} has only {teacher.width} dimensions. Set dimensions to that or fewer.")
    return teacher


def distill(job: Job, folder: Path) -> Distillation:
    """Fill the folder."""
    from tokengraft._static.fitting import fit
    from tokengraft._static.teacher import Teacher

    tokenizer, params = job.tokenizer, job.params
    usual = min(max(_TOKENS_PER_LANGUAGE * len(job.text), _FEWEST_TOKENS), _MOST_TOKENS)
    budget = usual if params.teacher_tokens == "auto" else params.teacher_tokens
    with working("Choosing the text"):
        chosen = texts.choose(job.text, job.teacher.tokenizer, budget, params.seed)
        shares = np.array([_shares(tokenizer, language.documents) for language in job.text.values()])
    say(
        f"The teacher reads {len(tokenizer.tokens):,} tokens and {len(chosen.taught):,} texts. If it is stopped, "
        "the same command resumes it."
    )
    teacher = Teacher(job.teacher, tokenizer, job.cache)
    spelled = [
        tokenizer.spelling.utf8(*item).decode(errors="ignore").strip() for item in enumerate(tokenizer.tokens)
    ]
    alone = teacher.read(spelled, "Reading each token", in_context=False)
    read = teacher.read(chosen.taught, "Reading the text")

    weights, used = rows.weights_of(shares), shares.any(0) | (read.counts > 0)
    weights[[token["id"] for token in tokenizer.added.values() if token["special"]]] = 0
    weights[tokenizer.roles.get("unk", [])] = 0  # model2vec drops it, and sentence-transformers does not
    start = rows.first_rows(alone.means, read.sums, read.counts, read.vectors, used, params.dimensions)
    taught, lines = (encode(tokenizer, own).lines() for own in (chosen.taught, chosen.lines))
    model = StaticModel(tokenizer, fit(start, weights, taught, lines, params.seed))
    vectors = model.vectors(chosen.lines[:: len(chosen.lines) // _WHITENING_LINES + 1])
    model = StaticModel(tokenizer, rows.whitened(model.rows, vectors))
    model.write(folder)

    record = {
        "format_version": FORMAT_VERSION,
        "tokenizer_sha256": sha256_file(tokenizer.path),
        "teacher": job.teacher.repository,
        "languages": list(job.text),
        "rows": len(model.rows),
        "dimensions": params.dimensions,
        "texts": len(chosen.taught),
        "has_running_text": not all(language.words for language in job.text.values()),
        "measured_on": job.origin,
        "pivot": figures.pivot_first(list(job.lines))[0],
        "methods": _measure(job, model, weights, teacher.key),
        "neighbours": _neighbours(job, model, shares),
    }
    write_json(folder / RECORD, record)
    result = Distillation(unstaged(folder), record)
    write_readme(folder, _TEMPLATE, job.teacher, list(job.text), _FRONT_MATTER, result=result, here=HERE)
    return result


def _shares(tokenizer: LoadedTokenizer, documents: list[str]) -> np.ndarray:
    counts = np.bincount(encode(tokenizer, documents).ids, minlength=len(tokenizer.tokens))
    return (counts / max(counts.sum(), 1)).astype(np.float32)


def _measure(job: Job, model: StaticModel, weights: np.ndarray, teacher_key: list[Any]) -> list[dict[str, Any]]:
    tasks, (size, width) = figures.tasks_of(job.lines, job.pairs), model.rows.shape
    sample = [line for lines in job.sample.values() for line in lines]
    timed = (sample * _TIMED_LINES)[: 20 * _TIMED_LINES]
    noise = rows.unit(np.random.default_rng(0).standard_normal((size, width), np.float32)) * weights[:, None]
    prefixes = {f"Its first {part} dimensions": model.rows[:, :part] for part in (width // 2, width // 4) if part}
    found = []
    with working("Measuring"):
        for name, matrix in ({report.OURS: model.rows} | prefixes | {report.RANDOM: noise}).items():
            scores = figures.scores(tasks, figures.by_vectors(StaticModel(job.tokenizer, matrix).vectors))
            found.append({"name": name, "scores": scores, "megabytes": matrix.nbytes / 1e6})
        started = time.perf_counter()
        model.vectors(timed)
        found[0]["lines_per_second"] = len(timed) / (time.perf_counter() - started)
        overlap = figures.scores(tasks, figures.by_overlap(job.tokenizer))
    inputs = {"teacher": teacher_key, "texts": fingerprint([job.lines, job.pairs, job.sample])}
    teacher = job.cache.get("teacher-scores", inputs, lambda _: _measure_teacher(job, tasks, timed)).facts
    return [*found, {"name": report.OVERLAP, "scores": overlap, "megabytes": None}, teacher]


def _measure_teacher(job: Job, tasks: list[figures.Task], timed: list[str]) -> dict[str, Any]:
    from tokengraft._model.judges import Steps

    judge, (query, passage) = Steps(job.teacher, quick=True), job.teacher.prompts
    items = [(query, text) for task in tasks for text in task.questions.queries]
    items += [(passage, text) for task in tasks for text in task.questions.passages]
    distinct = list(dict.fromkeys(items))
    known = dict(zip(distinct, judge.outputs(distinct), strict=True))

    def search(queries: list[str], passages: list[str]) -> list[list[int]]:
        sides = ((query, queries), (passage, passages))
        return nearest(*(np.array([known[prompt, text] for text in own]) for prompt, own in sides))

    started = time.perf_counter()
    judge.outputs([(query, line) for line in timed[:_TIMED_LINES]])
    return {
        "name": report.TEACHER,
        "scores": figures.scores(tasks, search),
        "megabytes": job.teacher.size / 1e6,
        "lines_per_second": _TIMED_LINES / (time.perf_counter() - started),
    }


def _neighbours(job: Job, model: StaticModel, shares: np.ndarray) -> list[dict[str, Any]]:
    """For some words of the sample, the nearest tokens among those that each language uses most."""
    lines = job.sample[figures.pivot_first(list(job.sample))[0]]
    words = [max(regex.findall(r"[\p{L}\p{M}]{1,12}", lines[place]), key=len) for place in _NEIGHBOUR_LINES]
    vectors, owners = model.vectors(words), np.where(shares.any(0), shares.argmax(0), -1)
    found: list[dict[str, Any]] = [{"word": word, "nearest": {}} for word in words]
    for place, language in enumerate(list(job.text)[:_NEIGHBOUR_LANGUAGES]):
        ids = np.flatnonzero(owners == place)
        for row, best in zip(found, nearest(vectors, rows.unit(model.rows[ids])), strict=True):
            row["nearest"][language] = [job.tokenizer.spelling.readable(int(id)) for id in ids[best[:2]]]
    return found
