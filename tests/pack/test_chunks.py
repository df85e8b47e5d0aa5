"""The oracle is the tokenizer run on the whole document."""

import random

import pytest
from support.packing import FAMILIES, family_tokenizer, sentences

from tokengraft._pack.chunks import split_document

LIMIT = 2000
LINES = sentences("en", 60, seed=1) + sentences("kk", 40, seed=1) + sentences("hi", 40, seed=1)
SPACED = {
    "paragraphs": "\n\n".join(LINES),
    "windows lines": "\r\n".join(LINES),
    "one line": " ".join(LINES),
    "odd spacing": "  \n \n\n\t".join(LINES),
}
UNSPACED = {
    "words run together": "".join(LINES).replace(" ", ""),
    "only letters": "".join(filter(str.isalpha, "".join(LINES))),
    "digits": "".join(random.Random(0).choices("0123456789", k=7001)),
    "one letter": "a" * 7001,
    "only spaces": "a" + " " * 7001 + "a",
    "combining marks": "e\u0301" * 3501,
    "emoji": "👩‍👩‍👧" * 1201,
}


def chunked_ids(tokenizer, text):
    chunks, ids = list(split_document(tokenizer, text, LIMIT)), []
    for chunk in chunks:
        encoded = tokenizer.encode(chunk.text, add_special_tokens=False).ids
        assert encoded[: len(chunk.lead)] == chunk.lead
        ids += encoded[len(chunk.lead) :]
    return chunks, ids


def decoded(tokenizer, ids):
    return tokenizer.decode(ids, skip_special_tokens=False)


@pytest.mark.parametrize("family", FAMILIES)
def test_spaced_text_gets_the_ids_of_the_whole(family):
    tokenizer = family_tokenizer(family)
    for name, text in SPACED.items():
        chunks, ids = chunked_ids(tokenizer, text)
        assert ids == tokenizer.encode(text, add_special_tokens=False).ids, name
        assert max(len(chunk.text) for chunk in chunks) <= LIMIT, name


# Unigram may move a cut in such a run once it sees more of it, which the encoder catches: see test_pack.py.
@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "unigram"])
def test_unspaced_text_decodes_as_the_whole(family):
    tokenizer = family_tokenizer(family)
    for name, text in UNSPACED.items():
        chunks, ids = chunked_ids(tokenizer, text)
        whole = tokenizer.encode(text, add_special_tokens=False).ids
        assert decoded(tokenizer, ids) == decoded(tokenizer, whole), name
        if name != "only spaces":
            assert max(len(chunk.text) for chunk in chunks) <= LIMIT, name


def test_a_paragraph_break_is_preferred_to_a_later_space():
    first, second = " ".join(LINES)[:1500].strip(), " ".join(LINES)[:900]
    chunks = list(split_document(family_tokenizer("gpt2"), f"{first}\n\n{second}", LIMIT))
    assert [chunk.text.strip() for chunk in chunks[:-1]] == [first]


def test_a_document_at_the_limit_is_not_cut():
    text = SPACED["one line"][:20_000].ljust(20_000, "x")
    assert len(list(split_document(family_tokenizer("gpt2"), text))) == 1
    assert len(list(split_document(family_tokenizer("gpt2"), text + "x"))) == 2
