"""Each way of installing gives a command that makes a book, away from the checkout.

`.ci/run` checks `make demo`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from support import needs
from support.books import SMALL, SMALL_FLAGS, private_jupyter

PROJECT = tomllib.loads((needs.REPO / "pyproject.toml").read_text(encoding="utf-8"))["project"]
UV = [sys.executable, "-m", "uv"]
# What could lend an install our source, our packages or our pins.
NOT_INHERITED = (
    *("MAKE", "MFLAGS", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "JUPYTER_PATH"),
    *("PIP_CONSTRAINT", "UV_CONSTRAINT", "UV_OVERRIDE"),
)


def call(*command, cwd, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    if sys.prefix != sys.base_prefix:
        ours = Path(sys.executable).parent
        inherited["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != ours)
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_repository(folder):
    """The work tree as a repository of its own, without what git ignores."""
    needs.program("git")
    listing = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=needs.REPO)
    for name in listing.split("\0"):
        if (needs.REPO / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(needs.REPO / name, folder / name)
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call(
        "git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", "Copy", cwd=folder
    )
    return folder


@pytest.fixture
def clone(tmp_path):
    return copy_repository(tmp_path / "clone")


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """One download cache for all these tests."""
    return {"UV_CACHE_DIR": os.environ.get("UV_CACHE_DIR") or str(tmp_path_factory.getbasetemp() / "uv")}


@pytest.fixture(scope="module")
def installed(tmp_path_factory, downloads):
    """The prefix of an environment made from the wheel, with no extra and no pins. Its source is deleted."""
    folder = tmp_path_factory.mktemp("wheel")
    clone = copy_repository(folder / "clone")
    call(*UV, "build", "--out-dir", folder / "dist", cwd=clone, **downloads)  # by way of the sdist
    [wheel] = (folder / "dist").glob("*.whl")
    call(*UV, "venv", "--python", sys.executable, "venv", cwd=folder, **downloads)
    call(*UV, "pip", "install", "--python", "venv", wheel, cwd=folder, **downloads)
    shutil.rmtree(clone)
    return folder / "venv"


def contents(packages):
    """What an install of tokengraft put in this folder: its files, its requirements and its command."""
    [record] = packages.glob("tokengraft-*.dist-info")
    paths = [*(packages / "tokengraft").rglob("*"), record / "METADATA", record / "entry_points.txt"]
    files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
    return {path.relative_to(packages): path.read_bytes() for path in files}


def make_a_book(prefix, folder, *arguments):
    """Run a recipe in a new folder, and verify it. Returns the number of tokens."""
    assert not folder.resolve().is_relative_to(needs.REPO)
    folder.mkdir()
    command, out = prefix / "bin" / "tokengraft", folder / "out"
    call(command, "run", *arguments, "--out", "out", cwd=folder, **private_jupyter(folder))
    assert "Verified" in call(command, "verify", "out", cwd=folder)
    assert (out / "book" / "index.html").is_file()
    assert 'class="tg-chart' in (out / "book" / "05_analysis.html").read_text(encoding="utf-8")
    return len(json.loads((out / "tokenizer" / "tokenizer.json").read_bytes())["model"]["vocab"])


@pytest.mark.slow
@pytest.mark.xdist_group("install")
def test_an_install_holds_its_own_code_and_assets(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(needs.REPO / "src"))  # as a developer's shell may have it
    code = "import sys, tokengraft; print(tokengraft.__file__, *filter(None, sys.path), sep='\\n')"
    package, *searched = map(Path, call(installed / "bin" / "python", "-c", code, cwd=tmp_path).splitlines())
    assert package.is_relative_to(installed)
    assert [path for path in searched if path.is_relative_to(needs.REPO)] == []
    call(installed / "bin" / "tokengraft", "init", "project", cwd=tmp_path)
    assert (tmp_path / "project" / "book" / "_config.yml").is_file()


@pytest.mark.slow
@pytest.mark.xdist_group("install")
def test_a_wheel_runs_the_whole_demo_to_its_book(installed, tmp_path):
    assert make_a_book(installed, tmp_path / "elsewhere") == 64_000


@pytest.mark.slow
@pytest.mark.xdist_group("install")
def test_a_wheel_runs_bekko_v1_on_real_text(installed, tmp_path):
    text = needs.shared_data() / "train"
    assert make_a_book(installed, tmp_path / "elsewhere", "bekko-v1", "--data", text) == 200_000


@pytest.mark.slow
@pytest.mark.xdist_group("install")
def test_a_git_url_installs_what_the_wheel_does(installed, clone, tmp_path, downloads):
    options = ["--python", sys.executable, "--no-deps", "--target", "packages"]
    call(*UV, "pip", "install", *options, f"git+{clone.as_uri()}", cwd=tmp_path, **downloads)
    [packages] = installed.glob("lib/python*/site-packages")
    assert contents(tmp_path / "packages") == contents(packages)


@pytest.mark.slow
def test_a_conda_environment_makes_a_book(clone, tmp_path):
    prefix = tmp_path / "conda"
    call(
        needs.program("micromamba"), "create", "--yes", "--prefix", prefix, "--file", "environment.yml", cwd=clone
    )
    assert make_a_book(prefix, tmp_path / "elsewhere", "demo", *SMALL_FLAGS) == SMALL["vocab_size"]
    shutil.rmtree(prefix)


def ranges(requirements):
    """`Dask[distributed]>=2` is `{"distributed": ">=2"}`, as conda has no extras."""
    parts = (re.fullmatch(r"([\w-]+)(?:\[(\w+)\])?(.*)", requirement).groups() for requirement in requirements)
    return {(extra or name).lower().replace("_", "-"): versions for name, extra, versions in parts}


def test_conda_and_pip_ask_for_the_same_versions():
    groups = PROJECT["optional-dependencies"]
    extras = [item for name in groups.keys() - {"dev", "model", "onnx"} for item in groups[name]]
    listed = yaml.safe_load((needs.REPO / "environment.yml").read_bytes())["dependencies"]
    conda = ranges(item for item in listed if isinstance(item, str))
    del conda["python"], conda["pip"]
    conda = {name.removeprefix("python-"): versions for name, versions in conda.items()}
    assert conda == ranges(PROJECT["dependencies"] + extras)


def test_every_requirement_is_pinned_within_its_range():
    specifiers = needs.module("packaging.specifiers")
    pinned, large = ((needs.REPO / "env" / name).read_text() for name in ("pins.txt", "torch.txt"))
    assert not re.search("^(torch|nvidia|cuda)", pinned, re.MULTILINE)
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", pinned + large, re.MULTILINE))
    extras = [item for items in PROJECT["optional-dependencies"].values() for item in items]
    for name, versions in ranges(PROJECT["dependencies"] + extras).items():
        assert pins[name] in specifiers.SpecifierSet(versions), name


@pytest.mark.slow
def test_all_lower_bounds_can_be_installed_together(tmp_path, downloads):
    groups = PROJECT["optional-dependencies"]
    extras = [item for name in groups.keys() - {"dev"} for item in groups[name]]
    bounds = [re.match(r"(.+)>=([\d.]+)", item).groups() for item in PROJECT["dependencies"] + extras]
    lowest = [f"{name}=={version}{'.0' * (version.count('.') == 0)}.*" for name, version in bounds]
    (tmp_path / "lowest.txt").write_text("\n".join(lowest))
    options = ["--python", sys.executable, "--python-version", "3.11"]
    assert "transformers==5.0." in call(*UV, "pip", "compile", *options, "lowest.txt", cwd=tmp_path, **downloads)
