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
    uses = {code: row if len(row) == len(ids) else row[ids] for code, row in by_language.items()}
    # By share, or the language with the most text would own every token that it borrows.
    shares = sum((row / max(row.sum(), 1) for row in uses.values()), np.zeros(len(ids)))
    owners = np.full(len(ids), None)
    for code, row in uses.items():  # A token has a language only if that one's share is over twice the others'.
        owners[row / max(row.sum(), 1) > shares * 2 / 3] = code
    columns = {
        "id": ids,
        "token": list(spelling.tokens.values()),
        "text": list(map(spelling.readable, spelling.tokens)),
        "stage": np.where(ids < core, "core", "extension"),
        "script": list(spelling.scripts.values()),
        "language": owners,
        "uses": sum(uses.values(), np.zeros(len(ids), np.int64)),
    }
    columns |= {f"uses_{code}": row for code, row in uses.items()}
    return pd.DataFrame(columns, range(len(ids)), copy=False)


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
