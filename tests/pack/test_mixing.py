"""Shuffling and weighting, read back from the files."""

import json
from collections import Counter

import numpy as np
import pytest
from support import packing

import tokengraft
from tokengraft._corpus import source_reader
from tokengraft._pack import mixing, shards

SIZES = {"en": 3000, "de": 1000, "hi": 600}
FORMATS = [{"pack_format": "flat"}, {"pack_format": "megatron"}, {}, {"packing": "best_fit"}]


@pytest.fixture
def pack(tmp_path, monkeypatch):
    """Packs with many shards, piles and files. Gives each split as pairs of a language and a document's ids."""
    monkeypatch.setattr(source_reader, "SHARD_BYTES", 20_000)
    monkeypatch.setattr(mixing, "PILE_TOKENS", 7000)
    monkeypatch.setattr(shards, "SHARD_TOKENS", 50_000)
    tokenizer, languages = packing.family_tokenizer("gpt2"), {}
    for language, count in SIZES.items():
        texts = [f"{language}{place} {text}" for place, text in enumerate(packing.sentences(language, count))]
        packing.write_documents(tmp_path / "text" / f"{language}.jsonl", texts)
        languages |= {(*encoding.ids, 0): language for encoding in tokenizer.encode_batch(texts)}

    def run(**settings):
        folder, base = tmp_path / "packed", packing.save_family("gpt2", tmp_path / "tokenizer")
        tokengraft.pack(
            base, data=tmp_path / "text", out=folder, block_size=256, cache_dir=tmp_path / "c", **settings
        )
        found = []
        for name in ("train", "val" if settings.get("pack_format") == "flat" else "validation"):
            if "pack_format" in settings:
                ids = np.fromfile(folder / f"{name}.bin", np.uint16)
            else:
                ids = np.concatenate(packing.blocks(folder, name))
            found.append([(languages[tuple(x)], tuple(x)) for x in packing.ended_by(0, ids) if len(x) > 1])
        return found

    run.documents, run.folder = [(language, ids) for ids, language in languages.items()], tmp_path / "packed"
    return run


def tokens(documents):
    return np.array([sum(len(ids) for own, ids in documents if own == language) for language in SIZES])


@pytest.mark.parametrize("most_mixed", [256, 4])
@pytest.mark.parametrize("settings", FORMATS)
def test_every_tenth_has_each_languages_share(settings, most_mixed, pack, monkeypatch):
    monkeypatch.setattr(mixing, "_MOST_MIXED", most_mixed)
    train, validation = pack(**settings)
    assert sorted(train + validation) == sorted(pack.documents)
    owners = np.repeat([list(SIZES).index(language) for language, _ in train], [len(ids) for _, ids in train])
    for tenth in np.array_split(owners, 10):
        assert np.bincount(tenth) / len(tenth) == pytest.approx(tokens(train) / len(owners), abs=0.05)
    places = {document: place for place, document in enumerate(pack.documents)}
    english = [places[document] for document in train if document[0] == "en"]
    assert np.mean(np.abs(np.diff(english)) == 1) < 0.02


def test_the_seed_alone_decides_the_bytes(pack):
    written = []
    for settings in ({"workers": 1}, {"workers": 2}, {"seed": 1}):
        pack(**settings)
        written.append(packing.files(pack.folder))
    assert (
        written[0] == written[1]
        and written[0]["data/train-00000.parquet"] != written[2]["data/train-00000.parquet"]
    )


def test_without_shuffling_the_order_is_the_corpuss(pack):
    train, validation = pack(shuffle=False)
    ordered = sorted(pack.documents, key=lambda document: document[0])
    assert [x for x in ordered if x not in set(validation)] == train


def test_weights_repeat_and_thin_and_put_no_copy_into_validation(pack):
    plain, (train, validation) = pack(), pack(pack_weights={"hi": 2.5, "en": 0.5})
    assert tokens(train) / tokens(plain[0]) == pytest.approx([0.5, 1, 2.5], abs=0.01)
    assert not set(train) & set(validation) and len(set(validation)) == len(validation)
    assert {count for (language, _), count in Counter(train).items() if language == "hi"} == {2, 3}
    written = dict(zip(SIZES, tokens(train + validation).tolist(), strict=True))
    facts = json.loads((pack.folder / "packing.json").read_bytes())
    assert facts["language_tokens"] == written and facts["tokens"] == sum(written.values())
    assert (
        f"| `hi` | {written['hi']:,} | {written['hi'] / facts['tokens']:.1%} |"
        in (pack.folder / "README.md").read_text()
    )


@pytest.mark.parametrize(("weights", "message"), [({"fr": 2}, "names fr"), (dict.fromkeys(SIZES, 0), "no text")])
def test_weights_that_cannot_be_met_are_refused(weights, message, pack):
    with pytest.raises(tokengraft.InputError, match=message):
        pack(pack_weights=weights)
