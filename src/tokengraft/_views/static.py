"""What the chapter on the static model shows."""

import altair as alt

from tokengraft._static.report import OURS, OVERLAP, TEACHER, TITLES, Distillation
from tokengraft._text.names import all_spoken, language_label
from tokengraft._views import display
from tokengraft._views.model import shown_path


def static_model(distilled: Distillation) -> None:
    """Its size, and what it learned from."""
    display.note(distilled.summary())


def static_neighbours(distilled: Distillation) -> None:
    """For some words, the nearest tokens in each language."""
    rows = distilled.record["neighbours"]
    display.tokens([(x["word"], [token for own in x["nearest"].values() for token in own]) for x in rows])
    display.note(
        f"These are the two nearest of the tokens that are most used in {all_spoken(rows[0]['nearest'])}."
    )


def static_figures(distilled: Distillation) -> None:
    """The model beside its prefixes, random rows, BM25 and the teacher."""
    display.table(distilled.table())
    display.note(distilled.method())


def static_by_language(distilled: Distillation) -> None:
    """The model, BM25 and the teacher in each language, by the first figure that was measured."""
    if not distilled.measured:
        return display.not_applicable("No text was given to measure on.")
    figure, names = distilled.measured[0], [OURS, TEACHER, OVERLAP]
    scores = {method["name"]: method["scores"][figure] for method in distilled.record["methods"]}
    rows = [
        {"Language": language_label(code), "Method": name, "Score": scores[name][code]}
        for code in sorted(scores[OURS], key=lambda code: -scores[OURS][code])
        for name in names
    ]
    x = alt.X("Score:Q", title=f"{TITLES[figure]} (out of 100)", scale=alt.Scale(domain=[0, 100]))
    chart = display.row_chart(rows, "How well does it do in each language?", "Language", x, {"Score": ".1f"})
    scale = alt.Scale(domain=names)
    marks = {"color": alt.Color("Method:N", scale=scale, title=None), "shape": alt.Shape("Method:N", scale=scale)}
    display.chart(chart.mark_point(filled=True, size=80, opacity=0.8).encode(**marks))


def static_verdict(distilled: Distillation) -> None:
    """Whether the model does better than word overlap."""
    display.note(distilled.verdict())
    display.bullets(distilled.advice())


def static_usage(distilled: Distillation) -> None:
    """The code that loads the model."""
    loading = f"model = StaticModel.from_pretrained({shown_path(distilled.folder)!r})"
    display.code(f"from model2vec import StaticModel\n\n{loading}\nprint(model.encode(['Hello!']))")
