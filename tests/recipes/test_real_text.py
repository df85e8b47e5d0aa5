"""The bundled recipes at their full size, on real text. The sources are credited in ../shared/data/SOURCES.md."""

import numpy as np
import pytest
from support import needs
from support.oracles import stock_bpe_merges, stock_v1
from support.trained import gz_lines, ids_of, pieces, raw, saved, tokens_of

import tokengraft
from tokengraft._analysis.reachability import unreachable
from tokengraft._analysis.retrieval import query_scores
from tokengraft._corpus import read_pairs
from tokengraft._tokenizer import load_tokenizer
from tokengraft._tokenizer.encoded import encode

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("real text")]


@pytest.fixture(scope="module")
def data():
    return needs.shared_data()


@pytest.fixture(scope="module")
def held_out(data):
    return {path.name.split(".")[0]: gz_lines(path) for path in sorted((data / "eval").iterdir())}


@pytest.fixture(scope="module")
def v1(data, tmp_path_factory):
    return tokengraft.train("bekko-v1", data=data / "train", out=tmp_path_factory.mktemp("v1"))


@pytest.fixture(scope="module")
def balanced(data, tmp_path_factory):
    return tokengraft.train(
        "balanced", data=data / "train", dev_data=data / "dev", out=tmp_path_factory.mktemp("b")
    )


def per_line(tokenizer, lines):
    return sum(map(len, ids_of(tokenizer, lines))) / len(lines)


def agrees_with_auto_tokenizer(run, lines):
    auto = needs.module("transformers").AutoTokenizer.from_pretrained(run.tokenizer_path)
    return auto(lines, add_special_tokens=False)["input_ids"] == ids_of(raw(run), lines)


def test_v1_equals_the_oracle_id_for_id(v1, data):
    english, others = gz_lines(*(data / "train/en").iterdir()), gz_lines(*(data / "train").glob("*.gz"))
    tokens = tokens_of(v1)
    assert len(tokens) == 200_000
    assert tokens[:30_000] == saved(v1, "english-core-vocab.json")
    assert tokens == stock_v1(english, others, 30_000, 200_000)


def test_balanced_is_cheaper_and_fairer_than_v1(v1, balanced, held_out):
    def gini(costs):
        return np.abs(costs[:, None] - costs).mean() / costs.mean() / 2

    old, new = (
        np.array([per_line(tokenizer, lines) for lines in held_out.values()])
        for tokenizer in (load_tokenizer(v1.out).tokenizer, raw(balanced))
    )
    english = list(held_out).index("en")
    assert new.mean() <= old.mean()
    assert gini(new) <= 0.75 * gini(old)
    assert new[english] <= 1.005 * old[english]


def test_balanced_loses_few_characters_and_no_marks(v1, balanced, held_out, data):
    tokenizer = load_tokenizer(balanced.out)

    def lost(lines):
        return encode(tokenizer, lines, unknown=0).lost_characters / sum(map(len, lines))

    assert max(map(lost, held_out.values())) <= 0.0015
    assert lost(gz_lines(data / "kazakh/eval/kk.txt.gz")) <= 0.01
    for first, second in (("कुल", "कल"), ("ガラス", "カラス"), ("ข้าว", "ขาว")):
        assert pieces(v1, first) == pieces(v1, second)
        assert pieces(balanced, first) != pieces(balanced, second)
    assert agrees_with_auto_tokenizer(balanced, [line for lines in held_out.values() for line in lines])


def test_balanced_retrieves_as_well_as_v1(v1, balanced, data):
    pairs, tokenizers = (
        read_pairs(str(data / "retrieval"), v1.params),
        (load_tokenizer(v1.out), load_tokenizer(balanced.out)),
    )
    scores = [[next(iter(query_scores(t, each).values())).mean() for each in pairs.values()] for t in tokenizers]
    old, new = np.array(scores)
    assert old.min() > 10  # the scores are in points
    assert (new - old).mean() >= -0.5
    assert (new - old).min() >= -2


@pytest.mark.parametrize(
    ("name", "mark_aware", "most"),
    [
        ("google-bert/bert-base-uncased", False, 0.50),
        ("google-bert/bert-base-cased", False, 0.65),
        ("openai-community/gpt2", False, 0.44),
        ("openai-community/gpt2", True, 0.22),
        ("FacebookAI/roberta-base", False, 0.44),
    ],
)
def test_extending_with_hindi(data, held_out, tmp_path, name, mark_aware, most):
    base = needs.hub_tokenizer(name).tokenizer
    settings = {"base_tokenizer": name, "languages": "hi", "mark_aware": mark_aware}
    run = tokengraft.train("extend", data=data / "train", out=tmp_path, **settings)
    size = base.get_vocab_size()
    assert per_line(raw(run), held_out["hi"]) <= most * per_line(base, held_out["hi"])
    assert ids_of(raw(run), held_out["en"]) == ids_of(base, held_out["en"])
    assert unreachable(load_tokenizer(run.out), range(size, size + 4000)) == []
    assert agrees_with_auto_tokenizer(run, held_out["hi"] + held_out["en"])


@pytest.mark.parametrize(
    ("recipe", "text", "profile"),
    [("hindi-bpe", "train/hi.txt.gz", "sentencepiece"), ("kazakh-bpe", "kazakh/train/kk.txt.gz", "qwen35")],
)
def test_bpe_equals_the_stock_trainer_and_round_trips(data, held_out, tmp_path, recipe, text, profile):
    run = tokengraft.train(recipe, data=data / text, out=tmp_path)
    stock = stock_bpe_merges(gz_lines(data / text), run.params.vocab_size, profile, map(chr, range(0x900, 0x980)))
    assert saved(run)["model"]["merges"] == stock
    lines = [line for lines in held_out.values() for line in lines] + gz_lines(data / "kazakh/eval/kk.txt.gz")
    assert raw(run).decode_batch(ids_of(raw(run), lines)) == lines
