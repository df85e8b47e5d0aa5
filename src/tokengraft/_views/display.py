"""The few ways in which a notebook shows a result. Each works offline in JupyterLab and in the book.

All text is escaped here, so callers pass tokens, file names and sentences as they are.
"""

from __future__ import annotations

import math
import numbers
import os
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Any

import altair as alt
from IPython import get_ipython
from IPython.display import display

from tokengraft._runs.layout import STAGING_VARIABLE
from tokengraft._support.markup import (
    CHART_MIME,
    NOT_APPLICABLE,
    STYLE,
    TWIN,
    escape,
    framed,
    list_html,
    sentence_html,
    visible,
    visible_lines,
)
from tokengraft._support.markup import COLORS as COLORS
from tokengraft._support.pictures import picture_of
from tokengraft._support.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from tokengraft._tokenizer import LoadedTokenizer

# Okabe and Ito's colours, which colour-blind readers can tell apart, on a light page or a dark one.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C8C8C", "#C9BC1F"]

# No text or background colour is set, so that JupyterLab and the book can each apply their dark theme.
_THEME: dict[str, dict[str, Any]] = {
    "view": {"continuousWidth": 520, "continuousHeight": 260, "stroke": None},
    "title": {"anchor": "start", "frame": "bounds", "fontSize": 14, "subtitleFontSize": 12, "offset": 10},
    "axis": {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "labelLimit": 260},
    "axisQuantitative": {"labelSeparation": 8},
    "legend": {"orient": "top", "labelFontSize": 12, "titleFontWeight": "normal", "labelLimit": 320},
    "header": {"labelFontSize": 12},
    "mark": {"color": COLORS["merged"], "tooltip": True},
    "text": {"color": COLORS["neutral"]},
    "range": {"category": PALETTE},
}
_TITLE_COLUMNS = 76
_LONG_CELL = 40
_LONG_RUN = 4  # of one token, which is then shown once with its count

# The outputs of the view that is being drawn. Each has its `data`, and `quotes` if only some books show it.
_pending: list[list[dict[str, Any]]] = []


def chart(chart: alt.TopLevelMixin, alt_text: str = "") -> None:
    """Show an Altair chart with tooltips, and a picture of it for viewers that run no scripts."""
    with alt.data_transformers.enable("default", max_rows=None):
        spec = chart.to_dict(validate=False)
    spec["$schema"] = "https://vega.github.io/schema/vega-lite/v5.json"
    config = spec.setdefault("config", {})
    if config.get("view") == {"continuousWidth": 300, "continuousHeight": 300}:  # Altair's own default
        del config["view"]
    for part, defaults in _THEME.items():
        config[part] = defaults | config.get(part, {})
    title = _wrap_title(spec)
    spec["description"] = alt_text or title or "A chart"
    _display({CHART_MIME: spec, "text/plain": spec["description"]})


def row_chart(rows: list[dict], title: str, label: str, x: alt.X, formats: dict[str, str]) -> Any:
    """A row for each `label`, in the order given, with no mark yet. `formats` names the tooltip's numbers."""
    tooltip = [alt.Tooltip(f"{label}:N"), *(alt.Tooltip(f"{name}:Q", format=formats[name]) for name in formats)]
    height = bar_height(len({row[label] for row in rows}))
    chart = alt.Chart(alt.InlineData(values=rows), title=title, height=height)
    return chart.encode(x=x, y=alt.Y(f"{label}:N", sort=None, title=None), tooltip=tooltip)


def count_axis() -> Any:
    """Whole numbers, written as 0, 500 and 20k."""
    return {"labelExpr": "format(datum.value, '~s')", "tickCount": 6, "tickMinStep": 1}


def bar_height(rows: int) -> int:
    """The height in pixels at which a chart of horizontal bars has room for every label."""
    return max(rows, 1) * (24 if rows <= 12 else 17)


def table(rows: pd.DataFrame | list[dict], formats: dict[str, str] | None = None, max_rows: int = 50) -> None:
    """Show rows under their column names. `formats` maps a column to a format, such as `.1%` or `{:,} MB`."""
    records: list[dict] = rows if isinstance(rows, list) else _records(rows.head(max_rows))
    if not records:
        return note("There are no rows to show.")
    records = records[:max_rows]
    columns = list(dict.fromkeys(column for record in records for column in record))
    texts = [[_format(record.get(name), (formats or {}).get(name)) for name in columns] for record in records]
    classes = [_column_class([record.get(name) for record in records]) for name in columns]
    headings = [str(name) for name in columns]
    head = _row("th", headings, classes)
    body = "".join(_row("td", line, classes) for line in texts)
    markup = f'<div class="tg-scroll" tabindex="0"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
    if len(rows) > max_rows:
        markup += f'<p class="tg-aside">The first {max_rows:,} of {len(rows):,} rows.</p>'
    _show(markup, "\n".join("\t".join(line) for line in [headings, *texts]))


def note(text: str) -> None:
    """Show a sentence. What stands between backticks is set as code."""
    _show(f"<p>{sentence_html(text)}</p>", text)


def not_applicable(text: str) -> None:
    """Say why a cell does not apply to this run. The book leaves out the cell, and the prose that leads to it."""
    _show(f'<p class="{NOT_APPLICABLE}">{sentence_html(text)}</p>', text)


def warning(text: str) -> None:
    _show(f'<p class="tg-warning"><strong>Warning.</strong> {sentence_html(text)}</p>', f"Warning. {text}")


def bullets(items: list[str], kind: str = "") -> None:
    if items:
        _show(list_html(items, kind), "\n".join(f"- {item}" for item in items))


def code(text: str) -> None:
    lines = "\n".join(escape(line) for line in text.expandtabs(4).split("\n"))
    _show(f'<div class="highlight"><pre tabindex="0">{lines}</pre></div>', text)  # the book adds a copy button


def tokens(rows: Sequence[tuple[str, list[str] | str]]) -> None:
    """Show how texts are split: a label, then a coloured chip for each token. A string is the text unsplit."""
    plain = (f"{label}: {pieces if isinstance(pieces, str) else ' | '.join(pieces)}" for label, pieces in rows)
    _display({"text/html": tokens_html(rows), "text/plain": "\n".join(map(visible, plain))})


def splits(tokenizers: Mapping[str, LoadedTokenizer], text: str) -> list[tuple[str, list[str]]]:
    """Rows for `tokens`: the text as each of the named tokenizers splits it."""
    found = {name: tokenizer.spelling.split(text) for name, tokenizer in tokenizers.items()}
    return [(f"{name}: {counted(len(pieces), 'token')}", pieces) for name, pieces in found.items()]


def tokens_html(rows: Sequence[tuple[str, list[str] | str]]) -> str:
    """What `tokens` shows, for use inside a widget."""
    lines = []
    for label, pieces in rows:
        if isinstance(pieces, str):
            body = f'<div class="tg-unsplit" dir="auto">{escape(pieces)}</div>'
        else:
            body = f'<div class="tg-chips" dir="{_direction(pieces)}">{_chips(pieces)}</div>'
        lines.append(f'<div class="tg-tokens"><div class="tg-label"><bdi>{escape(label)}</bdi></div>{body}</div>')
    return STYLE + framed("".join(lines))


@contextmanager
def quoting(quotes: bool = True) -> Iterator[None]:
    """What is shown in this block quotes the user's text, so a book has it only with `publish_text`.

    With `quotes=False`, it is what the other books show instead, and a notebook does not show it.
    """
    outputs = _pending[-1] if _pending else []
    start = len(outputs)
    yield
    for output in outputs[start:]:
        output["quotes"] = quotes


def collected(view: Callable[..., None], /, *args: Any, **kwargs: Any) -> list[dict[str, Any]]:
    """A view's outputs, which are not shown yet."""
    _pending.append([])
    try:
        view(*args, **kwargs)
        return _pending[-1]
    finally:
        _pending.pop()


def emit(own: list[dict[str, Any]], twin: list[dict[str, Any]]) -> None:
    """Show the outputs `own`, for which a book will show `twin`."""
    shown = [output["data"] for output in own if output.get("quotes", True)]
    differs = twin != [{"data": bundle} for bundle in shown]
    for place, bundle in enumerate(shown):
        _send(bundle, {TWIN: [] if place else twin} if differs else {})


def _chips(pieces: list[str]) -> str:
    """
    >>> _chips(["a", "a", *["[UNK]"] * 9])
    '<bdi>a</bdi><bdi>a</bdi><bdi>[UNK]<small> ×9</small></bdi>'
    """
    runs = ((escape(piece), len(list(run))) for piece, run in groupby(pieces))
    return "".join(
        f"<bdi>{piece}<small> ×{times}</small></bdi>" if times >= _LONG_RUN else f"<bdi>{piece}</bdi>" * times
        for piece, times in runs
    )


def _direction(pieces: list[str]) -> str:
    """Right to left if most letters are, leaving aside tokens such as `[CLS]` and `<0xD8>`."""
    words = "".join(piece for piece in pieces if not re.fullmatch(r"\[.+\]|<.+>", piece))
    kinds = [unicodedata.bidirectional(character) for character in words]
    return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"


def _records(rows: pd.DataFrame | pd.Series) -> list[dict]:
    """The index is shown, unless it only numbers the rows."""
    import pandas as pd

    frame = pd.DataFrame(rows)
    if frame.index.dtype.kind == "i" and frame.index.name is None:
        return frame.to_dict("records")
    unusable = [None, *frame.columns]
    names = [" " * level if name in unusable else name for level, name in enumerate(frame.index.names)]
    return frame.rename_axis(names).reset_index().to_dict("records")


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or (_is_number(value) and math.isnan(value))


def _format(value: Any, pattern: str | None) -> str:
    """
    >>> [_format(12345, None), _format(0.256, ".1%"), _format(2.5, "{:.0f} MB"), _format(None, ".1%")]
    ['12,345', '25.6%', '2 MB', '–']
    """
    if _is_missing(value):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not _is_number(value):
        return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    pattern = pattern or ("," if isinstance(value, numbers.Integral) else ",.2f")
    return pattern.format(value) if "{" in pattern else format(value, pattern)


def _column_class(values: list[Any]) -> str:
    given = [value for value in values if not _is_missing(value)]
    if given and all(_is_number(value) for value in given):
        return "tg-number"
    return "tg-long" if any(len(str(value)) > _LONG_CELL for value in given) else "tg-text"


def _row(tag: str, texts: list[str], classes: list[str]) -> str:
    pairs = zip(texts, classes, strict=True)
    cells = "".join(f'<{tag} class="{kind}"><bdi>{escape(text)}</bdi></{tag}>' for text, kind in pairs)
    return f"<tr>{cells}</tr>"


def _wrap_title(spec: dict[str, Any]) -> str:
    """Break a long title into lines, which Vega does not do, and return its text."""
    title = spec.get("title") or {}
    title = title if isinstance(title, dict) else {"text": title}
    for part in ("text", "subtitle"):
        if isinstance(title.get(part), str):
            title[part] = textwrap.wrap(title[part], _TITLE_COLUMNS) or ""
    if title:
        spec["title"] = title
    return " ".join(title.get("text", ""))


def _show(markup: str, text: str) -> None:
    _display({"text/html": STYLE + framed(markup), "text/plain": visible_lines(text)})


def _display(bundle: dict[str, Any]) -> None:
    if _pending:
        _pending[-1].append({"data": bundle})
    else:
        _send(bundle, {})


def _send(bundle: dict[str, Any], metadata: dict[str, Any]) -> None:
    if get_ipython() is None:
        return print(bundle["text/plain"])
    if STAGING_VARIABLE not in os.environ:  # a command draws the pictures itself, while its kernel goes on
        bundle = bundle | picture_of(bundle)
    display(bundle, raw=True, metadata=metadata)
