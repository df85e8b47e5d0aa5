"""A small run to harm, and running the command under `fault_hook/sitecustomize.py`."""

import json
import os
import subprocess
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import psutil

from support.cli import COMMAND
from support.packing import SYLLABLES, files, sentences

TRAIN = ["train", "recipe.yml", "--out", "out"]
RECIPE = """\
data: text
dev_data: dev
cache_dir: cache
vocab_size: 900
english_core_size: 300
candidate_factor: 1.5
"""


def prepare(root):
    """A folder in which TRAIN goes through every step."""
    for part, lines, seed in (("text", 300, 0), ("dev", 30, 1)):
        (root / part / "en").mkdir(parents=True)
        for language in SYLLABLES:
            name = "en/first.txt" if language == "en" else f"{language}.txt"
            (root / part / name).write_text("\n".join(sentences(language, lines, seed)), encoding="utf-8")
    (root / "recipe.yml").write_text(RECIPE)
    return root


def finish(root, arguments):
    """Run the command undisturbed. It runs in this process, which is much quicker."""
    from tokengraft._cli import main

    with chdir(root):
        main(arguments)


def outputs(root, folder="out/tokenizer"):
    """The files of a folder, less the time that the run took."""
    found = files(root / folder)
    if "manifest.json" in found:
        manifest = json.loads(found["manifest.json"].replace(os.fsencode(root), b""))
        found["manifest.json"] = manifest | {"runtime_seconds": None}
    return found


def leftovers(root):
    return [
        path for path in root.rglob(".*") if path.name != ".tokengraft-files" and not path.name.endswith("lock")
    ]


class Victim:
    """The command, running in `root`. It meets `fault` at the first point that matches the regex `at`."""

    def __init__(self, root, arguments, fault=None, at=None):
        self.log = root.with_name(f"{root.name}-{os.urandom(4).hex()}.points")
        self.log.touch()
        plan = {"root": str(root.resolve()), "log": str(self.log), "fault": fault, "at": at}
        path = [str(Path(__file__).with_name("fault_hook")), *filter(None, [os.environ.get("PYTHONPATH")])]
        env = os.environ | {"TOKENGRAFT_TEST_FAULT": json.dumps(plan), "PYTHONPATH": os.pathsep.join(path)}
        with self.log.with_suffix(".output").open("w") as output:
            self.process = subprocess.Popen(
                [*COMMAND, *map(str, arguments)], cwd=root, env=env, stdout=output, stderr=output
            )

    def survivors(self):
        """The processes that the command started, and that are still running."""
        found = []
        for pid in Path(f"{self.log}.pids").read_text().split():
            with suppress(psutil.NoSuchProcess):
                found += [pid] if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE else []
        return found

    @property
    def output(self):
        return self.log.with_suffix(".output").read_text()

    @property
    def points(self):
        return list(dict.fromkeys(self.log.read_text().splitlines()))

    def wait(self):
        try:
            return self.process.wait(timeout=600)
        finally:
            self.process.kill()

    def wait_for(self, point):
        while point not in self.points:
            assert self.process.poll() is None or point in self.points, self.output
            time.sleep(0.02)


def strike(root, arguments, fault, at):
    victim = Victim(root, arguments, fault, at)
    victim.wait()
    assert "struck" in victim.points, f"{at} was never reached:\n{victim.output}"
    return victim


@contextmanager
def paused(root, arguments, at):
    """Hold the command at a point. Afterwards it must finish well."""
    victim = Victim(root, arguments, "pause", at)
    try:
        victim.wait_for("struck")
        yield victim
    finally:
        Path(f"{victim.log}.go").touch()
        status = victim.wait()
    assert status == 0, victim.output
