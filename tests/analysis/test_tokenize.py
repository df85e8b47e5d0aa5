import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cli import tokengraft
from support.tiny_tokenizers import byte_bpe, sample_lines, saved, wordpiece

from tokengraft._commands.tokenize import describe
from tokengraft._support.errors import InputError


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return saved(byte_bpe(sample_lines(["en", "hi"]), 400), tmp_path_factory.mktemp("bytes"))


@given(st.text(max_size=30))
def test_json_holds_the_text_and_the_librarys_ids(loaded, text):
    facts = json.loads(describe(loaded, text, as_json=True, color=False))
    assert "".join(facts["characters"]) == bytes(facts["bytes"]).decode() == facts["text"] == text
    assert loaded.tokenizer.decode(facts["ids"]) == text
    assert facts["compression_ratio"] == (len(text) / len(facts["ids"]) if text else None)


@pytest.mark.parametrize(("as_json", "color"), [(True, False), (False, False), (False, True)])
def test_the_text_cannot_drive_the_terminal(loaded, as_json, color):
    output = describe(loaded, "\x1b]0;title\x07\x9b2J\r\u202e", as_json, color)
    ours = re.compile(r"\x1b\[(38;5;16;48;5;\d+|0)m")
    assert bool(ours.search(output)) == color
    assert not re.search("[\x1b\x07\x9b\r\u202e]", ours.sub("", output))


def test_parts_of_characters_are_shown_as_bytes(loaded):
    assert "the ▁ <0xF0> <0x9F> <0x91> <0x8D>" in describe(loaded, " the 👍", as_json=False, color=False)


def test_broken_utf8_is_refused(loaded):
    with pytest.raises(InputError, match="UTF-8"):
        describe(loaded, "a\udcff", as_json=False, color=False)


def test_the_command_ignores_saved_truncation_and_reports_losses(tmp_path):
    path = saved(wordpiece(["a", "##b"]), tmp_path).path
    facts = json.loads(tokengraft("tokenize", path, "Ab ab ab xyz", "--json").stdout)
    assert facts["tokens"] == ["a", "##b"] * 3 + ["[UNK]"]
    assert "3 of 12 characters are lost" in tokengraft("tokenize", path, "Ab ab ab xyz").stdout
