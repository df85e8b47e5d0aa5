"""Interrupts and progress bars, in a real Jupyter kernel."""

import pytest
from jupyter_client.manager import start_new_kernel

from tokengraft._support.progress import PROGRESS_KEY

# Like Numba, this package cannot be imported again once its import has stopped halfway.
FRAGILE = """
import signal, {name}.core
for _ in range(signal.__dict__.pop("presses", 0)):
    signal.raise_signal(signal.SIGINT)
value = {name}.core.value
"""
STOP_INSIDE_NUMBA = """
import signal, sys
class Stop:
    def find_spec(self, name, *rest):
        if name == "numba.core.decorators":
            sys.meta_path.remove(self)
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Stop())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kernel")


@pytest.fixture(scope="module")
def execute(folder):
    """Runs a cell, and gives the content of its messages. The first cell was stopped inside Numba's import."""
    manager, client = start_new_kernel(startup_timeout=300, cwd=folder)

    def run(source):
        messages = []
        client.execute_interactive(source, output_hook=messages.append, stop_on_error=False, timeout=300)
        return [message["content"] for message in messages]

    try:
        run(STOP_INSIDE_NUMBA)
        run.first = run("import tokengraft._support.kernels")
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def error_of(contents):
    return "".join(line for content in contents for line in content.get("traceback", []))


def import_fragile(execute, folder, name, presses):
    (folder / name).mkdir()
    (folder / name / "__init__.py").write_text(FRAGILE.format(name=name))
    (folder / name / "core.py").write_text("value = 7")
    execute(f"import importlib, signal; importlib.invalidate_caches(); signal.presses = {presses}")
    return f"from tokengraft._support.errors import import_extra; assert import_extra({name!r}, '').value == 7"


def test_a_fresh_kernel_that_was_stopped_in_an_import_resumes(execute):
    assert error_of(execute.first).endswith("running the cell again resumes the work.")
    assert error_of(execute("import tokengraft._support.kernels, numba; numba.core.types")) == ""
    assert error_of(execute("assert sys.gettrace() is None")) == ""


def test_a_later_cell_that_was_stopped_in_an_import_resumes(execute, folder):
    cell = import_fragile(execute, folder, "once", presses=1)
    assert error_of(execute(cell)).endswith("running the cell again resumes the work.")
    assert error_of(execute(cell)) == ""


def test_a_second_interrupt_does_not_wait_and_says_to_restart(execute, folder):
    cell = import_fragile(execute, folder, "twice", presses=2)
    assert "Restart the kernel" in error_of(execute(cell))
    assert "has no attribute 'core'" in error_of(execute(cell))


def test_the_users_own_code_stops_at_once_with_its_traceback(execute):
    error = error_of(execute("signal.raise_signal(signal.SIGINT)"))
    assert "KeyboardInterrupt" in error and "Stopped" not in error


def test_the_bars_of_a_cell_share_one_output_which_ends_empty(execute):
    contents = execute(
        "from tokengraft._support.progress import bar, working\n"
        "with working('Outer'), bar('Inner', 10, 'row') as rows:\n"
        "    rows.update(4); rows.refresh()"
    )
    shown = [content for content in contents if PROGRESS_KEY in content.get("metadata", {})]
    texts = [content["data"].get("text/plain", "") for content in shown]
    assert len({content["transient"]["display_id"] for content in shown}) == 1
    assert any(text.startswith("Outer: ") and "\nInner:  40%" in text for text in texts)
    assert shown[-1]["data"] == {}
    assert not [content for content in contents if content.get("name") == "stderr"]
