"""Hub datasets, stored by a child process. A half-read Parquet stream can hang its process at exit."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from tokengraft._corpus.plans import Plan
from tokengraft._corpus.stored import STEP, cache_inputs, find_source
from tokengraft._support.cache import Cache, Entry
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.progress import bar, say

_CHILD_SETTINGS = {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


def fetch_datasets(plans: list[Plan], cache: Cache) -> Iterator[tuple[Plan, Entry]]:
    """Each source's cache entry. The network is used only for those that are not stored yet."""
    missing = []
    for plan in plans:
        if entry := find_source(cache, cache_inputs(plan.origin.identity(), plan.limit)):
            yield plan, entry
        else:
            missing.append(plan)
    if missing:
        _run_child(missing, cache)
    for plan in missing:
        entry = cache.find(STEP, cache_inputs(plan.origin.identity(), plan.limit))
        if entry is None:
            raise RunError(f"{plan.origin.where} vanished from the cache {cache.root}. Run again.")
        yield plan, entry


def _run_child(plans: list[Plan], cache: Cache) -> None:
    job = {"cache": str(cache.root), "sources": [[plan.origin.identity(), plan.limit] for plan in plans]}
    command = [sys.executable, "-P", "-m", "tokengraft._corpus.hub_child"]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryFile() as log,
        bar("Streaming", len(plans), "source") as progress,
        bar("Text stored", unit="B") as stored,
        # The child ends as soon as its input closes, so it cannot outlive this process.
        subprocess.Popen(command, stderr=log, env=os.environ | _CHILD_SETTINGS, **pipes) as child,
    ):
        assert child.stdin and child.stdout
        print(json.dumps(job), file=child.stdin, flush=True)
        for event, message in map(json.loads, child.stdout):
            if event == "stored":
                cache.computed.append(STEP)
                progress.update()
            elif event == "read":
                stored.update(int(message))
            elif event == "note":
                say(message)
            else:
                raise {"mistake": InputError, "failure": RunError}[event](message)
        if child.wait():
            log.seek(0)
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise RunError(f"Streaming stopped with exit code {child.returncode}: {last}. Run again to resume.")
