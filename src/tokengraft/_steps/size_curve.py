"""What a BPE would be at other sizes. A smaller one is a prefix of its merges, so one training answers for all."""

from dataclasses import replace

import numpy as np

from tokengraft._analysis.sizing import ModelShape, SizeCurve, rare_shares, sizes_between
from tokengraft._analysis.text import public_origin
from tokengraft._learn.tuning import tokens_by_size
from tokengraft._params import Params
from tokengraft._steps import evaluation
from tokengraft._steps.inputs import Inputs
from tokengraft._steps.uses import training_uses
from tokengraft._steps.vocabularies import learner_on
from tokengraft._support.files import write_text
from tokengraft._support.progress import working
from tokengraft._support.scratch import scratch_folder
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.encoded import encode
from tokengraft._tokenizer.vocabulary import Vocabulary, joined

_LARGEST = 2**19
NO_CURVE = (
    "A vocabulary size is advised for a BPE that is trained from nothing. For others, compare sizes with `sweep`."
)


def named_model(params: Params) -> ModelShape | None:
    width, parameters = params.model_width, params.model_parameters
    return ModelShape(width, parameters) if width and parameters else None


def size_curve(
    inputs: Inputs, core: Vocabulary, additions: Vocabulary, tokenizer: LoadedTokenizer
) -> SizeCurve | None:
    """Up to the run's size, or if the recipe names a model, as far as that could need and the text can fill."""
    params, vocabulary, model = inputs.params, joined(core, additions), named_model(inputs.params)
    if params.base_tokenizer or not any(additions.joints):
        return None
    # At this size, the output matrix has as many parameters as the layers.
    reach = min(model.parameters // model.width, _LARGEST) if model else 0
    if reach <= len(vocabulary):
        return _curve(inputs, vocabulary, tokenizer, len(core))
    learner, shares = learner_on(inputs, core, inputs.counts), additions.facts.get("shares", {})
    factors = {x: factor * shares[x]["weight"] if x in shares else factor for x, factor in learner.factors.items()}
    with working("Learning a larger vocabulary, to compare sizes"), scratch_folder() as folder:
        vocabulary = joined(learner.start, replace(learner, size=reach, factors=factors).learned)[:reach]
        write_text(folder / "tokenizer.json", learner.blueprint.algorithm.tokenizer(vocabulary).to_str())
        return _curve(inputs, vocabulary, load_tokenizer(folder), len(core))


def _curve(inputs: Inputs, vocabulary: Vocabulary, tokenizer: LoadedTokenizer, core_size: int) -> SizeCurve:
    """Tokens are counted on held-out text if the run has any. The training text flatters a large vocabulary."""
    trained = dict(zip(tokenizer.tokens, training_uses(inputs, tokenizer).tolist(), strict=True))
    text, emitted, origin = evaluation.evaluation_text(inputs), trained, "the training text"
    if not text.is_sample:
        languages = evaluation.in_focus(text, evaluation.languages_of(inputs.corpus))
        ids = encode(tokenizer, [line for language in languages for line in text.lines[language]]).ids
        emitted = dict(zip(tokenizer.tokens, np.bincount(ids).tolist(), strict=False))
        origin = public_origin(text.origin)
    first_merge = next(place for place, joint in enumerate(vocabulary.joints) if joint and place >= core_size)
    sizes = sizes_between(max(first_merge, len(vocabulary) // 500), len(vocabulary))
    tokens = tokens_by_size(vocabulary, emitted)[sizes]
    return SizeCurve(sizes, tokens, rare_shares(vocabulary, trained, sizes), origin)
