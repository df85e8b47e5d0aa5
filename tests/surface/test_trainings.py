"""Small trainings of every bundled recipe: their bytes against release 1, and their ids in `tokenizers` 1."""

import hashlib
import json
import os
import random
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pytest
from support import needs
from support.text import write_lines

import tokengraft

pytestmark = pytest.mark.xdist_group("trainings")

GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-uncased"
SIZES = {"vocab_size": 2500, "english_core_size": 600}
NO_HAN = SIZES | {"languages": "en,de,hi,kk,ar"}  # the everyday Han characters alone would not fit
# The changelog's step that restores the extend recipe of releases 1 and 2.
AS_RELEASED = {"languages": "hi", "limit_alphabet": 300, "keep_languages": "en", "keep_served_languages": False}
NOT_FAIR = {"fairness": 0}  # and the step that restores `balanced` where there is no dev text

# A recipe and its settings. A new recipe is one more line. The text is train/ unless `data` is None.
TRAININGS = {
    "balanced": ("balanced", NO_HAN | NOT_FAIR),
    "balanced-han": ("balanced", SIZES | NOT_FAIR | {"vocab_size": 10_000}),
    "balanced-fair": ("balanced", NO_HAN | {"dev_data": "dev", "fairness": 0.8}),
    "bekko-small": ("bekko-small", SIZES | {"rows_per_language": 200}),
    "bekko-v1": ("bekko-v1", SIZES),
    "demo": ("demo", NO_HAN | {"vocab_size": 2000}),
    "demo-word-lists": ("demo", SIZES | {"data": None, "languages": "en,de,hi,ar", "rows_per_language": 2000}),
    "extend-gpt2": ("extend", AS_RELEASED | {"base_tokenizer": GPT2, "new_tokens": 300}),
    "extend-gpt2-marks": ("extend", AS_RELEASED | {"base_tokenizer": GPT2, "new_tokens": 300, "mark_aware": True}),
    "extend-bert": ("extend", AS_RELEASED | {"base_tokenizer": BERT, "new_tokens": 300}),
    "hindi-bpe": ("hindi-bpe", {"vocab_size": 800}),
    "kazakh-bpe": ("kazakh-bpe", {"vocab_size": 800}),
    "bpe-core": ("kazakh-bpe", SIZES | {"core_language": "en", "candidate_factor": 2}),
    "llm-bpe": ("llm-bpe", {"vocab_size": 1280, "dev_data": "dev"}),
    "trim": ("trim", {"base_tokenizer": BERT, "keep_tokens": 3000}),
    "unigram": ("kazakh-bpe", {"vocab_size": 800, "algorithm": "unigram"}),
}

# The SHA-256 of each tokenizer.json at release 1. A later recipe has no line here.
RELEASE_1 = {
    "balanced": "9630bb86485ab50e42850211181a9c8c1e49433747f110fc6291e90cf4534273",
    "balanced-han": "59052e21c43a376a34ee4b607bba3d61742a51f30df5913696f5546c1b4eda8c",
    "balanced-fair": "bd038ad35d992f788c555e925fccb3209165486fefd88820037ab36524dcd71d",
    "bekko-small": "a661606b0697825fb6793a31ead0d6984e1528c14d83d1819ef472228765e3f5",
    "bekko-v1": "0ee3bb2dc0bf6ffc8c7be5c5043faf8a0ca2ab8947ba4d4c863a6fafa064c1fb",
    "demo": "5cfe136bb3cde5c619f481d3d10bef8cbdc2decec9013466fd5291b80f8e4306",
    "demo-word-lists": "66b07ef58cc4549ffbf06a354950d6c69b2bd8571150d7a41523f5f37f89e354",
    "extend-gpt2": "37bb4504e3c1c6804c63d9a76f1c4e43a25b232cb99e66362ba9bc20749fbd40",
    "extend-gpt2-marks": "9916e8fba2b0d0ca78ec17e972256415d67a555d504e1a6bcb3aee9d03d61a10",
    "extend-bert": "37f3327e9b6d0ae6ec9e65e2163177c5317af7d0498851a69938181413c37c69",
    "hindi-bpe": "977a8ab5b706570d9374869da56a5072b6fa480bd62ec9717539b594b34bf041",
    "kazakh-bpe": "1efb2d87bd15f1b8cf80b6d5cdac703c617c162bc2b23c2e8b93e79caeacc3a9",
    "bpe-core": "e7688b688b533e0141e3dd8ed97bb9facebe4fbc3b57ef9e034e170e8ad06632",
}
# What release 1 was given: our text, the bases' tokenizer.json, and the word lists.
TEXT_SHA256 = "bdff05ab9ef09c2618aa23eaefd27e2dd69d44258dbc66a30bc54a922a9be21c"
BASE_SHA256 = {
    GPT2: "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6",
    BERT: "ce64fce797c24f68df90b40a3f74f579b336a493db14bd583fd520ea0d8c9a98",
}
WORDFREQ = "3.1.1"

# The first and the second letters of a syllable, all in Unicode since before any library that we support.
LETTERS = {
    "en": ("tnsrhldcmfpgwb", "eaoiu"),
    "de": ("nrstdhlgmbßkz", "eiauäöü"),
    "hi": ("करनसतमहलपदयबग", "ारेनिकीोतुं"),  # GPT-2 cuts words at vowel signs, so some syllables lack one
    "kk": ("нрлтдсқмкғңбж", "аеыіоұәөү"),
    "ar": ("لمنرتبدسعفك", "اويَُِ"),
    "zh": ("的一是不了人我在有他这中", "大来上国个到说们"),
}


def seeded_lines(language, count, seed):
    """Lines of invented words. They rest on `random()` alone, whose sequence Python promises to keep."""

    def pick(items, draw):
        return items[int(draw.random() * draw.random() * len(items))]  # the first ones most often

    (consonants, vowels), lexicon, draw = LETTERS[language], random.Random(1), random.Random(seed)
    words = [
        "".join(pick(consonants, lexicon) + pick(vowels, lexicon) for _ in range(pick((2, 3, 1, 4), lexicon)))
        for _ in range(1500)
    ]
    lines = (" ".join(pick(words, draw) for _ in range(pick(range(5, 15), draw))) for _ in range(count))
    return [line.capitalize() + pick((".", "?", "!", ", 1984."), draw) for line in lines]


def write_text(folder):
    for name, count, seed in (("train", 600, 2), ("dev", 100, 3)):
        write_lines(folder / name, {language: seeded_lines(language, count, seed) for language in LETTERS})
    return folder


def train(name, folder):
    recipe, settings = TRAININGS[name]
    settings = {"data": "train"} | settings
    paths = {key: str(folder / value) for key in ("data", "dev_data") if (value := settings.pop(key, None))}
    return tokengraft.train(recipe, out=folder / name, **settings, **paths).tokenizer_path


def sha256(*paths):
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return write_text(tmp_path_factory.mktemp("trainings"))


@pytest.fixture(scope="module")
def trained(text):
    """A training's tokenizer folder, made once."""

    @cache
    def once(name):
        if base := TRAININGS[name][1].get("base_tokenizer"):
            needs.hub_tokenizer(base)
        return train(name, text)

    return once


def test_every_bundled_recipe_is_trained():
    bundled = {path.stem for path in (needs.REPO / "params").glob("*.yml")}
    assert {recipe for recipe, _ in TRAININGS.values()} == bundled


@pytest.mark.parametrize("name", RELEASE_1)
def test_a_recipe_gives_the_bytes_of_release_1(name, trained, text):
    """The hashes come from running `train` above on the code and recipes of release 1, commit 2bbc757.

    Never take one from later code. If an input has changed, run that commit again on the new input.
    """
    folder, settings = trained(name), TRAININGS[name][1]
    assert sha256(*sorted(text.glob("train/*")), *sorted(text.glob("dev/*"))) == TEXT_SHA256, "the text changed"
    if base := settings.get("base_tokenizer"):
        manifest = json.loads((folder / "manifest.json").read_bytes())
        assert manifest["base_tokenizer_sha256"] == BASE_SHA256[base], f"{base} changed on the Hub"
    if settings.get("data", "train") is None:
        assert version("wordfreq") == WORDFREQ, "the word lists may have changed"
    assert sha256(folder / "tokenizer.json") == RELEASE_1[name]


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment.setdefault("UV_CACHE_DIR", str(cwd / "uv"))
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tokenizers_1(tmp_path_factory):
    """The Python of an environment that has `tokenizers` 1 and no tokengraft."""
    needs.module("uv")
    folder, uv = tmp_path_factory.mktemp("tokenizers-1"), [sys.executable, "-m", "uv"]
    call(*uv, "venv", "--python", sys.executable, "venv", cwd=folder)
    try:
        call(*uv, "pip", "install", "--python", "venv", "tokenizers>=1,<2", cwd=folder)
    except AssertionError as failure:
        needs.missing(f"needs tokenizers 1 from the package index: {failure}")
    return folder / "venv" / "bin" / "python"


@pytest.mark.slow
@pytest.mark.parametrize("name", TRAININGS)
def test_tokenizers_1_passes_conformance(name, trained, tokenizers_1, tmp_path):
    folder, script = trained(name), Path(__file__).with_name("encode_in_tokenizers_1.py")
    cases = json.loads((folder / "conformance.json").read_bytes())["cases"]
    result = json.loads(call(tokenizers_1, script, folder, cwd=tmp_path))
    assert result["version"].startswith("1.")
    assert len(cases) > 40
    assert result["cases"] == [
        {key: case[key] for key in ("text", "ids", "ids_with_special_tokens")} for case in cases
    ]
