"""A run as pandas DataFrames. Nothing here writes to the run folder, unless a stage is missing."""

from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tokengraft._analysis.analysis import analyse
from tokengraft._analysis.token_uses import token_uses
from tokengraft._run import evaluation, layout, stages
from tokengraft._run.counting import by_language
from tokengraft._run.workspace import Workspace
from tokengraft._support.errors import InputError
from tokengraft._support.files import sha256_file
from tokengraft._support.progress import say
from tokengraft._text.words import Words
from tokengraft._tokenizer import LoadedTokenizer

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_WORDS = 2_000_000  # distinct words to encode, over all languages
_VERSION, _FILE = 1, "uses.npz"


def vocabulary(work: Workspace) -> DataFrame:
    """A row for each token, with its uses in the training text. `Run.vocabulary` describes the columns."""
    import pandas as pd

    loaded, core = stages.tokenizer(work), stages.standing(work)["english_core_size"]
    spelling = loaded.spelling
    ids = np.array(list(spelling.tokens))
    uses = pd.DataFrame({name: row[ids] for name, row in _uses(work, loaded).items()}, range(len(ids)))
    total = uses.sum(axis=1).astype(np.int64)
    # By share, or the language with the most text would own every token that it borrows.
    shares = uses / uses.sum().clip(lower=1)
    # A token has a language only if that one's share is over twice the sum of the others'.
    owned = shares[shares.max(axis=1) > shares.sum(axis=1) * 2 / 3]
    columns = {
        "id": ids,
        "token": list(spelling.tokens.values()),
        "text": list(map(spelling.readable, spelling.tokens)),
        "stage": np.where(ids < core, "core", "extension"),
        "script": list(spelling.scripts.values()),
        "language": owned.idxmax(axis=1) if len(owned) else None,
        "uses": total,
    }
    return pd.DataFrame(columns).join(uses.add_prefix("uses_"))


def _uses(work: Workspace, loaded: LoadedTokenizer) -> dict[str, np.ndarray]:
    """For each language, how often its training text uses each id."""
    try:
        sources = work.counts().sources
    except InputError as error:  # a finished run may have moved without its text
        say(f"The uses of the tokens are left out, as the training text cannot be read. {error}")
        return {}
    languages = list(dict.fromkeys(source.language for source in sources))

    def count(folder: Path) -> dict[str, Any]:
        samples = [thinned(words, MOST_WORDS // len(languages)) for _, words in by_language(sources)]
        np.savez_compressed(folder / _FILE, *token_uses(loaded, samples))
        return {}

    counts = [[source.language, source.key] for source in sources]
    inputs = {"version": _VERSION, "tokenizer": sha256_file(loaded.path), "counts": counts, "words": MOST_WORDS}
    with np.load(work.cache.get("uses", inputs, count).folder / _FILE) as arrays:
        return dict(zip(languages, arrays.values(), strict=True))


def thinned(words: Words, limit: int) -> Words:
    """At most `limit` words, the most frequent first. A few of the rarest stand in for the others.

    >>> thinned(Words.of({"a": 1, "the": 9, "b": 1, "c": 1, "d": 1}), 3).to_dict()
    {'the': 9, 'b': 2, 'd': 2}
    """
    order = np.argsort(-words.counts, kind="stable")
    counts = words.counts[order]
    if len(words) > limit:
        # Were the words from each place on to share the room that is left, each would stand for this many.
        steps = -(-counts[::-1].cumsum()[::-1][:limit] // np.arange(limit, 0, -1))
        exact = int(np.argmax(counts[:limit] <= steps))
        counts[exact:] = np.diff(counts[exact:].cumsum() // steps[exact], prepend=0) * steps[exact]
    kept = words.take(order[counts > 0])
    return Words(kept.data, kept.offsets, counts[counts > 0])


def word_counts(work: Workspace, top: int | None = None) -> DataFrame:
    import pandas as pd

    if top is not None and top < 1:
        raise InputError(f"top is the number of words to take from each source, so it cannot be {top}.")
    parts = []
    if not work.counts().sources:  # a base that was only given a list of tokens
        return pd.DataFrame(columns=["source", "language", "word", "count"], dtype=str).astype({"count": np.int64})
    for source in work.counts().sources:
        words = source.words()
        words = words.take(np.argsort(-words.counts, kind="stable")[:top])
        columns = {"word": words.to_arrow().to_pandas(), "count": words.counts}
        parts.append(pd.DataFrame({"source": source.name, "language": source.language} | columns))
    return pd.concat(parts, ignore_index=True)


def metrics(work: Workspace) -> DataFrame:
    """The saved analysis, if it is of the run as it now is. Otherwise a new one, which is not saved."""
    import pandas as pd

    sha256, saved = stages.standing(work)["tokenizer_sha256"], work.folder / "analysis" / "metrics.csv"
    of_this = layout.recorded_hashes(work.folder).get("analysis", {sha256} if work.frozen else None) == {sha256}
    if of_this and saved.is_file() and work.params == work.saved_params:
        text = saved.read_text(encoding="utf-8")
    else:
        measured = analyse(
            stages.own_tokenizers(work), work.params.baselines, evaluation.evaluation_text(work), {}
        )
        text = pd.DataFrame(measured.metrics).to_csv(index=False)
    names = {"tokenizer": str, "language": str}  # `nan` is a language, and `2024` a possible run
    return pd.read_csv(io.StringIO(text), dtype=names, keep_default_na=False, na_values=[""])
