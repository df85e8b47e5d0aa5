"""The charts of an analysis. A tokenizer has one colour and one shape in all of them."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any

import altair as alt

from tokengraft._analysis.analysis import BASE, CORE, HEAVY_LOSS, MERGED, Analysis
from tokengraft._analysis.retrieval import AS_TYPED, MEAN, UNACCENTED
from tokengraft._support.wording import percent
from tokengraft._text.names import language_label
from tokengraft._views.display import COLORS, PALETTE, bar_height

_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-left")
_MOST_BARS = 18  # past this, dots take less room
_WIDTH = 480
_LOST = alt.Tooltip("lost:Q", title="characters lost", format=".2%")
FAINT = 0.45  # the opacity of a figure that lost text flatters


@dataclass(frozen=True)
class Metric:
    question: str
    unit: str
    format: str
    absent: str = "No language has this figure."  # why there may be nothing to draw
    rewards_loss: bool = True  # whether a tokenizer that drops text looks better for it
    ticks: tuple[float, ...] = ()  # for a logarithmic axis
    better: str = "Lower"


def color(names: list[str], analysis: Analysis, legend: bool = True) -> Any:
    fixed = {name: COLORS[name] for name in (BASE, CORE, MERGED) if name in analysis.measurements}
    spare = cycle(shade for shade in PALETTE if shade not in fixed.values())
    shades = {name: fixed.get(name) or next(spare) for name in analysis.measurements}
    scale = alt.Scale(domain=names, range=[shades[name] for name in names])
    return alt.Color("tokenizer:N", scale=scale, legend=_legend(names) if legend else None)


def shape(names: list[str], analysis: Analysis) -> Any:
    shapes = dict(zip(analysis.measurements, cycle(_SHAPES)))
    scale = alt.Scale(domain=names, range=[shapes[name] for name in names])
    return alt.Shape("tokenizer:N", scale=scale, legend=_legend(names))


def row_label(analysis: Analysis, language: str) -> str:
    in_base = language == analysis.text.english and not analysis.bare_core
    return language_label(language) + ("" if language in analysis.focus or in_base else ", not trained")


def language_chart(analysis: Analysis, names: list[str], column: str, metric: Metric, order: list[str]) -> Any:
    """A row for each language of `order`, and in it a bar or a dot for each tokenizer."""
    rows = [
        {
            "language": row_label(analysis, language),
            "tokenizer": name,
            "value": value,
            "lost": analysis.measurements[name].languages[language]["unk_char_share"],
        }
        for name in names
        for language, value in analysis.column(name, column, order).items()
    ]
    fades = metric.rewards_loss and any(row["lost"] > HEAVY_LOSS for row in rows)
    subtitle = f"{metric.better} is better."
    if fades:
        subtitle += f" Faint: over {percent(HEAVY_LOSS)} of the characters are lost, which flatters the figure."
    x = alt.X("value:Q", title=metric.unit).axis(format="~%" if "%" in metric.format else "~r", tickCount=6)
    if metric.ticks:
        x = x.scale(type="symlog", constant=metric.ticks[1], domain=[0, metric.ticks[-1]])
        x = x.axis(format=".2~%", values=metric.ticks)
    is_faint = f"{str(fades).lower()} && datum.lost > {HEAVY_LOSS}"
    figure = alt.Tooltip("value:Q", title=metric.unit, format=metric.format)
    chart = alt.Chart(alt.InlineData(values=rows), title=alt.Title(metric.question, subtitle=subtitle)).encode(
        x=x,
        y=alt.Y("language:N", title=None, sort=[row_label(analysis, language) for language in order]),
        color=color(names, analysis),
        opacity=alt.condition(is_faint, alt.value(FAINT), alt.value(1)),
        tooltip=["language:N", "tokenizer:N", figure, _LOST],
    )
    if len(names) == 1 or len(rows) <= _MOST_BARS:
        chart = chart.mark_bar().encode(yOffset=alt.YOffset("tokenizer:N", sort=names))
        return chart.properties(width=_WIDTH, height=bar_height(len(rows)))
    return _dots(chart, names, analysis).properties(width=_WIDTH, height=bar_height(len(order)))


def overall_chart(analysis: Analysis, panels: dict[str, tuple[str, dict[str, float]]]) -> Any:
    """`panels` maps a title to a number format and each tokenizer's value."""
    charts = []
    for title, (number_format, values) in panels.items():
        rows = [{"figure": title, "tokenizer": name, "value": value} for name, value in values.items()]
        scale = alt.Scale(domain=[0, max(values.values()) * 1.15 or 1], nice=False)
        base = alt.Chart(alt.InlineData(values=rows)).encode(
            x=alt.X("value:Q", axis=None, scale=scale),
            y=alt.Y("tokenizer:N", title=None, sort=list(values)).axis(labelExpr=_label(list(values))),
            tooltip=["tokenizer:N", alt.Tooltip("value:Q", title=title, format=number_format)],
        )
        bars = base.mark_bar().encode(color=color(list(analysis.measurements), analysis, legend=False))
        labels = base.mark_text(align="left", dx=4).encode(text=alt.Text("value:Q", format=number_format))
        heading = alt.Title(title, fontSize=12, fontWeight="normal", offset=4)
        charts.append((bars + labels).properties(title=heading, width=_WIDTH - 80, height=18 * len(rows)))
    return alt.vconcat(*charts, title="How does each vocabulary do as a whole?", spacing=14)


def script_chart(analysis: Analysis, names: list[str], rows: list[dict], order: list[str]) -> Any:
    chart = alt.Chart(alt.InlineData(values=rows), title="Which scripts hold the vocabulary?").encode(
        x=alt.X("share:Q", title="Share of the vocabulary", axis=alt.Axis(format="~%", tickCount=6)),
        y=alt.Y("script:N", title=None, sort=order),
        color=color(names, analysis),
        tooltip=[
            "tokenizer:N",
            "script:N",
            alt.Tooltip("share:Q", format=".1%"),
            alt.Tooltip("tokens:Q", format=","),
            alt.Tooltip("used:Q", title="used by this text", format=","),
        ],
    )
    if len(names) <= 2:
        chart = chart.mark_bar().encode(yOffset=alt.YOffset("tokenizer:N", sort=names))
        return chart.properties(width=_WIDTH - 60, height=bar_height(len(order)) * (len(names) + 1) // 2)
    return _dots(chart, names, analysis).properties(width=_WIDTH - 60, height=bar_height(len(order)))


def heatmap_chart(rows: list[dict], names: list[str], order: list[str], reference: str) -> Any:
    subtitle = f"Each cell is tokens per line, coloured against {reference}. Lower is better."
    if any(row["lost"] > HEAVY_LOSS for row in rows):
        subtitle += f" Grey, with a *: over {percent(HEAVY_LOSS)} of the characters are lost."
    angle = 0 if max(map(len, names)) <= 12 and len(names) <= 6 else -30
    align = {"labelAngle": angle, "labelAlign": "left" if angle else "center", "labelOverlap": False}
    axis = alt.Axis(orient="top", labelExpr=_label(names), **align)  # type: ignore[arg-type]
    base = alt.Chart(alt.InlineData(values=rows)).encode(
        x=alt.X("tokenizer:N", title=None, sort=names, axis=axis),
        y=alt.Y("language:N", title=None, sort=order),
        tooltip=[
            "language:N",
            "tokenizer:N",
            alt.Tooltip("value:Q", title="tokens per line", format=".1f"),
            alt.Tooltip("ratio:Q", title="times the reference", format=".2f"),
            _LOST,
        ],
    )
    scale = alt.Scale(
        type="log", domain=[0.5, 1, 2], range=["#56B4E9", "#F7F7F7", "#EE8F45"], clamp=True, interpolate="rgb"
    )
    legend = alt.Legend(title="Times the tokens", values=[0.5, 1, 2], format=".1f", orient="bottom")
    shade = alt.Color("ratio:Q", scale=scale, legend=legend)
    cells = base.mark_rect(stroke="white").encode(
        color=alt.condition(f"datum.lost <= {HEAVY_LOSS}", shade, alt.value("#C8C8C8"))
    )
    labels = base.mark_text(fontSize=11).encode(text="label:N", color=alt.value("#111111"))
    title = alt.Title("Which tokenizer is cheapest in each language?", subtitle=subtitle)
    width = min(90 * len(names), max(_WIDTH, 42 * len(names)))
    return (cells + labels).properties(title=title, width=width, height=bar_height(len(order)))


def retrieval_chart(analysis: Analysis, rows: list[dict]) -> Any:
    rows = [row | {"language": language_label(row["language"])} for row in rows]
    names = list(dict.fromkeys(row["tokenizer"] for row in rows))
    first = analysis.subject if analysis.subject in names else names[0]
    ranked = sorted((row for row in rows if row["tokenizer"] == first), key=lambda row: row["difference"])
    order = [*dict.fromkeys(row["language"] for row in ranked if row["language"] != MEAN), MEAN]
    base = alt.Chart().encode(
        y=alt.Y("language:N", title=None, sort=order, axis=alt.Axis(grid=True, tickBand="extent")),
        yOffset=alt.YOffset("tokenizer:N", sort=names),
        color=color(names, analysis),
        tooltip=[
            "language:N",
            "tokenizer:N",
            alt.Tooltip("ndcg_at_10:Q", title="nDCG@10", format=".1f"),
            alt.Tooltip("difference:Q", format="+.1f"),
            alt.Tooltip("difference_low:Q", title="from", format="+.1f"),
            alt.Tooltip("difference_high:Q", title="to", format="+.1f"),
        ],
    )
    unit = "Difference in nDCG@10 (points)"
    intervals = base.mark_rule(strokeWidth=2).encode(
        x=alt.X("difference_low:Q", title=unit), x2="difference_high:Q"
    )
    dots = base.mark_point(filled=True, size=45, opacity=1).encode(
        x=alt.X("difference:Q", title=unit), shape=shape(names, analysis)
    )
    zero = alt.Chart().mark_rule(color=COLORS["neutral"], tooltip=False).encode(x=alt.datum(0))
    height = max(bar_height(len(order)), (8 + 9 * len(names)) * len(order))
    layers = alt.layer(zero, intervals, dots, data=alt.InlineData(values=rows), width=_WIDTH // 2, height=height)
    header = alt.Header(labelExpr="'Queries ' + datum.value")
    title = alt.Title(
        f"Does search over tokens find more or less than with {rows[0]['reference']}?",
        subtitle="Right of zero is better. The lines are 95% bootstrap intervals.",
    )
    column = alt.Column("queries:N", title=None, sort=[AS_TYPED, UNACCENTED], header=header)
    return layers.facet(column=column, title=title)


def _dots(chart: Any, names: list[str], analysis: Analysis) -> Any:
    """Only the subject's marks are filled, so that no other mark can hide one."""
    fills = [COLORS[MERGED] if name == analysis.subject else "transparent" for name in names]
    fill = alt.Fill("tokenizer:N", scale=alt.Scale(domain=names, range=fills), legend=_legend(names))
    chart = chart.mark_point(size=64, strokeWidth=1.5, opacity=1)
    return chart.encode(shape=shape(names, analysis), fill=fill).configure_axisY(grid=True)


def _legend(names: list[str]) -> alt.Legend | None:
    columns = max(1, _WIDTH // (30 + 7 * max(len(name.rpartition("/")[2]) for name in names)))
    return alt.Legend(title=None, columns=columns, labelExpr=_label(names)) if len(names) > 1 else None


def _label(names: list[str]) -> str:
    """A Vega expression that leaves out a Hub model's owner, unless that is all that tells two apart."""
    short = {name.rpartition("/")[2] for name in names if "=" not in name}
    return "peek(split(datum.label, '/'))" if len(short) == len(names) else "datum.label"
