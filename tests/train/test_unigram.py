"""Unigram, trained and extended. `tokenizers` is the judge of every score."""

import json
import math
import random
from functools import cache

import numpy as np
import pytest
from support import needs
from support.text import made_up_lines
from support.trained import gz_lines, ids_of, raw, saved

from tokengraft._analysis.reachability import unreachable
from tokengraft._commands.verify import verify
from tokengraft._learn.lattice import Lattice
from tokengraft._text.words import Words
from tokengraft._tokenizer import load_tokenizer

UNIGRAM = {"algorithm": "unigram"}
HELD_OUT = {language: made_up_lines(language, 100, seed=3) for language in ("en", "de", "hi", "ru")}


def length(tokenizer, lines):
    return sum(map(len, ids_of(tokenizer, lines)))


@pytest.mark.parametrize("seed", range(20))
def test_a_price_is_what_a_search_of_all_splits_gives(seed):
    """No token occurs twice in a word here, so the price of adding or removing one is exact."""
    draw = random.Random(seed)
    words = {"".join(draw.sample("abcdefgé", draw.randint(1, 8))): draw.randint(1, 9) for _ in range(30)}
    parts = sorted({word[a:b] for word in words for a in range(len(word)) for b in range(a + 2, len(word) + 1)})
    tokens = [*"abcdefgé", *draw.sample(parts, 60)]
    chosen = np.array([len(token) == 1 or draw.random() < 0.5 for token in tokens])

    def total(vocabulary):
        @cache
        def fewest(text):
            return min((1 + fewest(text[len(x) :]) for x in vocabulary if text.startswith(x)), default=0)

        return sum(count * fewest(word) for word, count in words.items())

    lattice, counted, kept = (
        Lattice(tokens, 2),
        Words.of(words),
        {x for x, y in zip(tokens, chosen, strict=True) if y},
    )
    savings, lengths = lattice.price(lattice.match(counted), counted.counts, chosen)
    assert lengths @ counted.counts == total(kept)
    assert savings[8:].tolist() == [total(kept - {token}) - total(kept | {token}) for token in tokens[8:]]


def test_a_trained_one_loses_no_text_and_beats_bpe(train):
    run = train("kazakh-bpe", **UNIGRAM)
    tokenizer, pieces = raw(run), saved(run)["model"]["vocab"]
    assert len(pieces) == 1500 and "Verified" in verify(run.out)
    for text in [*HELD_OUT["hi"], "  two  spaces ", "<0x41> 日本語 👍", "a\n\tb"]:
        assert tokenizer.decode(tokenizer.encode(text).ids) == text
    assert unreachable(load_tokenizer(run.out), range(259, 1500)) == []
    assert 0.9 < sum(math.exp(score) for _, score in pieces[259:]) < 1.1
    lines = [line for text in HELD_OUT.values() for line in text]
    assert length(tokenizer, lines) < length(
        raw(train("hindi-bpe", vocab_size=1500, base_alphabet="", languages=[])), lines
    )


def test_workers_and_the_cache_change_no_byte(train, dev, tmp_path):
    settings = UNIGRAM | {"dev_data": dev, "fairness": 0.8, "equal_languages": True}
    first, second = (
        train("kazakh-bpe", workers=1, **settings),
        train("kazakh-bpe", workers=3, cache_dir=tmp_path / "new", **settings),
    )
    assert first.manifest()["files"] == second.manifest()["files"]


def test_a_core_keeps_its_ids_and_scores_and_weights_move_tokens(train):
    settings = UNIGRAM | {"core_language": "en", "english_core_size": 600}
    plain, tilted = train("kazakh-bpe", **settings), train("kazakh-bpe", **settings, language_weights={"hi": 5})
    core = json.loads((plain.out / "core" / "tokenizer.json").read_bytes())["model"]["vocab"]
    assert saved(plain)["model"]["vocab"][:600] == core == saved(tilted)["model"]["vocab"][:600]
    assert length(raw(tilted), HELD_OUT["hi"]) < 0.95 * length(raw(plain), HELD_OUT["hi"])


@pytest.mark.parametrize("name", ["own", "google/flan-t5-small"])
def test_an_extended_one_keeps_the_base_and_reaches_each_new_piece(train, name):
    own = name == "own" and train("kazakh-bpe", **UNIGRAM, languages="en,de", vocab_size=900).out
    base = load_tokenizer(own) if own else needs.hub_tokenizer(name)
    run, size = train("extend", base_tokenizer=base.path.parent, languages="ru"), len(base.ids)
    assert saved(run)["model"]["vocab"][:size] == base.model["vocab"]
    assert [saved(run)[key] for key in ("normalizer", "added_tokens")] == [
        base.spec["normalizer"],
        base.spec["added_tokens"],
    ]
    assert ids_of(raw(run), HELD_OUT["en"]) == ids_of(base.tokenizer, HELD_OUT["en"])
    assert length(raw(run), HELD_OUT["ru"]) < 0.7 * length(base.tokenizer, HELD_OUT["ru"])
    assert unreachable(load_tokenizer(run.out), range(size, size + 300)) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "language", "size", "most"),
    [
        ("FacebookAI/xlm-roberta-base", "yo", 2000, 0.62),
        ("FacebookAI/xlm-roberta-base", "kk", 4000, 0.885),
        ("google/flan-t5-small", "uk", 4000, 0.44),
    ],
)
def test_real_text_takes_fewer_tokens(train, name, language, size, most):
    base, data = needs.hub_tokenizer(name), needs.shared_data() / ("kazakh" if language == "kk" else "")
    settings = {"languages": language, "new_tokens": size, "keep_languages": "en", "keep_served_languages": False}
    run = train("extend", base_tokenizer=name, data=data / "train", limit_alphabet=300, **settings)
    lines, english = (
        gz_lines(data / "eval" / f"{language}.txt.gz"),
        gz_lines(needs.shared_data() / "eval/en.txt.gz"),
    )
    ids = np.concatenate(ids_of(raw(run), lines))
    assert len(ids) <= most * length(base.tokenizer, lines) and np.mean(ids == base.unknown_id) < 0.005
    assert ids_of(raw(run), english) == ids_of(base.tokenizer, english)
