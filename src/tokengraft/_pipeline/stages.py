"""The stages of a run, in order, and how the first four are built."""

from functools import partial
from pathlib import Path

from tokengraft._algorithms.folder import MANIFEST, write_folder, write_loadable
from tokengraft._model.report import RECORD, Adaptation
from tokengraft._pipeline import model, products, shipped, static
from tokengraft._pipeline.manifest import run_facts
from tokengraft._pipeline.notes import tokenizer_notes
from tokengraft._pipeline.stage import Stage
from tokengraft._runs.folder import RunFolder, manifest_in
from tokengraft._runs.saved import Saved, write_saved
from tokengraft._ship import shipping
from tokengraft._static.report import RECORD as DISTILLATION
from tokengraft._static.report import Distillation
from tokengraft._steps.inputs import text_hash
from tokengraft._steps.vocabularies import blueprint_on, learn_additions, learn_core
from tokengraft._support.files import write_json
from tokengraft._support.progress import say, working
from tokengraft._tokenizer.vocabulary import Vocabulary


def build_corpus(run: RunFolder, folder: Path) -> None:
    """Store the sources in the cache, count their words, and describe both."""
    record = run.inputs.corpus.manifest()
    for source, counts in zip(record["sources"], run.inputs.counts.sources, strict=True):
        source |= {"words": counts.total, "distinct_words": counts.distinct}
    write_json(folder / MANIFEST, record)


def build_core(run: RunFolder, folder: Path, by_hand: Vocabulary | None = None) -> None:
    """The tokens whose ids never move: trained on the core language, pretrained, trimmed, or a bare alphabet."""
    inputs = run.inputs
    core = learn_core(inputs, inputs.counts) if by_hand is None else by_hand
    edited = by_hand is not None or bool(core.facts.get("dropped"))
    write_saved(folder, Saved(core, edited, repeatable=by_hand is None, seconds=inputs.take_seconds()))
    if run.params.keep_tokens or not run.params.base_tokenizer:
        write_loadable(folder, blueprint_on(inputs, core), core)


def build_extension(run: RunFolder, folder: Path, by_hand: Vocabulary | None = None) -> None:
    """The tokens that follow the core."""
    inputs, core = run.inputs, run.core()
    additions = learn_additions(inputs, core) if by_hand is None else by_hand
    dropped_here = set(run.params.drop_tokens).difference(core.facts.get("dropped", ()))
    edited = by_hand is not None or bool(dropped_here)
    write_saved(folder, Saved(additions, edited, repeatable=by_hand is None, seconds=inputs.take_seconds()))


def build_tokenizer(run: RunFolder, folder: Path) -> None:
    """Number the core and then the additions, and write `tokenizer.json` and the files around it."""
    with working("Writing"):
        write_folder(folder, run.blueprint(), run.core(), run.additions(), run_facts(run))
    for note in tokenizer_notes(run, folder):
        say(note)


def _corpus_digest(run: RunFolder) -> str | None:
    record = manifest_in(run.trained / "corpus")
    return text_hash(record) if "sources" in record else None


def _vocabulary_digest(name: str, run: RunFolder) -> str | None:
    saved = run.saved(name)
    return saved.vocabulary.digest if saved else None


def _tokenizer_digest(run: RunFolder) -> str | None:
    is_there = (run.tokenizer_folder / "tokenizer.json").is_file()
    return manifest_in(run.tokenizer_folder).get("tokenizer_sha256") if is_there else None


CORPUS = Stage(
    "corpus",
    "01_corpus",
    needs=None,
    build=build_corpus,
    digest=_corpus_digest,
    wanted=lambda params: params.data or params.sources or not params.base_tokenizer,
)
CORE = Stage("core", "02_english_core", CORPUS, build_core, partial(_vocabulary_digest, "core"))
EXTENSION = Stage("extension", "03_extension", CORE, build_extension, partial(_vocabulary_digest, "extension"))
TOKENIZER = Stage("tokenizer", "04_merge", EXTENSION, build_tokenizer, _tokenizer_digest)

ANALYSIS = Stage("analysis", "05_analysis", TOKENIZER, products.build_analysis, record="summary.json")
EXPORTS = Stage(
    "exports",
    "06_export",
    needs=TOKENIZER,
    build=products.build_exports,
    record="*.meta.json",
    about="The tokenizer in the formats of other runtimes",
    wanted=lambda params: params.tokenizer_exports,
)
PACKED = Stage(
    "packed",
    "07_pack",
    needs=TOKENIZER,
    build=products.build_packed,
    record="packing.json",
    about="The training text as blocks of ids",
    wanted=lambda params: params.pack,
)
MODEL = Stage(
    "model",
    "08_model",
    needs=TOKENIZER,
    build=model.build_model,
    record=RECORD,
    result=Adaptation,
    about="The model, adapted to the tokenizer",
    wanted=lambda params: params.model,
)
STATIC = Stage(
    "static",
    "09_static_model",
    needs=TOKENIZER,
    build=static.build_static,
    record=DISTILLATION,
    result=Distillation,
    about="A static embedding model with this tokenizer",
    wanted=lambda params: params.teacher,
)
SHIPPED = Stage(
    "shipped",
    "10_ship",
    needs=MODEL,
    build=shipped.build_shipped,
    record=shipping.RECORD,
    result=shipping.Shipment,
    about="The model in the format of another runtime",
    wanted=shipped.model_formats,
)

STAGES = [value for value in list(globals().values()) if isinstance(value, Stage)]
PRODUCTS = [stage for stage in STAGES if stage.record]
