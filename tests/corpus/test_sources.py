"""Finding sources, limiting their rows, and keeping them in the cache."""

import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
import wordfreq
from support.corpus import COMPRESSORS, documents, serialized, store, store_file, word_counts, write

from tokengraft._corpus import (
    dominant_script,
    origins,
    read_following_rows,
    read_pairs,
    read_texts,
    source_reader,
    store_corpus,
)
from tokengraft._params import load_params
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError

TEXT = "some text\n"


def names(corpus):
    return [(source.language, source.name) for source in corpus.sources]


def test_languages_come_from_names(tmp_path):
    files = ["DE.TXT", "pt-br.txt", "no.txt", "fr.wiki.txt", "news.it.txt", "sv", "en/a b é.txt", "en/x/de.txt"]
    corpus = store(tmp_path / "mön [1] dossier", dict.fromkeys(files, TEXT) | {"hin_Deva.jsonl": '"x"'})
    assert names(corpus) == [
        ("de", "DE"),
        ("en", "en/a b é"),
        ("en", "en/de"),
        ("fr", "fr.wiki"),
        ("hin_Deva", "hin_Deva"),
        ("it", "news.it"),
        ("no", "no"),
        ("pt-BR", "pt-br"),
        ("sv", "sv"),
    ]


def test_other_files_are_ignored_and_listed(tmp_path):
    others = [".DS_Store", "._de.txt", "LICENSE", "README.md", "backup/de.txt", "en/README.txt", "en/cover.png"]
    others += ["notes.txt", "~$de.csv"]
    corpus = store(tmp_path, dict.fromkeys([*others, "de.txt", "en/a.txt"], TEXT))
    assert names(corpus) == [("de", "de"), ("en", "en/a")]
    assert corpus.ignored == corpus.manifest()["ignored"] == others
    assert "Ignoring backup/de.txt and notes.txt" in corpus.report()


@pytest.mark.parametrize(
    ("data", "settings", "expected"),
    [
        ("misc/my_corpus.txt", {}, [("und", "my_corpus")]),
        ("misc/my_corpus.txt", {"languages": "kk"}, [("kk", "my_corpus")]),
        ("misc", {}, [("und", "law"), ("und", "my_corpus")]),
        ("en", {}, [("en", "en/art"), ("en", "en/news")]),
        ("*/n*.txt", {}, [("en", "en/news")]),
        ("**/*.md", {}, [("fr", "fr/page.md")]),
        ("", {"languages": "eng"}, [("en", "en/art"), ("en", "en/news")]),
    ],
)
def test_a_file_a_folder_or_a_glob(tmp_path, data, settings, expected):
    files = dict.fromkeys(["misc/my_corpus.txt", "misc/law.txt", "en/art.txt", "en/news.txt", "fr/page.md"], TEXT)
    assert names(store(tmp_path, files, data=str(tmp_path / "data" / data), **settings)) == expected


def test_names_are_unique_and_printable(tmp_path):
    corpus = store(tmp_path, {"de.txt": TEXT, "de.jsonl": '"x"', "en/\x1b[31m<script>.txt": TEXT})
    assert [source.name for source in corpus.sources] == ["de.jsonl", "de.txt", "en/\ufffd[31m<script>"]


def test_a_link_back_to_the_folder_is_not_followed(tmp_path):
    write(tmp_path / "data", {"de/a.txt": TEXT})
    (tmp_path / "data" / "de" / "up").symlink_to(tmp_path / "data")
    assert names(store(tmp_path, {})) == [("de", "de/a")]


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({}, {}, "no file or folder at .*data"),
        ({"README.md": TEXT}, {}, r"data holds no data \(only README.md\)"),
        ({"de.txt": TEXT}, {"languages": "de,kk"}, "`languages` names kk"),
        ({"de.txt": "a\n\nb\n"}, {"rows_per_language": 3}, r"de\.txt has only 2 rows.*rows_per_language"),
        ({}, {"sources": []}, "no text to read"),
        ({}, {"sources": [{"language": "th", "wordfreq": "th"}]}, "no list for 'th'. It has: ar"),
    ],
)
def test_mistakes(tmp_path, files, settings, message):
    with pytest.raises(InputError, match=message):
        store(tmp_path, files, **settings)


def test_an_empty_folder_or_a_pipe_is_named(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(InputError, match="data holds no data"):
        store(tmp_path, {})
    (tmp_path / "data" / "fr").mkdir()
    with pytest.raises(InputError, match="fr is empty"):
        store(tmp_path, {"de.txt": TEXT})
    os.mkfifo(tmp_path / "data" / "fr" / "live.txt")
    with pytest.raises(InputError, match=r"live\.txt is a pipe"):
        store(tmp_path, {})


def test_a_recipe_source_joins_its_files_in_order(tmp_path):
    sources = [{"language": "de", "path": str(tmp_path / "data" / "part-*")}]
    files = {"part-2.jsonl": '"c"\n"d"', "part-1.txt": "a\nb"}
    (source,) = store(tmp_path, files, sources=sources, rows_per_language=3).sources
    assert (source.name, documents(source), source.following_rows()) == ("de", ["a", "b", "c"], ["d"])
    with pytest.raises(InputError, match="mixes running text and frequency lists"):
        store(tmp_path, {"part-3.freq": "a 1"}, sources=sources)


def test_row_limits_count_rows_that_hold_text(tmp_path):
    lines = [f"row {number}" for number in range(1100)]
    files = dict.fromkeys(["de.txt", "en.txt"], "\n\n".join(lines))
    corpus = store(tmp_path, files, rows_per_language=3, english_rows_per_source=1098)
    assert [documents(source) for source in corpus.sources] == [lines[:3], lines[:1098]]
    assert corpus.sources[0].skipped == {"blank": 2}
    cache = Cache(tmp_path / "cache")
    assert read_following_rows(corpus.params, cache) == {"de": lines[3:1003], "en": lines[1098:]}
    assert read_following_rows(load_params(None, {"data": tmp_path / "data"}), cache) == {}
    assert cache.computed == []


def test_a_row_limit_takes_the_most_frequent_words(tmp_path):
    content = "a 1\nb 9\nc 5\nd 5\ne 7\nf 2\ng 1\n"
    assert word_counts(store_file(tmp_path, "de.freq", content, rows_per_language=3)) == [
        ("b", 9),
        ("c", 5),
        ("e", 7),
    ]
    assert store_file(tmp_path, "de.freq", content, rows_per_language=99).rows == 7


def test_shards_depend_on_content_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(source_reader, "SHARD_BYTES", 10)
    texts = ["aaaa", "bbbbbb", "c" * 25, "dd", "e" * 9, "f"]
    for suffix in (".txt", ".parquet"):
        source = store_file(tmp_path, f"de{suffix}", serialized(texts, suffix))
        shards = [pickle.loads(pickle.dumps(shard)) for shard in source.shards()]
        assert [shard.texts() for shard in shards] == [texts[:2], texts[2:3], texts[3:5], texts[5:]]
    assert pq.read_table(source.folder / "documents.parquet")["text"].to_pylist() == texts


def test_the_hash_tells_apart_boundaries_and_counts(tmp_path):
    files = {"aa.txt": "ab\nc", "ab.txt": "a\nbc", "de.freq": "ab 1\nc 1", "fr.freq": "ab 1\nc 2"}
    assert len({source.sha256 for source in store(tmp_path, files).sources}) == 4


def test_an_edit_to_the_same_size_and_time_is_noticed(tmp_path):
    params = store(tmp_path, {"de.txt": "eins\n", "fr.txt": "un\n"}).params
    path, cache = tmp_path / "data" / "de.txt", Cache(tmp_path / "cache")
    before = path.stat()
    path.write_text("zwei\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert documents(store_corpus(params, cache).sources[0]) == ["zwei"]
    assert cache.computed == ["store"]


def test_a_file_that_changes_while_it_is_read_is_not_cached(tmp_path, monkeypatch):
    read_rows = origins.read_rows

    def growing(path, reading):
        path.write_text("eins\nzwei\n")
        return read_rows(path, reading)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="changed while it was being read"):
        patch.setattr(origins, "read_rows", growing)
        store_file(tmp_path, "de.txt", "eins\n")
    assert documents(store_file(tmp_path, "de.txt", "eins\n")) == ["eins"]


@pytest.mark.parametrize("name", ["documents.parquet", "following.json", "entry.json"])
@pytest.mark.parametrize("damage", [lambda data: data[:-2], lambda data: data.swapcase(), None])
def test_a_damaged_cache_file_is_rebuilt(tmp_path, name, damage):
    first = store_file(tmp_path, "de.txt", "eins\nzwei\n", rows_per_language=1)
    path = first.folder / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    second = store_file(tmp_path, "de.txt", "eins\nzwei\n", rows_per_language=1)
    assert (second, documents(second), second.following_rows()) == (first, ["eins"], ["zwei"])


def test_runs_that_share_a_cache_store_each_source_once(tmp_path):
    data = write(tmp_path / "data", {f"de/{number}.txt": f"Text {number}\n" * 999 for number in range(6)})
    params, caches = load_params(None, {"data": data}), [Cache(tmp_path / "cache") for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda cache: store_corpus(params, cache), caches)
    assert others == [first, first]
    assert sum(len(cache.computed) for cache in caches) == 6


def test_finished_sources_outlive_an_error(tmp_path):
    with pytest.raises(InputError, match=r"fr\.txt"):
        store(tmp_path, {"de.txt": TEXT, "fr.txt": b"\xff"}, workers=1)
    cache = Cache(tmp_path / "cache")
    store_corpus(load_params(None, {"data": write(tmp_path / "data", {"fr.txt": "bon"})}), cache)
    assert cache.computed == ["store"]


def test_a_local_manifest_claims_no_dataset(tmp_path):
    manifest = store(tmp_path, dict.fromkeys(["en/a.txt", "en/b.txt", "de.txt"], TEXT)).manifest()
    assert [manifest[key] for key in ("dataset", "dataset_revision", "bitext_included")] == [None] * 3
    assert (manifest["english_sampling"], manifest["extension_language_count"]) == ("all rows of en/a and en/b", 1)
    assert str(tmp_path) not in json.dumps(manifest)


def test_wordfreq_counts_are_its_frequencies_per_billion(tmp_path):
    sources = [{"language": code, "wordfreq": code} for code in ("no", "ru", "vi")]
    norwegian, russian, vietnamese = store(tmp_path, {}, sources=sources, rows_per_language=20_000).sources
    frequencies = wordfreq.get_frequency_dict("nb", "small")
    assert documents(norwegian) == list(frequencies)[:20_000]
    assert all(abs(count - frequencies[word] * 1e9) <= 0.51 for word, count in word_counts(norwegian))
    assert dominant_script(russian) == "Cyrillic"
    assert vietnamese.rows < 20_000 and word_counts(vietnamese)[-1][1] > 2


def test_a_high_limit_reaches_into_the_long_list(tmp_path):
    sources = [{"language": "ca", "wordfreq": "ca"}]
    assert store(tmp_path, {}, sources=sources, rows_per_language=60_000).sources[0].rows == 60_000


def test_evaluation_text_stays_aligned(tmp_path):
    files = {"de.txt": "a\u2028b\n\nc\n\n\n", "en.jsonl": '"a"\n"b"\nnull\n', "hin_Deva.csv": "text\nx\n \nz\n"}
    params = load_params(None)
    texts = read_texts(str(write(tmp_path, files)), params)
    assert texts == {"de": ["a\u2028b", "", "c"], "en": ["a", "b", ""], "hin_Deva": ["x", "", "z"]}
    assert list(read_texts(str(tmp_path), params, ["hi", "kk"])) == ["hin_Deva"]
    with pytest.raises(InputError, match="needs running text"):
        read_texts(str(write(tmp_path, {"fr.freq": "le 3"})), params)


def test_evaluation_text_need_not_share_the_training_column(tmp_path):
    params = load_params(None, {"data": "elsewhere", "text_column": "body"})
    assert read_texts(str(write(tmp_path, {"de.csv": "title,text\na,b\n"})), params) == {"de": ["b"]}


def test_retrieval_pairs(tmp_path):
    write(tmp_path, {"de.jsonl": '{"query": "q", "pos": "p"}\n{"query": "lost"}', "en.csv": "pos,query\np,q\n"})
    assert read_pairs(str(tmp_path), load_params(None)) == {"de": [("q", "p")], "en": [("q", "p")]}
    with pytest.raises(InputError, match="has no columns"):
        read_pairs(str(write(tmp_path, {"fr.txt": TEXT})), load_params(None))


def test_reading_never_imports_pandas(tmp_path):
    files = {f"de/a{suffix}": serialized(["a", "", "b"], suffix) for suffix in (".jsonl", ".csv", ".parquet")}
    write(tmp_path / "data", files | {"fr.txt.gz": COMPRESSORS[".gz"](b"c\n"), "it.freq": "a 1"})
    script = """
import sys
from tokengraft._support.cache import Cache
from tokengraft._corpus import dominant_script, store_corpus
from tokengraft._params import load_params
for source in store_corpus(load_params(None, {"data": "data", "rows_per_language": 1}), Cache("cache")).sources:
    dominant_script(source), next(source.shards()).texts()
sys.exit("pandas" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_held_out_text_is_read_again_after_an_edit_that_keeps_its_size_and_time(tmp_path):
    path, params = tmp_path / "de.txt", load_params(None, {})
    for text in ("eins", "zwei"):
        path.write_text(text)
        os.utime(path, ns=(0, 0))
        read_texts(str(path), params)["de"].append("a caller's own")
        assert read_texts(str(path), params) == {"de": [text]}
