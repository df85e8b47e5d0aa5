"""The extension chapter: the candidates, what selection made of them, and what limits a pretrained base."""

from collections.abc import Callable
from itertools import islice
from statistics import fmean
from typing import Any

import altair as alt
import numpy as np

from tokengraft._algorithms.bpe_record import merge_history
from tokengraft._analysis.causes import cuts_at_marks
from tokengraft._learn.parts import parts_of
from tokengraft._notebook.run import Run, inputs_of
from tokengraft._steps.evaluation import evaluation_text, languages_of
from tokengraft._steps.vocabularies import blueprint_on, learner_on
from tokengraft._support.wording import counted, listed, percent
from tokengraft._text.languages import base_language
from tokengraft._text.names import all_spoken, language_label, spoken
from tokengraft._text.splitting import library_words
from tokengraft._tokenizer.vocabulary import PART, Vocabulary, joined
from tokengraft._views import display, worked_examples
from tokengraft._views.core import examples, kinds_of_token, sample_lines

_CURVE_POINTS = 200
_LINES = 200  # of each language
_MOST_TRIED = 10_000  # tokens, in the search for three with several parts
_HOW_IT_LEARNS = {
    "WordPiece": "A WordPiece token works on its own, so the merge loop starts from the letters, and skips the "
    "tokens that the core already has.",
    "BPE": "A BPE token is only ever reached through its merge, so the merge loop starts from the words as the "
    "core splits them.",
    "Unigram": "Unigram has no merges. The merge loop only proposes tokens here: selection decides which of them "
    "stay, and then each gets a score.",
}


def language_shares(run: Run) -> None:
    """Each language's share of the training text, beside its share of the weight."""
    params = run.params
    names = [name for name in ("equal_languages", "script_balanced", "language_weights") if getattr(params, name)]
    shares = worked_examples.language_shares(learner_on(inputs_of(run), run.core(), run.counts())) if names else {}
    if len(shares) < 2:
        return display.not_applicable("This run does not weigh one language against another.")
    order, kinds = sorted(shares, key=lambda language: -shares[language][0]), ["Of the text", "Of the weight"]
    rows = [
        {"language": language_label(language), "kind": kind, "share": share}
        for language in order
        for kind, share in zip(kinds, shares[language], strict=True)
    ]
    colors = alt.Scale(domain=kinds, range=[display.COLORS["neutral"], display.COLORS["merged"]])
    x = alt.X("share:Q", title="Share").axis(format="%", tickCount=6)
    chart = display.row_chart(rows, "How much does each language count?", "language", x, {"share": ".1%"})
    color = alt.Color("kind:N", title=None, scale=colors)
    shape = alt.Shape("kind:N", title=None).scale(domain=kinds, range=["circle", "cross"])
    display.chart(chart.mark_point(size=70, strokeWidth=2).encode(color, shape).configure_axisY(grid=True))
    ends = (
        f"{spoken(code)} has {percent(shares[code][0])} of the text's characters and {percent(shares[code][1])} "
        "of the weight"
        for code in (order[0], order[-1])
    )
    display.note(f"This run sets {listed(names)}. {'. '.join(ends)}.")


def token_parts(run: Run, candidates: Vocabulary) -> None:
    """A few learned tokens, each with the candidates that were cut from it."""
    size = candidates.counts.count(PART)
    if not size:
        return display.not_applicable("This run has no parts of tokens among its candidates.")
    prefix = inputs_of(run).blueprint.algorithm.frame["model"].get("continuing_subword_prefix", "")
    pairs = zip(candidates.tokens, candidates.counts, strict=True)
    learned = list(islice((token for token, count in pairs if count > 0), _MOST_TRIED))
    parts = set(parts_of(learned, prefix)).intersection(candidates.tokens[-size:])  # which come last
    cut = ((token, [part for part in parts_of([token], prefix) if part in parts]) for token in learned)
    display.note(
        f"Of {counted(len(candidates), 'candidate')}, {size:,} are parts. Here are some learned tokens, "
        "each with the parts that were cut from it:"
    )
    display.tokens(list(islice((row for row in cut if len(row[1]) > 2), 3)))


def candidates(run: Run, core: Vocabulary, candidates: Vocabulary) -> None:
    """What the merge loop was given, and what it found."""
    params, learner = run.params, learner_on(inputs_of(run), core, run.counts())
    languages = sorted({source.language for source in learner.sources})
    if not languages:
        needed = f" Its `required_tokens` need {counted(len(candidates), 'new token')}." * bool(len(candidates))
        return display.note(f"This run learns no new tokens from text.{needed}")
    display.note(_HOW_IT_LEARNS[learner.blueprint.algorithm.label])
    weighting = {
        "every language has the same total weight (`equal_languages`)": params.equal_languages and languages[1:],
        "counts are damped to the power 0.75 (`damp_counts`)": params.damp_counts,
        "script groups are balanced (`script_balanced`)": params.script_balanced,
        "`fairness` favours the languages that pay most": "shares" in candidates.facts,
        "the recipe's `language_weights` apply": params.language_weights,
    }
    applied = [text for text, applies in weighting.items() if applies]
    found = f"{counted(len(candidates), 'candidate')} for {counted(learner.size - len(learner.start), 'free id')}"
    if candidates.facts.get("only_the_kept"):
        found = f"candidates that have left the cache, so only the {len(candidates):,} that were kept are shown"
    ranked = (
        f"In ranking pairs, {', and '.join(applied)}" if applied else "Pairs were ranked by their plain counts"
    )
    display.note(f"The words of {all_spoken(languages, 4)} gave {found}. {ranked}.")
    display.tokens(kinds_of_token(run, candidates, "New letters" + " and required" * bool(params.required_tokens)))


def selection(run: Run, candidates: Vocabulary, additions: Vocabulary) -> None:
    """How the additions were chosen from the candidates."""
    if not run.params.learns_additions:
        return display.not_applicable("This run learns no new tokens from text, so it has none to select.")
    facts, kept = additions.facts, set(additions.tokens)
    passed_over = [token for token in candidates.tokens[: len(additions)] if token not in kept]
    if "rounds" in facts:
        encoder = "in each word's best split" if additions.scores else "under longest match"
        text = f"Over {facts['rounds']} rounds, each candidate was priced by the tokens that it saves {encoder}."
        if "only_the_kept" not in candidates.facts:
            some = counted(len(passed_over), "token")
            text += f" {some} that came early in the merge loop made way for later ones."
        display.note(text)
    elif run.params.min_token_uses:
        display.note(
            f"{counted(facts['replaced'], 'token')} that the dev text uses fewer than "
            f"{counted(run.params.min_token_uses, 'time')} made way for later ones that it does use."
        )
    elif facts.get("required"):
        display.note(f"The first candidates were taken, and `required_tokens` took {facts['required']:,} ids.")
    else:
        display.note(f"The first {counted(len(additions), 'candidate')} were taken, in their own order.")
    if passed_over:
        early = set(candidates.tokens[: len(additions)])
        promoted = [token for token in additions.tokens if token not in early]
        groups = {"Dropped": passed_over, "Taken instead": promoted}
        display.tokens([(name, examples(run, tokens)) for name, tokens in groups.items() if tokens])
    if additions.merges:
        _compression(run, additions)


def likeliest_splits(run: Run, text: str | None = None) -> None:
    """For Unigram: the best splits of the longest word in `text`, which is by default a model-written sentence."""
    algorithm = blueprint_on(inputs_of(run), run.core()).algorithm
    if algorithm.name != "unigram":
        return display.not_applicable("This tokenizer is not a Unigram, so its tokens have no scores.")
    scores = dict(algorithm.build(joined(run.core(), run.additions()))["model"]["vocab"])
    words = library_words(algorithm.profile)(text or " ".join(sample_lines(run).values()))
    found = (worked_examples.likeliest_splits(word, scores, 5) for word in sorted(words, key=len, reverse=True))
    splits = next(filter(None, found), [])
    display.tokens([(f"Score {total:.2f}", pieces) for total, pieces in splits])
    display.note("The tokenizer takes the first." if splits else "Its tokens spell no word of this text.")


def fairness_trade(run: Run) -> None:
    """The weight that `fairness` gave each language, and what that language then pays for the same content."""
    facts = run.additions().facts
    shares = facts.get("shares")
    if not run.params.fairness:
        return display.not_applicable("In this run, `fairness` moves no weight between languages.")
    if not shares:
        return display.note(
            "`fairness` moved nothing: it needs two languages with parallel `dev_data`, or with running text "
            "and a known length. Each language keeps its weight."
        )
    rows: list[dict[str, Any]] = [{"language": language_label(code), **x} for code, x in shares.items()]
    rows.sort(key=lambda row: -row["weight"])
    title = "Which languages did fairness move capacity to?"
    x = alt.X("weight:Q", title="Weight (1 is an equal share)")
    chart = display.row_chart(rows, title, "language", x, {"weight": ".2f", "tokens_per_line": ".1f"})
    display.chart(chart.mark_circle(size=70, opacity=1).configure_axisY(grid=True))
    most, least = rows[0], rows[-1]
    display.note(
        f"{most['language']} pays {most['tokens_per_line']:.1f} tokens per line and weighs most. "
        f"{least['language']} pays {least['tokens_per_line']:.1f} and weighs least."
    )
    if facts.get("stand_in"):
        display.note(
            "With no parallel `dev_data`, the lines were cut from the training text, to the length that the same "
            "content has in each language."
        )
    if others := [code for code in languages_of(run.corpus()) if code not in shares]:
        display.note(f"No lines stand for {all_spoken(others)}, so each of those keeps its weight.")


def _compression(run: Run, additions: Vocabulary) -> None:
    facts, history, target = additions.facts, list(merge_history(additions)), run.params.target_compression
    before = len(run.core()) + len(additions) - len(history)
    places = np.unique(np.linspace(0, len(history) - 1, _CURVE_POINTS).astype(int)).tolist()
    curves = {"training": [(before + place + 1, history[place]["compression"]) for place in places]}
    curves |= {"dev": facts["dev_curve"]} if "dev_curve" in facts else {}
    rows = [
        {"text": name, "size": size, "ratio": ratio} for name, curve in curves.items() for size, ratio in curve
    ]
    legend = alt.Legend() if len(curves) > 1 else None
    chart = (
        alt.Chart(alt.Data(values=rows))
        .mark_line(point=alt.OverlayMarkDef(size=12))
        .encode(
            x=alt.X("size:Q", title="Vocabulary size (tokens)", scale=alt.Scale(zero=False)).axis(tickCount=6),
            y=alt.Y("ratio:Q", title="Characters per token"),
            color=alt.Color("text:N", title=None, sort=list(curves), legend=legend),
            tooltip=["text:N", alt.Tooltip("size:Q", format=","), alt.Tooltip("ratio:Q", format=".3f")],
        )
    )
    rule = alt.Chart(alt.Data(values=[{"target": target}]))
    goal = rule.mark_rule(strokeDash=[4, 4], color=display.COLORS["neutral"])
    layers = [chart, goal.encode(y="target:Q")] if target else [chart]
    display.chart(alt.layer(*layers, title="How much text does a token carry as the vocabulary grows?"))
    dev = f", and {facts['dev_compression']:.2f} on the dev text" if "dev_compression" in facts else ""
    display.note(f"A token carries {history[-1]['compression']:.2f} characters of the training text{dev}.")
    if target and facts["dev_compression"] >= target:
        display.note(
            f"{before + len(history):,} tokens is the smallest size that reaches the target of {target:g}."
        )
    elif target:
        best = f"{facts['dev_compression']:.2f}"
        display.warning(
            f"The target of {target:g} is out of reach: {best} is the best. Raise `vocab_size` or add text."
        )


def base_limits(run: Run) -> None:
    """For a pretrained base: the fewest tokens that its way of cutting text allows in each trained language."""
    blueprint = inputs_of(run).blueprint
    if not blueprint.base:
        return display.not_applicable("This run has no pretrained base, so only the recipe sets its limits.")
    if not run.params.learns_additions:
        return display.not_applicable("This run learns no new tokens from text, so nothing limits them.")
    trained = {base_language(source.language) for source in run.corpus().sources}
    splits: dict[str, Callable[[str], list[str]]] = {
        "The base's tokens per line": blueprint.base.spelling.split,
        "Words per line": library_words(blueprint.algorithm.profile),
    }
    rows = []
    for language, lines in evaluation_text(inputs_of(run)).lines.items():
        if base_language(language) in trained:
            lines = [line for line in lines if line.strip()][:_LINES]
            means = {title: fmean(len(split(line)) for line in lines) for title, split in splits.items()}
            rows.append({"Language": language_label(language)} | means)
    if not rows:
        return display.note(
            "The evaluation text has none of the new languages. Set `eval_data` to see the limits."
        )
    display.table(rows)
    display.note("No token spans two words, so no vocabulary takes fewer tokens than the text has words.")
    if blueprint.base.byte_level and cuts_at_marks(blueprint.base) and not run.params.mark_aware:
        display.note("The base's regex also cuts at every combining mark. `mark_aware=true` joins those words.")
