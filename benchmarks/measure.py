"""Timing whole processes, and printing the results as Markdown."""

import os
import platform
import signal
import statistics
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.1
LIBRARIES = ("tokengraft", "tokenizers", "numba", "pyarrow", "datasets", "gigabpe", "snaptokens", "sentencepiece")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak: float  # bytes resident, summed over the process and all that it started
    runs: int = 1
    finished: bool = True  # if not, it was stopped at the time limit, and both figures are lower bounds

    def cells(self, baseline: "Cost | None" = None) -> dict[str, str]:
        more = "" if self.finished else "over "
        cells = {
            "Runs": str(self.runs),
            "Time": f"{more}{self.seconds:,.{2 if self.seconds < 2 else 1}f} s",
            "Peak memory": f"{more}{self.peak / 1e6:,.0f} MB",
        }
        if baseline and baseline.finished:
            cells["Time ratio"] = f"{more}{self.seconds / baseline.seconds:.3g}x"
            cells["Speed-up"] = f"{'' if self.finished else 'under '}{baseline.seconds / self.seconds:.3g}x"
            cells["Memory ratio"] = f"{more}{self.peak / baseline.peak:.2f}x"
        return cells


def median(costs: list[Cost]) -> Cost:
    seconds, peak = (statistics.median(getattr(cost, name) for cost in costs) for name in ("seconds", "peak"))
    return Cost(seconds, peak, len(costs), all(cost.finished for cost in costs))


def measure(command: list[str], log: Path, env: dict[str, str], limit: float | None = None) -> Cost:
    """Run a command once. Its output goes to `log`."""
    with log.open("wb") as output:
        start = time.perf_counter()
        process = psutil.Popen(
            command, stdout=output, stderr=output, cwd=log.parent, env=os.environ | env, start_new_session=True
        )
    samples, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(SAMPLE_SECONDS):
            samples.append(_resident(process))
            if limit and time.perf_counter() - start > limit:
                return _stop(process.pid)

    threading.Thread(target=watch, daemon=True).start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    finally:
        done.set()
        _stop(process.pid)
    stopped = bool(limit and seconds > limit and status)
    if status and not stopped:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command, log.read_text()[-2000:])
    # The system's own high-water mark catches a peak of one process that fell between two samples.
    highest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, max(*samples, highest), finished=not stopped)


def _stop(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def _resident(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total


def table(title: str, rows: list[dict[str, str]], note: str = "") -> str:
    columns = list(dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row))
    lines = [
        columns,
        ["---", *["---:"] * (len(columns) - 1)],
        *([row.get(c, "") for c in columns] for row in rows),
    ]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"## {title}\n\n{body}\n\n{note}".rstrip() + "\n"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    processor = next((line.split(":", 1)[1].strip() for line in lines if "model name" in line), platform.machine())
    versions = []
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions.append(f"{library} {version(library)}")
    return (
        f"{processor}, {cores()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}. "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )
