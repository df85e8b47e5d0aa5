"""Trimming a base of each family."""

import json
import re
import shutil
from collections import Counter

import pytest
from support import needs
from support.text import made_up_lines
from support.trained import gz_lines, ids_of, raw, tokens_of
from tokenizers import Tokenizer

import tokengraft
from tokengraft import InputError
from tokengraft._algorithms.trimming import trimmed_spec
from tokengraft._analysis.reachability import unreachable
from tokengraft._commands.verify import verify
from tokengraft._tokenizer import load_tokenizer

OWN = {
    "wordpiece": ("balanced", {}),
    "bpe": ("hindi-bpe", {"vocab_size": 2000, "languages": [], "base_alphabet": ""}),
    "byte_bpe": ("kazakh-bpe", {"vocab_size": 2000}),
    "unigram": ("kazakh-bpe", {"algorithm": "unigram", "vocab_size": 2000}),
}
HUB = ["google-bert/bert-base-multilingual-cased", "FacebookAI/roberta-base", "google/flan-t5-small"]
LINES = [*made_up_lines("de", 100, seed=3), *made_up_lines("en", 100, seed=3), "Øre, œuvre & ¿qué? 7%"]


@pytest.fixture
def trim(train, corpus, tmp_path):
    def trim(base, **settings):
        usual = {"data": corpus, "languages": "en,de", "cache_dir": tmp_path / "cache", "out": tmp_path / "trim"}
        return tokengraft.train("trim", base_tokenizer=base, **usual | {"keep_tokens": 1000} | settings)

    return trim


def length(tokenizer, lines):
    return sum(map(len, ids_of(tokenizer, lines)))


def spelled(tokenizer, lines):
    return [[tokenizer.id_to_token(index) for index in each.ids] for each in tokenizer.encode_batch(lines)]


@pytest.mark.parametrize("name", [*OWN, *(pytest.param(name, marks=pytest.mark.slow) for name in HUB)])
def test_what_stays_works_as_before(train, trim, name):
    base = load_tokenizer(train(OWN[name][0], **OWN[name][1]).out) if name in OWN else needs.hub_tokenizer(name)
    run = trim(base.path.parent, keep_tokens=1000 if name in OWN else 3000)
    small = load_tokenizer(run.out)
    assert len(small.ids) == run.params.keep_tokens and "Verified" in verify(run.out)
    assert small.tokens == [token for token in base.tokens if token in small.ids]
    assert set(small.added) == set(base.added)
    before, after = spelled(base.tokenizer, LINES), spelled(small.tokenizer, LINES)
    whole = [at for at, tokens in enumerate(before) if all(token in small.ids for token in tokens)]
    assert whole and [after[at] for at in whole] == [before[at] for at in whole]
    decoded = [[x.decode(ids) for ids in ids_of(x, LINES)] for x in (base.tokenizer, small.tokenizer)]
    assert decoded[0] == decoded[1]
    lost = {small.tokens[index] for index in unreachable(small, range(len(small.ids)))}
    assert lost == {base.tokens[index] for index in unreachable(base, [base.ids[token] for token in lost])}
    auto = needs.module("transformers").AutoTokenizer.from_pretrained(run.tokenizer_path)
    assert [auto.convert_ids_to_tokens(ids) for ids in auto(LINES[:20])["input_ids"]] == after[:20]
    # By default, real words and signs take most of so few ids from this made-up text.
    own = trim(base.path.parent, keep_tokens=run.params.keep_tokens, rank_by="text", keep_symbols=False)
    seen = [*made_up_lines("de"), *made_up_lines("en")]
    assert length(raw(own), seen) < 1.15 * length(base.tokenizer, seen)


def test_weights_decide_whose_tokens_stay(train, trim):
    base, hindi = train("balanced").out, made_up_lines("hi", 100, seed=3)
    costs = [
        sum(map(len, ids_of(raw(trim(base, languages="de,hi", language_weights={"hi": x})), hindi)))
        for x in (0.2, 5)
    ]
    assert costs[1] < 0.9 * costs[0]


def test_freed_rows_can_be_refilled_and_a_size_needs_no_new_ranking(train, trim):
    base = train("kazakh-bpe", languages="en,de,ru").out
    kept = tokens_of(trim(base, languages="en,hi", keep_tokens=500))
    run = trim(base, languages="en,hi", keep_tokens=500, new_tokens=200)
    assert tokens_of(run)[:500] == kept and len(tokens_of(run)) == 700 and "Verified" in verify(run.out)
    smaller = trim(base, languages="en,hi", keep_tokens=400)
    assert set(tokens_of(smaller)) < set(kept) and "trim" not in smaller._folder.inputs.cache.computed


def test_a_trimmed_run_opens_without_its_cache(train, trim, tmp_path):
    run = trim(train("balanced").out)
    shutil.rmtree(tmp_path / "cache")
    assert len(tokengraft.load(run.out).core()) == tokengraft.load(run.out).tokenizer().get_vocab_size() == 1000


@pytest.mark.parametrize("size", [100, 5000])
def test_a_size_out_of_range_is_refused_with_the_range(train, trim, size):
    with pytest.raises(InputError, match=r"must be from 257, .* own 1,500"):
        trim(train("kazakh-bpe").out, keep_tokens=size, rank_by="text")


@pytest.mark.slow
def test_ranking_by_text_gives_no_more_tokens_than_ranking_by_frequency(trim):
    name, data = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", needs.shared_data()
    base, languages, shares = needs.hub_tokenizer(name), ("en", "de", "hi"), Counter()
    lines = gz_lines(*(data / "eval" / f"{language}.txt.gz" for language in languages))
    for language in languages:
        text = gz_lines(*(data / "train").glob(f"{language}.txt.gz"), *(data / "train").glob(f"{language}/*.gz"))
        uses = Counter(index for ids in ids_of(base.tokenizer, text) for index in ids)
        total = uses.total()
        shares.update({base.tokens[index]: count / total for index, count in uses.items()})
    frequent = list(dict.fromkeys([*base.added, *(token for token, _ in shares.most_common())]))[:12_000]
    rival = Tokenizer.from_str(
        json.dumps(trimmed_spec(base, set(frequent)) | {"truncation": None, "padding": None})
    )
    for size, most in ((30_000, 1.01 * length(base.tokenizer, lines)), (12_000, length(rival, lines))):
        run = trim(
            name,
            data=data / "train",
            dev_data=data / "dev",
            languages=languages,
            keep_tokens=size,
            rank_by="text",
            keep_symbols=False,
        )
        assert length(load_tokenizer(run.out).tokenizer, lines) <= most


def edited(run, tmp_path, change):
    spec = json.loads((run.tokenizer_path / "tokenizer.json").read_bytes())
    change(spec["model"])
    (tmp_path / "base.json").write_text(json.dumps(spec))
    return tmp_path / "base.json"


def test_symbols_and_markers_stay_and_dropped_scripts_are_named(train, trim, tmp_path, capsys):
    markers = ["▁<extra_id_0>", "▁<extra_id_99>", "<2de>", "__fr__", "[GMASK]"]

    def change(model):
        model["byte_fallback"] = False
        model["vocab"] += [[piece, -30.0] for piece in [*"😀→½ŋ", *markers]]

    base = edited(train("kazakh-bpe", **OWN["unigram"][1]), tmp_path, change)
    assert {*"😀→½ŋ", *markers} <= set(tokens_of(trim(base)))
    assert re.search("scripts were dropped.*Cyrillic", note := capsys.readouterr().err) and "Devanagari" in note
    assert "😀" not in tokens_of(trim(base, keep_symbols=False))


@pytest.mark.parametrize("family", ["unigram", "byte_bpe"])
def test_a_repeated_piece_or_a_gap_in_the_ids_is_trimmed_first(train, trim, tmp_path, family):
    def change(model):
        if family == "unigram":
            model["vocab"].append(model["vocab"][-5])
        else:
            model["vocab"][max(model["vocab"], key=model["vocab"].get)] += 1

    base = edited(train(OWN[family][0], **OWN[family][1]), tmp_path, change)
    for size in (2000, 1998):
        run = trim(base, keep_tokens=size)
        assert sorted(raw(run).get_vocab().values()) == list(range(size))
        assert spelled(raw(run), LINES[:20]) == spelled(Tokenizer.from_file(str(base)), LINES[:20])


@pytest.mark.parametrize("lowercase", [True, False])
def test_a_base_with_only_a_vocab_txt(train, trim, tmp_path, lowercase):
    (base := tmp_path / "base").mkdir()
    shutil.copy(train("bekko-v1").tokenizer_path / "vocab.txt", base)
    with pytest.raises(InputError, match="no config says that it is BERT's"):
        trim(base)
    (base / "config.json").write_text('{"model_type": "distilbert"}')
    (base / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": lowercase}))
    run, auto = trim(base), needs.module("transformers").AutoTokenizer
    assert auto.from_pretrained(base)(LINES).input_ids == [
        row.ids for row in load_tokenizer(base).tokenizer.encode_batch(LINES)
    ]
    assert len(tokens_of(run)) == 1000 and "FAILED" not in verify(run.out)
