"""Round trips, numbers and indentation, and the uses of each token in the training text."""

from collections import Counter

import pytest
from support.text import made_up_lines, write_lines
from support.trained import ids_of, raw

import tokengraft
from tokengraft import notebook, show
from tokengraft._analysis.exactness import changed_by_round_trip, numbers_and_indents
from tokengraft._notebook.run import finished, inputs_of
from tokengraft._steps.uses import training_uses
from tokengraft._tokenizer import token_uses

TEXT = {
    "en": made_up_lines("en", 150) + [f"a {number} b" for number in (12, 345, 345, 12, 6789)],
    "hi": [*made_up_lines("hi", 150), "ab𓀀cd  ▁x"],
}
KINDS = {
    "bytes": {"algorithm": "byte_bpe", "text_profile": "llama3", "required_tokens": ["  ", "   ", "\t\t"]},
    "characters": {"algorithm": "bpe", "limit_alphabet": 90},
    "wordpiece": {"algorithm": "wordpiece", "limit_alphabet": 70},
    "unigram": {"algorithm": "unigram"},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checks")
    usual = {"data": write_lines(folder / "text", TEXT), "vocab_size": 800}
    runs = {
        name: tokengraft.train("kazakh-bpe", **usual | {"text_profile": None} | kind, out=folder / name)
        for name, kind in KINDS.items()
    }
    usual = {
        "data": write_lines(folder / "more", {"ru": made_up_lines("ru", 100)}),
        "languages": "ru",
        "new_tokens": 60,
    }
    return runs | {
        "extended": tokengraft.train("extend", base_tokenizer=folder / "bytes", **usual, out=folder / "x")
    }


def loaded(run):
    return finished(run).tokenizer()


@pytest.mark.parametrize("name", KINDS)
def test_uses_from_word_counts_are_those_of_encoding_the_text(runs, name, monkeypatch):
    expected = Counter(id for lines in TEXT.values() for ids in ids_of(raw(runs[name]), lines) for id in ids)
    inputs, tokenizer = inputs_of(runs[name]), loaded(runs[name])
    assert {id: n for id, n in enumerate(training_uses(inputs, tokenizer).tolist()) if n} == expected
    monkeypatch.setattr(token_uses, "_WORDS_PER_BATCH", 100)  # so that our own encoder takes them
    uses = token_uses.token_uses(tokenizer, [source.words() for source in inputs.counts.sources])[0].sum(0)
    assert {id: n for id, n in enumerate(uses.tolist()) if n} == expected


def test_rare_tokens_are_counted_among_the_learned_ones(runs, capsys):
    run = runs["wordpiece"]
    tokens = run.vocabulary().query("script != 'Special tokens'")
    learned = tokens[tokens.token.str.removeprefix("##").str.len() > 1]
    assert len(learned) < len(tokens) - 70
    show.rare_tokens(run)
    shown = capsys.readouterr().out
    assert f"None\t{(learned.uses == 0).sum()}\t" in shown
    assert f"Of the {len(learned)} learned tokens, it emits {(learned.uses < 10).sum()} " in shown
    show.rare_tokens(runs["extended"])
    assert "Of the 60 learned tokens" in capsys.readouterr().out


def test_a_round_trip_finds_what_changes(runs):
    texts = ["the  end", "The end", "a ▁ b", "the end"]
    assert changed_by_round_trip(loaded(runs["bytes"]), texts) == []
    assert changed_by_round_trip(loaded(runs["characters"]), texts) == [("a ▁ b", "a   b")]
    assert changed_by_round_trip(loaded(runs["wordpiece"]), texts[:2]) == [(x, "the end") for x in texts[:2]]


def test_numbers_and_indents_are_measured_on_the_tokenizer(runs):
    found, tokens = numbers_and_indents(loaded(runs["bytes"])), raw(runs["bytes"]).get_vocab()
    numbers = [token for token in tokens if token.isascii() and token.isdigit()]
    assert (found["Spaces in one token"], found["Tabs in one token"]) == (3, 2)
    assert found["Most digits in a token"] == max(map(len, numbers))
    assert found["Numbers below 1,000 kept whole"] == sum(str(int(token)) == token for token in numbers) >= 10
    found = numbers_and_indents(loaded(runs["wordpiece"]))
    assert found["Spaces in one token"] == found["Tabs in one token"] == 0


@pytest.mark.parametrize(
    ("name", "said"), [("bytes", "every text comes back exactly"), ("wordpiece", "comes back as")]
)
def test_the_chapter_says_whether_text_comes_back(runs, capsys, name, said):
    analysis = notebook.measure(runs[name])
    show.round_trips(analysis)
    show.numbers_and_indentation(analysis)
    shown = capsys.readouterr().out
    assert said in shown and "`core`" not in shown and "Spaces in one token" in shown
