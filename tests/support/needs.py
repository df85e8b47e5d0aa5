"""What some tests need from the machine. Without it they skip with a reason, except in CI, where they fail."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]


def everything():
    """Whether the machine is meant to have all that any test needs."""
    return bool(os.environ.get("TOKENGRAFT_TEST_ALL"))


def missing(reason):
    (pytest.fail if everything() else pytest.skip)(reason)


def shared_data():
    folder = REPO.parent / "shared" / "data"
    if not folder.is_dir():
        missing("needs the real text in ../shared/data")
    return folder


def program(*names):
    for name in names:
        if found := shutil.which(name):
            return found
    missing(f"needs {names[0]} on PATH")


def module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        missing(f"needs the Python package {name}")


def hub_tokenizer(name):
    from tokengraft._support.errors import InputError
    from tokengraft._tokenizer import load_tokenizer

    try:
        return load_tokenizer(name)
    except InputError:
        missing(f"needs {name} from the Hub")


def shared_tokenizer(name):
    folder = REPO.parent / "shared" / "tokenizers" / name
    if not folder.is_dir():
        missing("needs the real tokenizers in ../shared/tokenizers")
    return folder


def package_files(requirement, folder):
    """Unpack packages from the index into `folder`, without their dependencies."""
    module("uv")
    command = [sys.executable, "-m", "uv", "pip", "install", "--no-deps", "--python", sys.executable]
    done = subprocess.run([*command, "--target", folder, *requirement.split()], capture_output=True, text=True)
    if done.returncode:
        missing(f"needs {requirement} from the package index: {done.stderr}")
    return folder
