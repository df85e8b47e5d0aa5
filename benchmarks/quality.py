"""The manual's quality tables: what each ingredient of `balanced` contributes, and what `extend` gains.

python benchmarks/quality.py DATA [WORK]

DATA holds train/, dev/, eval/, retrieval/ and kazakh/eval/. Nothing here is timed.
"""

import statistics
import sys
from pathlib import Path

import tokengraft
from tokengraft._analysis.metrics import gini
from tokengraft._analysis.retrieval import query_scores
from tokengraft._corpus import read_pairs, read_texts
from tokengraft._params import Params
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.encoded import encode

BASES = [
    ("google-bert/bert-base-uncased", False),
    ("google-bert/bert-base-cased", False),
    ("openai-community/gpt2", False),
    ("openai-community/gpt2", True),
    ("FacebookAI/roberta-base", False),
]


def per_line(tokenizer: LoadedTokenizer, lines: list[str]) -> float:
    return len(encode(tokenizer, lines).ids) / len(lines)


def lost(tokenizer: LoadedTokenizer, lines: list[str]) -> float:
    return encode(tokenizer, lines, tokenizer.unknown_id).lost_characters / sum(map(len, lines))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row("---", *["--:"] * (len(names) - 1))


def ingredients(data: Path, work: Path, text: dict[str, list[str]]) -> None:
    kazakh = read_texts(str(data / "kazakh" / "eval"), Params())["kk"]
    pairs = read_pairs(str(data / "retrieval"), Params())
    weighted = {"candidate_factor": 1, "fairness": 0}
    steps = {
        "`bekko-v1`": None,
        "Script-aware text and a full alphabet": weighted | {"equal_languages": False, "damp_counts": False},
        "+ equal languages, damped counts": weighted,
        "+ selection": {"fairness": 0},
        "+ fairness: `balanced`": {},
        "+ parallel `dev_data`": {"dev_data": data / "dev"},
    }
    header(
        "Recipe", "Tokens per line", "Gini", "English", "Lost, worst", "Lost, Kazakh", "nDCG@10", "Worst change"
    )
    first: list[float] = []
    for name, settings in steps.items():
        recipe = "bekko-v1" if settings is None else "balanced"
        run = tokengraft.train(recipe, data=data / "train", out=work / "run", cache_dir=work, **settings or {})
        tokenizer = load_tokenizer(run.tokenizer_path)
        costs = {language: per_line(tokenizer, lines) for language, lines in text.items()}
        scores = [float(next(iter(query_scores(tokenizer, each).values())).mean()) for each in pairs.values()]
        first = first or scores
        row(
            name,
            f"{statistics.fmean(costs.values()):.2f}",
            f"{gini(list(costs.values())):.4f}",
            f"{costs['en']:.2f}",
            f"{max(lost(tokenizer, lines) for lines in text.values()):.2%}",
            f"{lost(tokenizer, kazakh):.2%}",
            f"{statistics.fmean(scores):.1f}",
            f"{min(new - old for new, old in zip(scores, first, strict=True)):+.1f}",
        )


def extensions(data: Path, work: Path, text: dict[str, list[str]]) -> None:
    header("Base", "Hindi tokens per line", "With 4,000 more", "Ratio", "English lines changed")
    for name, mark_aware in BASES:
        settings = {"base_tokenizer": name, "languages": "hi", "mark_aware": mark_aware}
        run = tokengraft.train("extend", data=data / "train", out=work / "run", cache_dir=work, **settings)
        both = load_tokenizer(name), load_tokenizer(run.tokenizer_path)
        before, after = (per_line(tokenizer, text["hi"]) for tokenizer in both)
        english = zip(*(encode(tokenizer, text["en"]).lines() for tokenizer in both), strict=True)
        changed = sum(old.tolist() != new.tolist() for old, new in english)
        label = f"`{name}`" + (", `mark_aware`" if mark_aware else "")
        row(label, f"{before:.1f}", f"{after:.1f}", f"{after / before:.3f}", changed)


if __name__ == "__main__":
    data, work = Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else "runs/quality")
    held_out = read_texts(str(data / "eval"), Params())
    extensions(data, work, held_out)
    ingredients(data, work, held_out)
