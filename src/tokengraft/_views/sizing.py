"""What the analysis shows about the size of the vocabulary."""

from functools import partial
from typing import Any

import altair as alt

from tokengraft._analysis.sizing import ASSUMPTIONS, RARE, TYPICAL
from tokengraft._notebook.run import Run, finished, inputs_of
from tokengraft._steps.size_curve import NO_CURVE, named_model, size_curve
from tokengraft._views import display

_MOST_EXTRA = 0.5  # a size that costs more than this above the cheapest is off the chart
_RARE = f"Tokens with under {RARE} uses"


def vocabulary_size(run: Run) -> None:
    """The cost of the text, the embeddings' share of the model and the rare tokens, against the size."""
    tokenizer, named = finished(run).tokenizer(), named_model(run.params)
    curve = size_curve(inputs_of(run), run.core(), run.additions(), tokenizer)
    if not curve:
        return (display.note if named else display.not_applicable)(NO_CURVE)
    models = [named] if named else TYPICAL
    series = [("", _RARE, curve.rare)]
    series += [(str(model), "Extra cost", curve.costs(model) - 1) for model in models]
    series += [(str(model), "Embeddings' share of the model", curve.embedding_shares(model)) for model in models]
    rows = [
        {"model": model or "Any model", "figure": figure, "size": size, "share": share}
        for model, figure, shares in series
        for size, share in zip(curve.sizes.tolist(), shares.tolist(), strict=True)
        if share <= _MOST_EXTRA or figure != "Extra cost"
    ]
    x = alt.X("size:Q", title="Vocabulary size (tokens)", scale=alt.Scale(type="log", nice=False))
    figures = list(dict.fromkeys(figure for _, figure, _ in [*series[1:], series[0]]))
    legend = partial(alt.Legend, columns=1, symbolType="stroke")
    by_figure: dict[str, Any] = {"title": None, "scale": alt.Scale(domain=figures), "legend": legend()}
    by_model = alt.Color("model:N", title=None, sort=list(map(str, models)), legend=legend(orient="bottom"))
    chart = alt.Chart(alt.InlineData(values=rows), title="Which size makes this text cheapest to compute?").encode(
        x=x.axis(format="~s", tickCount=4),
        y=alt.Y("share:Q", title="Share (extra cost is over the cheapest size)").axis(format=".0%"),
        color=alt.Color("figure:N", **by_figure) if named else by_model,
        strokeDash=alt.StrokeDash("figure:N", **by_figure),
        tooltip=["model:N", "figure:N", alt.Tooltip("size:Q", format=","), alt.Tooltip("share:Q", format=".1%")],
    )
    display.chart(chart.mark_line())
    display.bullets([curve.advice(model, len(tokenizer.tokens)) for model in models])
    own = "" if named else " Set `model_width` and `model_parameters` for your own model, and for larger sizes."
    display.note(f"Tokens were counted on {curve.origin}. {ASSUMPTIONS}{own}")
