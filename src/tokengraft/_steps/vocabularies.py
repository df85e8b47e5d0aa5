"""The steps between word counts and a vocabulary."""

from collections.abc import Iterable
from dataclasses import replace

from tokengraft._algorithms.blueprint import Blueprint, blueprint_for
from tokengraft._steps.counting import Counts
from tokengraft._steps.inputs import Inputs
from tokengraft._steps.learning import Learner, core_learner, extension_learner, sized_for_list
from tokengraft._steps.trim_size import trimmed_core
from tokengraft._steps.trimming import trimmed
from tokengraft._support.errors import InputError
from tokengraft._support.progress import working
from tokengraft._tokenizer.vocabulary import Vocabulary, joined, lacking, unmerged, with_facts


def blueprint_on(inputs: Inputs, core: Vocabulary) -> Blueprint:
    """The blueprint of the tokenizer that has this core. Where the recipe trims, its base is the trimmed one."""
    known, blueprint = inputs.memo.get("blueprint", (None, None))
    if known != core:
        blueprint, params = inputs.blueprint, inputs.params
        if blueprint.base and params.keep_tokens:
            blueprint = blueprint_for(params, trimmed(blueprint.base, core.tokens, inputs.cache))
        if not params.learns_additions:
            blueprint = sized_for_list(blueprint)
        inputs.memo["blueprint"] = core, blueprint
    return blueprint


def fixed_tokens(inputs: Inputs, counts: Counts) -> Vocabulary:
    """The start of the core: the special tokens and the alphabet, or the base, or what trimming leaves of it."""
    if not inputs.params.keep_tokens:
        return inputs.blueprint.given
    with inputs.timed():
        return trimmed_core(inputs, counts)


def learn_core(inputs: Inputs, counts: Counts) -> Vocabulary:
    """Dropped tokens leave after the core is learned, so that no other token of it changes."""
    blueprint, core, drop = inputs.blueprint, fixed_tokens(inputs, counts), set(inputs.params.drop_tokens)
    if fixed := sorted(drop.intersection([*core.tokens, *blueprint.late_specials])):
        raise InputError(f"drop_tokens names {fixed[0]!r}, which is fixed by the recipe. Take it off the list.")
    if learner := core_learner(blueprint, counts, inputs.cache):
        with inputs.timed(), working("Learning the core"):
            largest = learner.largest(learner.candidates)
            if largest < learner.size:
                _check_total(inputs, largest, counts)
            core = joined(learner.start, learner.select(learner.candidates))
    found = sorted(drop.intersection(core.tokens))
    core = lacking(with_facts(core, dropped=found) if found else core, drop)
    return replace(core, dropped=frozenset(drop))  # what BPE built on them may be learned again another way


def learner_on(inputs: Inputs, core: Vocabulary, counts: Counts, also_drop: Iterable[str] = ()) -> Learner:
    """What learns the additions. It is kept, because making one reads `dev_data`."""
    banned = frozenset([*inputs.params.drop_tokens, *core.dropped, *also_drop]) - _vacated(inputs)
    known, learner = inputs.memo.get("learner", (None, None))
    if known != (core, counts):
        blueprint = blueprint_on(inputs, core)
        learner = extension_learner(blueprint, core, inputs.corpus, counts, inputs.cache, banned)
    elif learner.banned != banned:
        learner = replace(learner, banned=banned)
    inputs.memo["learner"] = (core, counts), learner
    return learner


def learn_candidates(inputs: Inputs, core: Vocabulary, counts: Counts) -> Vocabulary:
    with inputs.timed(), working("Learning candidates"):
        return learner_on(inputs, core, counts).candidates


def select(inputs: Inputs, core: Vocabulary, candidates: Vocabulary, counts: Counts) -> Vocabulary:
    """Candidates that a notebook dropped count as `drop_tokens`, so that recording them gives the same result."""
    with inputs.timed(), working("Choosing the additions"):
        learner = learner_on(inputs, core, counts)
        if candidates.dropped - learner.banned and candidates == lacking(learner.candidates, candidates.dropped):
            learner = learner_on(inputs, core, counts, candidates.dropped)
            candidates = learner.candidates
        additions = joined(unmerged(learner.blueprint.late_specials), learner.select(candidates))
    if learner.banned:
        additions = with_facts(additions, banned=sorted(learner.banned))
    return lacking(additions, learner.banned | _vacated(inputs))


def learn_additions(inputs: Inputs, core: Vocabulary) -> Vocabulary:
    return select(inputs, core, learn_candidates(inputs, core, inputs.counts), inputs.counts)


def _vacated(inputs: Inputs) -> set[str]:
    return set(inputs.params.vacated_tokens).intersection(inputs.params.drop_tokens)


def _check_total(inputs: Inputs, core_size: int, counts: Counts) -> None:
    """Text that cannot fill the core may not fill the rest. Name both sizes, to save a second failed run."""
    trial = Inputs(inputs.params.model_copy(update={"english_core_size": core_size}))
    learner = learner_on(trial, learn_core(trial, counts), counts)
    largest = learner.largest(learner.candidates)
    if core_size < largest < learner.size and not inputs.params.target_compression:
        raise InputError(
            f"This text cannot fill english_core_size or vocab_size. The largest english_core_size that works "
            f"is {core_size:,}, and the largest vocab_size is then {largest:,}. For more, add text or lower "
            "min_frequency."
        )
