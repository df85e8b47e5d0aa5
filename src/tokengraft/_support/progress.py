"""Progress bars and one-line notes: on standard error, or as a passing output inside a notebook."""

import io
import sys
import threading
import time
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, ClassVar, TypeVar

from tqdm import tqdm

from tokengraft._support.markup import visible, visible_lines
from tokengraft._support.process import kernel_shell

# Marks an output as progress. `tokengraft run` shows these in its terminal and keeps them out of the notebook.
PROGRESS_KEY = "tokengraft_progress"
Item = TypeVar("Item")


def bar(description: str, total: float | None = None, unit: str = "it") -> tqdm:
    """A bar that shows on a terminal or in a notebook, and clears itself. Use it as a context manager."""
    return _new_bar(desc=visible(description), total=total, unit=unit, unit_scale=total is None or total >= 1000)


def counting(items: Collection[Item], description: str, unit: str) -> Iterator[Item]:
    """The items, with a bar that counts each when the next is asked for."""
    with bar(description, len(items), unit) as progress:
        for item in items:
            yield item
            progress.update()


def working(description: str) -> tqdm:
    """A bar for a step that has nothing to count."""
    return _new_bar(desc=visible(description), bar_format="{desc}: {elapsed}")


def say(message: str) -> None:
    message = visible_lines(message)
    if shell := kernel_shell():
        shell.display_pub.publish({"text/plain": message}, {PROGRESS_KEY: {"say": message}})
    else:
        tqdm.write(message, file=sys.stderr)


@cache
def say_once(message: str) -> None:
    """For a note from a step that one run takes several times."""
    say(message)


def in_notebook() -> bool:
    return kernel_shell() is not None


def _new_bar(**settings: Any) -> tqdm:
    if in_notebook():
        return _NotebookBar(file=io.StringIO(), ascii=False, mininterval=0.2, leave=False, **settings)
    return _TickingBar(disable=None, dynamic_ncols=True, leave=False, **settings)


class _TickingBar(tqdm):
    """Its clock runs between updates, so a long step does not look like a hang."""

    _lock = threading.RLock()

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        if not self.disable:
            threading.Thread(target=self._tick, daemon=True).start()

    def refresh(self, *arguments: Any, **options: Any) -> None:
        with self._lock:  # tqdm's own way of locking would keep the lock after an interrupt
            super().refresh(nolock=True)

    def _tick(self) -> None:
        while not self.disable:  # which closing sets
            time.sleep(1)
            self.refresh()


class _NotebookBar(_TickingBar):
    """A line in the one output that the bars of a cell share. That output is empty once they close.

    `tqdm.auto` would leave a dead widget or a line of standard error in the saved notebook for every bar.
    """

    _lines: ClassVar[dict[int, str]] = {}
    _display_id = ""

    def display(self, *arguments: Any, **options: Any) -> None:
        self._lines[id(self)] = str(self)
        if self.disable:
            del self._lines[id(self)]
        lines = list(self._lines.values())
        shell = kernel_shell()
        display_id = "progress-" + shell.get_parent().get("header", {}).get("msg_id", "")
        shell.display_pub.publish(
            {"text/plain": "\n".join(lines)} if lines else {},
            {PROGRESS_KEY: {"bars": lines}},
            transient={"display_id": display_id},
            update=display_id == self._display_id,
        )
        _NotebookBar._display_id = display_id


class Relay:
    """Shows in this process the bars and notes that a kernel reports."""

    def __init__(self) -> None:
        self._rows: list[tqdm] = []

    def show(self, report: dict[str, Any]) -> None:
        if "say" in report:
            return say(report["say"])
        while len(self._rows) > len(report["bars"]):
            self._rows.pop().close()
        while len(self._rows) < len(report["bars"]):
            self._rows.append(_new_bar(bar_format="{desc}"))
        for row, line in zip(self._rows, report["bars"], strict=True):
            row.set_description_str(line)

    def close(self) -> None:
        self.show({"bars": []})
