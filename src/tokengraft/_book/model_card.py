"""The README.md of the downloaded tokenizer folder, in the form of a Hub model card."""

from typing import Any

from huggingface_hub import ModelCard, ModelCardData

from tokengraft._algorithms.folder import FILES
from tokengraft._analysis.analysis import MERGED
from tokengraft._book.downloads import Site
from tokengraft._book.front_page import TEMPLATES, what_was_made
from tokengraft._support.markup import visible
from tokengraft._support.wording import quoted
from tokengraft._text.languages import base_language
from tokengraft._text.names import language_name, spoken


def model_card(site: Site) -> str:
    codes = sorted({base_language(code) for code in site.languages if language_name(code)})
    card = ModelCard.from_template(
        ModelCardData(language=codes or None, library_name="transformers", tags=["tokenizer", "tokengraft"]),
        template_str=(TEMPLATES / "model_card.md.jinja").read_text(encoding="utf-8"),
        name=site.tokenizer_name,
        made=visible(what_was_made(site)),
        manifest=site.manifest,
        findings=list(map(visible, site.findings)),
        measured_on=site.summary.get("origin"),
        metrics=[row for row in site.table("metrics.csv") if row["tokenizer"] == MERGED],
        purposes=FILES,
        spoken=spoken,
        origin=_origin,
    )
    return f"{card}\n"


def _origin(source: dict[str, Any]) -> str:
    if source.get("wordfreq"):
        return "The word frequencies of `wordfreq` (CC BY-SA 4.0)"
    return quoted(source["dataset"]) if source.get("dataset") else "Local files"
