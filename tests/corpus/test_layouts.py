"""Corpora as they are downloaded: the layouts are the real ones, and the text says where it lies."""

import json
import re
import shlex

import pytest
from support import needs
from support.corpus import COMPRESSORS, documents, parquet, serialized, store, store_file, word_counts, write

from tokengraft._cli import parser
from tokengraft._corpus import origins, read_pairs, read_texts, store_corpus
from tokengraft._params import load_params, parse_assignments
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError


def laid_out(*names):
    """Files whose one document is their own name."""
    files = {}
    for name in names:
        suffix = next((x for x in (".parquet", ".json") if x in name), ".txt")
        content = serialized([name], ".jsonl" if suffix == ".json" else suffix)
        files[name] = COMPRESSORS[".gz" if name.endswith(".gz") else ""](content)
    return files


def by_language(corpus):
    texts = {}
    for source in corpus.sources:
        texts.setdefault(source.language, []).extend(documents(source))
    return texts


def read(folder, files, data="", **settings):
    return by_language(store(folder, files, data=str(folder / "data" / data), **settings))


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


FINEWEB = {code: [f"data/{code}/train/000_0000{n}.parquet" for n in (0, 1)] for code in ("deu_Latn", "kaz_Cyrl")}
FINEWEB_REST = [
    "README.md",
    "data/kaz_Cyrl/test/000_00000.parquet",
    "data/kaz_Cyrl_removed/train/000_00000.parquet",
]
WIKIPEDIA = {code: [f"20231101.{code}/train-0000{n}-of-00002.parquet" for n in (0, 1)] for code in ("de", "kk")}
MC4 = {code: [f"c4-{code}.tfrecord-00000-of-00256.json.gz"] for code in ("de", "kk")}
MC4_REST = [f"c4-{code}-validation.tfrecord-00000-of-00001.json.gz" for code in MC4]
OPUS = {code: [f"corpus.de-en.{code}"] for code in ("de", "en")}
OPUS_REST = ["corpus.de-en.ids", "corpus.de-en.xml", "README", "LICENSE"]
OPUS_100 = {code: [f"de-en/opus.de-en-train.{code}"] for code in ("de", "en")}
PAIR = {code: [f"en-de/train.{code}.txt"] for code in ("de", "en")}
LAYOUTS = [
    (FINEWEB, FINEWEB_REST, ["", "data", "data/{language}", "data/{language}/*/*.parquet"]),
    (WIKIPEDIA, ["README.md"], ["", "20231101.{language}", "*.{language}/*.parquet"]),
    (MC4, MC4_REST, ["", "*.json.gz", "c4-{language}.*.json.gz", "c4-{language}.*"]),
    (OPUS, OPUS_REST, ["corpus.de-en.{language}", "*.{language}"]),
    (OPUS_100, ["de-en/opus.de-en-test.de", "de-en/opus.de-en-dev.en"], ["*/*.{language}", "**/*.{language}"]),
    (PAIR, ["en-de/test.de.txt", "en-de/valid.en.txt"], ["", "en-de", "en-de/*.{language}.txt"]),
    (
        {"de": ["de/train-00000-of-00001.parquet"]},
        [f"de/{x}-00000-of-00001.parquet" for x in ("validation", "test")],
        ["", "de"],
    ),
    ({"de": ["train.de.txt"], "fr": ["fr.txt"]}, ["test.de.txt"], [""]),
    ({"de": ["train/de.txt"]}, ["eval/de.txt"], [""]),
    ({"de": ["de/blood_test.txt", "de/news.txt"]}, ["de/test.txt"], [""]),
    ({"de": ["lang=de/part-0.parquet"], "it": ["lang=it/part-7.parquet"]}, [], ["", "lang={language}"]),
    ({"it": ["it_news.txt"], "no": ["no_news.txt"]}, [], ["", "{language}_news.txt"]),
    ({"und": ["AA/wiki_00", "AB/wiki_00", "AF/wiki_01"]}, [], [""]),
    ({"de": ["de/AA/wiki_00", "de/AB/wiki_00"]}, [], ["", "de"]),
    ({"und": ["neg/1_2.txt", "pos/0_9.txt"]}, [], [""]),
    ({"und": ["xaa.txt", "xab.txt"]}, [], [""]),
    ({"und": ["part_aa.txt", "part_ab.txt", "part_af.txt"]}, [], [""]),
    ({"python": ["python/a.py"], "C++": ["C++/lib/b.py"]}, [], ["{language}/**/*.py"]),
]


@pytest.mark.parametrize(("expected", "others", "paths"), LAYOUTS, ids=[x[0][min(x[0])][0] for x in LAYOUTS])
def test_a_layout_gives_each_language_its_training_text(tmp_path, expected, others, paths):
    files = laid_out(*(name for names in expected.values() for name in names), *others)
    for path in paths:
        assert read(tmp_path, files, path) == expected, path


def test_the_options_in_the_manual_read_their_layouts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, languages = (needs.REPO / "book" / "own-data.md").read_text(), []
    for name, options in re.findall(r"\| `([^`]+)` \| `(--data [^`]+)` \|", page):
        write(tmp_path, laid_out(name) | {"sentences.parquet": parquet({"text": ["a"], "language": ["fr"]})})
        given = parser().parse_args(["train", "demo", *shlex.split(options)])
        params = load_params(None, {"data": given.data} | parse_assignments(given.set))
        languages += by_language(store_corpus(params, Cache(tmp_path / "cache")))
    assert languages == ["kaz_Cyrl", "de", "de", "de", "de", "fr", "de", "python"]


@pytest.mark.parametrize("layout", [WIKIPEDIA, MC4])
def test_languages_filters_and_never_relabels(tmp_path, layout):
    files = laid_out(*layout["de"], *layout["kk"])
    assert read(tmp_path, files, languages="kk") == {"kk": layout["kk"]}
    with pytest.raises(InputError, match=r"names hi, but .* only de and kk"):
        read(tmp_path, files, languages="hi")


@pytest.mark.parametrize("folder", ["20231101.de", "lang=de", "deu_Latn/train"])
def test_a_folder_inside_a_layout_keeps_its_language(tmp_path, folder):
    with pytest.raises(InputError, match=r"names hi, but .* only de"):
        read(tmp_path, laid_out(f"{folder}/0.parquet"), folder, languages="hi")


@pytest.mark.parametrize("settings", [{}, {"languages": "hi"}])
@pytest.mark.parametrize(
    "expected",
    [
        {"de": WIKIPEDIA["de"]},
        {"de": MC4["de"]},
        {"de": ["de_news.txt"], "fr": ["fr_wiki.txt"]},
        {"deu": ["deu_news_2020.txt"]},
        WIKIPEDIA | {"simple": ["20231101.simple/train-00000-of-00001.parquet"]},
        OPUS,
        {"de": ["train.de.gz"], "en": ["train.en.gz"]},
    ],
    ids=lambda layout: layout[min(layout)][0],
)
def test_an_ambiguous_layout_stops_with_the_pattern_that_settles_it(tmp_path, expected, settings):
    with pytest.raises(InputError, match="give the path as") as caught:
        read(tmp_path, laid_out(*(name for names in expected.values() for name in names)), **settings)
    assert not (tmp_path / "cache").exists()
    assert read(tmp_path, {}, re.search(r"path as '(.*?)'", str(caught.value))[1]) == expected


def test_the_other_way_to_settle_it_gives_one_language(tmp_path):
    with pytest.raises(InputError, match=r"de in de_news.txt") as caught:
        read(tmp_path, laid_out("de_news.txt"), languages="hi")
    option = shlex.split(str(caught.value).partition("--set ")[2])[0]
    assert by_language(store(tmp_path, {}, **parse_assignments([option]))) == {"hi": ["de_news.txt"]}


@pytest.mark.parametrize(
    "name", ["my_corpus.txt", "kk_news.txt", "this_is_it.txt", "tour_de_france.txt", "La Paz.txt"]
)
def test_a_name_that_holds_no_other_language_takes_the_one_given(tmp_path, name):
    assert read(tmp_path, laid_out(name), languages="kk") == {"kk": [name]}


def test_one_article_that_is_named_like_a_code_does_not_displace_the_rest(tmp_path):
    names = ["Ei.txt", "Night_train.txt", "Test.txt", "Turing_test.txt", *(f"Artikel {n}.txt" for n in range(60))]
    assert sorted(read(tmp_path, laid_out(*names), languages="de")["de"]) == sorted(names)


def test_held_out_text_comes_from_the_split_that_suits_it(tmp_path):
    data = str(write(tmp_path, laid_out("de/train.txt", "de/validation.txt", "de/test.txt")))
    assert read_texts(data, load_params(None, {"eval_data": data})) == {"de": ["de/test.txt"]}
    assert read_texts(data, load_params(None, {"dev_data": data})) == {"de": ["de/validation.txt"]}


def test_a_recipe_source_has_a_split_a_pattern_and_any_label(tmp_path):
    path = str(tmp_path / "data" / "{language}")
    sources = [{"language": "code-python", "path": path, "document": "file"}, {"language": "de", "path": path}]
    sources += [{"language": "code-rust", "path": str(tmp_path / "data" / "de"), "split": "test"}]
    files = laid_out("de/train.txt", "de/test.txt") | {"code-python/a.py": "a\nb\n"}
    expected = {"code-python": ["a\nb\n"], "code-rust": ["de/test.txt"], "de": ["de/train.txt"]}
    assert by_language(store(tmp_path, files, sources=sources)) == expected
    assert list(by_language(store(tmp_path, {}, sources=sources, languages="code-rust"))) == ["code-rust"]


def test_the_report_tells_what_is_read_and_what_is_not(tmp_path):
    files = laid_out("de/a.txt", "de/Notice.txt", "de/test.txt", "de/b.docx", "fr.txt", "ksh.txt", "xx.txt")
    corpus = store(tmp_path, files | {"de/b.txt": "eins\n\nzwei\n"}, languages="de,ksh,xx")
    lines = corpus.report().replace(str(tmp_path), "").splitlines()
    assert lines[:3] == [
        "Text from /data:",
        "  de        2 files (a.txt, b.txt), 3 documents, 16 bytes, skipped 1 empty row",
        "  ksh       ksh.txt, 1 document, 7 bytes",
    ]
    notes = ["Ignoring de/Notice.txt", "de/b.docx", "de/test.txt", "xx may be no language", "not name them: fr."]
    assert [note in line for note, line in zip(notes, lines[4:], strict=True)] == [True] * 5


def test_the_report_of_many_languages_is_short(tmp_path):
    codes = "ar bg ca cs da de el en es et fa fi fr he"
    files = laid_out(*(f"{code}.txt" for code in codes.split()), "a.xlsx")
    _, languages, total, ignored = store(tmp_path, files).report().splitlines()
    assert languages.startswith("  14 languages: ar, bg, ") and languages.endswith("fi and 2 more")
    assert total == "  14 files (ar.txt, bg.txt, ...), 14 documents, 84 bytes"
    assert ignored.startswith("Ignoring a.xlsx")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"data": "acme"}, ["de/a", "de/a (2)", "de/b"]),
        ({"data": "acme/de/acme-1"}, ["a", "b"]),
        ({"data": "*/de/*/b.txt", "document": "file"}, ["de/b"]),
        ({"data": "acme/de", "document": "file"}, ["de/a and 2 more"]),
        ({"data": "acme-*", "language_column": "language"}, ["de/all", "fr/all"]),
        ({"sources": ["acme/de/acme-1", "acme/de/acme-2*"]}, ["de/a and 1 more", "de/a"]),
    ],
)
def test_no_source_is_named_after_a_folder(tmp_path, monkeypatch, settings, expected):
    files = laid_out("acme/de/acme-1/a.txt", "acme/de/acme-2/a.txt", "acme/de/acme-1/b.txt")
    monkeypatch.chdir(write(tmp_path / "data", files | {"acme-3/all.csv": "language,text\nde,a\nfr,b\n"}))
    if "sources" in settings:
        settings = {"sources": [{"language": "de", "path": path} for path in settings["sources"]]}
    corpus = store(tmp_path, {}, **settings)
    assert sorted(source.name for source in corpus.sources) == sorted(expected)
    assert "acme" not in repr(corpus.manifest())


CODE = {"io/os.py": "import io\n\n\nx = 1\n", "train.py": "a\r\nb", "test_train.py": "c\n", "web/de.ts": "d\n"}
CODE |= {"metadata.py": "\ufeffe\n", "Makefile": "f:\n\tg\n", "big.py": "# é\n" * 9000}


def test_a_source_tree_is_read_as_whole_files(tmp_path):
    others = {"io/__init__.py": "", "logo.png": b"\x89PNG\r\n\0\0", "package.json": '{"a": "b", "c": "d"}'}
    corpus = store(tmp_path, CODE | others | {".git/HEAD": "x"}, document="file", languages="code")
    expected = [CODE[name].replace("\r", "").lstrip("\ufeff") for name in sorted(CODE)]
    assert (by_language(corpus), corpus.ignored) == ({"code": expected}, [".git", "package.json"])
    assert corpus.manifest()["skipped"] == {"file_without_text": 2}
    python = read(tmp_path, {}, "**/*.py", document="file", languages="python")["python"]
    assert sorted(python) == sorted(set(expected) - {"d\n", CODE["Makefile"]})
    with pytest.raises(InputError, match=r"__init__\.py holds no text.*document=file"):
        read(tmp_path, {}, "io/*.py")


def test_pages_of_any_suffix_have_splits_and_languages(tmp_path):
    files = laid_out("train/de/a.md", "train/fr/test.md", "test/de/b.md")
    assert read(tmp_path, files, document="file") == {"de": ["train/de/a.md\n"], "fr": ["train/fr/test.md\n"]}


def test_training_on_what_may_be_held_out_gives_a_note(tmp_path):
    (note,) = store(tmp_path, laid_out("de/test.txt", "de/valid.txt")).notes
    assert "Training on de/test.txt and de/valid.txt" in note


def test_articles_are_whole_and_tables_keep_their_rows(tmp_path):
    files = {"de/a.txt": "eins\n\nzwei\n", "de/Notice.txt": "drei".encode("utf-16"), "en.jsonl": '"a"\n"b"'}
    assert read(tmp_path, files, document="file") == {"de": ["drei", "eins\n\nzwei\n"], "en": ["a", "b"]}
    with pytest.raises(InputError, match=r"c\.txt, line 2: .*`encoding`"):
        read(tmp_path, {"de/c.txt": "a\nü".encode("cp1252")}, document="file")


def test_small_files_are_one_source_with_the_same_documents(tmp_path):
    forms = [
        lambda x: x.encode(),
        lambda x: x.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda x: x.encode("utf-16"),
    ]
    forms += [
        lambda x: COMPRESSORS[".gz"](x.encode()),
        lambda x: x.rstrip().encode(),
        lambda x: x.encode(),
    ]
    texts = [f"Größe {n} ist\ngut {n}\n" for n in range(1100)]
    files = {f"de/{n:04}.txt": forms[n % 6 * (n < 12)](text) for n, text in enumerate(texts)}
    files |= {"de/0500_.txt": "", "de/1100.json": '{"text": "Ende"}'}
    with pytest.raises(InputError, match=r"0000\.txt, line 1: this file is UTF-8"):
        store(tmp_path, files, encoding="cp1252")
    corpus = store(tmp_path, files)
    (source,) = corpus.sources
    assert source.sha256 == store_file(tmp_path / "one", "de.txt", "".join(texts) + "Ende").sha256
    assert (source.skipped, source.origin["file_count"]) == ({"file_without_text": 1}, 1102)
    assert (source.folder / "entry.json").stat().st_size < 1000
    cache = Cache(tmp_path / "cache")
    assert (store_corpus(corpus.params, cache).sources, cache.computed) == ([source], [])
    write(tmp_path / "data", {"de/1050.txt": texts[1050].replace("gut", "arg")})
    assert "arg 1050" in documents(store_corpus(corpus.params, cache).sources[0])


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"a\n\xff", "line 2"), ('{"text": "a"}', "looks like JSON"), ("der\t120\n", "words and their counts")],
)
def test_a_fault_among_small_files_names_its_file(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"odd\.txt.*{message}"):
        store(tmp_path, {f"de/{n}.txt": "gut" for n in range(60)} | {"de/odd.txt": content})


def test_a_row_limit_is_of_each_small_file_that_can_fill_it(tmp_path):
    files = {f"de/{n:02}.txt": f"a{n}\nb{n}\n" for n in range(51)}
    assert read(tmp_path, files, rows_per_language=1) == {"de": [f"a{n}" for n in range(51)]}
    assert read(tmp_path, files, rows_per_language=3) == {"de": ["a0", "b0", "a1"]}


ROWS = [("de", "eins"), ("KK", "бір"), ("de", ""), (None, "?"), ("de", "zwei"), ("C++", "int x;"), ("fr", "")]
TABLES = {
    "all.jsonl": jsonl(*({"language": code, "text": text} for code, text in ROWS)),
    "all.csv": "language,text\n" + "".join(f"{code or ''},{text}\n" for code, text in ROWS),
    "all.parquet": parquet({"language": [x[0] for x in ROWS], "text": [x[1] for x in ROWS]}, row_group_size=2),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_language_column_splits_a_table(tmp_path, name):
    assert "language_column=language" in store(tmp_path, {name: TABLES[name]}).notes[0]
    with pytest.raises(InputError, match="language_column=language"):
        read(tmp_path, {}, languages="kk")
    with pytest.raises(InputError, match=r"no column 'iso'.*'language', 'text'.*language_column"):
        read(tmp_path, {}, language_column="iso")
    corpus = store(tmp_path, {"en.txt": "one", "it.jsonl": '"uno"'}, language_column="language")
    expected = {
        "C++": ["int x;"],
        "de": ["eins", "zwei"],
        "en": ["one"],
        "it": ["uno"],
        "kk": ["бір"],
        "und": ["?"],
    }
    assert (by_language(corpus), corpus.sources[1].skipped) == (expected, {"blank": 1})
    assert read(tmp_path, {}, language_column="language", languages="kk") == {"kk": ["бір"]}
    sources = [{"language": "deu", "path": str(tmp_path / "data" / name)}]
    assert by_language(store(tmp_path, {}, sources=sources, language_column="language")) == {"deu": expected["de"]}
    assert read_texts(corpus.params.data, corpus.params, ["de"]) == {"de": ["eins", "", "zwei"]}


def test_a_table_is_parsed_once_for_all_its_languages(tmp_path, monkeypatch):
    reads, read_rows = [], origins.read_rows
    monkeypatch.setattr(origins, "read_rows", lambda *given: reads.append(given) or read_rows(*given))
    table = "lang,word,count\nde,der,9\nfr,le,7\nit,il,5\nde,die,3\n"
    corpus = store(tmp_path, {"words.csv": table}, language_column="lang")
    assert (word_counts(corpus.sources[0]), len(reads)) == ([("der", 9), ("die", 3)], 2)


def test_retrieval_pairs_follow_the_language_column(tmp_path):
    write(tmp_path, {"all.csv": "lang,query,pos\nde,a,b\nfr,c,d\n"})
    params = load_params(None, {"language_column": "lang"})
    assert read_pairs(str(tmp_path), params) == {"de": [("a", "b")], "fr": [("c", "d")]}


TURNS = [{"role": "user", "content": "Wer?"}, {"role": "assistant", "content": "Ich."}]


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "Wer?", "prompt_id": "7", "messages": TURNS},
        {"conversations": [{"from": "human", "value": "Wer?"}, {"from": "gpt", "value": "Ich."}]},
        {"messages": [{"role": x["role"], "content": [{"type": "text", "text": x["content"]}]} for x in TURNS]},
        {"messages": [TURNS[0], {"role": "assistant", "content": None}, TURNS[1]]},
        {"prompt": "Wer?", "completion": "Ich."},
        {"prompt": TURNS[:1], "completion": TURNS[1:]},
        {"text": "Wer?\nIch.", "prompt": "a", "completion": "b", "messages": TURNS[:1]},
        {"content": "Wer?\nIch.", "warc_headers": {"warc-type": "conversion"}, "metadata": {"categories": ["a"]}},
    ],
    ids=range(8),
)
def test_chats_and_crawls_are_text(tmp_path, row, copies):
    files = {"de.jsonl": jsonl(*[row] * copies), "fr.parquet": parquet({x: [row[x]] * copies for x in row})}
    assert read(tmp_path, files) == dict.fromkeys(["de", "fr"], ["Wer?\nIch."] * copies)


def test_a_chat_in_a_spreadsheet_and_one_without_text(tmp_path):
    assert read(tmp_path, {"de.csv": "Prompt, Completion \nWer?, Ich.\n"}) == {"de": ["Wer?\nIch."]}
    assert read(tmp_path, {}, text_column="completion") == {"de": ["Ich."]}
    with pytest.raises(InputError, match="line 2: a message has no text"):
        read(tmp_path, {"fr.jsonl": jsonl({"messages": TURNS}, {"messages": [{"role": "user", "body": "x"}]})})
