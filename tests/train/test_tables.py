"""A run's DataFrames, against the library's own encoding of the text."""

import csv
import shutil
from collections import Counter

import pytest
from support import needs
from support.books import snapshot
from support.text import made_up_lines
from support.trained import ids_of, raw, tokens_of

import tokengraft
from tokengraft.notebook import measure

STORED = needs.REPO / "tests" / "surface" / "format-1"


def test_a_runs_tokenizer_cuts_text_only_if_its_recipe_does(train, tmp_path):
    base = raw(train("kazakh-bpe"))
    base.enable_truncation(8)
    base.enable_padding(length=8)
    base.save(str(tmp_path / "base.json"))
    tokenizer = train("extend", base_tokenizer=tmp_path / "base.json").tokenizer()
    assert [tokenizer.decode(tokenizer.encode(text).ids) for text in ("a", "a b " * 20)] == ["a", "a b " * 20]
    assert tokenizer.padding is None
    assert train("bekko-v1").tokenizer().truncation["max_length"] == 512


@pytest.mark.parametrize("recipe", ["balanced", "bekko-v1", "hindi-bpe", "kazakh-bpe", "extend"])
def test_the_uses_are_those_of_encoding_the_text(train, recipe):
    run = train(recipe, **({"base_tokenizer": STORED / "bpe"} if recipe == "extend" else {}))
    table = tokengraft.load(run.out).vocabulary()
    assert table.token.tolist() == tokens_of(run)
    assert table.id.tolist() == list(range(len(table)))
    assert table.stage.tolist() == ["core"] * len(run.core()) + ["extension"] * len(run.additions())
    languages = [source["language"] for source in run.manifest()["sources"]]
    for language in languages:
        expected = Counter(id for ids in ids_of(raw(run), made_up_lines(language)) for id in ids)
        assert table[f"uses_{language}"].tolist() == [expected[id] for id in table.id]
    assert table.uses.equals(sum(table[f"uses_{language}"] for language in languages))
    assert table.language[table.uses == 0].isna().all()
    (word,) = table[table.text.str.strip("▁") == "का"].nlargest(1, "uses").itertuples()
    assert (word.language, word.script, word.stage) == ("hi", "Devanagari", "extension")


def test_a_token_that_languages_share_has_no_language(tmp_path):
    (text := tmp_path / "text").mkdir()
    lines = {language: made_up_lines(language) for language in ("en", "hi")}
    lines["en"] = [*lines["en"], *["hello .", "kettle kettle"] * 200] * 5  # more text gives it no more claim
    lines["hi"] = [*lines["hi"], *["hello ."] * 200, *["kettle"] * 10]
    for language, written in lines.items():
        (text / f"{language}.txt").write_text("\n".join(written), encoding="utf-8")
    run = tokengraft.train("balanced", data=text, out=tmp_path / "run", vocab_size=1200, english_core_size=700)
    languages = run.vocabulary().set_index("text").language.fillna("none")
    assert languages[["hello", ".", "kettle", "का"]].tolist() == ["none", "none", "en", "hi"]


def test_word_counts_are_each_sources_words_by_frequency(train):
    run = train("hindi-bpe")
    table = run.word_counts()
    expected = Counter(f"▁{word}" for line in made_up_lines("hi") for word in line.split())
    assert list(table) == ["source", "language", "word", "count"]
    assert dict(zip(table.word, table["count"], strict=True)) == expected
    assert run.word_counts(top=3)["count"].tolist() == [count for _, count in expected.most_common(3)]


def test_metrics_are_those_of_the_file_and_of_the_present_tokenizer(train):
    run = train("balanced")
    unsaved = run.metrics()
    assert not (run.out / "analysis").exists()
    measure(run)
    with (run.out / "analysis" / "metrics.csv").open(encoding="utf-8") as file:
        assert list(unsaved) == next(csv.reader(file))
    saved = run.metrics()
    assert saved.tokens_per_line.tolist() == pytest.approx(unsaved.tokens_per_line.tolist(), 1e-4, nan_ok=True)
    run.save_tokenizer(run.core(), run.additions().without(run.additions().tokens[-9:]))
    assert tokengraft.load(run.out).metrics().vocab_size.max() == saved.vocab_size.max() - 9


@pytest.mark.parametrize("name", ["balanced", "edited", "extended"])
def test_loading_and_looking_change_nothing(tmp_path, name):
    folder = shutil.copytree(STORED, tmp_path / "stored") / name
    before, run = snapshot(folder), tokengraft.load(folder)
    assert len(run.vocabulary()) == run.tokenizer().get_vocab_size() == len(run.core()) + len(run.additions())
    assert set(run.metrics().tokenizer) == {"core", "merged"}
    assert len(run.word_counts())
    with pytest.raises(tokengraft.InputError, match="only for reading"):
        run.save_additions(run.additions().without(run.additions().tokens[-1]))
    assert snapshot(folder) == before


def test_a_run_without_its_text_still_lists_its_tokens(tmp_path, capsys):
    folder = shutil.copytree(STORED / "balanced", tmp_path / "alone")
    table = tokengraft.load(folder).vocabulary()
    assert table.token.tolist() == (folder / "tokenizer" / "vocab.txt").read_text().splitlines()
    assert table.language.isna().all()
    assert "training text cannot be read" in capsys.readouterr().err
