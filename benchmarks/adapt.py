"""The figures of the manual's page on adapting a model. It needs the `model` extra and the Hub.

python benchmarks/adapt.py DATA [JOB...] [--tune-tokens N] [--split dev] [--work FOLDER]

DATA holds train/, eval/ and retrieval/. Tuning is cached, and resumes if it is interrupted.
"""

import argparse
import time
from pathlib import Path
from unittest.mock import patch

import tokengraft
from tokengraft._algorithms import trimming

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
IN_ENGLISH = {"languages": "en", "core_language": None, "keep_core_segmentation": False}
JOBS = {
    "trim": (MULTILINGUAL, "trim", {"languages": "en,de,hi", "keep_tokens": 30_000}),
    "trim-12k": (MULTILINGUAL, "trim", {"languages": "en,de,hi", "keep_tokens": 12_000}),
    "frequency-12k": (MULTILINGUAL, "trim", {"languages": "en,de,hi", "keep_tokens": 12_000}),
    "russian": ("HuggingFaceTB/SmolLM2-135M-Instruct", "extend", {"languages": "ru", "new_tokens": 1000}),
    "english": ("sentence-transformers/all-MiniLM-L6-v2", "extend", IN_ENGLISH | {"new_tokens": 1000}),
}
TUNE_TOKENS = {"russian": 60_000, "english": 500_000}
QUESTIONS = ["What is the capital of France?", "Name three fruits.", "Привет! Как дела?"]


def by_frequency(tokens, uses, tolls, fixed, *rest):
    """The usual ranking, as a peer: the least used token goes first."""
    return sorted((token for token in tokens if token not in fixed), key=lambda token: uses.get(token, 0))


def chat(folder: str | Path) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    for question in QUESTIONS:
        turn = [{"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(
            turn, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        answer = model.generate(**prompt, max_new_tokens=24, do_sample=False)[0, prompt["input_ids"].shape[1] :]
        print(f"  {question} -> {tokenizer.decode(answer)!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--tune-tokens", type=int)
    parser.add_argument("--split", default="eval", help="the text to measure on; try settings on dev")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/adapt"))
    given = parser.parse_args()
    for name in given.jobs:
        model, recipe, settings = JOBS[name]
        settings = settings | {"base_tokenizer": model, "data": given.data / "train"}
        ranking = by_frequency if name.startswith("frequency") else trimming.removal_order
        with patch.object(trimming, "removal_order", ranking):  # so each job needs a cache of its own
            run = tokengraft.train(
                recipe, out=given.work / name, cache_dir=given.work / f"{name}-cache", **settings
            )
        asked = {"retrieval_data": given.data / "retrieval"} if name == "trim" else {}
        if name in TUNE_TOKENS:
            asked = {"tune_tokens": given.tune_tokens or TUNE_TOKENS[name]}
        started = time.monotonic()
        adapted = tokengraft.adapt(run, model=model, eval_data=given.data / given.split, **asked)
        print(f"\n{adapted}\nSeconds, with measuring: {time.monotonic() - started:.0f}", flush=True)
        if adapted.record["kind"] == "language model":
            for folder in (model, adapted.folder):
                print(folder)
                chat(folder)


if __name__ == "__main__":
    main()
