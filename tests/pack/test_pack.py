import hashlib
import json
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import needs
from support.packing import (
    FAMILIES,
    blocks,
    ended_by,
    family_tokenizer,
    files,
    save_family,
    sentences,
    write_documents,
)
from tokenizers import Tokenizer, models, pre_tokenizers

from tokengraft._pack import build_encoder, pack, shards, stream
from tokengraft._pack.encoder import Encoder
from tokengraft._params import Params, load_params
from tokengraft._support.errors import InputError
from tokengraft._text.texts import Texts
from tokengraft._tokenizer import load_tokenizer

DOCUMENTS = [*sentences("en", 150), "\n\n".join(sentences("en", 700, seed=2)), *sentences("en", 50, seed=3)]


@pytest.fixture
def packed(tmp_path):
    def run(documents=DOCUMENTS, family="gpt2", out="out", tokenizer=None, **settings):
        data = write_documents(tmp_path / "en.jsonl", documents)
        usual = {"data": data, "cache_dir": tmp_path / "cache", "block_size": 64}
        params = load_params(None, usual | {"shuffle": False} | settings)  # test_mixing.py shuffles
        tokenizer = tokenizer or load_tokenizer(save_family(family, tmp_path / family))
        return pack(tokenizer, params, tmp_path / out)

    return run


def every_id(packed, documents, **settings):
    report = packed(documents, block_size=1, validation_share=0, **settings)
    return report, list(chain.from_iterable(blocks(report.folder, "train")))


def plain_ids(tokenizer, documents, end):
    return [id for text in documents for id in [*tokenizer.encode(text, add_special_tokens=False).ids, *end]]


@pytest.mark.parametrize(
    ("family", "end"), [("gpt2", "<|endoftext|>"), ("prepend", "</s>"), ("unigram", "</s>"), ("bert", "[SEP]")]
)
def test_blocks_are_the_documents_end_to_end(packed, family, end):
    report, tokenizer = packed(family=family), family_tokenizer(family)
    end_id, facts, found = tokenizer.token_to_id(end), report.facts, []
    expected = [plain_ids(tokenizer, [text], [end_id]) for text in DOCUMENTS]
    for split, tokens in facts["split_tokens"].items():
        ids, labels = (np.array(blocks(report.folder, split, column)) for column in ("input_ids", "labels"))
        assert ids.shape == (-(-tokens // 64), 64)
        assert labels.ravel().tolist() == ids.ravel()[:tokens].tolist() + [-100] * (-tokens % 64)
        documents = ended_by(end_id, ids.ravel()[:tokens])
        assert documents == [ids for ids in expected if ids in documents]
        found += documents
    assert sorted(found) == sorted(expected)
    assert 0.045 < facts["split_tokens"]["validation"] / facts["tokens"] <= 0.05
    assert facts["padding_tokens"] == 64 * facts["blocks"] - sum(map(len, expected))
    assert (facts["documents"], facts["long_documents"], facts["oversized_chunks"]) == (201, 1, 0)


@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-t5/t5-small"])
def test_other_peoples_tokenizers(packed, name):
    loaded = needs.hub_tokenizer(name)
    _, ids = every_id(packed, DOCUMENTS, tokenizer=loaded)
    assert ids == plain_ids(loaded.tokenizer, DOCUMENTS, [loaded.special_id("eos")])


_RUNS = st.tuples(
    st.sampled_from(["a", "7", " ", "\n", "\n\n", ".", "the ", "қа", "है", "\u0301", "👍", "漢", "st?", "\r\n"]),
    st.sampled_from([1, 2, 3, 99, 300, 1100, 5000, 9000]),
)


@pytest.mark.parametrize("family", FAMILIES)
def test_chunking_never_changes_the_decoded_text(tmp_path, family):
    encoder = build_encoder(load_tokenizer(save_family(family, tmp_path)), Params(append_eos=False))
    tokenizer = family_tokenizer(family)

    @settings(max_examples=8)
    @given(st.lists(_RUNS, min_size=2, max_size=8), st.integers(20_001, 26_000))
    def check(runs, length):
        pattern = "".join(unit * times for unit, times in runs)
        text = (pattern * (length // len(pattern) + 1))[:length]
        ids = encoder(Texts.from_texts([text])).ids.tolist()
        whole = tokenizer.encode(text, add_special_tokens=False).ids
        assert tokenizer.decode(ids, skip_special_tokens=False) == tokenizer.decode(
            whole, skip_special_tokens=False
        )

    check()


def test_a_cut_that_later_text_moves_is_undone(packed, tmp_path):
    """The best split of this run depends on whether its length is odd, which no cut can know."""
    tokenizer = Tokenizer(models.Unigram([("x", -1.0), ("xa", -1.0), ("aa", -1.0), ("a", -50.0), ("b", -1.0)]))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    documents = ["b" * 18_000 + "x" + "a" * length for length in (9000, 9001)]
    report, ids = every_id(packed, documents, tokenizer=load_tokenizer(tmp_path), append_eos=False)
    assert ids == plain_ids(tokenizer, documents, [])
    assert report.facts["oversized_chunks"] == 1


@pytest.mark.parametrize(("family", "end"), [("gpt2", "<|endoftext|>"), ("prepend", "</s>"), ("unigram", "</s>")])
def test_text_cannot_pose_as_the_end_of_a_document(packed, family, end):
    documents = [f"the {end} an{end}", f"an {end[:2]}", f"{end[2:]} the"]
    report, ids = every_id(packed, documents, family=family)
    tokenizer = family_tokenizer(family)
    assert ids.count(tokenizer.token_to_id(end)) == 3
    assert tokenizer.decode(ids[: ids.index(tokenizer.token_to_id(end))]) == documents[0]
    assert report.facts["special_strings"] == 2
    assert "ordinary characters: 2" in str(report)


def test_listed_markers_get_their_ids(packed):
    documents, marker = ["<turn>the<turn> <|endoftext|>"], family_tokenizer("gpt2").token_to_id("<turn>")
    assert marker not in every_id(packed, documents)[1]
    report, ids = every_id(packed, documents, special_tokens="<turn>")
    assert ids.count(marker) == report.facts["markers"] == 2
    assert report.facts["special_strings"] == 1
    with pytest.raises(InputError, match="<trun>"):
        packed(special_tokens="<trun>")


def test_the_end_token_can_be_chosen_or_left_out(packed, tmp_path):
    tokenizer = family_tokenizer("gpt2")
    assert every_id(packed, ["the", "an"], append_eos=False)[1] == plain_ids(tokenizer, ["the", "an"], [])
    assert every_id(packed, ["the"], eos_token="<turn>")[1][-1] == tokenizer.token_to_id("<turn>")
    with pytest.raises(InputError, match="no token '<end>'"):
        packed(eos_token="<end>")
    (tmp_path / "gpt2" / "tokenizer_config.json").write_text('{"eos_token": null}')
    with pytest.raises(InputError, match=r"no end token.*append_eos=false"):
        packed()


@pytest.mark.parametrize(("family", "start"), [("prepend", "<s>"), ("bert", "[CLS]")])
def test_the_start_token_comes_before_each_document(packed, family, start):
    tokenizer, documents = family_tokenizer(family), DOCUMENTS[148:153]
    packed(documents, family=family, append_eos=False)  # these cached ids must not be reused
    _, ids = every_id(packed, documents, family=family, prepend_bos=True, append_eos=False)
    assert ids == [
        x for text in documents for x in [tokenizer.token_to_id(start), *plain_ids(tokenizer, [text], [])]
    ]


def test_a_missing_start_token_is_refused_or_named(packed):
    with pytest.raises(InputError, match=r"no start token.*bos_token="):
        packed(family="unigram", prepend_bos=True)
    _, ids = every_id(packed, ["the"], prepend_bos=True, bos_token="<turn>")
    assert ids[0] == family_tokenizer("gpt2").token_to_id("<turn>")


def test_unknown_tokens_and_skipped_rows_are_reported(packed):
    report, _ = every_id(packed, ["the 👍 an 👍", None, ""], family="bert")
    assert (report.facts["unknown_tokens"], report.facts["skipped_rows"]) == (2, 2)


def test_ids_past_16_bits(packed, tmp_path):
    tokenizer = Tokenizer(models.WordLevel({str(id): id for id in range(70_000)}, unk_token="0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    _, ids = every_id(packed, ["69999 65536 5"], tokenizer=load_tokenizer(tmp_path), append_eos=False)
    assert ids == [69999, 65536, 5]


def test_word_lists_are_refused(packed):
    with pytest.raises(InputError, match="word-frequency lists"):
        packed(data=None, sources=[{"language": "en", "wordfreq": "en"}], english_rows_per_source=100)


def test_workers_and_task_sizes_change_no_byte(packed, tmp_path, monkeypatch):
    expected = files(packed(workers=1).folder)
    monkeypatch.setattr(stream, "_LIBRARY_TASK_BYTES", 300)
    assert files(packed(out="other", workers=5, cache_dir=tmp_path / "cache2").folder) == expected


def test_many_files_hold_the_same_blocks_and_give_way_to_few(packed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shards, "SHARD_TOKENS", 1000)
        patch.setattr(shards, "_GROUP_TOKENS", 300)
        report = packed()
    assert len(report.facts["files"]) > 20
    before = [blocks(report.folder, split) for split in ("train", "validation")]
    assert len(files(packed().folder)) == 4
    assert [blocks(report.folder, split) for split in ("train", "validation")] == before


def test_another_block_size_or_seed_reuses_the_ids(packed, monkeypatch):
    first = blocks(packed().folder, "validation")
    monkeypatch.setattr(Encoder, "__call__", lambda *_: pytest.fail("tokenized again"))
    assert blocks(packed(seed=1).folder, "validation") != first
    assert len(blocks(packed(block_size=32).folder, "train")[0]) == 32


def test_load_dataset_opens_even_a_tiny_one(packed, tmp_path, capfd, caplog):
    from datasets import load_dataset

    report = packed(DOCUMENTS[:2], block_size=8)
    dataset = load_dataset(str(report.folder), cache_dir=str(tmp_path / "datasets"))
    assert dataset.num_rows == report.facts["splits"]
    assert dataset.num_rows["validation"] > 0
    assert "malformed" not in "".join(capfd.readouterr()) + caplog.text
    assert dataset["train"][0]["input_ids"] == dataset["train"][0]["labels"] == blocks(report.folder, "train")[0]
    assert dataset["train"].data.schema.types == [pa.list_(pa.int32())] * 2
    packed(DOCUMENTS[:2], block_size=4, validation_share=0)
    again = load_dataset(str(report.folder), cache_dir=str(tmp_path / "datasets"))
    assert list(again) == ["train"]
    assert len(again["train"][0]["labels"]) == 4


def test_the_card_and_the_manifest_describe_the_files(packed, tmp_path):
    report = packed()
    _, front, body = (report.folder / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(front)["language"] == ["en"]
    assert hashlib.sha256((tmp_path / "gpt2" / "tokenizer.json").read_bytes()).hexdigest() in body
    assert "load_dataset" in body and str(tmp_path) not in body and "gpt2" not in body
    assert "gpt2" not in (report.folder / "packing.json").read_text()
    for file in json.loads((report.folder / "packing.json").read_text())["files"]:
        assert hashlib.sha256((report.folder / file["path"]).read_bytes()).hexdigest() == file["sha256"]
        assert pq.read_metadata(report.folder / file["path"]).num_rows == file["blocks"]


def test_a_file_name_stays_text_in_the_card(packed, tmp_path):
    from markdown_it import MarkdownIt

    write_documents(tmp_path / "text" / "en" / "`<img src=x>|*a*.jsonl", DOCUMENTS)
    card = (packed(data=tmp_path / "text").folder / "README.md").read_text()
    page = MarkdownIt().enable("table").render(card)
    assert "&lt;img src=x&gt;|*a*" in page and "<img" not in page


def test_a_refused_run_keeps_the_last_dataset(packed):
    folder = packed().folder
    before = files(folder)
    with pytest.raises(InputError, match="leaves no text"):
        packed(pack_weights={"en": 0})
    assert files(folder) == before
