"""The tables, charts and computed sentences of the notebooks. Each function displays, and returns nothing."""

import importlib
from collections.abc import Iterator
from types import ModuleType
from typing import Any

_VIEWS = ("core", "extension", "merge", "corpus", "analysis", "compare", "playground", "export", "pack")


def _views() -> Iterator[ModuleType]:
    return (importlib.import_module(f"tokengraft._views.{name}") for name in _VIEWS)


def __getattr__(name: str) -> Any:
    for view in () if name.startswith("_") else _views():
        if name in view.__all__:
            return getattr(view, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [name for view in _views() for name in view.__all__]
