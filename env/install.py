"""Make .venv and install tokengraft into it, editable, at the versions in env/pins.txt.

Usage: python3 env/install.py [EXTRA...]
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PINS = ["--constraint", "env/pins.txt"]


def succeeds(*command):
    return subprocess.run([str(part) for part in command], cwd=ROOT).returncode == 0


def install(extras):
    target = ["--editable", f".[{','.join(extras)}]" if extras else "."]
    pip = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", *PINS]
    # uv is several times faster. Without bytecode, the first run would spend much of its time compiling.
    uv = [PYTHON, "-m", "uv", "pip", "install", "--quiet", "--python", PYTHON, "--compile-bytecode", *PINS]
    if succeeds(*pip, "--quiet", "uv") and succeeds(*uv, *target):
        return True
    print("uv could not install the packages. Trying pip, which may be set up for your network.", flush=True)
    return succeeds(*pip, *target)


def main(extras):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("tokengraft needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12")
    has_pip = PYTHON.exists() and PYTHON.with_name(PYTHON.name.replace("python", "pip")).exists()
    if not has_pip and not succeeds(sys.executable, "-m", "venv", VENV):
        sys.exit("Could not make .venv. On Debian and Ubuntu, install python3-venv first.")
    print("Installing into .venv. The first time takes a minute or two.", flush=True)
    if not install(extras):
        sys.exit("The install failed: see the messages above.")


if __name__ == "__main__":
    main(sys.argv[1:])
