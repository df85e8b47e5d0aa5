"""What only a comparison shows: each tokenizer's cost in text against its cost in memory."""

import altair as alt

from tokengraft._analysis.analysis import HEAVY_LOSS, Analysis
from tokengraft._analysis.ranking import EMBEDDING_WIDTH, embedding_megabytes
from tokengraft._support.wording import listed, percent
from tokengraft._text.names import over
from tokengraft._views import display
from tokengraft._views import metric_charts as charts


def trade_off(analysis: Analysis, embedding_width: int = EMBEDDING_WIDTH) -> None:
    """Tokens per line against the megabytes of a float32 embedding matrix of this width."""
    rows = [_row(analysis, name, int(embedding_width)) for name in analysis.measurements]
    names = list(analysis.measurements)
    subtitle = f"Lower left is better. Embeddings are {embedding_width} float32 numbers a token."
    if any(row["lost"] > HEAVY_LOSS for row in rows):
        subtitle += f" Faint: over {percent(HEAVY_LOSS)} of the characters are lost."
    base = alt.Chart(alt.InlineData(values=rows)).encode(
        x=alt.X("megabytes:Q", title="Embedding matrix (MB)", scale=alt.Scale(padding=16, zero=False)),
        y=alt.Y("tokens_per_line:Q", title="Tokens per line", scale=alt.Scale(padding=16, zero=False)),
    )
    curves = base.transform_filter("datum.curve != null").mark_line(color=display.COLORS["neutral"], tooltip=False)
    points = base.mark_point(filled=True, size=130).encode(
        color=charts.color(names, analysis),
        shape=charts.shape(names, analysis),
        opacity=alt.condition(f"datum.lost > {HEAVY_LOSS}", alt.value(charts.FAINT), alt.value(1)),
        tooltip=[
            "tokenizer:N",
            alt.Tooltip("megabytes:Q", format=",.1f"),
            alt.Tooltip("tokens_per_line:Q", title="tokens per line", format=".2f"),
        ],
    )
    title = alt.Title("What do fewer tokens cost in memory?", subtitle=subtitle)
    display.chart((curves.encode(detail="curve:N") + points).properties(title=title, width=480))
    columns = {
        "tokenizer": ("Tokenizer", ""),
        "vocab_size": ("Vocabulary", ","),
        "megabytes": ("MB", ",.1f"),
        "tokens_per_line": ("Tokens per line", ".2f"),
        "english": ("In English", ".2f"),
        "lost": ("Characters lost", ".2%"),
    }
    display.table(
        [{label: row[key] for key, (label, _) in columns.items() if row[key] is not None} for row in rows],
        dict(columns.values()),
        max_rows=len(rows),
    )
    whole = [row for row in rows if row["lost"] <= HEAVY_LOSS]
    beaten = [row["tokenizer"] for row in rows if any(_beats(other, row) for other in whole)]
    sentence = f"The table gives tokens per line and characters lost {over(analysis.focus)}."
    if beaten:
        sentence += f" Beaten by one that takes fewer tokens and is no larger: {listed(beaten)}."
    display.note(sentence)


def _row(analysis: Analysis, name: str, width: int) -> dict:
    measurement = analysis.measurements[name]
    size, english = measurement.overall["vocab_size"], analysis.text.english
    # A sweep's labels read `vocab_size=500, damp_counts=true`. Those that differ only in size share a curve.
    others = [part for part in name.split(", ") if not part.startswith(("vocab_size=", "new_tokens="))]
    return {
        "tokenizer": name,
        "vocab_size": size,
        "megabytes": embedding_megabytes(size, width),
        "tokens_per_line": analysis.mean(name, "tokens_per_line"),
        "english": measurement.languages[english]["tokens_per_line"] if english else None,
        "lost": analysis.mean(name, "unk_char_share"),
        "curve": ", ".join(others) if name in analysis.swept else None,
    }


def _beats(one: dict, other: dict) -> bool:
    return one["vocab_size"] <= other["vocab_size"] and one["tokens_per_line"] < other["tokens_per_line"]
