"""The merge chapter: where the ids went, what was written, and whether it holds."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from tokengraft._analysis.encoded import encode
from tokengraft._analysis.spelling import Spelling
from tokengraft._analysis.wording import counted, percent
from tokengraft._errors import RunError
from tokengraft._graft.folder import FILES, check_folder
from tokengraft._pipeline.measure import evaluation_text, in_focus, languages_of
from tokengraft._views import display
from tokengraft._views.core import sample_lines

if TYPE_CHECKING:
    from tokengraft._pipeline.run import Run

__all__ = ["before_and_after", "checks", "token_use", "tokenizer_files"]

_CHART_POINTS = 120
_LINES_PER_LANGUAGE = 300


def tokenizer_files(run: Run) -> None:
    manifest, folder = run.manifest(), run._tokenizer().path.parent
    core, size = manifest["english_core_size"], manifest["vocab_size_actual"]
    added = f", and the additions take {core:,} to {size - 1:,}" if size > core else ""
    display.note(f"The tokenizer has {counted(size, 'token')}. The core keeps ids 0 to {core - 1:,}{added}.")
    if manifest["edited"]:
        display.warning("It was edited in a notebook, so its parameters alone will not make it again.")
    display.table(
        [
            {"File": name, "Kilobytes": (folder / name).stat().st_size / 1000, "What it holds": purpose}
            for name, purpose in FILES.items()
            if (folder / name).is_file()
        ],
        {"Kilobytes": ",.1f"},
    )


def checks(run: Run) -> None:
    """The checks of `tokengraft verify`, on the files as they were written."""
    results = check_folder(run._tokenizer().path.parent)
    if failed := [claim for claim, holds in results.items() if not holds]:
        raise RunError(f"The tokenizer folder fails a check: {failed[0]}.")
    display.note(f"All {len(results)} checks hold. Each file has its recorded hash, and:")
    display.bullets([f"{claim}." for claim in results if not claim.endswith("recorded hash")])
    display.note(f"The SHA-256 of `tokenizer.json` is `{run.manifest()['tokenizer_sha256']}`.")


def before_and_after(run: Run) -> None:
    """A model-written sentence under the core alone and under the merged tokenizer."""
    spellings = {"core": Spelling(run._core_tokenizer()), "merged": Spelling(run._tokenizer())}
    rows = []
    for language, line in sample_lines(run, most=2).items():
        for name, spelling in spellings.items():
            pieces = spelling.split(line)
            rows.append((f"{language}, {name}: {counted(len(pieces), 'token')}", pieces))
    display.tokens(rows)


def token_use(run: Run) -> None:
    """How often the evaluation text uses each token, the core's against the added ones."""
    import altair as alt

    tokenizer, core, text = run._tokenizer(), len(run.core()), evaluation_text(run)
    languages = in_focus(text, languages_of(run.corpus()))
    lines = [line for language in languages for line in text.lines[language][:_LINES_PER_LANGUAGE]]
    uses, spelling = Counter(encode(tokenizer, lines).ids.tolist()).most_common(), Spelling(tokenizer)
    rows = []
    for part, ranked in (("core", [u for u in uses if u[0] < core]), ("added", [u for u in uses if u[0] >= core])):
        ranks = (
            np.unique(np.geomspace(1, len(ranked), _CHART_POINTS).round().astype(int)).tolist() if ranked else []
        )
        rows += [
            {
                "part": part,
                "rank": rank,
                "token": spelling.readable(ranked[rank - 1][0]),
                "uses": ranked[rank - 1][1],
            }
            for rank in ranks
        ]
    if not rows:
        return display.note("The evaluation text gives no tokens to count.")
    log, axis = alt.Scale(type="log"), alt.Axis(format="~s", tickCount=5)
    colors = alt.Scale(domain=["core", "added"], range=[display.COLORS["core"], display.COLORS["merged"]])
    display.chart(
        alt.Chart(alt.Data(values=rows), title="How often are the core's tokens and the added ones used?")
        .mark_circle(size=36)
        .encode(
            x=alt.X("rank:Q", title="Token, the most used first (log scale)", scale=log, axis=axis),
            y=alt.Y("uses:Q", title="Uses (log scale)", scale=log, axis=axis),
            color=alt.Color("part:N", title=None, scale=colors),
            tooltip=["token:N", "part:N", alt.Tooltip("uses:Q", format=",")],
        )
    )
    added = sum(count for index, count in uses if index >= core) / sum(count for _, count in uses)
    display.note(
        f"Added tokens make up {percent(added)} of the tokens in {counted(len(lines), 'line')} of evaluation text "
        f"in {counted(len(languages), 'language')}."
    )
