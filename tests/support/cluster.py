"""A real `dask scheduler` and its `dask worker` processes, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from support import needs

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_DOOMED = """
import os, signal
from distributed import WorkerPlugin

class Die(WorkerPlugin):
    started = 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing"
        if self.started == {task}:
            os.kill(os.getpid(), signal.SIGKILL)

async def dask_setup(worker):
    await worker.plugin_add(Die(), name="die")
"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None, (self.folder / "dask.log").read_text()
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, dies_at_task=None):
        """With `dies_at_task=2`, the worker gets SIGKILL as it starts its second task."""
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self.folder]
        if dies_at_task:
            script = self.folder / f"doomed_{len(self.processes)}.py"
            script.write_text(_DOOMED.format(task=dies_at_task))
            options += ["--preload", script]
        return self._dask("worker", self.address, *options)

    def wait_for_workers(self, count):
        with needs.module("distributed").Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=180)

    def _dask(self, *arguments):
        with (self.folder / "dask.log").open("ab") as log:
            command = [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK]
            self.processes.append(subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder))
        return self.processes[-1]


@contextmanager
def running_cluster(folder):
    needs.module("distributed")
    folder.mkdir(parents=True, exist_ok=True)
    cluster = Cluster(folder)
    try:
        cluster.start()
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
