"""The same documents, however they were saved, are stored as the same source."""

import codecs
import gzip
import io
import json
import tarfile
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.corpus import COMPRESSORS, documents, parquet, serialized, store, store_file, word_counts

from tokengraft._corpus.readers import decoding
from tokengraft._support.errors import InputError

DOCUMENTS = ["Grüße aus Köln, sagte sie.", '"Halt"; dann ging er', "NA", "null", "007", "2024-01-02", " a\tb "]
CLEAN = serialized(DOCUMENTS, ".txt")
SUFFIXES = [".txt", ".jsonl", ".json", ".csv", ".tsv", ".parquet"]
RUSSIAN = "Привет, мир\nКак твои дела сегодня?\n"


@pytest.fixture
def read(tmp_path):
    return lambda name, content, **settings: documents(store_file(tmp_path, name, content, **settings))


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_and_compression_gives_one_source(tmp_path, suffix, compression):
    content = COMPRESSORS[compression](serialized(DOCUMENTS, suffix))
    source = store_file(tmp_path, f"de{suffix}{compression}", content)
    assert documents(source) == DOCUMENTS
    assert (source.name, source.sha256) == ("de", store_file(tmp_path, "clean.txt", CLEAN).sha256)


@pytest.mark.parametrize("suffix", SUFFIXES[:-1])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.encode("utf-32"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\r\n").encode(),
        lambda text: ("\n" + text.replace("\n", "\n\n \n")).encode(),
        lambda text: text.rstrip("\n").encode(),
        lambda text: text.encode() + b"\x1a",
        lambda text: gzip.compress(text.encode()[:31]) + gzip.compress(text.encode()[31:]),
    ],
)
def test_byte_order_marks_and_line_ends_leave_no_trace(read, suffix, save):
    text = serialized(DOCUMENTS, suffix).decode().replace("\r\n", "\n")
    assert read(f"de{suffix}", save(text)) == DOCUMENTS


@settings(max_examples=60)
@given(
    texts=st.lists(
        st.text(st.sampled_from('ab ,;"\\\t[{é語😀\u2028\x85'), min_size=1).filter(str.strip), min_size=1
    ),
    suffix=st.sampled_from(SUFFIXES[1:-1]),
    codec=st.sampled_from(["utf-8", "utf-16"]),
    block=st.integers(4, 40),
)
def test_blocks_may_end_anywhere(tmp_path_factory, texts, suffix, codec, block):
    texts = [*texts, "two\nparagraphs"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block)
        content = serialized(texts, suffix).decode().encode(codec)
        assert documents(store_file(tmp_path_factory.mktemp("blocks"), f"de{suffix}", content)) == texts


@pytest.mark.parametrize("block", range(4, 12))
def test_lines_survive_any_block_size(read, monkeypatch, block):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block)
    assert read("ja.txt", "語😀é\r\n\ufeffab\rc\r\n" * 3) == ["語😀é", "ab", "c"] * 3


def test_only_cr_and_lf_end_a_line(read):
    line = "a\u2028b\x85c\x0bd\x0ce\x1cf"
    assert read("de.txt", f"{line}\nnext\n") == read("de.csv", f"text\n{line}\nnext\n") == [line, "next"]


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_paragraphs_keep_their_line_breaks(read, suffix):
    assert read(f"de{suffix}", serialized(["one\n\ntwo\n", "three"], suffix)) == ["one\n\ntwo\n", "three"]


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".jsonl"])
def test_a_code_page_is_refused_with_its_line_or_read_when_named(read, suffix):
    texts = ["plain", "Привет, мир"]
    content = serialized(texts, suffix).decode().encode("cp1251")
    with pytest.raises(InputError, match=rf"ru\{suffix}, line {2 + (suffix == '.csv')}: .*`encoding`"):
        read(f"ru{suffix}", content)
    assert read(f"ru{suffix}", content, encoding="cp1251") == texts


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["Hello there\n", "Hello", RUSSIAN, "नमस्ते दुनिया\n", "あい\nうえ\n", "你好世界\n"])
def test_wide_text_without_a_mark_is_never_garbled(read, codec, text):
    with pytest.raises(InputError, match=r"xx\.txt, line \d: .*encoding"):
        read("xx.txt", text.encode(codec))
    assert read("xx.txt", text.encode(codec), encoding=codec) == text.splitlines()


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "utf-16-be", "shift_jis", "iso2022_jp"])
def test_a_mark_overrules_the_encoding_and_utf8_is_never_garbled_by_it(read, encoding):
    for content in (RUSSIAN.encode("utf-8-sig"), RUSSIAN.encode("utf-16"), RUSSIAN.encode(encoding)):
        assert read("ru.txt", content, encoding=encoding) == RUSSIAN.splitlines()
    for content in (RUSSIAN.encode(), RUSSIAN.encode() + b"\xff\n"):
        with pytest.raises(InputError, match=r"line 1: this file is UTF-8.*Leave `encoding` out"):
            read("ru.txt", content, encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
@pytest.mark.parametrize("content", [b"even\nbytes\n\n", RUSSIAN.encode("utf-16-be")])
def test_a_wrong_wide_encoding_is_refused(read, content, encoding):
    with pytest.raises(InputError, match=r"line 1: .*`encoding`"):
        read("ru.txt", content, encoding=encoding)


@pytest.mark.parametrize("encoding", [None, "utf-8"])
@pytest.mark.parametrize("document", ["line", "file"])
@pytest.mark.parametrize("appended", ["второй\r\n", "second\r\n", "नमस्ते\r\n", "あい\r\n"])
def test_utf16_appended_to_utf8_is_refused_with_its_line(read, appended, document, encoding):
    with pytest.raises(InputError, match=r"ru\.txt, line 3: .*PowerShell"):
        read("ru.txt", RUSSIAN.encode() + appended.encode("utf-16-le"), document=document, encoding=encoding)


@pytest.mark.parametrize("appended", [b"the third\n", b"a third one\r\n", b"the last\r\n"])
def test_utf8_appended_to_utf16_is_refused_with_its_line(read, appended):
    with pytest.raises(InputError, match=r"ru\.txt, line 3: "):
        read("ru.txt", RUSSIAN.encode("utf-16") + appended)


def test_nuls_at_the_ends_of_lines_are_dropped_from_what_is_said_to_be_utf8(read):
    with pytest.raises(InputError, match=r"line 2: .*utf-8 drops stray NULs"):
        read("de.txt", "eins\nzwei\0\n")
    assert read("de.txt", "eins\nzwei\0\n", encoding="utf-8") == ["eins", "zwei"]


@pytest.mark.parametrize(
    "table",
    [
        "id;text\n1;Eins, zwei\n2;007\n",
        'id,Text\n1,"Eins, zwei"\n2,007\n',
        'Export of 2024\n\nid,text\n1,"Eins, zwei"\n2,007\n',
        "Text;;\n;;\nid;text;note\n1;Eins, zwei;\n;;\n2;007;x\n",
        "sep=;\nid;text\n1;Eins, zwei\n2;007\n",
        'Sentences, 2024\nid,stars,Satz\n1,4.5,"Eins, zwei"\n2,3,007\n',
        'id, text\n1, "Eins, zwei"\n2, 007\n',
        ',text\n0,"Eins, zwei"\n1,007\n',
        'id,text\n1,"Eins, zwei",\n2,007,\n',
        'id,text\n1,"Eins, zwei"\n\ufeffid,text\n2,007\n',
        "id\ttext\n1\tEins, zwei\n2\t007\n",
        "id|text\n1|Eins, zwei\n2|007\n",
        'sentence\n"Eins, zwei"\n007\n',
    ],
)
def test_spreadsheet_habits(read, table):
    assert read("de.csv", table) == ["Eins, zwei", "007"]


def test_a_tsv_that_never_quotes_keeps_its_quotes(read):
    texts = ['"Opens here', 'and closes there"', '"Whole"', 'He said "no".']
    assert read("en.tsv", "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts)) == texts


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_quoted_cells_of_several_lines_stay_whole(read, suffix):
    texts = ["Dear Ann\nThanks, Bob", "def f():\n\treturn 1", 'He said "no"\n2\tand left']
    assert read(f"en{suffix}", serialized(texts, suffix)) == texts


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("de.jsonl", '{"title": "Leer", "text": null}\n{"title": "Voll", "text": "a"}\n{"url": "http://x"}'),
        ("de.csv", "title,text\nLeer,\nVoll,a\n"),
        ("de.parquet", parquet({"title": ["Leer", "Voll"], "text": [None, "a"]})),
    ],
    ids=range(3),
)
def test_a_row_with_only_a_title_is_empty(read, name, content):
    assert read(name, content) == ["a"]


def test_a_named_column_is_the_only_one_read(tmp_path):
    source = store_file(tmp_path, "de.jsonl", '{"text": "a"}\n{"content": "b"}', text_column="text")
    assert (documents(source), source.skipped) == (["a"], {"missing": 1})


def test_a_lone_document_is_not_taken_for_its_tags(read):
    with pytest.raises(InputError, match=r"Several columns.*'content', 'tags'"):
        read("de.json", '{"content": "Ein Satz", "tags": ["a", "b"]}')


def test_a_label_keeps_its_combining_marks(tmp_path):
    table = "language,text\nहिंदी,a\nहंद,b\nதமிழ்,c\n"
    corpus = store(tmp_path, {"all.csv": table}, language_column="language", languages="हिंदी,தமிழ்")
    assert {source.language: documents(source) for source in corpus.sources} == {"हिंदी": ["a"], "தமிழ்": ["c"]}


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ('["a b", "007"]', {}),
        ('"a b"\n"007"\n', {}),
        ('{\n "Text": "a b"\n}\n{\n "Text": "007"\n}', {}),
        ('{"version": 1, "data": [{"text": "a b"}, {"text": "007"}]}', {}),
        ('{"id": "x", "url": "u", "content": "a b"}\n{"content": "007"}', {}),
        ('{"t": {"de": "a b", "en": "x"}}\n{"t": {"de": "007"}}', {"text_column": "t.de"}),
    ],
)
def test_json_shapes(read, content, settings):
    assert read("de.json", content, **settings) == ["a b", "007"]


def test_json_numbers_stay_as_typed(read):
    assert read("de.jsonl", '{"text": "a"}\n{"text": 1.50}\n{"text": 1e3}') == ["a", "1.50", "1e3"]


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["a", None, "é"], pa.large_string()),
        pa.array(["a", None, "é"]).dictionary_encode(),
        pa.array([b"a", None, "é".encode()]),
        pa.array([{"body": "a"}, None, {"body": "é"}]),
    ],
)
def test_parquet_column_types(read, column):
    assert read("de.parquet", parquet({"doc": column}, row_group_size=2)) == ["a", "é"]


def test_a_datasets_folder(tmp_path):
    from datasets import Dataset, DatasetDict

    train = Dataset.from_dict({"text": DOCUMENTS})
    train.save_to_disk(tmp_path / "data" / "de", num_shards=3)
    DatasetDict(test=train.select([0]), train=train).save_to_disk(tmp_path / "data" / "fr")
    assert {s.name: documents(s) for s in store(tmp_path, {}).sources} == {"de": DOCUMENTS, "fr": DOCUMENTS}
    assert documents(store(tmp_path, {}, data=tmp_path / "data" / "de").sources[0]) == DOCUMENTS


@pytest.mark.parametrize(
    ("name", "content", "skipped"),
    [
        ("de.txt", "a\n\n \u3000\t\nb\n", {"blank": 2}),
        (
            "de.jsonl",
            '{"text":"a"}\n{"text":null}\n{}\n{"text":NaN}\n{"text":""}\n"b"',
            {"blank": 1, "missing": 3},
        ),
        ("de.csv", "id,text\n1,a\n2,\n3\n4,b\n", {"blank": 1, "missing": 1}),
        ("de.parquet", parquet({"text": ["a", None, " ", "b"]}), {"blank": 1, "missing": 1}),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("de.") else "",
)
def test_rows_without_text_are_skipped_and_counted(tmp_path, name, content, skipped):
    corpus = store(tmp_path, {name: content})
    assert documents(corpus.sources[0]) == ["a", "b"]
    assert corpus.manifest()["skipped"] == corpus.manifest()["sources"][0]["skipped"] == skipped


def test_surrogates_and_nuls_are_repaired_and_counted(tmp_path):
    source = store_file(tmp_path, "de.jsonl", '"a\\ud83d b"\n"\\ud83d\\ude00"\n"c\\u0000d\\u0000"\n"\\u0000"')
    assert documents(source) == ["a\ufffd b", "😀", "cd"]
    assert (source.repaired, source.skipped) == ({"nul_dropped": 2, "surrogate_replaced": 1}, {"blank": 1})


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".parquet"])
def test_nul_bytes_are_dropped(tmp_path, suffix):
    source = store_file(tmp_path, f"de{suffix}", serialized(["ein\0 Satz", "noch einer"], suffix))
    assert (documents(source), source.repaired) == (["ein Satz", "noch einer"], {"nul_dropped": 1})


def archive(kind):
    file = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(file, "w") as zipped:
            zipped.writestr("de.txt", "a")
    else:
        with tarfile.open(fileobj=file, mode="w:gz") as tar:
            tar.addfile(tarfile.TarInfo("de.txt"))
    return file.getvalue()


LONG = serialized([f"Satz Nummer {number * 7919}" for number in range(500)], ".txt")
CHAT = [{"role": "user", "content": "Hallo"}]
CHAT_ROW = json.dumps({"messages": CHAT}) + "\n"
FAULTS = [
    ("de.jsonl", '{"text": "a"}\n' * 2 + CHAT_ROW * 3 + '{"content": "b"}\n' * 5, "line 3: .*under 'messages'"),
    ("de.jsonl", '{"text": "a"}\n' * 1200 + '{"text": "", "Satz": "b"}', "line 1201: .*under 'Satz'"),
    ("de.jsonl", CHAT_ROW * 1200 + '{"page": {"body": "b"}}', "line 1201: .*under 'page'"),
    ("de.jsonl", '{"text": "a", "summary": "s"}\n{"summary": "b"}', "line 2: .*under 'summary'"),
    ("de.jsonl", '{"text": "a", "meta": {"by": "x"}}\n{"meta": {"body": "b"}}', "line 2: .*under 'meta'"),
    ("de.jsonl", '{"text": "a"}\n{"content": "😀"}', "line 2: .*under 'content'"),
    ("de.tsv", 'id\ttext\n1\t"We will win.\n2\n\tNo id\n4\tThat is all."\n', "line 2: a quote opens"),
    ("de.tsv", 'text\tid\n"We will win.\t1\n\t2\nThat is all."\t3\n', "line 2: a quote opens"),
    ("de.csv", 'id|text\nLJ-1|"We will win.\nLJ-2|That is all."\n', "line 2: a quote opens"),
    ("de.csv", "id,score,ok\n17,NaN,True\n4,3,False\n5,NA,True\n", "No column looks like text"),
    ("de.csv", "text,content\na,a\n,b\n", "line 3: .*under 'content'"),
    ("de.parquet", parquet({"text": ["a", None], "messages": [None, CHAT]}), "row 2: .*under 'messages'"),
    ("de.parquet", parquet({"text": ["a", ""], "Satz": ["", "b"]}, row_group_size=1), "row 2: .*under 'Satz'"),
    ("de.tsv", 'id\ttext\n1\t"We will win.\n2\tWe will.\n3\tThat is all."\n', "line 2: a quote opens"),
    ("de.tsv", 'text\tby\nYes\tAl\n"We will win.\tAl\nThat is all."\tBo\n', "line 3: a quote opens"),
    ("de.tsv", 'text\n"We will win.\nThat is all."\n', "line 2: a quote opens"),
    ("de.tsv", 'id\ttext\tnote\n1\ta\tb\n2\t"We will\twin"\n', "line 3: a quote opens"),
    ("de.csv", 'id,text\n1,"We will win.\n2,That is all."\n', "line 2: a quote opens"),
    ("de.csv", "id,score\n17,0.5\n4,3\n9,12\n", "No column looks like text.*'id', 'score'"),
    ("de.csv", "id,score\nq17,5\nq4,3\nq9,12\n", "No column looks like text"),
    ("de.csv", 'id,text\n1,"two\nlines"\n2,Hello, world\n', "line 4: the row has 3 cells"),
    ("de.csv", "text\nHello\nHello, world\n", "line 3: the row has 2 cells"),
    ("de.csv", "text\nHello, you\nHello, world\n", "line 2: the row has 2 cells"),
    ("de.csv", 'id,text\n1,ok\n2,"never closed\n3,x\n', "line 3: a quoted cell"),
    ("de.csv", "This is the first document\nAnd the second\n", "no header"),
    ("de.csv", "title,body\na,b\n", "Several columns.*'title', 'body'"),
    ("de.csv", "source,target\na,b\n", "Several columns"),
    ("de.csv", "text,Text\na,b\n", "several columns named"),
    ("de.csv", "id,text\n", "holds no text"),
    ("de.jsonl", '{"text": "a"}\n\n{"text": "b"\n{"text": "c"}\n', "line 3: this is not valid JSON"),
    ("de.jsonl", '{"text": "a"}\n{"text": "cut sho', "line 2: this is not valid JSON"),
    ("de.jsonl", '{"text": "a"}\n{"text": ["b"]}\n', "line 2: the column 'text' holds a list"),
    ("de.jsonl", '{"text": ["b"]}\n', "line 1: the column 'text' holds a list"),
    ("de.jsonl", '{"text": true}\n', "line 1: the column 'text' holds true or false"),
    ("de.jsonl", '{"title": "a", "paragraphs": ["b"]}\n' * 2, "Several columns"),
    ("de.jsonl", '{"id": 1, "stars": 2}\n' * 2, "No column looks like text.*'id', 'stars'"),
    ("de.json", '[{"text": "a"},\n{"text": "b"}', "line 2: this is not valid JSON"),
    ("de.parquet", parquet({"text": [["a"]]}), "row 1: the column 'text' holds values of type list"),
    ("de.parquet", parquet({"text": [b"a", b"\xff"]}), "row 2: the text is not valid UTF-8"),
    ("de.parquet", parquet({"query": ["a"], "pos": ["b"]}), "Several columns.*'query', 'pos'"),
    ("de.parquet", parquet({"text": ["a"]})[:-9], "truncated or damaged"),
    *((f"de{suffix}", b"", "holds no text|damaged") for suffix in [*SUFFIXES, ".freq", ".txt.gz"]),
    *((f"de.txt{suffix}", pack(LONG)[:-20], "truncated") for suffix, pack in COMPRESSORS.items() if suffix),
    ("de.txt", "\n \n", "holds no text"),
    ("de.txt", serialized(DOCUMENTS, ".jsonl"), "looks like JSON"),
    ("de.txt", serialized(DOCUMENTS, ".json"), "looks like JSON"),
    ("de.txt", serialized(DOCUMENTS, ".parquet"), "is a Parquet file"),
    ("de.txt", "version https://git-lfs.example/spec/v1\n", "LFS pointer"),
    ("de.csv", archive("zip"), "zip archive"),
    ("de.tar.gz", archive("tar"), "tar archive"),
    ("de.txt", "der\t120\n", "words and their counts"),
    ("de.txt", "der 120\ndie 100\nund 7\n", "words and their counts"),
    ("de.txt", "    120 der\n    100 die\n      7 und\n", "words and their counts"),
    ("de.txt", "1\tder\t120\n2\tdie\t100\n", "words and their counts"),
    ("de.tsv", "der\t120\ndie\t100\n", "words and their counts"),
    ("de.csv", "Wort;Anzahl\nder;120\ndie;100\n", "words and their counts"),
    ("de.csv", "text,count\nder,120\n", "may be a frequency list"),
    ("de.freq", "der 12\ndie\n", "line 2: expected a word and its count"),
    ("de.freq", "der\tART\t12\n", "line 1: .*more columns"),
    *(("de.freq", f"der\t12\ndie\t{n}\n", "line 2: the count") for n in ("-1", "0.5", "1.000", "1,000", 2**63)),
    ("de.freq", f"der {2**62}\ndie {2**62}\n", "add up to more"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=[f"{f[0]} {f[2][:30]}" for f in FAULTS])
def test_a_fault_is_named_and_nothing_is_cached(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        store_file(tmp_path, name, content)
    assert name in str(caught.value)
    assert not [path for path in (tmp_path / "cache").glob("store/*") if path.suffix != ".lock"]


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_a_missing_column_lists_the_others(read, suffix):
    with pytest.raises(InputError, match=r"no column 'body'\. Its columns are 'id', 'text'"):
        read(f"de{suffix}", serialized(DOCUMENTS, suffix), text_column="body")


COUNTS = [("der", 3_000_000_000), ("null", 2**62), ("für", 7)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("de.freq", "".join(f"{word}\t{count}\n" for word, count in COUNTS) + "nie\t0\n"),
        ("de.freq.txt", "Wort Anzahl\r\n" + "".join(f"{word} {count}\r\n" for word, count in COUNTS)),
        ("de.freq", "".join(f"{count:>24} {word}\n" for word, count in COUNTS)),
        ("de.freq.csv", "".join(f'"{word}",{count}\n' for word, count in COUNTS)),
        ("de.csv", "rank;Word;Frequency\n" + "".join(f"1;{word};{count}\n" for word, count in COUNTS)),
        ("de.jsonl", "\n".join(json.dumps({"token": word, "count": count}) for word, count in COUNTS)),
        ("de.json", json.dumps(dict(COUNTS))),
        ("de.parquet", parquet({"word": list(dict(COUNTS)), "count": list(dict(COUNTS).values())})),
    ],
    ids=range(8),
)
def test_frequency_lists_keep_64_bit_counts(tmp_path, name, content):
    source = store_file(tmp_path, name, content)
    assert (source.language, source.frequencies, word_counts(source)) == ("de", True, COUNTS)


def test_a_source_can_state_its_format(tmp_path):
    path = str(tmp_path / "data" / "words.dat")
    sources = [{"language": "de", "path": path, "format": "frequencies"}, {"language": "fr", "path": path}]
    sources[1]["format"] = "text"
    listed, plain = store(tmp_path, {"words.dat": "der\t12\n"}, sources=sources).sources
    assert (word_counts(listed), documents(plain)) == ([("der", 12)], ["der\t12"])


@pytest.mark.parametrize("text", ["line 1\nline 2\nline 5\n", "1 eins\n2 zwei\n3 drei\n", "{a} b\n[1] c\n"])
def test_ordinary_text_is_not_taken_for_a_table(read, text):
    assert read("de.txt", text) == text.splitlines()
