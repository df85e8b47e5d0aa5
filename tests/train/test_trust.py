"""Looking never writes, no output replaces an input or a person's change, and a project can be moved."""

import json
import os
import resource
import shutil
from pathlib import Path

import pytest
from support.books import SMALL_FLAGS, snapshot
from support.cli import tokengraft as command
from support.text import made_up_lines, write_lines
from support.trained import tokens_of

import tokengraft
from tokengraft import InputError, RunError, show
from tokengraft._book.builder import chart_script
from tokengraft._commands.verify import verify
from tokengraft._tokenizer import load_tokenizer
from tokengraft.notebook import export, measure, open_run, pack, token_stream


@pytest.mark.parametrize("place", ["out", "output_dir", "out, with the tokenizer elsewhere"])
def test_a_base_is_never_replaced_by_its_extension(train, tmp_path, place):
    base = train("kazakh-bpe", languages="en", output_dir=tmp_path / "model" if "," in place else None)
    where = {"output_dir": base.tokenizer_path} if place == "output_dir" else {"out": base.out}
    before = snapshot(base.out)
    with pytest.raises(InputError, match="would replace it"):
        train("extend", base_tokenizer=base.out, **where)
    assert snapshot(base.out) == before


@pytest.mark.parametrize("name", ["tokenizer/tokenizer_config.json", "params.yml"])
def test_a_persons_change_is_kept(train, capsys, name):
    out = train("kazakh-bpe").out
    (out / name).write_text(
        mine := (out / name).read_text().replace("endoftext", "end").replace("seed: 42", "seed: 1")
    )
    train("kazakh-bpe", out=out)
    [copy] = out.glob(f"{name}.edited-*")
    assert copy.read_text() == mine and copy.name in capsys.readouterr().err


def test_a_change_to_a_folder_of_format_1_is_kept(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "surface" / "format-1", tmp_path / "stored")
    for path in (config := stored / "bpe/tokenizer/tokenizer_config.json", card := stored / "packed/README.md"):
        path.write_text(path.read_text() + " ")
    os.utime(card, (later := (stored / "packed/.tokengraft-files").stat().st_mtime + 60, later))
    tokengraft.train(stored / "bpe", out=stored / "bpe")
    command("pack", stored / "bpe", "--data", stored / "text", "--out", stored / "packed", "--set=block_size=32")
    assert {path.with_suffix("") for path in stored.rglob("*.edited-*")} >= {config, card}


@pytest.mark.parametrize("derived", ["exports", "packed", "analysis"])
def test_what_derives_from_an_older_tokenizer_fails_verify_or_is_set_aside(train, derived):
    run = train("kazakh-bpe", block_size=32)
    make = {"exports": lambda: export(run, ["vocab"]), "packed": lambda: pack(run, token_stream(run))}
    make.get(derived, lambda: measure(run))()
    assert f"{derived}/ was made from this tokenizer" in verify(run.out)
    open_run({"out": run.out, "vocab_size": 1400}).manifest()
    with pytest.raises(RunError, match=f"FAILED {derived}/"):
        verify(run.out)
    train("kazakh-bpe", out=run.out, vocab_size=1300)
    assert "Verified" in verify(run.out)
    assert (run.out / "outdated" / "1" / derived).is_dir() and not (run.out / derived).exists()


@pytest.mark.parametrize("given", [{}, {"vocab_size": 1500, "baselines": []}])
def test_an_older_notebook_measures_the_run_as_it_now_is(train, capsys, given):
    out = train("kazakh-bpe").out
    older = open_run({"out": out} | given)
    newer = open_run({"out": out, "vocab_size": 1400})
    newer.save_tokenizer(newer.core(), newer.additions())
    before = snapshot(out)
    assert measure(older).measurements["merged"].overall["vocab_size"] == 1400
    assert "has changed since it was opened" in capsys.readouterr().err
    assert snapshot(out).items() >= before.items()


def test_looking_leaves_the_tokenizer_alone_when_its_text_has_changed(train, corpus, tmp_path):
    text = shutil.copytree(corpus, tmp_path / "text")
    out = train("kazakh-bpe", data=text).out
    write_lines(text, {"de": made_up_lines("de", seed=9)})
    before, run = snapshot(out), open_run({"out": out})
    measure(run), export(run, ["vocab"]), show.tokenizer_files(run)
    assert snapshot(out).items() >= before.items()


def test_a_moved_project_repeats(corpus, tmp_path, monkeypatch):
    shutil.copytree(corpus, tmp_path / "here" / "text")
    monkeypatch.chdir(tmp_path / "here")
    tokengraft.train("kazakh-bpe", data="text/en.txt", vocab_size=500, out="base")
    first = tokengraft.train("extend", data="text/*.txt", base_tokenizer="base", new_tokens=50, out="runs/a")
    sha256 = first.manifest()["tokenizer_sha256"]
    monkeypatch.chdir(tmp_path)
    Path("deeper").mkdir()
    moved = Path("here").rename("deeper/there")
    assert tokengraft.train(moved / "runs/a", out="again").manifest()["tokenizer_sha256"] == sha256
    alone = Path("again").rename("deeper/again")  # without its text, which stays where it was
    assert tokengraft.train(alone, out="third").manifest()["tokenizer_sha256"] == sha256


def test_a_moved_run_keeps_its_own_tokenizer(train, tmp_path):
    for name, inside in (("a", tmp_path / "a" / "tok"), ("b", tmp_path / "model")):
        train("kazakh-bpe", out=tmp_path / name, output_dir=inside, vocab_size=1400)
        (tmp_path / name).rename(tmp_path / f"old-{name}")
        train("kazakh-bpe", out=tmp_path / name, output_dir=inside)
    assert load_tokenizer(tmp_path / "old-a").tokenizer.get_vocab_size() == 1400
    with pytest.raises(InputError, match="no longer the one"):
        load_tokenizer(tmp_path / "old-b")


def test_replacing_a_run_is_noted(train, corpus, tmp_path, capsys):
    text = shutil.copytree(corpus, tmp_path / "text")
    out = train("kazakh-bpe").out
    train("kazakh-bpe", out=out)
    assert "replace" not in capsys.readouterr().err
    train("kazakh-bpe", out=out, data=text)
    assert "will replace the run" in capsys.readouterr().err
    write_lines(text, {"de": made_up_lines("de", seed=9)})
    train("kazakh-bpe", out=out, data=text)
    assert "is replaced by another" in capsys.readouterr().err


def test_spare_candidates_bring_the_cores_text_to_a_bpe_extension(train):
    plain, pooled = (
        train("kazakh-bpe", english_core_size=400, core_language="en", candidate_factor=factor)
        for factor in (1, 2)
    )
    assert tokens_of(plain)[:400] == tokens_of(pooled)[:400]
    english = {"Ġ" + word for line in made_up_lines("en") for word in line.split()}
    assert len(english.intersection(tokens_of(pooled))) > len(english.intersection(tokens_of(plain)))


@pytest.mark.slow
def test_it_runs_where_neither_the_package_nor_the_home_folder_can_be_written(corpus, tmp_path):
    """A file where a folder should go stops even root."""
    package = shutil.copytree(
        Path(tokengraft.__file__).parent, tmp_path / "site" / "tokengraft", ignore=lambda *_: ["__pycache__"]
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()
    (tmp_path / "mine.yml").write_text(
        json.dumps({"algorithm": "byte_bpe", "vocab_size": 400, "data": str(corpus)})
    )
    names = {"HOME": "home", "PYTHONPATH": "site", "TMPDIR": "tmp", "XDG_CACHE_HOME": "home/.cache"}
    environment = os.environ | {name: str(tmp_path / folder) for name, folder in names.items()}
    assert "400 tokens" in command("train", "mine.yml", cwd=tmp_path, env=environment).stdout
    assert list((tmp_path / "tmp").rglob("*.nbi"))


@pytest.mark.slow
def test_a_run_under_a_limit_on_addresses_draws_its_charts_and_packs(corpus, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (8_000_000 * 1024,) * 2)

    flags = [*SMALL_FLAGS, "--set=languages=en,de,hi", "--set=pack=true", "--set=block_size=32", "--data", corpus]
    run = ["run", "demo", "--out", tmp_path / "mine", *flags]
    new_user = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    refusal = command(*run, preexec_fn=limit, env=new_user, expect=1).stderr
    assert "ulimit -v" in refusal and "[1/" not in refusal
    chart_script()  # as any book that is built without the limit does
    command(*run, preexec_fn=limit)
    assert 'class="tg-chart' in (tmp_path / "mine/book/05_analysis.html").read_text()
    assert json.loads((tmp_path / "mine/packed/packing.json").read_bytes())["tokenizer"] == "tokenizer.json"
    assert "staging" not in (tmp_path / "mine/packed/README.md").read_text()
    assert "book/ was made from this tokenizer" in verify(tmp_path / "mine")
