"""The core chapter: how text becomes words, what the core holds, and how its merges fell in frequency."""

import json
from collections import Counter
from typing import Any

import numpy as np

from tokengraft._algorithms.blueprint import idle_parameters
from tokengraft._analysis import bundled
from tokengraft._notebook.run import Run, inputs_of
from tokengraft._params.recipes import prepare
from tokengraft._support.wording import counted, listed, percent, quoted
from tokengraft._text.languages import is_core
from tokengraft._text.names import language_label, spoken
from tokengraft._text.splitting import library_words
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.vocabulary import PART, Vocabulary
from tokengraft._views import display, worked_examples
from tokengraft._views.rank_chart import rank_chart

_PROFILES = {
    "bert": "lowercases, strips every non-spacing mark, and makes each punctuation mark and Han character a word. "
    "That also deletes many Indic and Thai vowels, and Japanese voicing",
    "script_aware": "folds case, width and optional diacritics, and keeps the marks that spell words",
    "script_aware_cased": "folds width and optional diacritics, and keeps case and the marks that spell words",
    "sentencepiece": "changes nothing but spaces, which become the `▁` that starts each word",
    "qwen35": "changes nothing. It cuts between letters, single digits and punctuation, and a word keeps its "
    "marks and the space before it",
    "gpt2": "changes nothing. It cuts between letters, digits and punctuation, and also at every combining mark",
    "llama3": "changes nothing. It cuts between letters, groups of up to three digits and punctuation, and also "
    "at every combining mark",
    "o200k": "changes nothing. It cuts between letters, groups of up to three digits and punctuation, and before "
    "a capital inside a word. A word keeps its marks",
    "split_regex": "changes nothing. It cuts by the recipe's own regex",
}
_WEIGHTING = ("damp_counts", "equal_languages", "script_balanced", "language_weights")
_EXAMPLES = 8
_NOT_TRIMMED = "This run does not set `keep_tokens`, so nothing is trimmed."


def sample_lines(run: Run, most: int = 4) -> dict[str, str]:
    """One model-written sentence in a few of the run's languages, in as many scripts as they offer."""
    languages = [source.language for source in run.corpus().sources]
    sample = bundled.examples_for(filter(None, [*languages, run.params.core_language]))
    preferred = ["hi", "ar", "ja", "de"]

    def rank(language: str) -> tuple[bool, int]:
        return not is_core(language, run.params), [*preferred, language].index(language)

    return {language: sample[language][0] for language in sorted(sample, key=rank)[:most]}


def text_profile(run: Run) -> None:
    """What the recipe's profile makes of a few sentences."""
    base, profile = inputs_of(run).blueprint.base, inputs_of(run).blueprint.algorithm.profile
    if base:
        changed = ", with its regex made mark-aware" if run.params.mark_aware else ""
        display.note(f"Text is normalised and cut as {_base_name(base)} does it{changed}. Model-written examples:")
    else:
        name = str(inputs_of(run).blueprint.profile_name)
        display.note(f"The `{name}` profile {_PROFILES[name]}. Model-written examples:")
    words_of = library_words(profile)
    rows = ((language_label(language), line) for language, line in sample_lines(run).items())
    display.tokens([(label, [word.replace(" ", "▁") for word in words_of(line)]) for label, line in rows])


def _base_name(base: LoadedTokenizer) -> str:
    return quoted(base.name) if base.repository else "the base"


def setting(run: Run, *names: str) -> None:
    """This run's values of these parameters. If it sets none of them, the book leaves out the section."""
    prepare(dict.fromkeys(names), [])  # refuses an unknown name
    values = run.params.model_dump(mode="json", include=set(names), exclude_defaults=True)
    if not values:
        return display.not_applicable(f"This run does not set {listed(names)}, so this section does not apply.")
    given = (f"{name}: {_brief(value)}" for name, value in values.items())
    idle = values.keys() & idle_parameters(inputs_of(run).blueprint)
    display.note(f"This run has {listed(given)}." + f" Here, {listed(sorted(idle))} has no effect." * bool(idle))


def _brief(value: Any) -> str:
    if isinstance(value, list) and len(value) > _EXAMPLES:
        return f"{_brief(value[:_EXAMPLES])[:-1]}, …]"
    return json.dumps(value, ensure_ascii=False)


def first_merges(run: Run, words: Any, limit: int = 5) -> None:
    """Run the merge loop in plain Python on `words`: a dict, or a pandas Series, from each word to its count."""
    if not run.params.learns_additions:
        return display.not_applicable("This run learns no tokens by merging, so this section does not apply.")
    counts = {word.replace(" ", "▁"): int(count) for word, count in words.items()}
    merges = list(worked_examples.first_merges(counts, limit))
    rows = [
        {"Merge": number, "Pair": f"{left} + {right}", "Count": count}
        for number, (left, right, count, _) in enumerate(merges, start=1)
    ]
    with display.quoting():
        words_after = (" ".join(word) for *_, word in merges)
        display.table([row | {"A word afterwards": word} for row, word in zip(rows, words_after, strict=True)])
    with display.quoting(False):
        display.table(rows)


def trimming(run: Run, core: Vocabulary) -> None:
    """How many of the base's tokens were kept, by script."""
    base = inputs_of(run).blueprint.base
    if not (run.params.keep_tokens and base):
        return display.not_applicable(_NOT_TRIMMED)
    scripts = base.spelling.scripts
    before, after = Counter(scripts.values()), Counter(scripts[base.ids[token]] for token in core)
    order = sorted(before, key=lambda script: (-after[script], -before[script]))
    display.table([{"Script": x, "In the base": before[x], "Kept": after[x]} for x in order], max_rows=12)
    weights = [name for name in _WEIGHTING if getattr(run.params, name)]
    display.note(
        f"The core keeps {len(core):,} of the base's {counted(len(scripts), 'token')}, which is "
        f"{percent(len(core) / len(scripts))}." + f" Their uses were weighed by {listed(weights)}." * bool(weights)
    )


def trimmed_sizes(run: Run, core: Vocabulary) -> None:
    """How many tokens went and how many stayed, with some of each."""
    base = inputs_of(run).blueprint.base
    if not (run.params.keep_tokens and base):
        return display.not_applicable(_NOT_TRIMMED)
    facts = core.facts.get("trimming", {})
    if trials := sorted(facts.get("trials", []), key=lambda trial: trial["size"]):
        rows = [
            {"Size": x["size"], "Tokens against the base": x["tokens"], "Too small": x["worse"]} for x in trials
        ]
        display.table(rows, {"Tokens against the base": ".3f"})
        by_model = facts["judged_by"] == "model"
        test = "the model came near to being worse" if by_model else "the text grew too much, as no model was run"
        display.note(f"`keep_tokens: auto` tried these sizes on held-out text. A size is too small where {test}.")
    groups = {"Went": [token for token in base.tokens if token not in core], "Stayed": list(core.tokens)}
    display.tokens([(f"{name}: {len(some):,}", examples(run, some)) for name, some in groups.items() if some])


def core_contents(run: Run, core: Vocabulary) -> None:
    """Where the core comes from, and what kinds of token it holds."""
    blueprint = inputs_of(run).blueprint
    if blueprint.base:
        origin = f"the {blueprint.algorithm.label} vocabulary of {_base_name(blueprint.base)}, "
        origin += "trimmed" if run.params.keep_tokens else "unchanged"
    elif blueprint.core_size:
        origin = f"trained on the text in {spoken(str(run.params.core_language))}"
    else:
        origin = "not trained: it is only what every text needs, and all learning is left to the next chapter"
    display.note(f"The core has {counted(len(core), 'token')}. It is {origin}.")
    specials = {token["content"] for token in blueprint.algorithm.frame["added_tokens"]}
    special = [token for token in core.tokens if token in specials]
    others = kinds_of_token(run, core.without(special), "Pretrained" if blueprint.base else "Alphabet")
    display.tokens([(f"Special: {len(special):,}", special[:_EXAMPLES])] * bool(special) + others)
    if PART in core.counts:
        display.note(
            "A part is the beginning or the end of a learned token, which no merge made. Selection kept it "
            "because it saves tokens in other words. The next chapter explains selection."
        )


def kinds_of_token(run: Run, vocabulary: Vocabulary, unlearned: str) -> list[tuple[str, list[str]]]:
    """How many tokens were given, learned by a merge, or cut from a learned one, with examples of each."""
    kinds: dict[str, list[str]] = {unlearned: [], "Learned": [], "Parts of learned tokens": []}
    given, learned, parts = kinds.values()
    for token, count in zip(vocabulary.tokens, vocabulary.counts, strict=True):
        (parts if count == PART else learned if count else given).append(token)
    return [(f"{kind}: {len(tokens):,}", examples(run, tokens)) for kind, tokens in kinds.items() if tokens]


def examples(run: Run, tokens: list[str]) -> list[str]:
    """A few tokens, evenly spread, in a form for people."""
    places = np.unique(np.linspace(0, len(tokens) - 1, _EXAMPLES + 2).astype(int)[1:-1])
    return [inputs_of(run).blueprint.algorithm.readable(tokens[place]) for place in places]


def merge_counts(run: Run, vocabulary: Vocabulary) -> None:
    """How often the pair of each token that a merge made occurs, in the order of learning."""
    merged = [
        (token, count) for token, count in zip(vocabulary.tokens, vocabulary.counts, strict=True) if count > 0
    ]
    if not merged:
        return display.not_applicable(
            "No merges were learned for these tokens, so there are no frequencies to chart."
        )
    readable = inputs_of(run).blueprint.algorithm.readable
    title = "How often does each learned token's pair occur?"
    rank_chart({"learned": merged}, readable, title, "Merge, in the order of learning", "Occurrences in training")
    (first, most), (last, fewest) = merged[0], merged[-1]
    is_the_core = vocabulary[0] in inputs_of(run).blueprint.given
    weights = [name for name in _WEIGHTING[: 1 if is_the_core else None] if getattr(run.params, name)]
    weights += ["fairness"] * ("shares" in vocabulary.facts)
    display.note(
        f"Merges made {len(merged):,} of these tokens. The first is {quoted(readable(first))}, whose pair occurs "
        f"{counted(most, 'time')}. The last is {quoted(readable(last))}, with {counted(fewest, 'occurrence')}."
        + f" These are the real counts, but the loop ranked pairs by their weight under {listed(weights)}."
        * bool(weights)
    )
