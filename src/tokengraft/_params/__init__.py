"""A recipe, validated."""

from tokengraft._params.model import TRAINING, Params, deciding, read_by, readers_of, section_of
from tokengraft._params.recipes import is_saved_params, load_params, parse_assignments, read_recipe, save_params
from tokengraft._params.source import Source
from tokengraft._params.values import language_code

__all__ = [
    "TRAINING", "Params", "Source", "deciding", "is_saved_params", "language_code", "load_params",
    "parse_assignments", "read_by", "read_recipe", "readers_of", "save_params", "section_of",
]  # fmt: skip
