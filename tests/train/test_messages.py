"""What a newcomer is told: what was read, what was passed over, and what to try next."""

import re
import shutil

import pytest
from numba import int64
from numba.experimental import jitclass
from support.cli import tokengraft as command
from support.text import made_up_lines, write_lines

from tokengraft import InputError
from tokengraft._cli import main
from tokengraft._runs.layout import STAGING_VARIABLE
from tokengraft.notebook import measure, open_run


@pytest.fixture
def said(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder, and return all that it printed."""
    monkeypatch.chdir(tmp_path)

    def said(*arguments, expect=0):
        capsys.readouterr()
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            assert stop.code == expect
        else:
            assert expect == 0
        return "".join(capsys.readouterr())

    return said


def test_a_repeat_says_whether_it_is_the_same_and_what_changed(said, corpus, tmp_path):
    text = shutil.copytree(corpus, tmp_path / "text")
    first = said("train", "kazakh-bpe", "--data", text, "--vocab-size", 500, "--rows-per-language", 100)
    assert re.search(r"Read 400 rows from 4 sources in de, en, hi and \w+", first)
    again = said("train", "runs/kazakh-bpe")
    assert "The same tokenizer.json" in again and "kazakh-bpe-repeat" in again
    write_lines(text, {"de": made_up_lines("de", seed=9)})
    changed = said("train", "runs/kazakh-bpe", "--vocab-size", 510, "--set", "workers=1")
    assert "What changed: the text of de; vocab_size\n" in changed
    (tmp_path / "runs/kazakh-bpe/tokenizer/manifest.json").write_text("{")
    assert "tokenizer.json as" not in said("train", "runs/kazakh-bpe", "--out", "runs/kazakh-bpe")


def test_files_that_look_like_text_are_not_dropped_in_silence(said, tmp_path):
    text = write_lines(tmp_path / "text", {"en": made_up_lines("en")})
    for name in ("de.md", "README.md", "logo.png"):
        (text / name).write_text("Guten Morgen")
    assert "Ignoring de.md in" in said("train", "kazakh-bpe", "--data", text, "--vocab-size", 300)


def test_held_out_files_are_not_trained_on(train, tmp_path, capsys):
    text = write_lines(tmp_path / "text", {"train": made_up_lines("en"), "test": made_up_lines("en", 50, seed=1)})
    run = train("kazakh-bpe", data=text, vocab_size=500)
    assert [source["rows"] for source in run.manifest()["sources"]] == [400]
    assert "test.txt" in capsys.readouterr().err


def test_a_missing_core_language_is_traced_to_the_file_names(train, tmp_path):
    text = write_lines(tmp_path / "text", {"english": made_up_lines("en"), "german": made_up_lines("de")})
    with pytest.raises(InputError, match=r"language of english and german is not known.*de\.txt"):
        train("balanced", data=text)


@pytest.mark.parametrize("recipe", ["balanced", "bekko-v1"])
def test_one_error_names_both_sizes_that_little_text_can_fill(train, recipe):
    with pytest.raises(InputError) as refusal:
        train(recipe, vocab_size=200_000, english_core_size=30_000)
    core, size = re.findall(r"is (?:then )?([\d,]*\d)", str(refusal.value))
    assert train(recipe, vocab_size=size, english_core_size=core).manifest()["english_core_ids_preserved"]
    with pytest.raises(InputError, match=f"largest vocab_size that works is {size}"):
        train(recipe, vocab_size=int(size.replace(",", "")) + 1, english_core_size=core)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("train --eval-data x", "Write --set eval_data=VALUE"),
        ("train demo --data a.txt b.txt", "quotes around"),
        ("train --data a --data b", "give --data once"),
        ("verify x --languages de", "--help lists"),
    ],
)
def test_a_wrong_option_says_what_to_type(said, arguments, advice):
    assert advice in said(*arguments.split(), expect=2)


def test_a_setting_that_a_command_leaves_unused_is_named(said, train, corpus):
    run = train("kazakh-bpe")
    packed = said("pack", run.out, "--data", corpus, "--out", "x", "--set=vocab_size=5", "--set=block_size=8")
    assert "no effect on this command: vocab_size." in packed
    assert "makes only the tokenizer" in said("train", run.out, "--set", "exports=vocab")


def test_a_new_tokenizer_names_the_folders_that_it_outdates(train, tmp_path, capsys):
    run = train("kazakh-bpe")
    measure(run)
    open_run({"out": run.out, "vocab_size": 1400}).manifest()
    assert "previous tokenizer: analysis/" in capsys.readouterr().err
    train("kazakh-bpe", out=run.out, output_dir=tmp_path / "elsewhere", vocab_size=1300)
    assert "previous tokenizer: tokenizer/, analysis/" in capsys.readouterr().err


def test_a_notebook_finds_the_projects_paths_from_its_own_folder(train, corpus, tmp_path, monkeypatch):
    command("init", tmp_path)
    run = train("kazakh-bpe", out=tmp_path / "runs" / "mine")
    shutil.copytree(corpus, tmp_path / "held-out")
    monkeypatch.chdir(tmp_path / "notebooks")
    for out in ("runs/mine", "../runs/mine"):
        opened = open_run({"out": out, "eval_data": "held-out", "baselines": ["runs/mine", "owner/model"]})
        assert opened.out.resolve() == run.out
        assert opened.params.eval_data == str(tmp_path / "held-out")
        assert opened.params.baselines == [str(run.out), "owner/model"]
    (tmp_path / "params" / "mine.yml").write_text("data: held-out")
    assert open_run({"recipe": "params/mine.yml"}).params.data == str(tmp_path / "held-out")
    (tmp_path / "demo").mkdir()
    sources = [{"language": "de", "path": "held-out/de.txt"}]
    opened = open_run({"recipe": "demo", "out": "runs/new", "sources": sources, "baselines": "runs/mine,a/b"})
    assert (opened.out, opened.params.baselines) == (tmp_path / "runs" / "new", [str(run.out), "a/b"])
    assert opened.params.sources[0].path == str(tmp_path / "held-out" / "de.txt")


def test_a_run_says_when_it_overrules_a_notebooks_first_cell(train, monkeypatch, capsys):
    monkeypatch.setenv(STAGING_VARIABLE, str(train("kazakh-bpe").out))
    assert open_run({"vocab_size": 1400, "min_frequency": 2}).params.vocab_size == 1500
    assert "ignores a notebook's own vocab_size." in capsys.readouterr().err


def test_the_users_own_numba_code_still_compiles(train):
    train("kazakh-bpe")

    @jitclass([("size", int64)])
    class Box:
        def __init__(self):
            self.size = 3

    assert Box().size == 3


def test_the_version_is_printed(said):
    assert re.fullmatch(r"tokengraft \d+\.\d+\.\d+\n", said("--version"))
