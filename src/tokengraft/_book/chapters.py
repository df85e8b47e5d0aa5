"""From an executed notebook to a chapter that needs no kernel, no network and no knowledge of this machine."""

import copy
import json
import re
import reprlib
from typing import Any

import nbformat
from nbformat import NotebookNode

from tokengraft._support.markup import CHART_MIME, NOT_APPLICABLE, STYLE, TWIN, VERDICT, escape, framed, list_html
from tokengraft._support.public import Shorten, shorten_all

_QUOTES = "quotes-text"  # the tag of a cell whose output holds the user's text
_LEFT_OUT = '<p class="tg-aside">This output quotes the text, so it is shown only in the notebook.</p>'
_PROSE, _CODE = 7, 8  # levels below the six of headings
_CHART_MIMES = (CHART_MIME, "application/vnd.vegalite.v6+json", "application/vnd.vegalite.v6.json")


def chapter(
    name: str, executed: NotebookNode, shorten: Shorten, parameters: dict[str, Any], may_quote: bool
) -> NotebookNode:
    cells = [copy.deepcopy(cell) for cell in executed.cells if "injected-parameters" not in _tags(cell)]
    for cell in cells:
        if cell.cell_type == "code":
            cell.outputs = _public_outputs(cell, may_quote)
    cells = _applicable(cells)
    for cell in cells:
        cell.metadata = {"tags": _tags(cell)}
        if "parameters" in _tags(cell):
            cell.source = _filled_in(cell.source, shorten_all(parameters, shorten))
            cell.metadata["tags"].append("hide-input")
            cell.metadata["mystnb"] = {
                "code_prompt_show": "Show parameters",
                "code_prompt_hide": "Hide parameters",
            }
        if cell.cell_type == "code":
            cell.outputs = [_for_the_web(output, shorten) for output in cell.outputs]
    if not any(cell.cell_type == "markdown" and re.search("^# ", cell.source, re.MULTILINE) for cell in cells):
        title = re.sub(r"^[\d\W_]+|\.ipynb$", "", name).replace("_", " ").capitalize() or name
        cells.insert(0, nbformat.v4.new_markdown_cell("# " + re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", title)))
    kept = {key: executed.metadata[key] for key in ("kernelspec", "language_info") if key in executed.metadata}
    return nbformat.v4.new_notebook(cells=cells, metadata=kept)


def _public_outputs(cell: NotebookNode, may_quote: bool) -> list[NotebookNode]:
    """Each output, or the twins that it carries for the book."""
    if _QUOTES in _tags(cell) and not may_quote:
        return [nbformat.v4.new_output("display_data", {"text/html": framed(_LEFT_OUT)})]
    outputs = []
    for output in filter(_belongs, cell.outputs):
        twins = output.get("metadata", {}).get(TWIN)
        if twins is None:
            outputs.append(output)
        else:
            fitting = (twin for twin in twins if twin.get("quotes", may_quote) == may_quote)
            outputs += [nbformat.v4.new_output("display_data", twin["data"]) for twin in fitting]
    return outputs


def replace_verdict(chapter: NotebookNode, findings: list[str]) -> None:
    """The analysis runs before the model is adapted, so its own list lacks the model's verdict."""
    for cell in chapter.cells:
        for output in cell.get("outputs", []):
            if f'<ul class="{VERDICT}">' in output.get("data", {}).get("text/html", ""):
                output.data = {"text/html": framed(list_html(findings, VERDICT))}


def add_before_snippet(chapter: NotebookNode, folder: str, markup: str) -> None:
    """Put HTML before the first code that the chapter shows for using `folder`, or else at its end."""
    snippets = (
        index
        for index, cell in enumerate(chapter.cells)
        for output in cell.get("outputs", [])
        if re.search(rf"<pre[^<]*\b{folder}\b", output.get("data", {}).get("text/html", ""))
    )
    chapter.cells.insert(next(snippets, len(chapter.cells)), nbformat.v4.new_markdown_cell(raw(markup)))


def raw(markup: str) -> str:
    """HTML that MyST passes on unread, whatever the text in it. It is one line, so nothing can end the fence."""
    return f"```{{raw}} html\n{framed(markup).replace(chr(10), '&#10;')}\n```"


def _filled_in(source: str, values: dict[str, Any]) -> str:
    """
    >>> print(_filled_in("size = None  # tokens\\nmine = 1", {"size": 500}))
    size = 500  # tokens
    mine = 1
    """
    brief = reprlib.Repr()
    brief.maxstring, brief.maxlist, brief.maxdict = 200, 50, 50
    source = re.sub(r"\A# Parameters.*", "# The parameters of this run. None is unset.", source)
    return re.sub(r"(?m)^(\w+) = None\b", lambda line: f"{line[1]} = {brief.repr(values.get(line[1]))}", source)


def _applicable(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Leave out each cell that shows only `not_applicable`. If it comes right after a Markdown cell, that goes
    too, with the cells up to the next Markdown cell or, if it opens a section, with the whole section."""
    gone = set()
    for index, cell in enumerate(cells):
        shown = [x.get("data", {}).get("text/html", "") for x in cell.get("outputs", [])]
        if not (shown and all(f'<p class="{NOT_APPLICABLE}">' in markup for markup in shown)):
            continue
        gone.add(index)
        level = _level(cells[index - 1]) if index else _CODE
        if level not in (1, _CODE):
            ends = (later for later in range(index, len(cells)) if _level(cells[later]) <= level)
            gone.update(range(index - 1, next(ends, len(cells))))
    return [cell for index, cell in enumerate(cells) if index not in gone]


def _level(cell: NotebookNode) -> int:
    """That of the cell's highest heading. Prose ranks below every heading, and code below prose."""
    if cell.cell_type != "markdown":
        return _CODE
    return min(map(len, re.findall("^(#{1,6}) ", cell.source, re.MULTILINE)), default=_PROSE)


def _tags(cell: NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", []))


def _belongs(output: NotebookNode) -> bool:
    """Logs stay in the executed copy, and widgets need a kernel."""
    if output.output_type == "stream":
        return output.name == "stdout"
    return bool(output.get("data")) and "application/vnd.jupyter.widget-view+json" not in output.data


def _for_the_web(output: NotebookNode, shorten: Shorten) -> NotebookNode:
    if output.output_type == "stream":
        return nbformat.v4.new_output("stream", text=shorten(output.text))
    data = {
        kind: value if kind in ("image/png", "image/jpeg") else shorten_all(value, shorten)
        for kind, value in output.data.items()
    }
    if spec := next((data[kind] for kind in _CHART_MIMES if kind in data), None):
        data = {"text/html": chart_html(spec)}
    elif "text/html" in data:
        data["text/html"] = data["text/html"].replace(STYLE, "")  # the book serves it once
        if 'class="dataframe"' in data["text/html"]:
            data["text/html"] = framed(f'<div class="tg-scroll" tabindex="0">{data["text/html"]}</div>')
    return nbformat.v4.new_output("display_data", data)


def chart_html(spec: dict[str, Any]) -> str:
    """The markup that _static/charts.js draws."""
    data = json.dumps(spec, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")
    return (
        f'<div class="tg-chart mathjax_ignore" tabindex="0"><script type="application/json">{data}</script>'
        f"<noscript>{escape(spec.get('description', 'A chart'))} (The chart needs JavaScript.)</noscript></div>"
    )
