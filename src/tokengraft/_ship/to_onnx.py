"""An encoder's folder with ONNX files for its weights, as sentence-transformers and transformers.js load."""

import shutil
from pathlib import Path

from tokengraft._export import Report
from tokengraft._model import checkpoint as kinds
from tokengraft._model.card import HERE, TASKS, write_readme
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.plan import check_extra
from tokengraft._model.report import RECORD, Adaptation
from tokengraft._support.errors import InputError, RunError, import_extra
from tokengraft._support.files import FORMAT_VERSION, read_manifest, sha256_file, write_json
from tokengraft._support.output import unstaged
from tokengraft._support.wording import counted

SIDECAR = "onnx.meta.json"
FULL, SMALL = "onnx/model.onnx", "onnx/model_quantized.onnx"  # transformers.js takes the second for `q8`
# Agreement: below the first the export is wrong, and below the second it is poor.
_LEAST_FULL, _LEAST_SMALL = 0.995, 0.98
_REFUSALS = {
    kinds.LANGUAGE_MODEL: "a language model. Use the gguf format",
    kinds.ENCODER_DECODER: "an encoder-decoder. Export it with optimum-onnx",
    kinds.STATIC: "a static model, which model2vec runs with only numpy",
}
_FOR_JAVASCRIPT = (kinds.CLASSIFIER, kinds.TAGGER, kinds.READER)  # their usage is shown in transformers.js


def check_exportable(model: Checkpoint) -> None:
    refusal = _REFUSALS.get(kinds.LANGUAGE_MODEL if model.writes and model.modules else model.kind)
    if refusal:
        raise InputError(
            f"Only an encoder is written as ONNX, and {model.name} ({model.architecture}) is {refusal}."
        )
    for module in ("onnx", "onnxruntime", "onnxscript"):
        import_extra(module, "onnx")
    check_extra()


def write_onnx(model: Checkpoint, folder: Path, lines: list[str]) -> Report:
    """Fill the folder, and compare both files with the model on these lines."""
    from tokengraft._ship.onnx_graph import Graph

    graph, out = Graph(model), unstaged(folder)
    for name in model.files_but_weights():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(model.folder / name, folder / name)
    paths = [folder / model.root.relative_to(model.folder) / name for name in (FULL, SMALL)]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    graph.write(*paths)
    agreements = graph.agreements(paths, sorted(lines, key=len))
    wording = "a mean cosine of {:.4f}" if graph.gives_vectors else "{:.1%} of its answers"
    figures = list(map(wording.format, agreements))
    if agreements[0] < _LEAST_FULL:
        raise RunError(f"In onnxruntime the export keeps only {figures[0]}, so nothing was written.")
    sizes = [sum(part.stat().st_size for part in path.parent.glob(f"{path.name}*")) / 1e6 for path in paths]
    verdict = (
        f"Verified in onnxruntime on {counted(len(lines), 'line')}. Against the folder's model, full precision "
        f"({sizes[0]:,.1f} MB) keeps {figures[0]}, and int8 ({sizes[1]:,.1f} MB) keeps {figures[1]}."
    )
    notes = [f"int8 changes this model noticeably. Use {FULL}."] * (agreements[1] < _LEAST_SMALL)
    sidecar = {"format_version": FORMAT_VERSION, "format": "onnx", "check": verdict, "notes": notes}
    sidecar |= {
        "tokenizer_sha256": sha256_file(model.tokenizer.path),
        "agreements": agreements,
        "megabytes": sizes,
    }
    write_json(folder / SIDECAR, sidecar)
    _write_card(model, folder, [verdict, *notes])
    files = [*map(unstaged, paths), out / SIDECAR]
    return Report("onnx", files, "onnxruntime", None, verdict, [], None, notes, [], usage(model, str(out)))


def usage(model: Checkpoint, folder: str) -> str:
    if model.kind in _FOR_JAVASCRIPT:
        return (
            'import { pipeline } from "@huggingface/transformers";\n\n'
            f'const model = await pipeline("{TASKS[model.kind]}", {folder!r}, {{ dtype: "q8" }});'
        )
    name = kinds.LIBRARY_CLASSES.get(model.kind, "SentenceTransformer")
    call = f"{name}({folder!r}, backend='onnx', model_kwargs={{'file_name': {SMALL!r}}})"
    return f"from sentence_transformers import {name}\n\nmodel = {call}"


def _write_card(model: Checkpoint, folder: Path, findings: list[str]) -> None:
    """An adapted model's card names the model that it came from."""
    record = read_manifest(model.folder / RECORD) if (model.folder / RECORD).is_file() else {}
    base = model.repository or (record.get("model") if record.get("model") != "base" else None)
    write_readme(
        folder,
        Path(__file__).with_name("onnx.md.jinja"),
        model,
        [row["language"] for row in record.get("languages", ())],
        {"base_model": base, "tags": ["onnx", "tokengraft"]},
        origin=base,
        adapted=Adaptation(folder, record) if record else None,
        findings=findings,
        language="js" if model.kind in _FOR_JAVASCRIPT else "python",
        usage=usage(model, HERE),
    )
