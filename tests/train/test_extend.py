import json

import numpy as np
import pytest
from support import needs
from support.text import made_up_lines
from support.trained import ids_of, raw, saved, tokens_of

from tokengraft import InputError, grow_embeddings
from tokengraft._analysis.reachability import unreachable
from tokengraft._tokenizer import load_tokenizer

ENGLISH = [*made_up_lines("en", 200, seed=3), "“It’s £5 — isn't it…?”", "  two\n\nlines "]
HINDI = made_up_lines("hi", 100, seed=3)
HUB = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
]
OWN = {"bekko-v1": {}, "balanced": {}, "hindi-bpe": {"base_alphabet": ""}, "kazakh-bpe": {}}


def length(tokenizer, lines):
    return sum(map(len, ids_of(tokenizer, lines)))


def serves_hindi(tokenizer, base):
    """It keeps the text, in few tokens, many of which the base lacks."""
    ids = np.concatenate(ids_of(tokenizer, HINDI))
    kept = np.mean(ids == base.special_id("unk")) < 0.01
    new = np.mean(ids >= base.tokenizer.get_vocab_size()) > 0.3
    return kept and new and len(ids) < 0.8 * sum(map(len, HINDI))


@pytest.fixture
def own_base(train):
    return lambda recipe: train(recipe, languages=["en", "ru"], **OWN[recipe]).tokenizer_path


@pytest.mark.parametrize("name", [*HUB, *OWN])
@pytest.mark.slow
def test_the_base_survives_and_hindi_gains(train, own_base, name):
    base = load_tokenizer(own_base(name)) if name in OWN else needs.hub_tokenizer(name)
    run = train("extend", base_tokenizer=base.path.parent)
    grown, size = raw(run), base.tokenizer.get_vocab_size()
    assert grown.get_vocab_size() == size + 300
    assert base.tokenizer.get_vocab().items() <= grown.get_vocab().items()
    for key in ("added_tokens", "normalizer", "post_processor", "decoder", "truncation", "padding"):
        assert saved(run)[key] == base.spec[key]
    assert ids_of(grown, ENGLISH) == ids_of(base.tokenizer, ENGLISH)
    assert serves_hindi(grown, base)
    assert not serves_hindi(base.tokenizer, base)
    assert unreachable(load_tokenizer(run.out), range(size, size + 300)) == []
    auto = needs.module("transformers").AutoTokenizer
    theirs, before = auto.from_pretrained(run.tokenizer_path), auto.from_pretrained(base.path.parent)
    for text in [*HINDI[:20], *ENGLISH[-2:], f"a {before.mask_token or before.eos_token} b"]:
        assert theirs(text, text)["input_ids"] == grown.encode(text, text).ids
    assert theirs.special_tokens_map == before.special_tokens_map
    assert (theirs.model_max_length, theirs.model_input_names) == (
        before.model_max_length,
        before.model_input_names,
    )


def test_a_mark_aware_regex_lifts_the_cap_and_leaves_english_alone(train):
    base = needs.hub_tokenizer(HUB[0])
    usual, aware = train("extend"), train("extend", mark_aware=True)
    assert length(raw(aware), HINDI) < 0.9 * length(raw(usual), HINDI)
    assert ids_of(raw(aware), ENGLISH) == ids_of(base.tokenizer, ENGLISH)
    auto = needs.module("transformers").AutoTokenizer.from_pretrained(aware.tokenizer_path)
    assert auto(HINDI)["input_ids"] == ids_of(raw(aware), HINDI)


def test_a_language_in_the_cores_script_gains_more_once_the_core_may_change(train, own_base):
    settings = {"base_tokenizer": own_base("kazakh-bpe"), "languages": ["de"], "new_tokens": 40}
    kept, lifted = train("extend", **settings), train("extend", **settings, keep_core_segmentation=False)
    german = made_up_lines("de", 100, seed=3)
    assert length(raw(lifted), german) < length(raw(kept), german)
    with pytest.raises(InputError, match="keep_core_segmentation=false"):
        train("extend", **settings | {"new_tokens": 5000})


def test_added_tokens_outside_the_model_keep_their_ids(train, own_base):
    folder = own_base("kazakh-bpe")
    base = load_tokenizer(folder).tokenizer
    base.add_special_tokens(["<|tool|>"])
    base.save(str(folder / "tokenizer.json"))
    run = train("extend", base_tokenizer=folder, special_tokens=["<|new|>"])
    assert raw(run).encode("<|tool|><|new|>").ids == [1500, 1501]
    assert len(tokens_of(run)) == 1801


def test_unsupported_bases_are_refused(train, own_base, tmp_path):
    model = {"type": "WordLevel", "unk_token": "<unk>", "vocab": {"<unk>": 0, "a": 1}}
    (tmp_path / "words.json").write_text(json.dumps({"model": model}))
    with pytest.raises(InputError, match="WordLevel"):
        train("extend", base_tokenizer=tmp_path / "words.json")
    with pytest.raises(InputError, match="no split regex"):
        train("extend", base_tokenizer=own_base("bekko-v1"), mark_aware=True)


def test_new_rows_are_the_mean_of_their_pieces_or_seeded_noise(train):
    base = needs.hub_tokenizer("google-bert/bert-base-uncased")
    run = train("extend", base_tokenizer="google-bert/bert-base-uncased")
    old = np.random.default_rng(0).normal(size=(30522, 4)).astype(np.float32)
    grown, rows = grow_embeddings(old, run.out), saved(run, "new_token_pieces.json")["tokens"]
    assert (grown.shape, grown.dtype) == ((30822, 4), np.float32)
    assert np.array_equal(grown[:30522], old)
    spelled, unknown = [row for row in rows if row["pieces"]], [row["id"] for row in rows if not row["pieces"]]
    for row in spelled:
        first, *rest = map(base.tokenizer.id_to_token, row["pieces"])
        assert first + "".join(piece.removeprefix("##") for piece in rest) == row["token"]
        lengths = [len(piece.removeprefix("##").encode()) for piece in (first, *rest)]
        assert np.allclose(grown[row["id"]], np.average(old[row["pieces"]], axis=0, weights=lengths), atol=1e-6)
    assert spelled
    assert len(np.unique(grown[unknown], axis=0)) == len(unknown) > 0
    assert np.array_equal(grown, grow_embeddings(old, run.out))
    assert not np.array_equal(grown, grow_embeddings(old, run.out, seed=1))
    with pytest.raises(InputError, match="30,522"):
        grow_embeddings(old[:100], run.out)


def test_only_padding_rows_are_given_to_new_tokens(train, tmp_path):
    base = train("kazakh-bpe", languages="en", vocab_size=500)
    run = train("extend", base_tokenizer=base.out, new_tokens=30)
    padded = np.random.default_rng(0).normal(size=(512, 4))
    with pytest.warns(UserWarning, match="padding, and new tokens get 12"):
        assert np.array_equal(grow_embeddings(padded, run), grow_embeddings(padded[:500], run.out))
    with pytest.raises(InputError, match=r"1,524 if it is padded\), but got float64 of shape \(5000, 4\)"):
        grow_embeddings(np.zeros((5000, 4)), run)
    with pytest.raises(InputError, match="but got a Tokenizer"):
        grow_embeddings(padded, raw(run))


@pytest.mark.slow
def test_a_real_model_runs_on_the_new_ids(train):
    torch, transformers = needs.module("torch"), needs.module("transformers")
    needs.hub_tokenizer("distilbert/distilgpt2")
    run = train("extend", base_tokenizer="distilbert/distilgpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    english, hindi = (torch.tensor([raw(run).encode(text).ids]) for text in (ENGLISH[0], HINDI[0]))
    with torch.no_grad():
        before = model(english).logits
        grown = grow_embeddings(model.get_input_embeddings().weight.detach().numpy(), run.out)
        model.resize_token_embeddings(len(grown), mean_resizing=False)
        model.get_input_embeddings().weight.copy_(torch.from_numpy(grown))
        assert torch.allclose(model(english).logits[..., :50257], before, atol=1e-3)
        assert hindi.max() >= 50257
        assert torch.isfinite(model(hindi, labels=hindi).loss)
