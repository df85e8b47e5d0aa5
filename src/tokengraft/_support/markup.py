"""What notebook outputs and the book have in common: a style, a chart format, and text made safe for HTML."""

import html
import re
from pathlib import Path

CHART_MIME = "application/vnd.vegalite.v5+json"  # the version that JupyterLab draws
VEGA_LITE_VERSION = "5.21"
COLORS = {"core": "#E69F00", "base": "#E69F00", "merged": "#0072B2", "neutral": "#8C8C8C"}
NOT_APPLICABLE = "tg-not-applicable"  # the class of an output that the book leaves out
VERDICT = "tg-verdict"  # the class of the list that the book completes with the model's verdict
TWIN = "tokengraft_book"  # in an output's metadata: what the book shows in its place
CSS = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
STYLE = f"<style>{CSS}</style>"

_INVISIBLE = re.compile("[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")


def framed(markup: str) -> str:
    """Markup to which our style applies, and in which MathJax leaves dollar signs alone."""
    return f'<div class="tg mathjax_ignore tex2jax_ignore">{markup}</div>'


def sentence_html(text: str) -> str:
    """
    >>> sentence_html("`<s>` & so on")
    '<code dir="auto">&lt;s&gt;</code> &amp; so on'
    """
    return re.sub("`([^`]+)`", r'<code dir="auto">\1</code>', escape(text.replace("\n", " ")))


def list_html(items: list[str], kind: str = "") -> str:
    return f'<ul class="{kind}">' + "".join(f"<li>{sentence_html(item)}</li>" for item in items) + "</ul>"


def escape(text: str) -> str:
    return html.escape(visible(text))


def visible(text: str) -> str:
    r"""Spell out the characters that show nothing, or that would reorder the text around them.

    >>> print(visible("a\n\u202eb"))
    a\n\u202eb
    """
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def visible_lines(text: str) -> str:
    """The same, but line breaks and tabs stay."""
    return _INVISIBLE.sub(lambda match: match[0] if match[0] in "\n\t" else visible(match[0]), text)
