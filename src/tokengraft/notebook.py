"""What the notebooks call, apart from the tables and charts of `tokengraft.show`."""

import importlib
from collections.abc import Mapping
from typing import Any

from tokengraft._pipeline import opening
from tokengraft._pipeline.run import Run

# Steps that load heavy libraries, by the module that holds each.
_STEPS: dict[str, str] = {
    "survey": "tokengraft._pipeline.survey",
    "evaluation_text": "tokengraft._pipeline.measure",
    "measure": "tokengraft._pipeline.measure",
    "tokenizers_of": "tokengraft._pipeline.measure",
    "open_comparison": "tokengraft._pipeline.compare",
    "measure_comparison": "tokengraft._pipeline.compare",
    "export": "tokengraft._pipeline.export",
    "export_formats": "tokengraft._pipeline.export",
    "pack": "tokengraft._pipeline.pack",
    "token_stream": "tokengraft._pipeline.pack",
}
__all__ = ["open_run", *_STEPS]


def open_run(namespace: Mapping[str, Any]) -> Run:
    """The run that a notebook's parameters describe. Pass `globals()`, or a dict of parameters.

    Values come from `recipe`, then from the `params.yml` in the run folder `out`, then from the notebook.
    A parameter left at None is not given.
    """
    return opening.open_run(opening.given_parameters(namespace))


def __getattr__(name: str) -> Any:
    if name not in _STEPS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_STEPS[name]), name)


def __dir__() -> list[str]:
    return __all__
