"""What the manifests say about a run."""

from collections.abc import Mapping
from typing import Any

from tokengraft._corpus import Corpus
from tokengraft._files import sha256_file
from tokengraft._graft.blueprint import Blueprint
from tokengraft._pipeline.counting import Counts
from tokengraft._pipeline.saved import Saved
from tokengraft._text.profiles import profile_name

_FROM_CORPUS = ("dataset", "dataset_revision", "bitext_included", "english_sampling", "extension_language_count")
_FROM_PARAMS = (
    "recipe_id",
    "rows_per_language",
    "english_rows_per_source",
    "script_balanced",
    "target_compression",
)


def corpus_record(corpus: Corpus, counts: Counts) -> dict[str, Any]:
    record = corpus.manifest()
    words = ({"words": source.total, "distinct_words": source.distinct} for source in counts.sources)
    return record | {"sources": [source | more for source, more in zip(record["sources"], words, strict=True)]}


def run_facts(blueprint: Blueprint, corpus: Corpus, stages: Mapping[str, Saved]) -> dict[str, Any]:
    params, base, record = blueprint.algorithm.params, blueprint.base, corpus.manifest()
    edited = [stage for stage, saved in stages.items() if saved.edited]
    return {
        **params.pick(*_FROM_PARAMS),
        **{key: record[key] for key in _FROM_CORPUS},
        "text_profile": None if base else profile_name(params),
        "base_tokenizer": base and base.name,
        "base_tokenizer_sha256": base and sha256_file(base.path),
        "edited": bool(edited),
        "edited_stages": edited,
        "runtime_seconds": round(sum(saved.seconds for saved in stages.values()), 2),
        "sources": record["sources"],
    }
