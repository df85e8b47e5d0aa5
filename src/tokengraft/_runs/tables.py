"""A run as pandas DataFrames."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from tokengraft._analysis.analysis import analyse
from tokengraft._runs.folder import RunFolder
from tokengraft._steps.counting import Counts
from tokengraft._steps.evaluation import evaluation_text
from tokengraft._steps.uses import uses_by_language
from tokengraft._support.errors import InputError
from tokengraft._support.progress import say
from tokengraft._text.splitting import most_frequent

if TYPE_CHECKING:
    from pandas import DataFrame


def vocabulary(run: RunFolder) -> DataFrame:
    """A row for each token, with its uses in the training text. `Run.vocabulary` describes the columns."""
    import pandas as pd

    loaded, core = run.tokenizer(), run.manifest()["english_core_size"]
    spelling = loaded.spelling
    ids = np.array(list(spelling.tokens))
    try:
        by_language = uses_by_language(run.inputs, loaded)
    except InputError as error:  # a finished run may have moved without its text
        say(f"The uses of the tokens are left out, as the training text cannot be read. {error}")
        by_language = {}
    uses = np.array([row[ids] for row in by_language.values()], np.int64).reshape(len(by_language), len(ids))
    # By share, or the language with the most text would own every token that it borrows.
    shares = uses / uses.sum(axis=1, keepdims=True).clip(min=1)
    # A token has a language only if that one's share is over twice the sum of the others'.
    owned = np.flatnonzero(shares.max(axis=0, initial=0) > shares.sum(axis=0) * 2 / 3)
    owners = pd.Series(np.array(list(by_language))[shares.argmax(axis=0)[owned]], owned) if len(owned) else None
    columns = {
        "id": ids,
        "token": list(spelling.tokens.values()),
        "text": list(map(spelling.readable, spelling.tokens)),
        "stage": np.where(ids < core, "core", "extension"),
        "script": list(spelling.scripts.values()),
        "language": owners,
        "uses": uses.sum(axis=0),
    }
    columns |= {f"uses_{code}": row for code, row in zip(by_language, uses, strict=True)}
    return pd.DataFrame(columns, range(len(ids)))


def word_counts(counts: Counts, top: int | None = None) -> DataFrame:
    import pandas as pd

    if top is not None and top < 1:
        raise InputError(f"top is the number of words to take from each source, so it cannot be {top}.")
    if not counts.sources:  # a base that was only given a list of tokens
        return pd.DataFrame(columns=["source", "language", "word", "count"], dtype=str).astype({"count": np.int64})
    parts = []
    for source in counts.sources:
        words = most_frequent(source.words(), top)
        words = words.take(np.argsort(-words.counts, kind="stable"))
        columns = {"word": words.to_arrow().to_pandas(), "count": words.counts}
        parts.append(pd.DataFrame({"source": source.name, "language": source.language} | columns))
    return pd.concat(parts, ignore_index=True)


def metrics(run: RunFolder, is_saved: bool) -> DataFrame:
    """New figures pass through CSV too, so that the columns have the same types either way."""
    import pandas as pd

    file: Any = run.place("analysis") / "metrics.csv"
    if not is_saved:
        measured = analyse(run.tokenizers(), run.params, evaluation_text(run.inputs), {})
        file = io.StringIO(pd.DataFrame(measured.metrics).to_csv(index=False))
    names = {"tokenizer": str, "language": str}  # `nan` is a language, and `2024` a possible run
    return pd.read_csv(file, dtype=names, keep_default_na=False, na_values=[""])
