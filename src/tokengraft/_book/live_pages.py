"""The data of the pages that run in the reader's browser. Their markup and scripts are in web/."""

import base64
import json
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from tokengraft._analysis.analysis import CORE, MERGED
from tokengraft._analysis.bundled import examples_for, sample_for
from tokengraft._book.downloads import Site
from tokengraft._runs import tables
from tokengraft._static.folder import StaticModel
from tokengraft._support.files import write_text
from tokengraft._text.languages import is_core
from tokengraft._text.names import language_label
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.conformance import conformance

_SAMPLE_CHARACTERS = 200
_SEARCHED_CODE_POINTS = 0x20000  # the planes above hold little but rare Han characters


def write_data(site: Site) -> None:
    run, samples = site.run, _samples(site)
    own = run.tokenizers()
    labels = {MERGED: "This tokenizer", CORE: "The base" if run.params.base_tokenizer else "The core alone"}
    tokenizers = [{"label": labels[name]} | _runnable(own[name], list(samples.values())) for name in labels]
    trial = {"tokenizers": tokenizers, "core": site.manifest["english_core_size"], "samples": [*samples.items()]}
    write_script(site.folder, "try-it", trial)
    write_script(site.folder, "vocabulary", vocabulary_columns(tables.vocabulary(run), own[MERGED]))
    if site.static:
        write_script(site.folder, "search", _search(StaticModel.read(run.place("static")), site.languages))


def _search(model: StaticModel, languages: list[str]) -> dict[str, Any]:
    """Each row is in int8, with a scale of its own."""
    sample = examples_for(languages)
    scales = np.abs(model.rows).max(1, keepdims=True) / 127
    matrix = np.rint(model.rows / scales.clip(1e-12)).astype(np.int8)
    return {
        "tokenizer": _runnable(model.tokenizer, [lines[1] for lines in sample.values()]),
        "matrix": base64.b64encode(matrix.tobytes()).decode(),
        "scales": base64.b64encode(scales.astype("<f4").tobytes()).decode(),
        "lines": [[language_label(code), line] for code, lines in sample.items() for line in lines],
    }


def vocabulary_columns(frame: Any, loaded: LoadedTokenizer) -> dict[str, Any]:
    """A column with few values is given as those values, and each row's index in them (-1 for none)."""
    columns = {name: frame[name].tolist() for name in ("id", "text", "uses")}
    for name in ("language", "script", "stage"):
        codes, values = frame[name].factorize()
        names = map(language_label if name == "language" else str, values)
        columns[name] = {"codes": codes.tolist(), "names": list(names)}
    return columns | {"byteLevel": loaded.byte_level, "replacements": _replacements(loaded)}


def _replacements(loaded: LoadedTokenizer) -> dict[str, str]:
    """What the normalizer makes of each character, where that is more than the page's search ignores anyway."""
    normalizer = loaded.tokenizer.normalizer
    if normalizer is None:
        return {}
    replacements = {}
    for character in map(chr, range(_SEARCHED_CODE_POINTS)):
        if character.isspace() or unicodedata.category(character) in ("Cn", "Co", "Cs"):
            continue
        normalized = normalizer.normalize_str(character).strip(" ▁")  # which some put around every text
        if _folded(normalized) != _folded(character):
            replacements[character] = normalized
    return replacements


def _folded(text: str) -> str:
    return unicodedata.normalize("NFD", text.lower())


def write_script(book: Path, name: str, data: dict[str, Any]) -> None:
    """As a script, because a page that was opened from disk may not fetch a file."""
    text = json.dumps(json.dumps(data, ensure_ascii=False, separators=(",", ":")), ensure_ascii=False)
    write_text(book / "data" / f"{name}.js", f"document.currentScript.data = JSON.parse({text});\n")


def _runnable(loaded: LoadedTokenizer, samples: list[str]) -> dict[str, Any]:
    """A tokenizer, and the ids that the browser has to get from it."""
    encode = loaded.tokenizer.encode
    cases = [
        [text, encode(text, add_special_tokens=False).ids, encode(text).ids]
        for text in [*(case["text"] for case in conformance(loaded)["cases"]), *samples]
    ]
    facts = {"byteLevel": loaded.byte_level, "unknown": loaded.unknown_id}
    return facts | {"definition": json.loads(loaded.tokenizer.to_str()), "cases": cases}


def _samples(site: Site) -> dict[str, str]:
    """For each language, a sentence of the bundled sample. With `publish_text`, the others quote their text."""
    params, codes = site.run.params, site.languages
    if params.core_language and not any(is_core(code, params) for code in codes):
        codes.append(params.core_language)
    texts = {code: lines[1] for code, lines in sample_for(codes).items()}
    quoting = params.publish_text and len(texts) < len(codes)
    for source in site.run.inputs.corpus.sources if quoting else ():
        if source.language not in texts:
            shard = next(source.shards())
            rows = shard.part(0, min(len(shard), 20)).texts()
            texts[source.language] = (" ".join(rows) if source.frequencies else rows[0])[:_SAMPLE_CHARACTERS]
    # The page opens on the first language. The core's gains nothing, so it comes last.
    order = sorted(texts, key=lambda code: (is_core(code, params), language_label(code)))
    return {language_label(code): texts[code] for code in order}
