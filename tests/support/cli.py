"""Running the command as a user does."""

import subprocess
import sys

COMMAND = [sys.executable, "-m", "tokengraft"]


def tokengraft(*arguments, expect=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    if expect == 2:
        assert "Traceback" not in done.stderr
    return done
