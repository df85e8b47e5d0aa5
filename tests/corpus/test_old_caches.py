"""Text that releases 1 and 2 stored. The keys below are spelled as they wrote them."""

import pytest
from support.corpus import documents, store_file, write

from tokengraft._corpus import store_corpus
from tokengraft._corpus.readers.rows import batched
from tokengraft._corpus.stored import write_source
from tokengraft._params import load_params
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError
from tokengraft._support.files import checksum_file

READING = {"format": None, "encoding": None, "wanted": {"column": None, "frequencies": False, "or_text": False}}


def keep(cache, key, texts):
    rows = batched((text, None) for text in texts)
    cache.get("store", key | {"limit": None, "version": 1}, lambda folder: write_source(folder, rows, None, ""))


@pytest.mark.parametrize("column", [None, "lang"])
def test_streamed_text_opens_without_the_hub(tmp_path, monkeypatch, column):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    cache = Cache(tmp_path)
    key = {"dataset": "a/b", "config": None, "revision": None, "split": "train", "column": None}
    keep(cache, key | ({"only": [column, "de"]} if column else {}), ["eins", "zwei"])
    params = load_params(None, {"sources": [{"language": "de", "dataset": "a/b"}], "language_column": column})
    assert documents(store_corpus(params, cache).sources[0]) == ["eins", "zwei"]


@pytest.mark.parametrize(
    ("name", "kind", "content", "misread"),
    [
        ("de.jsonl", "json", b'{"text": "a"}\n{"content": "b"}', ["a", None]),
        ("de.txt", "text", b"a\nb\0\r\0\n\0", ["a", "b\0"]),
    ],
)
def test_a_misread_file_is_read_again(tmp_path, name, kind, content, misread):
    path = write(tmp_path / "data", {name: content}) / name
    keep(Cache(tmp_path / "cache"), {"files": [[kind, checksum_file(path)]], "reading": READING}, misread)
    with pytest.raises(InputError, match="line 2"):
        store_file(tmp_path, name, content)
