"""The statistics and warnings of the corpus chapter."""

import pytest
from support.corpus import store, write
from support.text import made_up_lines, write_lines

from tokengraft import train
from tokengraft._corpus import source_reader
from tokengraft._corpus.statistics import DistinctCount, corpus_statistics
from tokengraft._params import load_params
from tokengraft._steps.inputs import Inputs
from tokengraft._steps.survey import Survey, announce
from tokengraft._support.cache import Cache
from tokengraft._views import corpus as views

LEAKED = "Dieser Satz steht auch im Testtext."


def surveyed(folder, files, evaluation=()):
    statistics = corpus_statistics(store(folder, files).sources, evaluation, Cache(folder / "cache"))
    return Survey(list(statistics), len(evaluation))


def test_lengths_scripts_and_repeats_span_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(source_reader, "SHARD_BYTES", 4)
    (item,) = surveyed(tmp_path, {"de.txt": "a\nabc\nabcd\nabc\n1234567\na\n"}).sources
    assert (item.lengths[:4], item.scripts, item.repeats) == ([2, 2, 2, 0], {"Latin": 1.0}, 2)


def test_the_script_mix_leaves_out_digits_and_punctuation(tmp_path):
    (item,) = surveyed(tmp_path, {"ru.txt": "мир, a 1234!"}).sources
    assert item.scripts == pytest.approx({"Cyrillic": 0.75, "Latin": 0.25}, abs=0.02)


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ({"hi.txt": "namaste duniya"}, "`hi` is 100% Latin, but `hi` is usually written in Devanagari"),
        ({"ru.freq": "Ïðèâåò 12"}, "`ru` is 100% Latin"),
        ({"de.txt": "eins\nzwei\neins\neins"}, "In `de`, 50% of the documents repeat"),
        ({"de.txt": "eins", "de.jsonl": '"eins"'}, "`de.jsonl` and `de.txt` have the same content"),
        ({"de.txt": f"Danke.\n {LEAKED} "}, "(`de`) contains 1 of the 2 evaluation lines"),
        ({"de.jsonl": f'"Titel\\n{LEAKED}\\r\\nEnde"'}, "(`de`) contains 1 of the 2 evaluation lines"),
        ({"corpus.txt": "words"}, "The language of `corpus` is not known"),
    ],
)
def test_each_fault_gives_one_warning(tmp_path, files, warning):
    (given,) = surveyed(tmp_path, files, [LEAKED, "Danke."]).warnings()
    assert warning in given


def test_sound_sources_give_no_warning(tmp_path):
    files = {"ja.txt": "今日はガラス", "ko.txt": "한국어", "zh.txt": "你好", "sr.txt": "dobar dan", "xx.txt": "ж"}
    files |= {"hin_Latn.txt": "namaste", "de.txt": "Danke.", "fr.txt": "123", "kk.freq": "сөз 3\nсөз 2"}
    assert surveyed(tmp_path, files, ["Danke."]).warnings() == []


def test_statistics_are_cached_until_the_evaluation_text_changes(tmp_path):
    sources, cache = store(tmp_path, {"de.txt": LEAKED}).sources, Cache(tmp_path / "cache")
    found = [
        [item.shared_lines for item in corpus_statistics(sources, text, cache)] for text in ([], [], [LEAKED])
    ]
    assert (found, cache.computed) == ([[[]], [[]], [[LEAKED]]], ["statistics"] * 2)


def test_repeats_are_estimated_in_bounded_memory():
    count = DistinctCount(most=2000)
    for start in range(0, 60_000, 10_000):
        count.add([f"document {number % 40_000}".encode() for number in range(start, start + 10_000)])
    assert len(count.hashes) <= 2000
    assert count.estimate() == pytest.approx(40_000, rel=0.1)


@pytest.mark.parametrize(
    ("files", "sentences"),
    [
        ({"de.freq": "der 9\nund 3"}, ["2 listed words", "It is a frequency list", "hold no sentences"]),
        ({"de.txt": "1\n\n2", "README": ""}, ["2 documents", "Skipped: empty", "`README`", "no letters"]),
        (
            {"de.txt": "ab", "ru.freq": "да 3"},
            ["`ru` is a frequency list", "Latin is the main script in 1 of the 2 sources"],
        ),
    ],
)
def test_the_chapter_suits_any_corpus(tmp_path, capsys, monkeypatch, files, sentences):
    monkeypatch.setattr(views.display, "chart", lambda chart: chart.to_dict(validate=False))
    corpus, survey = store(tmp_path, files), surveyed(tmp_path, files)
    views.sources(corpus)
    views.skipped_rows(corpus)
    for view in (views.document_lengths, views.script_mix, views.corpus_warnings):
        view(survey)
    shown = capsys.readouterr().out
    assert [sentence for sentence in sentences if sentence not in shown] == []


def test_the_terminal_gives_the_warnings_before_learning(tmp_path, capsys):
    files = {"de.txt": f"1\tEin Satz.\n2\tNoch einer.\n{LEAKED}", "hi.txt": '<doc id="1">\nnamaste\n</doc>'}
    data, held_out = write(tmp_path / "data", files), write(tmp_path / "eval", {"de.txt": LEAKED})
    for given in ({}, {"eval_data": held_out}):
        announce(Inputs(load_params(None, {"data": data, "cache_dir": tmp_path / "cache"} | given)))
    said = capsys.readouterr().err.splitlines()
    expected = [
        "Text from",
        "de.txt, 3 documents",
        "hi.txt",
        "100% Latin",
        "numbers and tabs",
        "<doc>",
        "1 of the 1",
    ]
    assert [part in line for part, line in zip(expected, said, strict=True)] == [True] * 7


@pytest.mark.parametrize(("out", "cache", "document"), [(".", ".", "file"), ("en/run", "en/cache", "line")])
def test_our_own_files_are_never_read(tmp_path, out, cache, document):
    data = write_lines(tmp_path / "data" / "en", {"news": made_up_lines("en", 40)}).parent
    settings = {"data": data, "cache_dir": data / cache, "vocab_size": 230, "document": document}
    (recipe := tmp_path / "custom.yml").write_text("recipe_id: custom")
    corpora = [train(recipe, out=data / out, **settings).corpus() for _ in range(2)]
    assert [(corpus.manifest(), corpus.notes) for corpus in corpora] == [(corpora[0].manifest(), [])] * 2
