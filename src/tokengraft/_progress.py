"""Progress bars and one-line notes, on standard error."""

import sys

from tqdm import tqdm


def bar(description: str, total: float | None = None, unit: str = "it") -> tqdm:
    """A bar that shows only on a terminal, and clears itself. Use it as a context manager."""
    return tqdm(desc=description, total=total, unit=unit, unit_scale=True, leave=False, disable=None)


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
