"""A script: run llama.cpp's converter, given as the first argument, without its step for the vocabulary.

That step knows a byte-level BPE only by a hash of one test string, and so refuses a new tokenizer or takes it for
another. Given `--supports ARCHITECTURE` after the converter, this only checks that.
"""

import runpy
import sys
from pathlib import Path
from typing import Any


def main() -> None:
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)  # for the packages that lie beside it
    converter = runpy.run_path(sys.argv[0])
    base = converter["ModelBase"]
    if sys.argv[1] == "--supports":
        converter.get("get_model_class", base.from_model_architecture)(sys.argv[2])
        return
    start = base.__init__

    def start_without_vocabulary(model: Any, *arguments: Any, **options: Any) -> None:
        start(model, *arguments, **options)
        model.set_vocab = lambda: None

    base.__init__ = start_without_vocabulary
    converter["main"]()


if __name__ == "__main__":
    main()
