"""Plain text is packed as it is read, with no stored copy."""

import gzip

import pytest
from support.packing import files, save_family, sentences

import tokengraft
from tokengraft._corpus import source_reader
from tokengraft._pack.encoder import Encoder

TEXT = "\n".join([*sentences("en", 300), "", "a NUL\0 byte"]).encode()


@pytest.fixture
def pack(tmp_path, monkeypatch):
    monkeypatch.setattr(source_reader, "SHARD_BYTES", 3000)
    tokenizer = save_family("gpt2", tmp_path / "tokenizer")

    def run(name, content):
        (tmp_path / name).write_bytes(content)
        settings = {"out": tmp_path / "out", "cache_dir": tmp_path / "cache", "block_size": 32}
        return files(tokengraft.pack(tokenizer, data=tmp_path / name, **settings).folder)

    return run


def test_it_gives_the_stored_texts_dataset_and_shares_its_ids(pack, tmp_path, monkeypatch, capsys):
    passed = pack("en.txt", TEXT)
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["tokens"]
    assert "en.txt, 301 documents" in capsys.readouterr().err
    monkeypatch.setattr(Encoder, "__call__", lambda *_: pytest.fail("tokenized again"))
    assert pack("en.txt.gz", gzip.compress(TEXT)) == passed
    assert (tmp_path / "cache" / "store").is_dir()


def test_the_same_bytes_in_other_lines_are_encoded_again(pack, tmp_path):
    for text in (b"ab\nc\nthe end", b"a\nbc\nthe end"):
        pack("en.txt", text)
    assert len(list(tmp_path.glob("cache/tokens/*/ids.bin"))) == 2


def test_a_bad_line_at_the_end_is_named_and_the_old_dataset_stays(pack, tmp_path):
    before = pack("en.txt", TEXT)
    with pytest.raises(tokengraft.InputError, match="line 303: this is not valid UTF-8"):
        pack("en.txt", TEXT + b"\n\xff")
    assert files(tmp_path / "out") == before


def test_a_file_that_grows_meanwhile_is_refused(pack, tmp_path, monkeypatch):
    def growing(self, texts, encode=Encoder.__call__):
        with (tmp_path / "en.txt").open("ab") as file:
            file.write(b"\nmore")
        return encode(self, texts)

    monkeypatch.setattr(Encoder, "__call__", growing)
    with pytest.raises(tokengraft.InputError, match="changed while it was being read"):
        pack("en.txt", TEXT * 20)
