"""The run's summary, for the book's front page."""

import math
from functools import partial
from pathlib import Path

import jinja2
import yaml

from tokengraft._analysis.analysis import BASE, CORE, HEAVY_LOSS, MERGED
from tokengraft._analysis.verdict import BETTER
from tokengraft._book.chapters import chart_html, raw
from tokengraft._book.downloads import OFFERED, Site, link
from tokengraft._params import Params, section_of
from tokengraft._support.markup import COLORS, sentence_html, visible_lines
from tokengraft._support.public import shorten_all
from tokengraft._support.wording import named, percent, quoted
from tokengraft._text.names import language_name, over

SUMMARY_MARKER = "<!-- run summary -->"
TEMPLATES = Path(__file__).with_name("templates")
_CHART_STYLE = {
    "view": {"stroke": None},
    "title": {"anchor": "start", "frame": "bounds", "fontSize": 14, "subtitleFontSize": 12, "offset": 10},
    "axis": {"labelFontSize": 12, "labelLimit": 200, "labelPadding": 8, "ticks": False, "domain": False},
    "axisY": {  # a name without its Hub owner, and the size under it
        "labelExpr": r"[peek(split(split(datum.label, '\n')[0], '/')), peek(split(datum.label, '\n')) + ' ids']",
        "labelOffset": -7,
    },
    "text": {"fontSize": 13, "fontWeight": 600},
    "scale": {"bandPaddingInner": 0.35},
}


def run_summary(site: Site) -> str:
    """How the tokenizer compares, what to act on, and how to get, load and repeat it, as MyST."""
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True)
    environment.filters |= {"raw": raw, "sentence": sentence_html}
    made = what_was_made(site)
    if languages := sorted({language_name(code) or quoted(code) for code in site.languages}):
        made += f" Its training text is in {named(languages, 200)}."
    return environment.get_template("front_page.md.jinja").render(
        site=site,
        params=site.run.params,
        chart=_chart(site),
        better=BETTER,
        made=made,
        link=partial(link, site),
        downloads={
            f"{site.tokenizer_name}.zip": "The tokenizer folder, with a model card for the Hub.",
            "metrics.csv": "Every figure, for each tokenizer and language.",
            "retrieval.csv": "The figures of the retrieval alarm.",
        },
        products=OFFERED,
        repeatable=site.manifest["repeatable"],
        recipe=_recipe(site),
    )


def what_was_made(site: Site) -> str:
    manifest = site.manifest
    size, core, base = manifest["vocab_size_actual"], manifest["english_core_size"], manifest["base_tokenizer"]
    kind = f"{manifest['algorithm']} tokenizer of {size:,} tokens"
    text = f"The recipe {quoted(manifest['recipe_id'])} made a {kind}."
    if not base:
        return f"{text} The first {core:,} are the core, and {size - core:,} were added."
    origin = "its base" if base.startswith("path/to/") else quoted(base)
    if site.run.params.keep_tokens:
        kept = f"{core:,} of the {manifest['base_vocab_size']:,} tokens of {origin}"
        return f"{text} It keeps {kept}, under new ids" + (f", and adds {size - core:,}." if size > core else ".")
    return f"{text} The first {core:,} are those of {origin}, under the same ids, and {size - core:,} were added."


def _chart(site: Site) -> str:
    """A bare core is drawn only where there is no baseline, as nobody would use it alone."""
    summary, base = site.summary, site.run.params.base_tokenizer
    names = {MERGED: "This tokenizer", BASE: "The base", CORE: "The base" if base else "The core alone"}
    rows = [
        {"Tokenizer": names.get(row["tokenizer"], row["tokenizer"]), "Tokens per line": row["tokens_per_line"]}
        | {"Vocabulary": row["vocab_size"], "Characters lost": row["unk_char_share"]}
        for row in summary.get("comparison", [])
        if row["tokenizer"] != CORE or base or len(summary["comparison"]) == 2
    ]
    if not rows:
        return ""
    subtitle = f"Tokens per line {over(summary['languages']).replace('`', '')}. Lower is better."
    if any(row["Characters lost"] > HEAVY_LOSS for row in rows):
        subtitle += f" Faint: over {percent(HEAVY_LOSS)} of the characters are lost, which flatters the figure."
    shades = {names[name]: COLORS[name] for name in names}
    scale = {"domain": [row["Tokenizer"] for row in rows]}
    scale["range"] = [shades.get(name, COLORS["neutral"]) for name in scale["domain"]]
    formats = {"Tokens per line": ".1f", "Vocabulary": ",", "Characters lost": ".2%"}
    value = {"field": "Tokens per line", "type": "quantitative"}
    bars = {
        "color": {"field": "Tokenizer", "scale": scale, "legend": None},
        "opacity": {"condition": {"test": f"datum['Characters lost'] > {HEAVY_LOSS}", "value": 0.45}, "value": 1},
    }
    spec = {
        "title": {"text": "How many tokens does the same text take?", "subtitle": subtitle},
        "data": {"values": rows},
        "transform": [{"calculate": "datum.Tokenizer + '\\n' + format(datum.Vocabulary, ',')", "as": "row"}],
        "width": 520,
        "height": {"step": 44},
        "encoding": {
            "x": value | {"axis": None},
            "y": {"field": "row", "sort": {"field": "Tokens per line", "op": "min"}, "title": None},
            "tooltip": [{"field": "Tokenizer"}, *({"field": x, "format": formats[x]} for x in formats)],
        },
        "layer": [
            {"mark": {"type": "bar", "cornerRadiusEnd": 3}, "encoding": bars},
            {"mark": {"type": "text", "align": "left", "dx": 6}, "encoding": {"text": value | {"format": ".1f"}}},
        ],
    }
    return chart_html(spec | {"description": subtitle, "config": _CHART_STYLE})


def _recipe(site: Site) -> str:
    """The recipe as YAML, less its defaults and what describes only this machine."""
    machine = {name for name in Params.model_fields if section_of(name) == "Machine"}
    values = site.run.params.model_dump(mode="json", exclude_defaults=True, exclude=machine)
    values = shorten_all(values, site.shorten)
    if "sources" in values:
        values["sources"] = values.pop("sources")  # the long list goes last
    recipe = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=math.inf)
    return visible_lines(recipe.strip())
