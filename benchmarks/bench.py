"""What the benchmarks share: the text, the scratch folders, and measurements that several rows use."""

import gzip
import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from measure import Cost, measure, median

HERE = Path(__file__).resolve().parent
Job = Callable[[Path], list]  # given an empty folder to write in, returns the command to time


@dataclass
class Bench:
    data: Path
    work: Path
    repeats: int
    slow_repeats: int
    share: float
    limit: float
    release: str
    costs: dict[str, list[Cost]] = field(default_factory=dict)

    def size(self, tokens: int) -> int:
        """A vocabulary size that a share of the text can fill."""
        return round(tokens * self.share**0.5)

    def folder(self, name: str) -> Path:
        """Where the last run of a job wrote."""
        return self.work / "runs" / name

    def in_rounds(self, benchmark: Callable[["Bench"], str]) -> str:
        """Each round runs every row once more, so that a machine whose speed drifts treats all rows alike."""
        for runs in range(1, max(self.repeats, self.slow_repeats)):
            benchmark(replace(self, repeats=min(runs, self.repeats), slow_repeats=min(runs, self.slow_repeats)))
        return benchmark(self)

    def cost(self, name: str, job: Job, runs: int | None = None, limit: float | None = None, **env: str) -> Cost:
        """The median of `runs` runs, counting those that an earlier table made."""
        costs, folder = self.costs.setdefault(name, []), self.folder(name)
        while len(costs) < (runs or self.repeats):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            costs.append(measure([str(part) for part in job(folder)], folder / "log.txt", env, limit))
            print(f"{name}: {costs[-1].seconds:.1f} s, {costs[-1].peak / 1e6:,.0f} MB", file=sys.stderr)
        return median(costs)

    def text(self, part: str = "train", share: float = 1.0) -> Path:
        """The first `share` of each file of `data/part`, uncompressed."""
        sources = sorted(path for end in ("*.txt", "*.txt.gz") for path in (self.data / part).rglob(end))
        if not sources:
            raise SystemExit(f"{self.data / part} holds no .txt or .txt.gz file. See benchmarks/README.md.")
        share *= self.share if part == "train" else 1

        def write(folder: Path) -> None:
            for source in sources:
                target = folder / str(source.relative_to(self.data / part)).removesuffix(".gz")
                target.parent.mkdir(parents=True, exist_ok=True)
                with (gzip.open if source.suffix == ".gz" else open)(source, "rb") as file:
                    keep = share * file.seek(0, 2)
                    file.seek(0)
                    with target.open("wb") as copy:
                        while copy.tell() < keep and (block := file.read(min(int(keep) + 1, 2**16))):
                            copy.write(block + file.readline())

        stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
        return self._kept(part, (stamps, share), write)

    def grown_text(self, times: int) -> Path:
        text, script = self.text(), HERE / "grow.py"
        return self._kept(
            f"train-x{times}",
            (text.name, script.read_bytes()),
            lambda folder: subprocess.run([sys.executable, script, text, folder, str(times)], check=True),
        )

    def apart(self, requirement: str) -> str:
        """A folder for PYTHONPATH, with a peer that would change or clash with tokengraft's dependencies."""
        install = [sys.executable, "-m", "pip", "install", "--quiet", requirement, "--target"]
        return str(self._kept("peer", requirement, lambda folder: subprocess.run([*install, folder], check=True)))

    def released(self) -> str:
        """A folder for PYTHONPATH, with the tokengraft of an earlier commit."""

        def write(folder: Path) -> None:
            archive = subprocess.run(
                ["git", "archive", self.release], cwd=HERE.parent, check=True, capture_output=True
            )
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(folder, filter="data")

        return str(self._kept("release", self.release, write) / "src")

    def _kept(self, name: str, inputs: object, write: Callable[[Path], object]) -> Path:
        """It is made once, and kept between invocations."""
        folder = self.work / "text" / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:8]}"
        if not folder.exists():
            print(f"Writing {folder}", file=sys.stderr)
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            write(partial)
            partial.rename(folder)
        return folder


def ours(command: str, subject: object, text: Path, cache: Path | None = None, **settings: object) -> Job:
    """`tokengraft COMMAND SUBJECT`, with an empty cache or a fresh copy of `cache`."""

    def job(folder: Path) -> list:
        if cache:
            shutil.copytree(cache, folder / "cache")
        options = [f"--set={key}={value}" for key, value in (settings | {"cache_dir": folder / "cache"}).items()]
        return [sys.executable, "-m", "tokengraft", command, subject, "--data", text, "--out", "out", *options]

    return job


def peer(name: str, text: Path, *arguments: object) -> Job:
    return lambda folder: [sys.executable, HERE / "peers.py", name, text, folder, *arguments]


def megabytes(text: Path) -> str:
    return f"{sum(path.stat().st_size for path in text.rglob('*.txt')) / 1e6:,.0f} MB"
