"""One rule decides what is stale, and it follows from what each parameter declares."""

import shutil

import pytest
from support.text import made_up_lines, write_lines

import tokengraft
from tokengraft import InputError
from tokengraft._params import TRAINING, Params, readers_of
from tokengraft._pipeline.freshness import changes
from tokengraft._pipeline.runner import commit
from tokengraft._pipeline.stage import Stage
from tokengraft._pipeline.stages import STAGES, TOKENIZER
from tokengraft._runs.folder import open_finished
from tokengraft._support.files import FORMAT_VERSION, write_json
from tokengraft.notebook import open_run

CHANGES = [
    {"languages": "en,de"},
    {"text_profile": "script_aware_cased"},
    {"damp_counts": False},
    {"english_core_size": 650},
    {"special_tokens": "<mine>"},
    {"language_weights": {"hi": 9}},
    {"vocab_size": 1400},
    {"max_length": 64},
]


def stamps(folder):
    return {name: next((folder / name).glob("[mv]*.json")).stat().st_ino for name in TRAINING}


def test_each_parameter_is_read_by_stages_that_exist():
    readers = {reader for name in Params.model_fields for reader in readers_of(name)}
    assert readers == {stage.name for stage in STAGES} | {"book"}
    assert tuple(stage.name for stage in TOKENIZER.chain) == TRAINING


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: next(iter(change)))
def test_a_notebook_that_changes_a_parameter_gets_the_bytes_of_a_new_run(train, change):
    usual, expected = train("balanced", vocab_size=1500), train("balanced", **{"vocab_size": 1500} | change)
    before, unchanged = stamps(usual.out), usual.manifest()["tokenizer_sha256"]
    made = open_run({"out": usual.out} | change).manifest()["tokenizer_sha256"]
    assert made == expected.manifest()["tokenizer_sha256"] != unchanged
    (first,) = set(readers_of(*change)).intersection(TRAINING)
    rebuilt = [name for name, stamp in stamps(usual.out).items() if stamp != before[name]]
    assert rebuilt == list(TRAINING[TRAINING.index(first) :])


@pytest.mark.parametrize("edited", ["data", "dev_data"])
def test_a_changed_file_makes_the_stages_stale(train, corpus, dev, tmp_path, edited):
    places = {name: shutil.copytree(x, tmp_path / name) for name, x in {"data": corpus, "dev_data": dev}.items()}
    out = train("balanced", **places).out
    before = tokengraft.load(out).manifest()["tokenizer_sha256"]
    write_lines(places[edited], {"de": made_up_lines("de", 60, seed=9)})
    made = open_run({"out": out}).manifest()["tokenizer_sha256"]
    assert made == train("balanced", **places).manifest()["tokenizer_sha256"] != before


def test_no_command_uses_a_tokenizer_that_is_behind_its_stages(train, corpus, tmp_path):
    run = open_run({"out": train("kazakh-bpe").out, "vocab_size": 1400})
    run.save_additions(run.additions())
    out = tmp_path / "out"
    for command in (
        lambda: tokengraft.compare([run.out], data=corpus, out=out),
        lambda: tokengraft.pack(run.out, data=corpus, out=out),
        lambda: tokengraft.export(run.out, format="vocab", out=out),
        lambda: tokengraft.adapt(run.out, model="any"),
        lambda: tokengraft.book(run.out),
    ):
        with pytest.raises(InputError, match=r"older than the run's vocab_size.*Run 04_merge again"):
            command()


def test_a_mistyped_run_is_not_taken_for_a_hub_name(train, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train("kazakh-bpe", out="runs/mine")
    with pytest.raises(InputError, match=r"no tokenizer at runs/mien\. These are runs: runs/mine\.$"):
        tokengraft.compare(["runs/mine", "runs/mien"], data=corpus, out="compared")


def test_one_declaration_makes_a_stage(train):
    def build_size(run, folder):
        record = {"format_version": FORMAT_VERSION, "size": len(run.tokenizer().ids)}
        write_json(folder / "size.json", record | {"tokenizer_sha256": run.manifest()["tokenizer_sha256"]})

    stage = Stage("size", "10_size", TOKENIZER, build_size, record="size.json")
    out = train("kazakh-bpe").out
    assert changes(open_finished(out), stage) == ["size/"]
    commit(open_finished(out), stage)
    assert changes(open_finished(out), stage) == []
    open_run({"out": out, "vocab_size": 1400}).manifest()
    assert changes(open_finished(out), stage) == ["tokenizer/"]


@pytest.mark.parametrize("setting", [{"document": "file"}, {"language_column": "lang"}])
def test_pack_and_compare_take_every_way_of_reading_text(train, tmp_path, monkeypatch, capsys, setting):
    run, passed = train("kazakh-bpe"), {}
    text = tmp_path / "text" / ("en.txt" if "document" in setting else "rows.csv")
    text.parent.mkdir()
    text.write_text("text,lang\n" + "".join(f"{line},en\n" for line in made_up_lines("en") if "," not in line))
    capsys.readouterr()
    tokengraft.pack(run, data=text, out=tmp_path / "packed", block_size=32, validation_share=0, **setting)
    monkeypatch.setattr("tokengraft._book.job.report", lambda name, parameters, *_: passed.update(parameters))
    tokengraft.compare([run], data=text, out=tmp_path / "compared", **setting)
    assert "no effect" not in capsys.readouterr().err
    assert passed.items() >= setting.items()
