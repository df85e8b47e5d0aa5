"""What the chapter on adapting a model shows."""

import os
from contextlib import nullcontext
from pathlib import Path

import altair as alt

from tokengraft._model.card import usage
from tokengraft._model.report import Adaptation
from tokengraft._support.wording import listed, quoted
from tokengraft._views import display

_CHARACTERS = 300  # of a case


def model_rows(adapted: Adaptation) -> None:
    """How many rows were kept and made, and some new tokens with the pieces that they start from."""
    record = adapted.record
    display.note(f"{adapted.summary()} The rows are in {listed(record['tensors'])}.")
    if record["examples"]:
        display.note("Some new tokens, and the base's pieces for each:")
        display.tokens(record["examples"])
    if record["files_left_out"]:
        display.note(f"These files had the old vocabulary, and were left out: {listed(record['files_left_out'])}.")


def model_tuning(adapted: Adaptation) -> None:
    """The loss during tuning."""
    if not (tuning := adapted.record["tuning"]):
        return display.not_applicable("Nothing was tuned.")
    generates = adapted.record["kind"] == "language model"
    rows = [{"tokens": tokens, "loss": loss} for tokens, loss in tuning["losses"]]
    chart = alt.Chart(alt.InlineData(values=rows), title="Was the loss still falling at the end?")
    title = "Next-token loss (nats per token)" if generates else "1 − cosine to the teacher's vector"
    display.chart(
        chart.mark_line(point=True).encode(
            x=alt.X("tokens:Q", title="Tokens tuned on", axis=display.count_axis()),
            y=alt.Y("loss:Q", title=title, scale=alt.Scale(zero=False)),
        )
    )
    display.note(
        f"The loss went from {rows[0]['loss']:.3f} to {rows[-1]['loss']:.3f}. Each snippet was scored before the "
        "model learned from it."
    )


def model_effect(adapted: Adaptation) -> None:
    """The base against the result, in each language."""
    display.table(adapted.table())
    display.note(adapted.method())


def model_cases(adapted: Adaptation) -> None:
    """The lines on which the result differs most from the base. A book takes them from the bundled sample."""
    record = adapted.record
    if record["not_measured"] or "cases" not in record:
        return display.not_applicable("The models were not run, so there are no cases to show.")
    stored_are_own = record["cases_quote_text"]
    own = adapted.cases or record["cases"] * stored_are_own
    if own:
        with display.quoting():
            _cases(own, "the held-out text")
    with display.quoting(False) if own else nullcontext():
        if own and stored_are_own:
            display.note("The cases quote the held-out text, so this book leaves them out.")
        else:
            _cases(record["cases"], "the bundled sample")


def _cases(cases: list[dict[str, str]], origin: str) -> None:
    if not cases:
        return display.note(f"On {origin}, no output differs from the base's.")
    display.table([{"Text": case["text"][:_CHARACTERS], "Change": case["change"][:_CHARACTERS]} for case in cases])
    display.note(f"Of {origin}, these changed most.")


def model_writings(adapted: Adaptation) -> None:
    """What a language model writes, before and after."""
    if not (writings := adapted.record.get("writings")):
        return display.not_applicable("This model does not write text, or was not run.")
    for row in writings:
        display.note(f"Given {quoted(row['prompt'])}:")
        display.code(f"Before: {row['before'].strip()}\n\nAfter: {row['after'].strip()}")
    display.note("Each is the start of the model's greedy output. The prompts are model-written.")


def model_verdict(adapted: Adaptation) -> None:
    """Whether the model got worse, and what to do about it."""
    (display.warning if adapted.worse() or adapted.record["not_measured"] else display.note)(adapted.verdict())
    display.bullets(adapted.advice())


def model_usage(adapted: Adaptation) -> None:
    """The code that loads the model."""
    display.code(usage(adapted.record, shown_path(adapted.folder)))


def shown_path(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
