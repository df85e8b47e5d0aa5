"""An extension fits its text and its base: the alphabet, the languages read and the languages protected."""

import json
import re
import unicodedata

import numpy as np
import pytest
from support import needs
from support.text import made_up_lines, write_lines
from support.trained import gz_lines, ids_of, raw, saved

import tokengraft
from tokengraft import InputError
from tokengraft._support import upgrade
from tokengraft._tokenizer import load_tokenizer
from tokengraft.notebook import measure, open_run

ENGLISH_BASES = {
    "unigram": ("kazakh-bpe", {"algorithm": "unigram", "vocab_size": 600}),
    "wordpiece": ("bekko-v1", {"vocab_size": 600, "english_core_size": None}),
}


def length(tokenizer, lines):
    return sum(map(len, ids_of(tokenizer, lines)))


def changed(before, after, lines):
    return sum(old != new for old, new in zip(ids_of(before, lines), ids_of(after, lines), strict=True))


def in_large_script(first, letters=500):
    """Lines of two-letter words, in which each of these many letters is frequent."""
    points = np.random.default_rng(0).integers(first, first + letters, (400, 12, 2))
    return [" ".join(chr(x) + chr(y) for x, y in line) for line in points.tolist()]


@pytest.mark.parametrize(("family", "language", "first"), [("unigram", "zh", 0x4E00), ("wordpiece", "ii", 0xA000)])
def test_the_alphabet_follows_the_text_or_the_size_is_refused(train, tmp_path, family, language, first):
    recipe, settings = ENGLISH_BASES[family]
    base, lines = train(recipe, languages="en", **settings), in_large_script(first)
    if family == "unigram":
        spec = saved(base)
        spec["model"]["byte_fallback"] = False
        (tmp_path / "base.json").write_text(json.dumps(spec))
    where = tmp_path / "base.json" if family == "unigram" else base.out
    given = {"base_tokenizer": where, "data": write_lines(tmp_path / "text", {language: lines})}
    with pytest.raises(InputError, match="would drop letters") as refusal:
        train("extend", **given, new_tokens=300)
    whole = int(re.search(r"([\d,]+) hold its whole", str(refusal.value))[1].replace(",", ""))
    assert whole == {"unigram": 500, "wordpiece": 1000}[family]
    ours = load_tokenizer(train("extend", **given, new_tokens=whole).out)
    assert ours.unknown_id not in np.concatenate(ids_of(ours.tokenizer, lines))


def test_all_the_languages_of_the_data_are_read(train, tmp_path):
    base = train("kazakh-bpe", languages="en", vocab_size=600).out
    assert {x["language"] for x in train("extend", base_tokenizer=base).manifest()["sources"]} >= {
        "de",
        "hi",
        "ru",
    }
    (tmp_path / "corpus.txt").write_text("\n".join(made_up_lines("ru")))
    unnamed = train("extend", base_tokenizer=base, data=tmp_path / "corpus.txt")
    assert [source["language"] for source in unnamed.manifest()["sources"]] == ["und"]


def test_a_run_of_format_1_keeps_its_rules():
    old = {"format_version": 1, "written_in": "x", "base_tokenizer": "gpt2", "keep_languages": ["ru"]}
    extended = upgrade.parameters(old | {"new_tokens": 9})
    assert (extended["keep_languages"], extended["keep_served_languages"]) == (["ru", "en"], False)
    assert upgrade.parameters(old | {"keep_tokens": 9})["keep_symbols"] is False


@pytest.mark.parametrize(("trained", "held_out"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_the_unicode_form_of_dev_data_moves_no_weight_and_is_named(train, tmp_path, trained, held_out):
    def written(name, form, **size):
        texts = {code: made_up_lines(code, **size) for code in ("en", "ru", "vi")}
        texts["vi"] = [unicodedata.normalize(form, line) for line in texts["vi"]]
        return write_lines(tmp_path / name, texts)

    settings = {"data": written("text", trained), "vocab_size": 800, "fairness": 1}
    alike, other = (written(form, form, lines=60, seed=1) for form in (trained, held_out))
    texts = {dev: written(f"eval-{dev.name}", dev.name, lines=60, seed=2) for dev in (alike, other)}
    runs = [train("kazakh-bpe", **settings, dev_data=dev, eval_data=text) for dev, text in texts.items()]
    assert saved(runs[0]) == saved(runs[1])
    findings = [" ".join(measure(open_run({"out": run.out})).findings) for run in runs]
    assert "accents of" not in findings[0]
    assert re.search(rf"The accents of Vietnamese.* \({trained}\) in the training text", findings[1])
    assert not re.search("Vietnamese[^.]* takes [.\\d]+ times", findings[1])


def extended(name, data, tmp_path, **settings):
    base = needs.hub_tokenizer(name).tokenizer
    return base, tokengraft.train("extend", base_tokenizer=name, data=data, out=tmp_path / "run", **settings)


@pytest.mark.slow
def test_swahili_gains_in_the_script_of_english(tmp_path, capsys):
    data = needs.shared_data()
    name, english = "HuggingFaceTB/SmolLM2-135M-Instruct", gz_lines(data / "eval/en.txt.gz")
    base, run = extended(name, data / "train/sw.txt.gz", tmp_path, eval_data=data / "eval")
    swahili, count = gz_lines(data / "eval/sw.txt.gz"), changed(base, raw(run), english)
    assert length(raw(run), swahili) <= 0.7 * length(base, swahili)
    assert count <= 0.02 * len(english)
    assert f"{count} of {len(english):,} in en" in capsys.readouterr().err


@pytest.mark.slow
def test_kazakh_leaves_the_languages_that_the_base_serves(tmp_path):
    data = needs.shared_data()
    base, run = extended("FacebookAI/xlm-roberta-base", data / "kazakh/train", tmp_path)
    kazakh = gz_lines(data / "kazakh/eval/kk.txt.gz")
    assert length(raw(run), kazakh) < 0.95 * length(base, kazakh)
    for code in ("ru", "uk", "bg", "sr", "en", "de"):
        lines = gz_lines(data / f"eval/{code}.txt.gz")
        assert changed(base, raw(run), lines) <= 0.01 * len(lines), code
