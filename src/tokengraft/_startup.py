"""Settings for a process that is ours alone: the command, or a child that it starts."""

import gc
import sys


def skip_needless_work() -> None:
    # Where JupyterLab is installed, jsonschema spends seconds loading a grammar that no schema of ours uses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # Imports and vocabularies make millions of objects and few cycles, so look for cycles less often.
    gc.set_threshold(200_000)
