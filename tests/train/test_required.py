"""Each entry of `required_tokens` is one ordinary token, for every algorithm and on a base."""

import pytest
from support import needs
from support.text import made_up_lines
from support.trained import ids_of, raw, saved

import tokengraft
from tokengraft import InputError
from tokengraft._commands.verify import verify

WORDS = ["kubernetes", "Myocarditis", "ababab", "the", "ƕair"]
RECIPES = [
    ("balanced", {}),
    ("bekko-v1", {}),
    ("hindi-bpe", {}),
    ("kazakh-bpe", {}),
    ("kazakh-bpe", {"algorithm": "unigram"}),
]
BASES = ["google-bert/bert-base-uncased", "openai-community/gpt2", "google/flan-t5-small"]


def check(run):
    tokenizer = raw(run)
    [first] = ids_of(tokenizer, ["x"])
    for word in WORDS:
        alone, later = ids_of(tokenizer, [word, f"x {word}"])
        assert len(alone) == 1 and len(later) == len(first) + 1, word
        assert tokenizer.decode(alone, skip_special_tokens=True).lower() == word.lower()
    assert {token["content"] for token in saved(run)["added_tokens"]}.isdisjoint(WORDS)
    assert "Verified" in verify(run.out)


@pytest.mark.parametrize(("recipe", "settings"), RECIPES)
def test_in_training(train, recipe, settings):
    usual, run = train(recipe, **settings), train(recipe, **settings, required_tokens=WORDS)
    check(run)
    assert raw(run).get_vocab_size() == run.params.vocab_size
    lines = made_up_lines("hi", 100, seed=3)
    assert sum(map(len, ids_of(raw(run), lines))) < 1.03 * sum(map(len, ids_of(raw(usual), lines)))


@pytest.mark.parametrize("name", BASES)
def test_a_list_alone_extends_a_base(tmp_path, name):
    base = needs.hub_tokenizer(name)
    (tmp_path / "words.txt").write_text("\n".join(WORDS), encoding="utf-8")
    settings = {"base_tokenizer": name, "new_tokens": None, "required_tokens": tmp_path / "words.txt"}
    run = tokengraft.train("extend", out=tmp_path / "out", **settings)
    check(run)
    assert run.manifest()["sources"] == [] and base.ids.items() <= raw(run).get_vocab().items()
    others = [*made_up_lines("en", 100, seed=3), "bathe another"]  # which an added token `the` would fracture
    assert ids_of(raw(run), others) == ids_of(base.tokenizer, others)


def test_with_text_on_a_base(train):
    run = train(
        "extend", base_tokenizer=train("kazakh-bpe", languages="en,de", vocab_size=900).out, required_tokens=WORDS
    )
    check(run)
    assert raw(run).get_vocab_size() == 1200


def test_an_entry_that_is_cut_is_reported_with_the_way_round(train, capsys):
    run = train("kazakh-bpe", required_tokens=["heart attack", "COVID-19", "fine"])
    said = capsys.readouterr().err
    assert "'heart attack' (into heart |  attack)" in said and "COVID-19" in said and "special_tokens" in said
    assert "'fine'" not in said and len(ids_of(raw(run), ["fine"])[0]) == 1


@pytest.mark.parametrize(("recipe", "size"), [("kazakh-bpe", 300), ("bekko-v1", 700)])
def test_a_list_that_does_not_fit_is_refused(train, recipe, size):
    with pytest.raises(InputError, match="required"):
        train(
            recipe,
            vocab_size=size,
            required_tokens=[f"zq{a}{b}" for a in "abcdefghijklmnop" for b in "abcdefghijklmnop"],
        )
