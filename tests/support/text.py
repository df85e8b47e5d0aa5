"""Made-up text with real words: seeded draws from the wordfreq lists."""

import random
from functools import cache

import wordfreq


@cache
def made_up_lines(language, lines=400, seed=0):
    words = wordfreq.top_n_list(language, 3000, wordlist="small")
    weights = [1 / (rank + 10) for rank in range(len(words))]
    draw, length = random.Random(f"{language}{seed}"), random.Random(seed)  # lengths as in parallel text
    sentences = (" ".join(draw.choices(words, weights, k=length.randint(5, 14))) for _ in range(lines))
    return [sentence.capitalize() + draw.choice(".!?") for sentence in sentences]


def write_lines(folder, texts):
    folder.mkdir(parents=True, exist_ok=True)
    for language, lines in texts.items():
        (folder / f"{language}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def write_made_up(folder, languages=("en", "de", "hi", "ru"), lines=400, seed=0):
    return write_lines(folder, {language: made_up_lines(language, lines, seed) for language in languages})
