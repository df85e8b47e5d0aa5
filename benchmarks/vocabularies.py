"""Fair BPE and Unigram beside their peers: `python vocabularies.py DATA [fairness] [unigram] [extending]`.

Each trainer is a whole process with an empty cache, timed in processor seconds. Tokens are counted on DATA/eval.
"""

import argparse
import gzip
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from bench import ours, peer
from tokenizers import Tokenizer

from tokengraft._analysis.metrics import gini
from tokengraft._tokenizer import load_tokenizer
from tokengraft._tokenizer.encoded import ids_of

FAIR_LANGUAGES = ["en", "de", "fi", "ru", "el", "ar", "hi", "te", "th", "zh", "ko", "sw"]
UNIGRAM_LANGUAGES = ["de", "ru", "hi", "ko"]
EXTENSIONS = [
    ("FacebookAI/xlm-roberta-base", "yo", 2000),
    ("FacebookAI/xlm-roberta-base", "kk", 4000),
    ("google/flan-t5-small", "uk", 4000),
]


def lines(data, part, language):
    root = data / "kazakh" if language == "kk" else data
    paths = [*(root / part).glob(f"{language}.txt.gz"), *sorted((root / part).glob(f"{language}/*.txt.gz"))]
    return [line for path in paths for line in gzip.decompress(path.read_bytes()).decode().split("\n") if line]


def text(data, part, languages, work):
    folder = work / f"{part}-{'-'.join(languages)}"
    folder.mkdir(exist_ok=True)
    for language in languages:
        (folder / f"{language}.txt").write_text("\n".join(lines(data, part, language)) + "\n", encoding="utf-8")
    return folder


def timed(job, work):
    """The job's processor seconds, and the folder that it wrote in."""
    shutil.rmtree(folder := work / "job", ignore_errors=True)
    folder.mkdir()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, job(folder))), cwd=folder, check=True, stdout=sys.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), folder


def costs(encode, data, languages):
    return {x: fmean(map(len, encode(lines(data, "eval", x)))) for x in languages}


def encoder(folder):
    if (folder / "tokenizer.model").is_file():
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_file=str(folder / "tokenizer.model")).encode
    tokenizer = Tokenizer.from_file(
        str(next(folder.glob("**/tokenizer/tokenizer.json"), folder / "tokenizer.json"))
    )
    return lambda texts: ids_of(tokenizer, texts)


def fairness(data, work):
    train, dev = (text(data, part, FAIR_LANGUAGES, work) for part in ("train", "dev"))
    jobs = {"`kazakh-bpe`, a plain BPE": ours("train", "kazakh-bpe", train, vocab_size=64_000)}
    jobs["`llm-bpe`, `fairness=0`"] = ours("train", "llm-bpe", train, fairness=0)
    jobs["`llm-bpe`"] = ours("train", "llm-bpe", train)
    jobs["`llm-bpe`, with `dev_data`"] = ours("train", "llm-bpe", train, dev_data=dev)
    jobs["The same, `fairness=1`"] = ours("train", "llm-bpe", train, dev_data=dev, fairness=1)
    jobs["`ParityBpeTrainer`, base variant"] = peer("parity_bpe", train, dev, 64_000)
    yield "| 64,000 tokens | Tokens per line | Gini | English | Processor seconds |\n|---|--:|--:|--:|--:|"
    for name, job in jobs.items():
        seconds, folder = timed(job, work)
        found = costs(encoder(folder), data, FAIR_LANGUAGES)
        values = list(found.values())
        yield f"| {name} | {fmean(values):.2f} | {gini(values):.4f} | {found['en']:.1f} | {seconds:.0f} |"


def unigram(data, work):
    train = text(data, "train", UNIGRAM_LANGUAGES, work)
    timed(
        ours("train", "kazakh-bpe", work / train.name / "ko.txt", algorithm="unigram", vocab_size=5000), work
    )  # compiles
    jobs = {
        "SentencePiece's Unigram": peer("sentencepiece_unigram", train, 32_000),
        "`algorithm=unigram`": ours("train", "kazakh-bpe", train, algorithm="unigram"),
    }
    yield "| 32,000 tokens | Tokens per line | Processor seconds |\n|---|--:|--:|"
    for name, job in jobs.items():
        seconds, folder = timed(job, work)
        yield f"| {name} | {fmean(costs(encoder(folder), data, UNIGRAM_LANGUAGES).values()):.2f} | {seconds:.1f} |"


def extending(data, work):
    yield "| Base | Tokens per line | Against the base | Unknown tokens | English lines changed |"
    yield "|---|--:|--:|--:|--:|"
    for name, language, size in EXTENSIONS:
        train, base = text(data, "train", [language], work), load_tokenizer(name)
        job = ours("train", "extend", train, base_tokenizer=name, languages=language, new_tokens=size)
        encode, held_out, english = (
            encoder(timed(job, work)[1]),
            lines(data, "eval", language),
            lines(data, "eval", "en"),
        )
        before, after = (
            [x for row in rows for x in row] for rows in (ids_of(base.tokenizer, held_out), encode(held_out))
        )
        changed = sum(
            old != new for old, new in zip(ids_of(base.tokenizer, english), encode(english), strict=True)
        )
        yield (
            f"| {name} + {size:,} `{language}` | {len(after) / len(held_out):.1f} "
            f"| {len(after) / len(before):.3f}x | {after.count(base.unknown_id) / len(after):.2%} | {changed} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=["fairness", "unigram", "extending"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in options.names:
            for row in [*globals()[benchmark](options.data.resolve(), Path(scratch)), ""]:
                print(row, flush=True)
