"""What the corpus chapter shows."""

from collections import Counter
from itertools import accumulate

import altair as alt
import numpy as np

from tokengraft._corpus import Corpus, StoredSource
from tokengraft._corpus.readers import rows
from tokengraft._corpus.statistics import MIN_SHARED_BYTES, SourceStatistics
from tokengraft._corpus.store import row_counts, size_of
from tokengraft._steps.counting import Counts
from tokengraft._steps.survey import HEAVY_REPEATS, Survey
from tokengraft._support.wording import counted, listed, percent, quoted
from tokengraft._text.names import language_label, spoken
from tokengraft._views import display

_CHARTED_SOURCES = 60
_LISTED_SOURCES = 250
_OTHER = "Other"
_NO_TEXT = "This run reads no text."
_CAUSES = {
    rows.BLANK: "Skipped: empty, or only white space",
    rows.MISSING: "Skipped: the text is null or absent",
    rows.ZERO_COUNT: "Skipped: the word's count is 0",
    rows.NO_TEXT: "Skipped: the file is empty or binary",
    rows.NUL: "Repaired: NUL bytes were dropped",
    rows.SURROGATE: "Repaired: a lone surrogate became U+FFFD",
}


def sources(corpus: Corpus) -> None:
    """How much was stored, and how evenly the languages share it."""
    if not (stored := corpus.sources):
        return display.note(f"{_NO_TEXT} It only adds `required_tokens` to its base.")
    sizes: Counter[str] = Counter()
    for source in stored:
        sizes[source.language] += source.bytes
    lists = [source for source in stored if source.frequencies]
    contents = " and ".join(row_counts(stored))
    display.note(
        f"The corpus has {counted(len(stored), 'source')} in {counted(len(sizes), 'language')}: "
        f"{contents}, {size_of(sizes.total())} in all."
    )
    if lists:
        display.note(
            f"{_subject(lists, stored)} a frequency list: each row is a word and how often it occurs, "
            "so its size in bytes says nothing of its weight in training."
        )
    elif len(sizes) > 1:
        (largest, most), *_, (smallest, least) = sizes.most_common()
        display.note(
            f"The largest language is {spoken(largest)} with {size_of(most)}, and the smallest is "
            f"{spoken(smallest)} with {size_of(least)}."
        )
    if any("wordfreq" in source.origin for source in stored):
        display.note("The `wordfreq` lists are by Robyn Speer, and their data is under CC BY-SA 4.0.")


def skipped_rows(corpus: Corpus) -> None:
    """Every row that was skipped or repaired, by cause, and every file that was passed over."""
    if not corpus.sources:
        return display.not_applicable(_NO_TEXT)
    changes = [
        {"Source": source.name, "What happened": _CAUSES[cause], "Rows": number}
        for source in corpus.sources
        for cause, number in (source.skipped | source.repaired).items()
    ]
    if changes:
        display.table(changes, max_rows=_LISTED_SOURCES)
    else:
        display.note("No row was skipped or repaired.")
    if corpus.ignored:
        display.note(f"These files were left out: {listed(corpus.ignored, most=40)}.")
    for note in corpus.notes:
        display.note(note)


def word_counts(corpus: Corpus, counts: Counts) -> None:
    """Rows, bytes, words and distinct words of each source."""
    if not corpus.sources:
        return display.not_applicable(_NO_TEXT)
    table: list[dict] = [
        {"Source": source.name, "Language": language_label(source.language)}
        | {_row_name(corpus): source.rows, "Bytes": source.bytes}
        | {"Words": words.total, "Distinct words": words.distinct}
        for source, words in zip(corpus.sources, counts.sources, strict=True)
    ]
    values = [{"source": row["Source"], "distinct": row["Distinct words"], "words": row["Words"]} for row in table]
    values.sort(key=lambda row: -row["distinct"])
    if len(values) > 1:
        title, formats = "Which sources bring the most distinct words?", {"distinct": ",", "words": ","}
        x = alt.X("distinct:Q", title="Distinct words", axis=display.count_axis())
        display.chart(display.row_chart(values[:_CHARTED_SOURCES], title, "source", x, formats).mark_bar())
        display.note(
            f"Distinct words range from {values[-1]['distinct']:,} in {quoted(values[-1]['source'])} to "
            f"{values[0]['distinct']:,} in {quoted(values[0]['source'])}.{_cut_short(len(values))}"
        )
    display.table(table, max_rows=_LISTED_SOURCES)


def document_lengths(survey: Survey) -> None:
    """A histogram of documents by size, or of words by size if there are only frequency lists."""
    if not survey.sources:
        return display.not_applicable(_NO_TEXT)
    running = [item for item in survey.sources if not item.source.frequencies]
    noun = "documents" if running else "listed words"
    lengths = np.sum([item.lengths for item in running or survey.sources], axis=0)
    used = np.flatnonzero(lengths)
    values = [
        {"bytes": _bin_name(power), "rows": int(lengths[power]), "share": float(lengths[power] / lengths.sum())}
        for power in range(used[0], used[-1] + 1)
    ]
    x = alt.X("rows:Q", title=noun.capitalize(), axis=display.count_axis())
    chart = display.row_chart(values, f"How long are the {noun}?", "bytes", x, {"rows": ",", "share": ".1%"})
    display.chart(chart.mark_bar().encode(y=alt.Y("bytes:N", sort=None, title="UTF-8 bytes")))
    commonest = int(lengths.argmax())
    display.note(
        f"The largest group, {percent(lengths[commonest] / lengths.sum())} of the {noun}, has "
        f"{_bin_name(commonest)} byte{'s' * bool(commonest)}. None reaches {2 ** (int(used[-1]) + 1):,} bytes."
    )


def script_mix(survey: Survey) -> None:
    """Each source's letters by script. The most mixed source comes first."""
    if not survey.sources:
        return display.not_applicable(_NO_TEXT)
    items = sorted((item for item in survey.sources if item.scripts), key=lambda item: max(item.scripts.values()))
    if not items:
        return display.note("The text has no letters of any script: only digits, punctuation and symbols.")
    display.chart(_script_chart(items[:_CHARTED_SOURCES]))
    leading = Counter(next(iter(item.scripts)) for item in items)
    script, number = leading.most_common(1)[0]
    parts = [f"{percent(share)} {script}" for script, share in list(items[0].scripts.items())[:3] if share >= 0.01]
    if len(items) == 1:
        return display.note(f"The letters of {quoted(items[0].source.name)} are {', '.join(parts)}.")
    summary = f"{script} is the main script in {number:,} of the {len(items):,} sources"
    mixed = f" The most mixed is {quoted(items[0].source.name)}: {', '.join(parts)}." if parts[1:] else ""
    display.note(f"{summary}.{mixed}{_cut_short(len(items))}")


def corpus_warnings(survey: Survey) -> None:
    """What may be wrong with the corpus, or else which checks it passed."""
    if not survey.sources:
        return display.not_applicable(_NO_TEXT)
    warnings = survey.warnings()
    for warning in warnings:
        display.warning(warning)
    if warnings:
        return
    passed = ["No source is mostly in a script that its language does not use."]
    if all(item.source.frequencies for item in survey.sources):
        passed.append("Frequency lists hold no sentences, so none can repeat or be among the evaluation lines.")
    else:
        passed += [
            f"In every source, fewer than {HEAVY_REPEATS:.0%} of the documents repeat an earlier one.",
            f"No evaluation line of {MIN_SHARED_BYTES} bytes or more is a line of the training text.",
        ]
    display.bullets(passed)


def _script_chart(items: list[SourceStatistics]) -> alt.LayerChart:
    """Stacked bars. There are more scripts than colours, so the rarer ones are grey and named in their bars."""
    weights = sum((Counter(item.scripts) for item in items), Counter[str]())
    colors = [color for color in display.PALETTE if color != display.COLORS["neutral"]]
    common = [script for script, weight in weights.most_common() if weight >= 0.005]
    legend = dict(zip(common, colors, strict=False))
    values = [
        {"source": item.source.name, "script": script, "share": share, "start": end - share, "end": end}
        | {
            "color": script if script in legend else _OTHER,
            "label": script * (script not in legend and share > 0.2),
        }
        for item in items
        for (script, share), end in zip(item.scripts.items(), accumulate(item.scripts.values()), strict=True)
        if share >= 0.001
    ]
    if any(value["color"] == _OTHER for value in values):
        legend[_OTHER] = display.COLORS["neutral"]
    base = alt.Chart(alt.Data(values=values)).encode(
        alt.X("start:Q", title="Share of letters").axis(format="%").scale(domain=[0, 1]),
        alt.Y("source:N", sort=[item.source.name for item in items], title=None),
        tooltip=["source:N", "script:N", alt.Tooltip("share:Q", format=".1%")],
    )
    color = alt.Color("color:N", title=None).scale(domain=list(legend), range=list(legend.values()))
    return alt.LayerChart(
        layer=[
            base.mark_bar().encode(color, x2="end:Q"),
            base.mark_text(align="left", dx=4, color="black").encode(text="label:N"),
        ],
        title="Which scripts is each source written in?",
        height=display.bar_height(len(items)),
    )


def _subject(some: list[StoredSource], every: list[StoredSource]) -> str:
    if len(some) == len(every):
        return "Each source is" if len(some) > 1 else "It is"
    return f"{'Each of ' * (len(some) > 1)}{listed(source.name for source in some)} is"


def _row_name(corpus: Corpus) -> str:
    kinds = {source.frequencies for source in corpus.sources}
    return "Rows" if len(kinds) > 1 else "Listed words" if kinds.pop() else "Documents"


def _cut_short(sources: int) -> str:
    return f" The chart shows the first {_CHARTED_SOURCES} sources." if sources > _CHARTED_SOURCES else ""


def _bin_name(power: int) -> str:
    """
    >>> _bin_name(0), _bin_name(10)
    ('1', '1,024–2,047')
    """
    return f"{2**power:,}–{2 ** (power + 1) - 1:,}" if power else "1"
