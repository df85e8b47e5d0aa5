"""Whatever stops a run, the message says where and why, and the earlier output is untouched."""

import functools
import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest
from support.books import SMALL_FLAGS, outputs, snapshot, write_notebook
from support.cli import COMMAND, tokengraft

from tokengraft._commands.init import init

RUN = ["run", "demo", "--out", "out", *SMALL_FLAGS]
WAIT = "import os, pathlib, time\npathlib.Path('pid').write_text(str(os.getpid()))\ntime.sleep(600)"


@pytest.fixture
def project(tmp_path, small_run):
    """A project with a good run in out/. A notebook numbered 00 runs before the others."""
    init(tmp_path)
    shutil.copytree(small_run[0], tmp_path / "out")
    before = snapshot(tmp_path / "out")
    yield tmp_path
    after = snapshot(tmp_path / "out")
    assert {path: after.get(path) for path in before} == before


def first_notebook(project, source):
    write_notebook(project / "notebooks" / "00_{mine}.ipynb", "print('so far')", source)
    return project / "out" / "failed" / "00_{mine}.ipynb"


def start_and_wait(project):
    # A test runner started in the background ignores SIGINT, and its children would too.
    heed_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(
        [*COMMAND, *RUN], cwd=project, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    )
    while not ((project / "pid").exists() and (project / "pid").read_text()):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.1)
    children = psutil.Process(process.pid).children(recursive=True)
    assert int((project / "pid").read_text()) in [child.pid for child in children]
    return process, children


def survivors(children):
    def alive(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while (left := [child for child in children if alive(child)]) and time.monotonic() < deadline:
        time.sleep(0.1)
    for child in left:
        child.kill()
    return left


def test_an_error_names_the_notebook_and_keeps_it(project):
    partial = first_notebook(project, "1 / 0")
    message = tokengraft(*RUN, cwd=project, expect=1).stderr
    assert "00_{mine}.ipynb failed in cell [4] with ZeroDivisionError: division by zero" in message
    assert os.path.join("out", "failed", partial.name) in message
    assert "Traceback" not in message
    assert [output.output_type for output in outputs(partial)] == ["stream", "error"]


def test_a_mistake_found_inside_a_notebook_is_one_message(project):
    (project / "de.txt").write_bytes("Grüße\n".encode("cp1252"))
    (project / "en.txt").write_text("hello\n")
    message = tokengraft(*RUN, "--data", "*.txt", "--set=languages=en,de", cwd=project, expect=2).stderr
    assert "01_corpus.ipynb: " in message
    assert "de.txt" in message
    assert "encoding" in message


@pytest.mark.slow
def test_a_dead_kernel_is_explained(project):
    partial = first_notebook(project, "import os, signal; os.kill(os.getpid(), signal.SIGKILL)")
    message = tokengraft(*RUN, cwd=project, expect=1).stderr
    assert "The kernel died in 00_{mine}.ipynb: it was killed" in message
    assert outputs(partial)[0].text == "so far\n"


def test_ctrl_c_keeps_the_partial_copy_and_ends_the_kernel(project):
    partial = first_notebook(project, WAIT)
    process, children = start_and_wait(project)
    process.send_signal(signal.SIGINT)
    message = process.communicate(timeout=120)[1]
    assert process.returncode != 0
    assert "Traceback" not in message
    assert outputs(partial)[0].text == "so far\n"
    assert survivors(children) == []


@pytest.mark.slow
def test_a_killed_run_leaves_no_process_behind(project):
    first_notebook(project, WAIT)
    process, children = start_and_wait(project)
    process.kill()
    process.communicate()
    assert survivors(children) == []


@pytest.mark.slow
def test_a_warning_in_the_book_is_an_error(project):
    (project / "book" / "publishing.md").write_text("# Publishing\n\n[A link](nowhere.md)\n")
    message = tokengraft(*RUN, cwd=project, expect=1).stderr
    assert "publishing.md:3" in message
    assert "nowhere.md" in message
    assert (project / "out" / "failed" / "05_analysis.ipynb").is_file()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("book/publishing.md", None, "lists the page 'publishing'"),
        ("book/_config.yml", "title: [", "_config.yml"),
        ("notebooks/08_mine.ipynb", "{", "08_mine.ipynb is not a notebook"),
    ],
)
def test_a_broken_project_is_refused_before_any_work(project, name, content, expected):
    (project / name).unlink() if content is None else (project / name).write_text(content)
    message = tokengraft(*RUN, cwd=project, expect=2).stderr
    assert expected in message
    assert "[1/" not in message


def test_a_project_folder_is_refused_as_the_run_folder(tmp_path):
    init(tmp_path)
    before = snapshot(tmp_path / "notebooks")
    assert "did not write it" in tokengraft("run", "--out", ".", cwd=tmp_path, expect=2).stderr
    assert snapshot(tmp_path / "notebooks") == before
