"""The figures of the manual's page on adapting a model. It needs the `model` extra and the Hub.

python benchmarks/adapt.py DATA [JOB...] [--split dev] [--work FOLDER]

DATA holds train/, eval/ and retrieval/. Every job has the default settings. Tuning is cached, and resumes.
"""

import argparse
import gzip
import time
from pathlib import Path

import tokengraft
from tokengraft._model.checkpoint import open_checkpoint

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRIMS = {
    "multilingual": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", {"languages": "en,de,hi"}),
    "forced": ("sentence-transformers/all-MiniLM-L6-v2", {"keep_tokens": 16_000}),
    "classifier": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", {}),
    "tagger": ("dslim/bert-base-NER", {}),
    "reranker": ("cross-encoder/ms-marco-MiniLM-L6-v2", {}),
}
LINES = 6000  # of each language, to trim by
CONTROL_TOKENS = 120_000  # what `auto` gives the extended model


def first_lines(data: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for language, name in (("en", "en/reference"), ("de", "de"), ("hi", "hi")):
        with gzip.open(data / "train" / f"{name}.txt.gz", "rt", encoding="utf-8") as file:
            (folder / f"{language}.txt").write_text("".join(file.readlines()[:LINES]), encoding="utf-8")
    return folder


def adapted(job: str, data: Path, work: Path, held_out: Path):
    russian = data / "train" / "ru.txt.gz"
    if job == "russian":
        run = tokengraft.train("extend", base_tokenizer=SMOLLM, new_tokens=1000, data=russian, out=work / job)
        return tokengraft.adapt(run, eval_data=held_out)
    if job == "control":  # the same text and as many tokens, with the base's own tokenizer
        settings = {"data": russian, "tune": "layers", "tune_tokens": CONTROL_TOKENS, "eval_data": held_out}
        return tokengraft.adapt(open_checkpoint(SMOLLM).folder, model=SMOLLM, out=work / job, **settings)
    if job == "encoder":
        model, kazakh = TRIMS["multilingual"][0], data / "kazakh"
        run = tokengraft.train("extend", model=model, new_tokens=1000, data=kazakh / "train", out=work / job)
        return tokengraft.adapt(run, eval_data=kazakh / held_out.name)
    model, settings = TRIMS[job]
    settings = {"base_tokenizer": model, "data": first_lines(data, work / "text"), "languages": "en"} | settings
    run = tokengraft.train("trim", out=work / job, **settings)
    has_pairs = job in ("multilingual", "reranker") and held_out.name == "eval"
    return tokengraft.adapt(run, eval_data=held_out, retrieval_data=data / "retrieval" if has_pairs else None)


def main() -> None:
    jobs = ["russian", "control", "encoder", *TRIMS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="*", default=jobs, help=", ".join(jobs))
    parser.add_argument("--split", default="eval", help="the text to measure on; try settings on dev")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/adapt"))
    given = parser.parse_args()
    for job in given.jobs:
        started = time.monotonic()
        result = adapted(job, given.data, given.work, given.data / given.split)
        print(f"\n{result}\nSeconds, with training and measuring: {time.monotonic() - started:.0f}", flush=True)
        for row in result.record["writings"]:
            print(f"{row['prompt']}\n  before: {row['before']!r}\n  after: {row['after']!r}", flush=True)


if __name__ == "__main__":
    main()
