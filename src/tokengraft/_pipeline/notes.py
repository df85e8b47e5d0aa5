"""What the user must know about a tokenizer that has just been written."""

from pathlib import Path

from tokengraft._algorithms.required import required_notes
from tokengraft._runs.folder import RunFolder
from tokengraft._steps import base_checks
from tokengraft._steps.dropping import unmatched_drops
from tokengraft._steps.evaluation import languages_of
from tokengraft._support.wording import named
from tokengraft._tokenizer import load_tokenizer


def tokenizer_notes(run: RunFolder, folder: Path) -> list[str]:
    blueprint, params = run.blueprint(), run.params
    notes = base_checks.notes(blueprint, folder, languages_of(run.inputs.corpus))
    if params.required_tokens:
        notes += required_notes(params.required_tokens, blueprint.algorithm.profile, load_tokenizer(folder))
    if params.drop_tokens and (absent := unmatched_drops(run.inputs, load_tokenizer(folder))):
        notes.append(f"These drop_tokens match nothing in the training text: {named(map(repr, absent), 10)}.")
    return notes
