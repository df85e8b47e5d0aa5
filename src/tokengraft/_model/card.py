"""An adapted model's own README.md. The base's card tells of another model, so only its licence is taken."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tokengraft._model import checkpoint as kinds
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.report import RECORD, Adaptation
from tokengraft._support.files import write_text
from tokengraft._support.markup import visible
from tokengraft._support.wording import cells_of
from tokengraft._text.languages import base_language
from tokengraft._text.names import all_spoken, language_name

HERE = "path/to/this/model"
TASKS = {
    kinds.LANGUAGE_MODEL: "text-generation",
    kinds.CLASSIFIER: "text-classification",
    kinds.TAGGER: "token-classification",
    kinds.RERANKER: "text-ranking",
    kinds.READER: "question-answering",
    kinds.SPARSE: "feature-extraction",
}


def write_card(adapted: Adaptation, base: Checkpoint, languages: list[str], folder: Path) -> None:
    record = adapted.record
    task = TASKS.get(record["kind"], None if record["library"] == "transformers" else "sentence-similarity")
    write_readme(
        folder,
        Path(__file__).with_name("adapted.md.jinja"),
        base,
        languages,
        {"library_name": record["library"], "pipeline_tag": task, "tags": ["tokengraft"]},
        adapted=adapted,
        usage=usage(record, HERE),
        record_name=RECORD,
    )


def write_readme(
    folder: Path, template: Path, base: Checkpoint, languages: list[str], stated: dict[str, Any], **values: Any
) -> None:
    """A card whose front matter names the base, its licence and the languages."""
    from huggingface_hub import ModelCard, ModelCardData

    licence = {}
    with suppress(Exception):  # a card is anybody's YAML, and its readers' errors share no base class
        own = ModelCard(base.card, ignore_metadata_errors=True).data.to_dict() if base.card[:3] == "---" else {}
        licence = {key: value for key, value in own.items() if key.startswith("license")}
    codes = sorted({base_language(code) for code in languages if language_name(code)})
    stated = {"base_model": base.repository, "language": codes or None} | licence | stated
    card = ModelCard.from_template(
        ModelCardData(**stated),
        template_str=template.read_text(encoding="utf-8"),
        base=base.repository,
        spoken=visible(all_spoken(dict.fromkeys(languages), 50)),
        visible=visible,
        table=_table,
        **values,
    )
    write_text(folder / "README.md", f"{str(card).rstrip()}\n")


def _table(rows: list[dict[str, str]]) -> str:
    heading, *body = ([visible(cell).replace("|", "\\|") for cell in row] for row in cells_of(rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *body))


def usage(record: dict[str, Any], folder: str) -> str:
    """Code that loads the model in this folder, and runs it."""
    kind, library, prompt = record["kind"], record["library"], record.get("prompts", [""])[0]
    if library == "model2vec":
        name, call = "StaticModel", f"StaticModel.from_pretrained({folder!r})"
    elif library == "sentence-transformers" or kind == kinds.RERANKER:
        name = kinds.LIBRARY_CLASSES.get(kind, "SentenceTransformer")
        library, call = "sentence_transformers", f"{name}({folder!r})"
    elif kind in (kinds.LANGUAGE_MODEL, kinds.CLASSIFIER, kinds.TAGGER):
        given = '[{"role": "user", "content": "Hello!"}]' if record.get("chats") else '"Ada lives in Paris."'
        call = f"pipeline({TASKS[kind]!r}, {folder!r})"
        return f"from transformers import pipeline\n\nmodel = {call}\nprint(model({given}))"
    else:
        name = {kinds.ENCODER_DECODER: "ForSeq2SeqLM", kinds.READER: "ForQuestionAnswering"}.get(kind, "")
        return (
            f"from transformers import AutoModel{name}, AutoTokenizer\n\n"
            f"tokenizer = AutoTokenizer.from_pretrained({folder!r})\n"
            f"model = AutoModel{name}.from_pretrained({folder!r})"
        )
    use = f"encode([{prompt + 'Hello!'!r}])"
    if kind == kinds.RERANKER:
        use = 'predict([("Where is Ada?", "Ada is in Paris.")])'
    return f"from {library} import {name}\n\nmodel = {call}\nprint(model.{use})"
