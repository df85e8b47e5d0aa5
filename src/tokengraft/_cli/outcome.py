"""What `train` and `run` print at the end: what was read, what was made, and whether it repeats an earlier run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokengraft._analysis.sizing import ASSUMPTIONS
from tokengraft._notebook.run import Run, finished, inputs_of, read_only
from tokengraft._params import Params
from tokengraft._pipeline.freshness import result_of
from tokengraft._pipeline.stages import MODEL, SHIPPED, STATIC
from tokengraft._runs.folder import open_saved
from tokengraft._runs.layout import repeated_run
from tokengraft._steps.size_curve import NO_CURVE, named_model, size_curve
from tokengraft._support.errors import InputError
from tokengraft._support.files import read_manifest
from tokengraft._support.wording import counted, named
from tokengraft._tokenizer.loading import check_own

_NO_CAUSE = ("data", "sources")  # the text is compared by its hashes


@dataclass(frozen=True)
class Original:
    """The run that is being repeated, as it was before."""

    folder: Path
    params: Params
    sha256: str
    texts: set[tuple[str, str]]
    edited: bool  # in a way that its parameters do not record


def original_run(recipe: str | Path) -> Original | None:
    """None also if its manifest is missing or damaged: a repeat is how one mends that."""
    folder = repeated_run(recipe)
    if folder is None:
        return None
    try:
        run = open_saved(folder)
        manifest = run.manifest()
        edited = not manifest["repeatable"]
        return Original(folder, run.params, manifest["tokenizer_sha256"], _texts(manifest), edited)
    except (InputError, KeyError, TypeError):
        return None


def steps_computed(run: Run) -> str:
    steps = dict.fromkeys(inputs_of(run).cache.computed)
    return f"Steps computed: {', '.join(steps) or 'none, as all were cached'}"


def outcome(run: Run, original: Original | None) -> list[str]:
    run = read_only(run)
    try:
        check_own(run.out, run.tokenizer_path)
    except InputError as replaced:  # by another run with the same `output_dir`, a moment ago
        return [str(replaced)]
    manifest = finished(run).manifest()
    size, core, sources = manifest["vocab_size_actual"], manifest["english_core_size"], manifest["sources"]
    languages = list(dict.fromkeys(source["language"] for source in sources))
    rows = counted(sum(source["rows"] for source in sources), "row")
    lines = [f"Read {rows} from {counted(len(sources), 'source')} in {named(languages, 8)}"] if sources else []
    whole = manifest.get("base_vocab_size")
    first = f"{core:,} of the base's {whole:,}" if whole else f"a core of {core:,}"
    lines.append(f"{size:,} tokens: {first}, and {size - core:,} added")
    if target := manifest["target_compression"]:
        reached = read_manifest(run.tokenizer_path / "bpe_model.json")["training_stats"]["dev_compression"]
        verdict = "is reached, with" if reached >= target else "is out of reach: the best is"
        lines.append(f"The target of {target:g} {verdict} {reached:.3f} characters per token on dev_data")
    if model := named_model(run.params):
        curve = size_curve(inputs_of(run), run.core(), run.additions(), finished(run).tokenizer())
        lines += [curve.advice(model, size), ASSUMPTIONS] if curve else [NO_CURVE.replace("`", "")]
    if original:
        lines.append(_against(original, run.params, manifest))
    return [*lines, f"Tokenizer: {run.tokenizer_path}"]


def _texts(manifest: dict[str, Any]) -> set[tuple[str, str]]:
    return {(source["name"], source["sha256"]) for source in manifest["sources"]}


def _against(original: Original, params: Params, manifest: dict[str, Any]) -> str:
    if manifest["tokenizer_sha256"] == original.sha256:
        return f"The same tokenizer.json as in {original.folder}"
    texts = sorted({name for name, _ in original.texts ^ _texts(manifest)})
    causes = [f"the text of {named(texts)}"] if texts else []
    causes += [name for name in params.differences(original.params) if name not in _NO_CAUSE]
    causes += ["an edit in a notebook"] * original.edited
    changed = "; ".join(causes) or "the text in dev_data, the base tokenizer or the version of tokengraft"
    return f"Not the same tokenizer.json as in {original.folder}. What changed: {changed}"


def model_outcome(run: Run) -> list[str]:
    """The verdict on each model that `run` made."""
    said: list[str] = []
    for stage, title in ((MODEL, "Model"), (STATIC, "Static model"), (SHIPPED, "Shipped")):
        result = result_of(finished(read_only(run)), stage) if stage.wanted(run.params) else None
        if result:
            said += [line.replace("`", "") for line in (result.verdict(), *result.advice())]
            said.append(f"{title}: {result.folder}")
    return said
