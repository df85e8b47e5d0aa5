"""Text several times as long as a real corpus, with as many distinct words as real text of that length has.

Usage: `python grow.py TEXT OUT TIMES`.

Heaps' law says that n running words hold about K * n**beta distinct ones. Beta is fitted to each file. Then the
file is repeated, and in each repeat just enough of its rare words are replaced by new ones to stay on that curve.
"""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import count, repeat
from pathlib import Path

import numpy as np
import regex

WORD = regex.compile(r"([\p{L}\p{M}]+)")


def grow_file(source: Path, target: Path, times: int) -> None:
    text = source.read_bytes().decode()
    pieces = np.array(WORD.split(text if text.endswith("\n") else text + "\n"), dtype=object)
    numbers: dict[str, int] = {}  # in order of first appearance
    ids = np.array([numbers.setdefault(word, len(numbers)) for word in map(str.lower, pieces[1::2])])
    words, seen, beta = list(numbers), set(numbers), heaps_exponent(ids)
    frequencies = np.bincount(ids).astype(float)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        file.write("".join(pieces.tolist()).encode())
        for done in range(1, times):
            needed = round(len(words) * ((done + 1) ** beta - done**beta))
            rare = np.argsort(np.random.default_rng(done).random(len(words)) * frequencies**2)[:needed]
            coined, chance = np.full(len(words), None), random.Random(done)
            coined[rare] = [coin(words[index], words, seen, chance) for index in rare.tolist()]
            places = np.flatnonzero(np.isin(ids, rare))
            changed = pieces.copy()
            changed[2 * places + 1] = coined[ids[places]]
            file.write("".join(changed.tolist()).encode())


def heaps_exponent(ids: np.ndarray) -> float:
    """The slope of distinct against running words on log scales, over the last nine tenths of the text."""
    lengths = np.geomspace(max(len(ids) // 10, 1), len(ids), 20).astype(int)
    distinct = np.maximum.accumulate(ids)[lengths - 1] + 1
    return float(np.clip(np.polyfit(np.log(lengths), np.log(distinct), 1)[0], 0, 1))


def coin(word: str, words: list[str], seen: set[str], chance: random.Random) -> str:
    """A new word of about the same length: the start of `word`, and the ending of another."""
    half = len(word) // 2
    for attempt in count():
        other = words[int(chance.random() * len(words))]
        new = word[: len(word) - half + attempt // 2] + other[-(half + attempt // 2) or -1 :]
        if new not in seen:
            break
        if attempt % 8 == 7:  # few words to draw on
            word = new
    seen.add(new)
    return new


if __name__ == "__main__":
    text, out = Path(sys.argv[1]), Path(sys.argv[2])
    sources = sorted(text.rglob("*.txt"), key=lambda path: -path.stat().st_size)
    targets = [out / source.relative_to(text) for source in sources]
    with ProcessPoolExecutor() as pool:
        list(pool.map(grow_file, sources, targets, repeat(int(sys.argv[3]))))
