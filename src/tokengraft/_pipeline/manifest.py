"""What the tokenizer's manifest says about the run that made it."""

from typing import Any

from tokengraft._params import TRAINING, deciding
from tokengraft._params.recipes import PLACES
from tokengraft._runs.folder import RunFolder
from tokengraft._support.files import fingerprint

_FROM_CORPUS = ("dataset", "dataset_revision", "bitext_included", "english_sampling", "extension_language_count")
_FROM_PARAMS = "recipe_id", "rows_per_language", "english_rows_per_source", "script_balanced", "target_compression"


def run_facts(run: RunFolder) -> dict[str, Any]:
    params, blueprint, corpus = run.params, run.inputs.blueprint, run.inputs.corpus.manifest()
    stages = {name: saved for name in ("core", "extension") if (saved := run.saved(name))}
    edited = [name for name, saved in stages.items() if saved.edited]
    return {
        **params.pick(*_FROM_PARAMS),
        **{key: corpus[key] for key in _FROM_CORPUS},
        "text_profile": blueprint.profile_name,
        "base_tokenizer": blueprint.base and blueprint.base.name,
        "base_tokenizer_sha256": run.inputs.hashes["base_tokenizer"],
        **({"base_vocab_size": len(blueprint.given)} if params.keep_tokens else {}),
        **({"trimming": stages["core"].vocabulary.facts.get("trimming")} if params.keep_tokens else {}),
        "edited": bool(edited),
        "edited_stages": edited,
        "repeatable": all(saved.repeatable for saved in stages.values()),
        "runtime_seconds": round(sum(saved.seconds for saved in stages.values()), 2),
        "sources": corpus["sources"],
        "inputs_sha256": fingerprint(run.inputs.hashes),
        "parameters_sha256": fingerprint(params.pick(*set(deciding(*TRAINING)).difference(PLACES))),
        "stages_sha256": fingerprint([saved.vocabulary.digest for saved in stages.values()]),
    }
