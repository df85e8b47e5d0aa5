"""Each notebook on its own: under plain papermill, and by "Run All" in JupyterLab."""

import json
import os
import random
import re
import secrets
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import papermill
import pytest
import wordfreq
import yaml
from support import needs
from support.books import SMALL, outputs, reading, write_notebook

import tokengraft
from tokengraft._commands.init import init
from tokengraft._support.markup import CHART_MIME
from tokengraft._support.progress import PROGRESS_KEY

WIDGET_MIME = "application/vnd.jupyter.widget-view+json"
NOTEBOOKS = sorted((needs.REPO / "notebooks").glob("*.ipynb"))
# The chapters on models need a pretrained one, and tests/model runs them.
each_notebook = pytest.mark.parametrize(
    "path",
    [x for x in NOTEBOOKS if x.stem not in ("08_model", "09_static_model", "10_ship")],
    ids=lambda x: x.stem,
)


def running_text(folder):
    """Lines of common words. Packing refuses the demo's frequency lists."""
    folder.mkdir()
    for language in SMALL["languages"].split(","):
        words = random.Random(0).choices(wordfreq.top_n_list(language, 3000), k=12_000)
        lines = (" ".join(words[start : start + 12]) for start in range(0, len(words), 12))
        (folder / f"{language}.txt").write_text("\n".join(lines), encoding="utf-8")
    return str(folder)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_clean_and_starts_with_its_parameters(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert outputs(path) == []
    assert [cell for cell in code if "parameters" in cell.metadata.get("tags", [])] == code[:1]
    assert notebook.metadata.kernelspec.name == "python3"


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs_alone_under_papermill(path, tmp_path):
    given = {"recipe": "demo", "out": "runs/x"} | SMALL
    if path.stem == "07_pack":
        given |= {"data": running_text(tmp_path / "text"), "pack": True}
    flags = [part for name, value in given.items() for part in ("-p", name, str(value))]
    if path.stem in ("02_english_core", "04_merge", "06_export"):
        (tmp_path / "given.yml").write_text(yaml.safe_dump(given))
        flags = ["-f", "given.yml"]
    done = subprocess.run(
        [sys.executable, "-m", "papermill", path, "done.ipynb", *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    kept = outputs(tmp_path / "done.ipynb")
    assert any({"text/html", WIDGET_MIME}.intersection(output.get("data", {})) for output in kept)
    assert not [output for output in kept if output.get("metadata", {}).get(PROGRESS_KEY, {}).get("bars")]
    if path.name[0].isdigit():
        assert yaml.safe_load((tmp_path / "runs" / "x" / "params.yml").read_bytes())["vocab_size"] == 3000


@pytest.mark.slow
def test_a_mistake_in_a_notebook_shows_its_message_and_no_frames(tmp_path):
    with pytest.raises(papermill.PapermillExecutionError) as failure:
        papermill.execute_notebook(NOTEBOOKS[0], None, {"data": "absent"}, cwd=tmp_path, progress_bar=False)
    (shown,) = failure.value.traceback
    assert shown.startswith("InputError: There is no file or folder")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """JupyterLab in a new project whose demo recipe is small. Yields the project, the address and the token."""
    needs.module("jupyterlab")
    project, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    init(project)
    recipe = SMALL | {"data": running_text(project / "text")}
    (project / "params" / "demo.yml").write_text(yaml.safe_dump(recipe))
    settings = Path(os.environ["JUPYTER_CONFIG_DIR"], "lab/user-settings/@jupyterlab/notebook-extension")
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')  # draw cells out of sight
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    (as_in_the_manual,) = re.findall(
        "^jupyter lab(.*)", (project / "book/quickstart.md").read_text(), re.MULTILINE
    )
    command = [sys.executable, "-m", "jupyterlab", *as_in_the_manual.split(), *options]
    with subprocess.Popen(command, cwd=project, env=os.environ | {"JUPYTER_TOKEN": token}) as server:
        try:
            info = Path(os.environ["JUPYTER_RUNTIME_DIR"], f"jpserver-{server.pid}.json")
            while not (info.exists() and info.read_text().endswith("}")):
                assert server.poll() is None
                time.sleep(0.2)
            yield project, json.loads(info.read_text())["url"], token
        finally:
            server.terminate()


def open_in_lab(page, lab, name):
    _, address, token = lab
    page.set_default_timeout(120_000)
    page.goto(f"{address}lab/workspaces/{Path(name).stem}/tree/notebooks/{name}?token={token}")
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )


def choose(page, menu, command):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(f'.lm-Menu-item[data-command="{command}"]').click()


def run_all(page, lab, name):
    open_in_lab(page, lab, name)
    choose(page, "Run", "runmenu:run-all")


def type_below(page, cell, source):
    """Add a code cell as a user does, and return it."""
    cell.locator(".cm-content").click()
    for key in ("Escape", "b"):
        page.keyboard.press(key)
    added = page.locator(".jp-CodeCell.jp-mod-active").filter(has_not_text=re.compile("[a-z]"))
    added.locator(".cm-content").click()
    page.keyboard.insert_text(source)
    return page.locator(".jp-CodeCell").filter(has_text=source.splitlines()[0])


def finish(page):
    """Wait for the last cell, and return the notebook as JupyterLab holds it."""
    page.wait_for_function(
        """() => {
            const cells = [...jupyterapp.shell.currentWidget.model.cells].filter((cell) => cell.type == "code");
            return cells.at(-1).executionCount || document.querySelector('[data-mime-type$=".error"]')
                || cells.some((cell) => cell.outputs.toJSON().some((output) => output.output_type == "error"));
        }""",
        polling=300,
    )
    notebook = page.evaluate("jupyterapp.shell.currentWidget.model.toJSON()")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    return [output for cell in notebook["cells"] for output in cell.get("outputs", [])]


@pytest.mark.slow
@pytest.mark.xdist_group("lab")
@each_notebook
def test_a_notebook_runs_by_run_all(path, lab, browser):
    with reading(browser, allowed=lab[1]) as page:
        run_all(page, lab, path.name)
        shown = finish(page)
        assert [output for output in shown if output["output_type"] == "error"] == []
        assert [output for output in shown if output.get("name") == "stderr"] == []
        charts = sum(CHART_MIME in output.get("data", {}) for output in shown)
        page.wait_for_function(
            f"document.querySelectorAll('.vega-embed :is(canvas, svg).marks').length >= {charts}"
        )
        assert page.locator(".jp-OutputArea .tg, .jp-OutputArea .jupyter-widgets").count()
        assert page.locator(".jp-OutputArea").get_by_text(re.compile(r"\d%\||: 00:\d\d$")).count() == 0


@pytest.mark.slow
@pytest.mark.xdist_group("lab")
def test_lab_shows_a_bar_while_it_runs_and_leaves_dollar_signs_alone(lab, browser):
    write_notebook(
        lab[0] / "notebooks" / "bar.ipynb",
        "import os, time\nfrom tokengraft._support.progress import bar\nfrom tokengraft._views import display\n"
        "with bar('Counting', 10, 'row') as rows:\n"
        "    time.sleep(0.3); rows.update(4)\n"
        "    while not os.path.exists('go'): time.sleep(0.1)\n"
        "display.note('From $1 to $2')",
        title="# Maths: $x$",
    )
    notebook = nbformat.read(lab[0] / "notebooks" / "bar.ipynb", 4)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, lab[0] / "notebooks" / "bar.ipynb")
    with reading(browser, allowed=lab[1]) as page:
        run_all(page, lab, "bar.ipynb")
        page.get_by_text(re.compile("Counting: +40%.* 4/10")).wait_for()
        (lab[0] / "notebooks" / "go").touch()
        finish(page)
        page.locator(".jp-MarkdownOutput mjx-container").wait_for()
        assert page.locator(".tg").inner_text().strip() == "From $1 to $2"
        assert page.get_by_text("Counting: ").count() == 0


@pytest.mark.slow
@pytest.mark.xdist_group("lab")
def test_an_edit_an_interrupt_and_a_link_in_lab(lab, browser):
    project, name = lab[0], "my_core.ipynb"
    (project / "notebooks" / name).write_bytes((project / "notebooks" / "02_english_core.ipynb").read_bytes())
    with reading(browser, allowed=lab[1]) as page:
        open_in_lab(page, lab, name)
        cells = page.locator(".jp-CodeCell")
        type_below(page, cells.first, 'min_frequency = 5\nout = "runs/edited"')
        type_below(page, cells.filter(has_text="print(core[:8])"), 'core = core.without(["the"])')
        busy = type_below(
            page,
            cells.last,
            "import os\nprint('Working', flush=True)\nwhile not os.path.exists('resume'):\n"
            "    run.save_tokenizer(run.core(), run.additions())\n"
            "run.save_tokenizer(run.core(), run.additions())\nlen(run.core())",
        )
        choose(page, "Run", "runmenu:run-all")
        busy.locator(".jp-OutputArea").get_by_text("Working").wait_for()
        choose(page, "Kernel", "kernelmenu:interrupt")
        error = busy.locator('[data-mime-type="application/vnd.jupyter.stderr"]')
        error.get_by_text(re.compile("Stopped|KeyboardInterrupt")).first.wait_for()
        assert re.fullmatch(r"Stopped\. [^\n]* resumes the work\.", error.inner_text().strip())

        (project / "notebooks" / "resume").touch()
        busy.locator(".cm-content").click()
        page.keyboard.press("Control+Enter")
        busy.locator(".jp-OutputArea-executeResult").get_by_text(str(SMALL["english_core_size"] - 1)).wait_for()
        run = tokengraft.load(project / "runs" / "edited")
        assert (run.params.min_frequency, run.params.drop_tokens) == (5, ["the"])
        assert run.tokenizer().token_to_id("the") is None
        assert "Verified" in tokengraft.verify(run)
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")

        page.locator(".jp-DirListing-item", has_text="05_analysis.ipynb").dblclick()
        page.get_by_role("link", name="Metrics", exact=True).click()
        page.locator(".jp-MarkdownViewer h1", has_text="Metrics").wait_for()
        page.locator(".jp-BreadCrumbs-home").click()
        page.locator(".jp-DirListing-itemText", has_text=re.compile("^runs$")).dblclick()
        page.locator(".jp-DirListing-itemText", has_text="edited").wait_for()
