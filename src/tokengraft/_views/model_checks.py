"""What to check before a language model is trained on a tokenizer."""

from itertools import compress, pairwise

import numpy as np

from tokengraft._analysis.analysis import Analysis
from tokengraft._analysis.exactness import (
    LONGEST_RUN,
    around_difference,
    changed_by_round_trip,
    numbers_and_indents,
)
from tokengraft._analysis.reading import ROUND_TRIP_LINES
from tokengraft._notebook.run import Run, finished, inputs_of
from tokengraft._steps.uses import training_uses
from tokengraft._support.wording import counted, percent, quoted
from tokengraft._tokenizer.probes import probes
from tokengraft._tokenizer.vocabulary import joined
from tokengraft._views import display

_EXAMPLES, _RARE = 24, 10
_NUMBERS = "7 42 1999 2031 1234567 3.14159"
_CODE = "def f(x):\n    if x:\n        return 1\n\t\tpass"


def round_trips(analysis: Analysis) -> None:
    """Whether decoding gives back the very text that was encoded."""
    lines = {code: analysis.text.lines[code][:ROUND_TRIP_LINES] for code in analysis.focus}
    tried = sum(bool(line.strip()) for code in lines for line in lines[code])
    rows, own, public = [], [], []
    for name, tokenizer in analysis.usable.items():
        awkward = [text for _, text in probes(tokenizer) if not tokenizer.holds_added(text)]
        inexact = [lines[code][row] for code in lines for row in analysis.measurements[name].inexact_rows[code]]
        changed, failed = changed_by_round_trip(tokenizer, inexact[:1]), changed_by_round_trip(tokenizer, awkward)
        rows.append(
            {
                "Tokenizer": name,
                "Evaluation lines": f"{tried - len(inexact):,} of {tried:,}",
                "Awkward texts": f"{len(awkward) - len(failed):,} of {len(awkward):,}",
            }
        )
        own.append(
            _first_change(name, changed or failed) or f"With {quoted(name)}, every text comes back exactly."
        )
        unquoted = f"With {quoted(name)}, only evaluation lines change." if changed else own[-1]
        public.append(_first_change(name, failed) or unquoted)
    display.note(
        "Texts that come back exactly. The awkward ones are model-written: spaces, marks, emoji and so on."
    )
    display.table(rows)
    with display.quoting():
        display.bullets(own)
    with display.quoting(False):
        display.bullets(public)


def _first_change(name: str, changes: list[tuple[str, str]]) -> str | None:
    if not changes:
        return None
    before, after = (quoted(repr(text)) for text in around_difference(*changes[0]))
    return f"With {quoted(name)}, {before} comes back as {after}."


def numbers_and_indentation(analysis: Analysis) -> None:
    """How many digits, spaces and tabs a token holds, and two examples as each tokenizer splits them."""
    rows = [{"Tokenizer": name} | numbers_and_indents(tokenizer) for name, tokenizer in analysis.usable.items()]
    display.table(rows)
    display.note(
        f"Every run of spaces or tabs up to that length is one token. Runs are tried up to {LONGEST_RUN}."
    )
    for text in (_NUMBERS, _CODE):
        display.tokens(display.splits(analysis.usable, text))


def rare_tokens(run: Run) -> None:
    """The learned tokens that the training text emits fewer than ten times."""
    tokenizer = finished(run).tokenizer()
    uses, spelling = training_uses(inputs_of(run), tokenizer), tokenizer.spelling
    vocabulary = joined(run.core(), run.additions())
    # Whatever was given has no count: the alphabet, special and required tokens, and a pretrained base.
    ids = np.fromiter(map(tokenizer.ids.get, compress(vocabulary.tokens, vocabulary.counts)), np.int64)
    if not len(ids):
        return display.not_applicable("This run learned no tokens.")
    edges = [1, _RARE, 100, 1000]
    bands = ["None", *(f"{low:,} to {high - 1:,}" for low, high in pairwise(edges)), f"{edges[-1]:,} or more"]
    counts = np.bincount(np.digitize(uses[ids], edges), minlength=len(bands))
    sizes = dict(zip(bands, counts.tolist(), strict=True))
    display.table([{"Uses": x, "Tokens": n, "Share": n / len(ids)} for x, n in sizes.items()], {"Share": ".1%"})
    rare = sorted(ids[uses[ids] < _RARE].tolist(), key=uses.tolist().__getitem__)
    display.note(
        f"The training text has {counted(int(uses.sum()), 'token')}. Of the {counted(len(ids), 'learned token')}, "
        f"it emits {len(rare):,} ({percent(len(rare) / len(ids))}) fewer than {_RARE} times. The alphabet and "
        "other tokens that were given are left out"
        + (", and so are the words that `max_words` dropped." if run.params.max_words else ".")
    )
    if rare:
        display.tokens([("Some of them", [spelling.readable(id) for id in rare[:: len(rare) // _EXAMPLES + 1]])])
