"""Making a notebook's stop button safe: it waits for our imports, and says how to go on."""

import signal
import sys
import threading
import traceback
from itertools import dropwhile
from types import FrameType
from typing import Any

from tokengraft._support.process import kernel_shell

_STOPPED = "Stopped. No output is half written, and running the cell again resumes the work."
_RESTART = "Stopped while a library was loading. Restart the kernel, and then run the notebook again."


class _StoppedInImport(KeyboardInterrupt):
    """A library may be half loaded, and no second import can complete it."""


def handle_interrupts() -> None:
    """In a Jupyter kernel, take care of interrupts from now on. Elsewhere, do nothing."""
    shell = kernel_shell()
    if shell is None:
        return
    _set_handler()
    shell.events.register("pre_execute", _set_handler)  # the kernel puts Python's handler back for each cell
    if not shell.custom_exceptions:
        shell.set_custom_exc((KeyboardInterrupt, SystemError), _show_interrupt)


def _set_handler() -> None:
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Stop now, or as soon as the import that we began has ended. A second interrupt does not wait."""
    importing = _our_import(frame)
    if importing is None:
        raise KeyboardInterrupt
    if importing.f_trace is _stop_on_return:
        sys.settrace(None)
        raise _StoppedInImport
    importing.f_trace = _stop_on_return
    sys.settrace(lambda *event: None)  # a frame's own trace function is called only while tracing is on


def _stop_on_return(frame: FrameType, event: str, value: Any) -> Any:
    if event == "return":
        raise KeyboardInterrupt  # which also turns tracing off
    return _stop_on_return


def _our_import(innermost: FrameType | None) -> FrameType | None:
    """The outermost frame of the import system that our code led to."""
    stack = [frame for frame, _ in traceback.walk_stack(innermost)]
    inside_ours = dropwhile(lambda frame: not _is_ours(frame), reversed(stack))
    return next((frame for frame in inside_ours if "importlib._bootstrap" in frame.f_code.co_filename), None)


def _is_ours(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    return module.partition(".")[0] == "tokengraft" and module != __name__


def _show_interrupt(shell: Any, kind: type, error: Any, frames: Any, tb_offset: int | None = None) -> None:
    """Show one line in place of our frames. The user's own code keeps its traceback."""
    cause = error
    while isinstance(cause, SystemError):  # Numba turns an interrupt into the cause of one
        cause = cause.__cause__
    if isinstance(cause, KeyboardInterrupt) and any(_is_ours(frame) for frame, _ in traceback.walk_tb(frames)):
        error._render_traceback_ = lambda: [_RESTART if isinstance(cause, _StoppedInImport) else _STOPPED]
    shell.showtraceback((kind, error, frames), tb_offset=tb_offset)
