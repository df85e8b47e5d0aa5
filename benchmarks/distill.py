"""The figures of the manual's page on static models. It needs the `model` extra, `model2vec[distill]` and the Hub.

python benchmarks/distill.py DATA [JOB...] [--work FOLDER]

DATA holds train/, eval/ and retrieval/. Every job has the same teacher and the default settings.
"""

import argparse
import resource
import time
from pathlib import Path
from statistics import fmean

import tokengraft
from tokengraft._params import Params
from tokengraft._static import figures
from tokengraft._steps.evaluation import given_text, retrieval_pairs

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LANGUAGES = ["de", "en", "hi", "ru"]
SMALL = {"languages": LANGUAGES, "vocab_size": 32_000, "english_core_size": 8000}
RECIPES = {"balanced": ("balanced", SMALL), "bekko": ("bekko-v1", SMALL), "bekko-full": ("bekko-v1", {})}


def ours(job: str, data: Path, work: Path) -> str:
    recipe, settings = RECIPES[job]
    run = tokengraft.train(recipe, data=data / "train", out=work / job, **settings)
    held_out = {"eval_data": data / "eval", "retrieval_data": data / "retrieval"}
    return str(tokengraft.distill(run, teacher=TEACHER, **held_out))


def theirs(data: Path) -> str:
    """model2vec's own distillation, scored on the same tasks."""
    from model2vec.distill import distill

    model, params = distill(TEACHER, pca_dims=256), Params(retrieval_data=str(data / "retrieval"))
    lines, pairs = given_text(str(data / "eval"), params).lines, retrieval_pairs(params)
    tasks = figures.tasks_of(*({code: each[code] for code in LANGUAGES} for each in (lines, pairs)))
    scores = figures.scores(tasks, figures.by_vectors(lambda texts: model.encode(texts).astype("float32")))
    return ", ".join(f"{figure} {fmean(own.values()):.1f}" for figure, own in scores.items())


def main() -> None:
    jobs = [*RECIPES, "model2vec"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="*", default=jobs, help=", ".join(jobs))
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/distill"))
    given = parser.parse_args()
    for job in given.jobs:
        started = time.monotonic()
        print(f"\n{job}\n{theirs(given.data) if job == 'model2vec' else ours(job, given.data, given.work)}")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"Seconds: {time.monotonic() - started:.0f}. Peak memory so far, on Linux: {peak:.1f} GB", flush=True
        )


if __name__ == "__main__":
    main()
