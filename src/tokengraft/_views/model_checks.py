"""What to check before a language model is trained on a tokenizer."""

from itertools import pairwise

from tokengraft._analysis.analysis import Analysis
from tokengraft._analysis.exactness import (
    LONGEST_RUN,
    around_difference,
    changed_by_round_trip,
    numbers_and_indents,
)
from tokengraft._notebook.run import Run, finished, inputs_of
from tokengraft._steps.uses import training_uses
from tokengraft._support.wording import counted, percent, quoted
from tokengraft._tokenizer.probes import probes
from tokengraft._tokenizer.vocabulary import joined
from tokengraft._views import display

_LINES_PER_LANGUAGE, _EXAMPLES, _RARE = 500, 24, 10
_NUMBERS = "7 42 1999 2031 1234567 3.14159"
_CODE = "def f(x):\n    if x:\n        return 1\n\t\tpass"


def round_trips(analysis: Analysis) -> None:
    """Whether decoding gives back the very text that was encoded."""
    places = {
        code: [at for at, line in enumerate(analysis.text.lines[code][:_LINES_PER_LANGUAGE]) if line.strip()]
        for code in analysis.focus
    }
    lines = [analysis.text.lines[code][at] for code in places for at in places[code]]
    rows, own, public = [], [], []
    for name, tokenizer in analysis.usable.items():
        awkward = [text for _, text in probes(tokenizer) if not tokenizer.holds_added(text)]
        encoded = {code: analysis.measurements[name].encoded[code].lines() for code in places}
        ids = [encoded[code][at].tolist() for code in places for at in places[code]]
        changed, failed = changed_by_round_trip(tokenizer, lines, ids), changed_by_round_trip(tokenizer, awkward)
        exact = {"Evaluation lines": (changed, lines), "Awkward texts": (failed, awkward)}
        rows.append({"Tokenizer": name} | {x: f"{len(b) - len(a):,} of {len(b):,}" for x, (a, b) in exact.items()})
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
    uses, spelling = training_uses(inputs_of(run), tokenizer).tolist(), tokenizer.spelling
    vocabulary = joined(run.core(), run.additions())
    # Whatever was given has no count: the alphabet, special and required tokens, and a pretrained base.
    ids = [
        tokenizer.ids[token] for token, count in zip(vocabulary.tokens, vocabulary.counts, strict=True) if count
    ]
    if not ids:
        return display.not_applicable("This run learned no tokens.")
    bands = {f"{low:,} to {high - 1:,}": range(low, high) for low, high in pairwise([1, _RARE, 100, 1000])}
    bands = {"None": range(1)} | bands | {"1,000 or more": range(1000, 2**63)}
    sizes = {name: sum(uses[id] in band for id in ids) for name, band in bands.items()}
    display.table([{"Uses": x, "Tokens": n, "Share": n / len(ids)} for x, n in sizes.items()], {"Share": ".1%"})
    rare = sorted((id for id in ids if uses[id] < _RARE), key=uses.__getitem__)
    display.note(
        f"The training text has {counted(sum(uses), 'token')}. Of the {counted(len(ids), 'learned token')}, it "
        f"emits {len(rare):,} ({percent(len(rare) / len(ids))}) fewer than {_RARE} times. The alphabet and other "
        "tokens that were given are left out"
        + (", and so are the words that `max_words` dropped." if run.params.max_words else ".")
    )
    if rare:
        display.tokens([("Some of them", [spelling.readable(id) for id in rare[:: len(rare) // _EXAMPLES + 1]])])
