"""Strikes a process at an exact point. Python loads it at start-up when `support.faults` puts it on the path.

A point is a change to a file under one folder, seen just before it happens. `os.rename cache/count/KEY 2` is the
second time that a count lands in the cache.
"""

import errno
import itertools
import json
import os
import re
import signal
import sys
import time
from collections import defaultdict

PLAN = json.loads(os.environ["TOKENGRAFT_TEST_FAULT"])
COMMAND = int(os.environ.setdefault("TOKENGRAFT_TEST_PID", str(os.getpid())))  # kernels inherit it
LOG = os.open(PLAN["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
seen = defaultdict(itertools.count)
struck = False


def changed_path(event, arguments):
    if event == "open":
        return arguments[0] if arguments[2] & (os.O_WRONLY | os.O_RDWR) else None
    if event == "os.rename":
        return arguments[1]
    return arguments[0] if event in ("os.mkdir", "os.remove", "shutil.rmtree") else None


def hook(event, arguments):
    global struck
    path = changed_path(event, arguments)
    if not isinstance(path, str | os.PathLike) or not os.path.abspath(path).startswith(PLAN["root"] + os.sep):
        return
    name = re.sub(r"\.[0-9a-f]{8}(?=\.partial)", "", os.path.relpath(path, PLAN["root"]))
    change = f"{event} {re.sub('[0-9a-f]{32}', 'KEY', name)}"
    point = f"{change} {next(seen[change]) + 1}"
    os.write(LOG, f"{point}\n".encode())
    if not struck and PLAN["at"] and re.fullmatch(PLAN["at"], point):
        struck = True
        strike(PLAN["fault"])
    if struck and PLAN["fault"] == "full disk" and event in ("open", "os.mkdir") and not os.path.exists(path):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), os.fspath(path))


def strike(fault):
    os.write(LOG, b"struck\n")
    if fault == "kill":
        os.kill(COMMAND, signal.SIGKILL)  # a kernel or the book's builder has to notice by itself
    elif fault == "interrupt":
        os.kill(COMMAND, signal.SIGINT)
    elif fault == "pause":
        while not os.path.exists(PLAN["log"] + ".go"):
            time.sleep(0.02)


with open(PLAN["log"] + ".pids", "a") as pids:
    print(os.getpid(), file=pids)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with Ctrl-C ignored
sys.addaudithook(hook)
