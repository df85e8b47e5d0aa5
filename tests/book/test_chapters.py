"""The notebooks' cells, as papermill prepares them, run in this process: their parameters, and what they teach."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from papermill.iorw import load_notebook_node, read_yaml_file
from papermill.parameterize import parameterize_notebook
from support import needs
from support.books import snapshot
from support.text import made_up_lines, write_made_up
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import tokengraft
from tokengraft._params import load_params
from tokengraft._runs import layout
from tokengraft._support.output import publishing
from tokengraft._views import display
from tokengraft._views.worked_examples import first_merges

RECIPES = sorted((needs.REPO / "params").glob("*.yml"))
BASE = str(needs.REPO / "tests/surface/format-1/bpe")
CORED = {"vocab_size": 2000, "english_core_size": 600}
# Each recipe at a small size, and the optional sections that apply to it.
CASES = {
    "demo": (CORED, "loop damp counts shares parts select"),
    "balanced": (CORED | {"dev_data": "dev"}, "loop damp counts shares parts fair trade select"),
    "balanced unigram": (
        CORED | {"algorithm": "unigram"},
        "loop damp counts shares parts fair trade select unigram",
    ),
    "bekko-v1": (CORED, "loop counts select"),
    "bekko-small": (CORED, "loop counts select"),
    "hindi-bpe": ({"vocab_size": 900}, "loop select"),
    "kazakh-bpe": ({"vocab_size": 900}, "loop select"),
    "llm-bpe": ({"vocab_size": 1200, "dev_data": "dev"}, "loop damp shares fair trade required select"),
    "extend": ({"base_tokenizer": BASE, "new_tokens": 200}, "loop select base"),
    "trim": ({"base_tokenizer": BASE, "keep_tokens": 280}, "trim"),
}
SECTIONS = {
    "loop": "first_merges(", "damp": '"damp_counts"', "counts": "merge_counts(run, core", "trim": "trimming(",
    "shares": "language_shares(", "parts": "token_parts(", "fair": '"fairness"', "required": '"required_tokens"',
    "select": "selection(", "unigram": "likeliest_splits(", "base": "base_limits(", "trade": "fairness_trade(",
}  # fmt: skip


@pytest.fixture(autouse=True)
def _in_a_folder_with_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(display, "picture_of", lambda data: {})  # no pictures, which are slow
    write_made_up(tmp_path / "text", ("en", "de", "hi"))
    write_made_up(tmp_path / "dev", ("en", "de", "hi"), lines=40, seed=1)


def cells_of(name, parameters=None):
    (path,) = (needs.REPO / "notebooks").glob(f"{name}*.ipynb")
    notebook = load_notebook_node(str(path))
    notebook = parameterize_notebook(notebook, parameters) if parameters else notebook
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def execute(cells, names=None):
    """Like a kernel, keep each cell's source in `In`."""
    names = names or {"In": [""]}
    for source in cells:
        names["In"].append(source)
        exec(source, names)
    return names


def opened(name, parameters):
    return execute(cells_of(name, parameters)[:3])["run"]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_means_the_same_as_a_parameter_file(recipe):
    assert opened("03", read_yaml_file(str(recipe))).params == load_params(recipe)
    assert opened("03", {"recipe": recipe.stem}).params == load_params(recipe)


def test_a_runs_params_are_a_parameter_file_too(monkeypatch):
    run = tokengraft.train("hindi-bpe", data="text", vocab_size=900, out="runs/a")
    monkeypatch.chdir("dev")
    assert opened("04", read_yaml_file(str(run.out / "params.yml")) | {"out": "b"}).params == run.params


def test_an_import_does_not_hide_a_parameter():
    cells = [
        "# Parameters\npack = True",
        "from tokengraft.notebook import open_run, pack\nrun = open_run(globals())",
    ]
    assert execute(cells)["run"].params.pack is True


def test_parameters_count_in_any_cell_until_the_first_runs_again(capsys):
    first, opening = cells_of("03")[:2]
    names = execute([first, "min_frequency: int = 5", opening])
    assert names["run"].params.min_frequency == 5
    assert (
        execute(["import pandas\ndata = pandas.DataFrame()\nmin_frequncy = 3", opening], names)["run"].params.data
        is None
    )
    assert "min_frequncy is not a parameter" in capsys.readouterr().err
    assert execute([first, opening], names)["run"].params.min_frequency == 2
    with pytest.raises(tokengraft.InputError, match="Did you mean 'vocab_size'"):
        execute([first + "\nvocab_siz = 5", opening], names)


def test_a_mistyped_run_is_an_error_that_lists_the_runs():
    tokengraft.train("hindi-bpe", data="text", vocab_size=900, out="runs/hindi")
    for attempt in (lambda: opened("playground", {"out": "runs/hndi"}), lambda: tokengraft.load("hindi")):
        with pytest.raises(tokengraft.InputError, match=r"There is no run in .* These are runs: runs/hindi\."):
            attempt()
    assert [path.name for path in Path("runs").iterdir()] == ["hindi"]


def test_runs_are_compared_on_their_own_languages():
    runs = [str(tokengraft.train("kazakh-bpe", data="text", vocab_size=n, out=f"r{n}").out) for n in (400, 500)]
    comparison = execute(cells_of("compare", {"tokenizers": runs})[:3])["comparison"]
    assert sorted(comparison.focus) == sorted(comparison.text.lines) == ["de", "en", "hi"]
    assert repr(comparison) == "<comparison of r400 and r500 on 3 languages>"


def test_the_core_chapter_counts_only_the_merges_that_were_kept(capsys):
    names = execute(cells_of("02", {"recipe": "balanced", "data": "text", "cache_dir": "cache", **CORED}))
    said = capsys.readouterr().out
    (learned,) = Path("cache/learn").glob("*/vocabulary.json")
    made = sum(count > 0 for count in json.loads(learned.read_bytes())["counts"])
    kept = sum(count > 0 for count in names["core"].counts)
    assert kept < made
    assert f"Merges made {kept:,} of these tokens" in said
    assert "ranked pairs by their weight under `damp_counts`" in said


def test_the_plain_loop_of_the_chapter_is_the_librarys():
    words = pd.Series(" ".join(made_up_lines("de")).lower().split()).value_counts()
    library = Tokenizer(models.BPE())
    library.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    library.train_from_iterator(
        words.index.repeat(words), trainers.BpeTrainer(vocab_size=200, show_progress=False)
    )
    ours = [[left, right] for left, right, _, _ in first_merges(words.to_dict(), 8)]
    assert ours == json.loads(library.to_str())["model"]["merges"][:8]


def test_the_chapters_run_with_no_text_at_all(capsys):
    given = {"recipe": "extend", "base_tokenizer": BASE, "new_tokens": "null", "required_tokens": "Zorblax"}
    for name in ("01", "02", "03", "04", "05", "playground"):
        run = execute(cells_of(name, given))["run"]
    assert "learns no new tokens from text" in capsys.readouterr().out
    assert tokengraft.tokenize(run, "Zorblax")["tokens"] == ["Zorblax"]


def test_the_chapters_of_a_finished_run_learn_nothing_and_claim_no_candidates(monkeypatch, capsys):
    run = tokengraft.train("balanced", data="text", cache_dir="cache", out="run", **CORED)
    for step in ("learn", "select"):
        shutil.rmtree(Path("cache", step))
    before = snapshot(run.out)
    with publishing(run.out) as output:
        monkeypatch.setenv(layout.STAGING_VARIABLE, str(output.staging))
        for name in ("02", "03", "04"):
            execute(cells_of(name))
    said = capsys.readouterr().out
    assert "candidates that have left the cache" in said
    assert "made way" not in said
    assert not Path("cache/learn").exists()
    assert snapshot(run.out) == before


def test_the_playground_marks_a_cost_that_lost_text_flatters(monkeypatch):
    write_made_up(Path("german"), ("de",))
    base = tokengraft.train("balanced", data="text", out="base", **CORED)
    tokengraft.train("trim", base_tokenizer=base, data="german", keep_tokens=900, eval_data="dev", out="run")
    names = execute(cells_of("playground", {"out": "run"}))
    costs = names["costs"].query("language == 'hi'")
    assert ["lost" in text for text in costs.text] == [False, True]
    assert names["opacity"].to_dict(context={"data": costs})["field"] == "text"


def test_every_recipe_has_a_case():
    assert {name.split()[0] for name in CASES} == {path.stem for path in RECIPES}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_every_notebook_runs_for_every_recipe_and_teaches_only_what_applies(case, monkeypatch, capsys):
    small, expected = CASES[case]
    given = {"recipe": case.split()[0], "data": "text", "out": "run", "block_size": 64} | small
    applies, skipped = set(), []
    monkeypatch.setattr(display, "not_applicable", skipped.append)
    for name in ("01", "02", "03", "04", "05", "06", "07"):
        names = None
        for source in cells_of(name, given):
            skipped.clear()
            names = execute([source], names)
            applies |= {key for key, call in SECTIONS.items() if call in source and not skipped}
    assert applies == set(expected.split())
    run, said = tokengraft.load("run"), capsys.readouterr().out
    assert re.search(r"\b(\d+) of \1 cases have the right ids", said)
    assert "Verified" in tokengraft.verify(run)
    trained = tokengraft.train(given.pop("recipe"), **given | {"out": "trained"})
    assert trained.manifest()["tokenizer_sha256"] == run.manifest()["tokenizer_sha256"]
    if split := re.search(r"^Score \S+ (.*)", said, re.MULTILINE):
        pieces = split[1].split(" | ")
        assert [token.value for token in run.tokenizer().model.tokenize("".join(pieces))] == pieces
    before = snapshot(run.out)
    execute(cells_of("playground", {"out": "run"}))
    assert snapshot(run.out) == before
    execute(cells_of("compare", {"tokenizers": "run,trained", "out": "compared"}))
