"""A recipe, from the command to its book."""

import html
import json
import os
import re
from pathlib import Path

import nbformat
import pytest
import yaml
from markdown_it import MarkdownIt
from nbformat.sign import NotebookNotary
from support import needs
from support.books import SMALL, SMALL_FLAGS, outputs, overflows, reading, tooltip, visit, write_notebook
from support.cli import COMMAND, tokengraft

from tokengraft import train
from tokengraft._book.downloads import Site
from tokengraft._book.front_page import run_summary
from tokengraft._book.job import recipe_notebooks
from tokengraft._params import Params, Source
from tokengraft._pipeline.stages import EXPORTS

CHAPTERS = ["01_corpus", "02_english_core", "03_extension", "04_merge", "05_analysis"]


def test_the_run_reports_each_notebook_and_ends_with_the_books_path(small_run):
    out, done = small_run
    assert re.findall(r"\[\d/5\] (\w+)\.ipynb", done.stderr) == CHAPTERS
    assert done.stdout.rstrip().endswith(os.path.join("my run", "book", "index.html"))
    assert (out / "book" / "index.html").is_file()


def test_executed_copies_are_signed_and_hold_no_log(small_run):
    copies = sorted((small_run[0] / "notebooks").glob("*.ipynb"))
    assert [path.stem for path in copies] == CHAPTERS
    for path in copies:
        assert NotebookNotary().check_signature(nbformat.read(path, 4))
        assert outputs(path)
        assert [output for output in outputs(path) if output.get("name") == "stderr"] == []


def test_run_and_train_give_the_same_bytes(small_run, tmp_path):
    tokengraft("train", "demo", "--out", tmp_path / "out", "--cache-dir", tmp_path / "cache", *SMALL_FLAGS)
    name = Path("tokenizer", "tokenizer.json")
    assert (tmp_path / "out" / name).read_bytes() == (small_run[0] / name).read_bytes()


def test_the_front_page_leads_with_the_comparison_and_says_which_way_is_better(small_run, browser):
    out = small_run[0]
    summary = json.loads((out / "analysis" / "summary.json").read_bytes())
    with reading(browser) as page:
        visit(page, out / "book" / "index.html")
        text = page.locator("article").inner_text()
        assert page.locator("article section section").first.locator(".tg-lead, .tg-chart svg").count() == 2
        assert page.locator("article h2").all_inner_texts()[1].startswith("What to act on")
        assert page.locator(".tg-better").count() == len(summary["headline"])
    assert "WordPiece tokenizer of 3,000 tokens" in text
    assert summary["findings"]
    for said in (*summary["findings"], *summary["headline"].values()):
        assert said.replace("`", "") in text
    assert "Arabic, English, German and Hindi" in text


def test_the_front_pages_parameters_repeat_the_run(small_run, browser, tmp_path):
    with reading(browser) as page:
        visit(page, small_run[0] / "book" / "index.html")
        (tmp_path / "again.yml").write_text(page.locator("#how-to-repeat-it pre").text_content())
        stated = page.locator("#how-to-repeat-it code").last.inner_text()
    assert train(tmp_path / "again.yml", out=tmp_path / "out").manifest()["tokenizer_sha256"] == stated


def test_a_parameter_stays_text_on_the_front_page(tmp_path):
    template = "a\n```\n# Heading\n```{include} plain.py\n```\n<script>"
    run = train(out=tmp_path, chat_template=template, **SMALL)
    tokens = MarkdownIt().parse(run_summary(Site(run._folder, str, tmp_path / "book", [])))
    assert not [token for token in tokens if token.type == "inline" and "Heading" in token.content]
    (listing,) = [token.content for token in tokens if "<details>" in token.content]
    recipe = yaml.safe_load(html.unescape(re.search("<pre>(.*)</pre>", listing)[1]))
    assert recipe["chat_template"] == template and "<script>" not in listing


def test_charts_draw_and_show_tooltips_from_disk(small_run, browser):
    drawn = 0
    with reading(browser) as page:
        for name in CHAPTERS:
            visit(page, small_run[0] / "book" / f"{name}.html")
            for chart in page.locator(".tg-chart").all():
                assert chart.locator(".role-mark > *").count(), name
                assert tooltip(page, chart), name
                drawn += 1
    assert drawn >= len(CHAPTERS)


@pytest.mark.slow
def test_every_page_fits_a_phone_and_asks_for_nothing_outside(small_run, browser):
    with reading(browser, 390, "dark") as page:
        for path in sorted((small_run[0] / "book").glob("*.html")):
            visit(page, path)
            assert not overflows(page), path.name


def test_the_book_does_not_name_this_machines_folders(small_run):
    out = small_run[0]
    folders = [str(out.parent), os.environ["XDG_CACHE_HOME"], f"{needs.REPO}/src", ".tokengraft-staging"]
    for path in [*(out / "book").glob("*.html"), *(out / "book").glob("data/*"), out / "book" / "searchindex.js"]:
        text = path.read_text(encoding="utf-8")
        assert [folder for folder in folders if folder in text] == [], path.name


def test_the_parameter_page_lists_every_parameter(small_run):
    page = (small_run[0] / "book" / "parameters.html").read_text(encoding="utf-8")
    terms = re.findall(r'<h3><code[^>]*><span class="pre">(\w+)', page)
    by_job, of_a_source = terms[: len(Params.model_fields)], terms[len(Params.model_fields) :]
    assert sorted(by_job) == sorted(Params.model_fields)
    assert of_a_source == list(Source.model_fields)


def test_export_and_pack_chapters_run_only_when_asked():
    assert [path.stem for path in recipe_notebooks(Params(pack=True))] == [*CHAPTERS, "07_pack"]
    assert [path.stem for path in recipe_notebooks(Params(exports=["vocab"]))] == [*CHAPTERS, "06_export"]
    assert [path.stem for path in recipe_notebooks(Params(), [EXPORTS])] == [*CHAPTERS, "06_export"]


@pytest.mark.slow
def test_a_project_runs_its_own_notebooks_on_a_terminal_and_clears_an_old_failure(tmp_path):
    pexpect = needs.module("pexpect")
    tokengraft("init", tmp_path)
    arguments = ["run", "demo", "--out", "out", *SMALL_FLAGS]
    first = write_notebook(tmp_path / "notebooks" / "00_first.ipynb", "1 / 0")
    tokengraft(*arguments, cwd=tmp_path, expect=1)
    assert (tmp_path / "out" / "failed").is_dir()

    write_notebook(first, "import os; left_over = 1; os.chdir('book')")
    write_notebook(
        tmp_path / "notebooks" / "08_my_notes.ipynb",
        "import os; assert 'left_over' not in globals() and os.path.isdir('book')",
        "from tokengraft._support.progress import bar\nwith bar('A step of mine', 2) as step: step.update(2)",
        "from tokengraft.notebook import open_run\nprint('Size', open_run(globals()).params.vocab_size)",
        title="",
    )
    # A kernel that the machine has installed must not be the one that runs.
    broken = tmp_path / "jupyter" / "kernels" / "python3" / "kernel.json"
    broken.parent.mkdir(parents=True)
    broken.write_text(json.dumps({"argv": ["false"], "display_name": "Broken", "language": "python"}))
    environment = os.environ | {"JUPYTER_PATH": str(tmp_path / "jupyter")}
    terminal = pexpect.spawn(COMMAND[0], COMMAND[1:] + arguments, cwd=tmp_path, env=environment, timeout=900)
    screen = terminal.read().decode()
    assert terminal.wait() == 0, screen

    assert "A step of mine" in screen
    assert not (tmp_path / "out" / "failed").exists()
    page = (tmp_path / "out" / "book" / "08_my_notes.html").read_text(encoding="utf-8")
    assert "<h1>My notes" in page
    assert "Size 3000" in page
