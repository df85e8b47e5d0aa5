"""Each view is drawn for its user, and once more for the book, from data that holds none of their names."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from IPython import get_ipython

from tokengraft._analysis.analysis import Analysis
from tokengraft._analysis.text import public_origin
from tokengraft._corpus import Corpus, StoredSource
from tokengraft._model.report import Adaptation
from tokengraft._pack import Report, TokenStream
from tokengraft._ship.shipping import Shipment
from tokengraft._static.report import Distillation
from tokengraft._steps.survey import Survey
from tokengraft._support.public import source_names
from tokengraft._support.wording import counted
from tokengraft._views import display


def twinned(view: Callable[..., None]) -> Callable[..., None]:
    """The first output carries the book's version of the whole view in its metadata, which Jupyter ignores."""

    @wraps(view)
    def show(*args: Any, **kwargs: Any) -> None:
        own = twin = display.collected(view, *args, **kwargs)
        given = [*args, *kwargs.values()]
        if get_ipython() and any(public(value) is not value for value in given):
            twin = display.collected(view, *map(public, args), **{key: public(kwargs[key]) for key in kwargs})
        display.emit(own, twin)

    return show


def public(value: Any) -> Any:
    """A view's argument without the names of files and folders."""
    match value:
        case Analysis():
            return value.public()
        case Corpus():
            notes = [f"{counted(len(value.ignored), 'file')} left out."] if value.ignored else []
            return replace(value, sources=_renamed(value.sources), ignored=[], notes=notes)
        case Survey():
            sources = _renamed([item.source for item in value.sources])
            pairs = zip(value.sources, sources, strict=True)
            return replace(value, sources=[replace(item, source=source) for item, source in pairs])
        case TokenStream():
            return replace(value, corpus=public(value.corpus))
        case Report():
            records = value.facts["sources"]
            named = zip(records, source_names(records), strict=True)
            facts = value.facts | {"sources": [record | {"name": name} for record, name in named]}
            return replace(value, folder=Path("packed"), facts=facts)
        case Distillation():
            return replace(value, folder=Path("static"))
        case Shipment():
            return replace(value, folder=Path("shipped"))
        case Adaptation():
            name = value.record["model"]
            on_the_hub = "/" in name and not os.path.isabs(name)
            origin = public_origin(value.record["measured_on"])
            record = value.record | {"model": name if on_the_hub else "base", "measured_on": origin}
            return replace(value, folder=Path("model"), record=record)
    return value


def _renamed(sources: list[StoredSource]) -> list[StoredSource]:
    names = source_names(
        [source.origin | {"name": source.name, "language": source.language} for source in sources]
    )
    return [replace(source, name=name) for source, name in zip(sources, names, strict=True)]
