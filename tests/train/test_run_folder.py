"""Repeatability, the cache, edits, `verify` and the command's flags."""

import json
import random
import resource

import pytest
from support.cli import tokengraft as command
from support.text import write_lines
from support.trained import raw, saved, tokens_of

import tokengraft
from tokengraft import InputError, RunError
from tokengraft._commands.verify import verify
from tokengraft._tokenizer import load_tokenizer
from tokengraft.notebook import open_run


def content(run):
    return (run.tokenizer_path / "tokenizer.json").read_bytes()


@pytest.mark.parametrize("recipe", ["bekko-v1", "balanced", "hindi-bpe", "kazakh-bpe"])
def test_workers_and_the_cache_change_no_byte(train, dev, tmp_path, recipe):
    first = train(recipe, workers=1, dev_data=dev)
    assert content(first) == content(train(recipe, workers=3, dev_data=dev, cache_dir=tmp_path / "empty"))
    again = tokengraft.train(first.out / "params.yml", out=tmp_path / "again")
    assert content(first) == content(again)
    assert again._folder.inputs.cache.computed == []


@pytest.mark.parametrize("recipe", ["bekko-v1", "balanced", "hindi-bpe", "kazakh-bpe", "extend", "extend-bpe"])
def test_a_smaller_size_learns_nothing_and_gives_the_bytes_of_a_fresh_run(train, tmp_path, recipe):
    settings, size = {}, "vocab_size"
    if recipe.startswith("extend"):
        base = train("kazakh-bpe" if recipe.endswith("bpe") else "bekko-v1", languages="en,de", vocab_size=900)
        recipe, settings, size = "extend", {"base_tokenizer": base.out}, "new_tokens"
    smaller = {size: getattr(train(recipe, **settings).params, size) - 60}
    cached, fresh = (train(recipe, **settings, **smaller, cache_dir=tmp_path / x) for x in ("cache", "empty"))
    assert cached._folder.inputs.cache.computed == ["select"]
    assert cached.manifest()["files"] == fresh.manifest()["files"]


def test_only_what_changed_is_recomputed(train):
    def computed(recipe, **parameters):
        return set(train(recipe, **parameters)._folder.inputs.cache.computed)

    assert computed("bekko-v1") == {"store", "count", "learn", "select"}
    assert computed("bekko-v1", vocab_size=1600) == {"learn", "select"}
    assert computed("bekko-v1", script_balanced=True, languages=["en", "de", "hi"]) == {"learn", "select"}
    assert computed("balanced") == {"count", "learn", "select"}
    assert not computed("bekko-v1", max_length=32_768)


def test_the_manifest_describes_the_real_input(train):
    manifest = saved(train("bekko-v1"), "manifest.json")
    assert (manifest["dataset"], manifest["dataset_revision"], manifest["rows_per_language"]) == (None, None, None)
    assert (manifest["algorithm"], manifest["lowercase"], manifest["extension_language_count"]) == (
        "WordPiece",
        True,
        3,
    )
    assert [len(source["sha256"]) for source in manifest["sources"]] == [64] * 4
    assert manifest["runtime_seconds"] > 0


def test_a_notebook_keeps_the_choices_of_the_one_before(corpus, tmp_path):
    place = {"recipe": "bekko-v1", "out": tmp_path / "run"}
    run = open_run(place | {"data": corpus, "vocab_size": "1.2k", "english_core_size": 400})
    run.save_additions(run.additions())
    assert open_run(place).manifest()["vocab_size_actual"] == 1200
    assert open_run(place | {"vocab_size": 1300}).manifest()["vocab_size_actual"] == 1300
    assert open_run(place | {"recipe": "kazakh-bpe"}).params.vocab_size == 32_000


def test_a_misspelt_notebook_parameter_is_noticed():
    cells = ["", "# Parameters\nrecipe = None", "# Parameters\nvocab_sise = 5", "run = open_run(globals())"]
    with pytest.raises(InputError, match="Did you mean 'vocab_size'"):
        open_run({"In": cells, "recipe": None, "vocab_sise": 5, "unrelated": 1})


def test_an_edit_reaches_later_stages_and_is_never_lost(train):
    out = train("bekko-v1").out
    run = open_run({"out": out})
    dropped = [run.core().tokens[-1], run.additions().tokens[-1]]
    run.save_core(run.core().without(dropped[:1]))
    later = open_run({"out": out})
    later.save_additions(later.additions().without(dropped[1:]))
    last = open_run({"out": out})
    assert last.manifest()["edited_stages"] == ["core", "extension"]
    assert (len(last.core()), len(tokens_of(last))) == (499, 1499)
    assert dropped[1] not in tokens_of(last)
    assert "Verified" in verify(out)
    assert not train("bekko-v1", out=out).manifest()["edited"]
    assert len(list((out / "edits").glob("*/vocabulary.json"))) == 2
    with pytest.raises(InputError, match="fixed by the recipe"):
        run.save_core(run.core().without(["[PAD]"]))


def test_a_run_folder_means_its_latest_tokenizer_wherever_that_went(train, tmp_path):
    out = train("kazakh-bpe").out
    train("kazakh-bpe", out=out, output_dir=tmp_path / "elsewhere", vocab_size=1400)
    assert load_tokenizer(out).tokenizer.get_vocab_size() == 1400


def test_a_parameter_with_no_effect_is_named(train, capsys):
    train("kazakh-bpe", split_han=False)
    assert "no effect on this kind of tokenizer: split_han." in capsys.readouterr().err


@pytest.mark.parametrize("recipe", ["balanced", "hindi-bpe"])
def test_a_dropped_candidate_leaves_its_id_to_another(train, recipe):
    run = open_run({"out": train(recipe).out})
    core, counts, unwanted = run.core(), run.counts(), run.additions().tokens[-1]
    run.save_tokenizer(core, run.select(core, run.learn_candidates(core, counts).without([unwanted]), counts))
    assert len(tokens_of(run)) == run.params.vocab_size
    assert unwanted not in tokens_of(run)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tokenizer/tokenizer.json", '"[PAD]": 1', '"[PAD]": 2'),
        ("tokenizer/english-core-vocab.json", "[PAD]", "[pad]"),
        ("tokenizer/manifest.json", '"vocab_size_actual": 1500', '"vocab_size_actual": 1499'),
        ("tokenizer/manifest.json", '"english_core_size": 500', '"english_core_size": 499'),
        ("tokenizer/manifest.json", '"files"', '"lost"'),
        ("params.yml", "vocab_size: 1500", "vocab_size: 1400"),
    ],
)
def test_verify_notices_a_change(train, name, old, new):
    out = train("bekko-v1").out
    assert "FAILED" not in verify(out)
    (out / name).write_text((out / name).read_text().replace(old, new))
    with pytest.raises(RunError, match="FAILED"):
        verify(out)


def test_the_original_flags_and_a_mistake_that_leaves_the_output_intact(corpus, tmp_path):
    flags = [
        *("train", "bekko-v1", "--data", corpus, "--out", tmp_path / "run", "--output-dir", tmp_path / "model"),
        *("--corpus-dir", tmp_path / "cache", "--rows-per-language", 300, "--english-rows-per-source", 200),
        *("--english-core-size", 300, "--vocab-size"),
    ]
    command(*flags, "1k")
    manifest = json.loads((tmp_path / "model" / "manifest.json").read_text())
    assert (manifest["vocab_size_actual"], manifest["english_core_size"]) == (1000, 300)
    assert sorted(source["rows"] for source in manifest["sources"]) == [200, 300, 300, 300]
    assert (tmp_path / "cache" / "count").is_dir()
    assert "largest vocab_size" in command(*flags, 90_000, expect=2).stderr
    assert "Verified" in command("verify", tmp_path / "run").stdout
    command("verify", tmp_path, expect=2)


@pytest.mark.parametrize("recipe", ["bekko-v1", "balanced", "hindi-bpe", "kazakh-bpe"])
@pytest.mark.slow
def test_an_unspaced_word_of_a_million_characters_trains_under_a_cap(train, tmp_path, recipe):
    train(recipe)  # so that compiling does not count
    word = "".join(random.Random(0).choices("कखगघच", k=1_000_000))
    data = write_lines(tmp_path / "data", {"hi": [word, word, "क" * 1_000_000]})
    settings = ["--vocab-size", 3000, "--set", "english_core_size=null", "--set", "workers=1"]

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))

    done = command("train", recipe, "--data", data, "--out", tmp_path / "long", *settings, preexec_fn=cap)
    assert "3,000 tokens" in done.stdout


def test_a_word_past_the_limit_is_refused(train, tmp_path):
    with pytest.raises(InputError, match="has a word of 9,000,000 bytes"):
        train("kazakh-bpe", data=write_lines(tmp_path / "data", {"kk": ["a" * 9_000_000]}))


def test_a_frequency_list_trains_like_its_text(train, tmp_path):
    (tmp_path / "kk.freq").write_text("qq\t3000000000\nzz\t2000000000\n")
    run = train("kazakh-bpe", data=tmp_path / "kk.freq", vocab_size=259)
    assert raw(run).encode(" qq").tokens == ["Ġqq"]
