"""A run's verdict: what its tokenizer achieves, and the few things that its owner should change."""

from dataclasses import dataclass, field

import regex

from tokengraft._analysis.analysis import HEAVY_LOSS, MERGED, Analysis
from tokengraft._analysis.causes import cuts_at_marks, look_alikes, missing_characters, split_floor
from tokengraft._analysis.merged_words import MINIMAL_PAIRS, confused_pairs
from tokengraft._analysis.retrieval import AS_TYPED
from tokengraft._params import Params
from tokengraft._support.wording import counted, listed, named, percent, quoted
from tokengraft._text.forms import FORM_NAMES, Form
from tokengraft._text.languages import base_language, is_core
from tokengraft._text.names import all_spoken, language_name, over, spoken

MOST_ADVICE = 5
# The point past which each figure earns a finding.
_LOST_CHARACTERS, _MERGED_WORDS, _PARTIAL_TOKENS, _PREMIUM = 0.002, 0.1, 0.1, 1.3
_UNREACHABLE_TOKENS, _UNUSED_TOKENS, _BASELINE_SAVING, _LOOK_ALIKES = 0.001, 0.6, 0.05, 0.05
_AT_FLOOR = 0.85  # when the pre-tokenizer decides this share of the tokens, more vocabulary is no cure
# Which way each figure of the headline is better, by how its label begins.
BETTER = {
    "Tokens in the vocabulary": "Fewer need less memory",
    "Tokens per line": "Lower is better",
    "Characters per token": "Higher is better",
    "Characters lost": "Lower is better",
    "Gini": "Lower is more even",
}
NO_ADVICE = "No figure here calls for a change of parameters."
_MODEL_DECIDES = "These figures are the tokenizer's alone. The chapter on the model says whether that got worse."
_SCRIPT_AWARE, _HAN_LANGUAGES = ("script_aware", "script_aware_cased"), ("zh", "ja")


def with_model(findings: list[str], verdict: str, advice: list[str]) -> list[str]:
    """The run's one verdict: the tokenizer's summary, then how the model fared, and then all the advice."""
    others = [finding for finding in findings[1:] if finding not in (NO_ADVICE, _MODEL_DECIDES)]
    return [*findings[:1], verdict, *advice, *others]


@dataclass
class Verdict:
    analysis: Analysis
    params: Params
    trained: list[str]  # the languages of the training text
    profile: str | None  # the text profile's name, or None for a base's own
    other_forms: dict[str, Form] = field(default_factory=dict)  # of training text, where the evaluation's differs

    def __post_init__(self) -> None:
        self.text, self.merged = self.analysis.text, self.analysis.measurements[MERGED]
        self.extends = self.params.base_tokenizer is not None
        self.size = "`new_tokens`" if self.extends else "`vocab_size`"  # the parameter that advice names
        self.trims, self.learns = bool(self.params.keep_tokens), self.params.learns_additions
        if self.trims:
            self.size = "`keep_tokens`"
        self._bases = set(map(base_language, self.trained))

    def is_trained(self, language: str) -> bool:
        return base_language(language) in self._bases

    def findings(self) -> list[str]:
        checks = (  # the gravest first
            self._lost_characters,
            self._unicode_form,
            self._confused_words,
            self._retrieval,
            self._split_regex,
            self._premium,
            self._partial_characters,
            self._truncation,
            self._core_segmentation,
            self._baselines,
            self._wasted_slots,
            self._folding,
        )
        advice = list(filter(None, (check() for check in checks)))[:MOST_ADVICE]
        caveats = self._caveats()
        if self.params.model:
            advice.insert(0, _MODEL_DECIDES)
        if not advice and not caveats:
            advice = [NO_ADVICE]
        return [self._summary(), *advice, *caveats]

    def headline(self) -> dict[str, str]:
        analysis, focus = self.analysis, self.analysis.focus
        first = language_name(focus[0]) or focus[0]
        scope = f", {first}" if len(focus) == 1 else f", mean of {len(focus)} languages"
        lost = max(analysis.column(MERGED, "unk_char_share", focus).values())
        figures = {
            "Tokens in the vocabulary": f"{self.merged.overall['vocab_size']:,}",
            f"Tokens per line{scope}": f"{analysis.mean(MERGED, 'tokens_per_line'):.1f}",
            f"Characters per token{scope}": f"{analysis.mean(MERGED, 'characters_per_token'):.2f}",
            "Characters lost" + (", worst language" if len(focus) > 1 else scope): percent(lost),
        }
        if analysis.gini_applies:
            figures["Gini across languages"] = f"{self.merged.overall['gini']:.3f}"
        return figures

    def _above(self, metric: str, limit: float, languages: list[str] | None = None) -> dict[str, float]:
        values = self.analysis.column(MERGED, metric, self.analysis.focus if languages is None else languages)
        return {language: value for language, value in values.items() if value > limit}

    def _summary(self) -> str:
        """The overall comparison: with the baselines first, and then with what the run started from."""
        mean, core = self.analysis.mean, "The base" if self.extends else "The core alone"
        start = self.analysis.start
        text = f"The tokenizer takes {mean(MERGED, 'tokens_per_line'):.1f} tokens per line "
        text += f"{over(self.analysis.focus)}{self._while_losing(MERGED)}."
        if baselines := list(self.analysis.measurements)[2:]:
            text += f" That is {named(map(self._against, baselines), len(baselines))}."
        if self.trims:
            size, whole = (self.analysis.measurements[x].overall["vocab_size"] for x in (MERGED, start))
            takes = self._against(start, "the base")
            return f"{text} With {size:,} ids for the base's {whole:,}, it takes {takes}."
        return f"{text} {core} takes {mean(start, 'tokens_per_line'):.1f}{self._while_losing(start)}."

    def _against(self, name: str, label: str = "") -> str:
        ours, theirs = (self.analysis.mean(x, "tokens_per_line") for x in (MERGED, name))
        change = ours / theirs - 1 if theirs else 1
        gap = f"{percent(abs(change))} {'more' if change > 0 else 'fewer'} than" if change else "as many as"
        return f"{gap} {label or quoted(name)} ({theirs:.1f}{self._while_losing(name)})"

    def _while_losing(self, name: str) -> str:
        lost = self.analysis.mean(name, "unk_char_share")
        return f", while losing {percent(lost)} of the characters" if lost > HEAVY_LOSS else ""

    def _lost_characters(self) -> str | None:
        lost = self._above("unk_char_share", _LOST_CHARACTERS)
        lost = lost or self._above("unk_char_share", HEAVY_LOSS, list(self.text.lines))
        if not lost:
            return None
        language, *others = lost
        text = f"{spoken(language)} loses {percent(lost[language])} of its characters"
        text += " to the unknown token" * (self.merged.tokenizer.unknown_id is not None)
        text += f", and {all_spoken(others, 4)} less." if others else "."
        if not self.is_trained(language):
            return f"{text} It is not in the training text. If you need it, add it to `sources` or `data`."
        if self.trims:
            return f"{text} Unless the base loses them too, add text that has them to the corpus."
        if self.profile == "bert":
            return (
                f"{text} Set `text_profile=script_aware`, which loses no word to its length or to one character."
            )
        missing = missing_characters(self.merged.tokenizer, self.text.lines[language])
        if not missing:
            return f"{text} The base drops a whole word that is too long: try another `base_tokenizer`."
        lift = ", or raise `limit_alphabet`" if self.params.limit_alphabet else ""
        return f"{text} Add {listed(missing, 5)} to `base_alphabet`{lift}."

    def _unicode_form(self) -> str | None:
        if not self.other_forms:
            return None
        form = min(self.other_forms.values())
        alike = [code for code, other in self.other_forms.items() if other == form]
        return (
            f"The accents of {all_spoken(alike, 4)} are {FORM_NAMES[form]} ({form}) in the training text, but not "
            "in the evaluation text, which therefore takes more tokens. More weight will not help: give both "
            "texts the form that the model will read."
        )

    def _confused_words(self) -> str | None:
        scripts = {self.text.sizes[language].script for language in self.analysis.focus}
        if not (pairs := confused_pairs(self.merged.tokenizer, scripts)):
            return None
        text = f"The normalizer deletes marks that spell words, so it confuses {listed(map('/'.join, pairs), 3)}."
        if self.extends:
            return f"{text} New tokens cannot undo that: choose a cased `base_tokenizer`."
        return f"{text} Set `text_profile=script_aware`."

    def _retrieval(self) -> str | None:
        known = set(map(base_language, self.analysis.focus)) | self._bases
        alarms = [row for row in self.analysis.alarms(MERGED) if base_language(row["language"]) in known]
        if not alarms:
            return None
        worst = alarms[0]
        typed = {row["language"] for row in alarms if row["queries"] == AS_TYPED}
        text = (
            f"Retrieval in {spoken(worst['language'])} is {-worst['difference']:.1f} points of nDCG@10 below "
            f"{quoted(worst['reference'])}, with queries {worst['queries']}."
        )
        if others := sorted({row["language"] for row in alarms} - {worst["language"]}):
            text += f" It also falls in {all_spoken(others, 4)}."
        if worst["language"] not in typed:
            if self.profile in _SCRIPT_AWARE:
                return f"{text} If people will type so, add that script to `fold_scripts`."
            return f"{text} If people will type so, strip accents from all text before tokenizing."
        if base_language(worst["language"]) in _HAN_LANGUAGES and not self.params.split_han:
            return f"{text} Set `split_han=true`."
        return (
            f"{text} Longer tokens match fewer forms of a word: if this is for search, try a smaller {self.size}."
        )

    def _split_regex(self) -> str | None:
        tokenizer = self.merged.tokenizer
        if not (self.learns and tokenizer.spelling.byte_level and cuts_at_marks(tokenizer)):
            return None
        for language, cost in self.analysis.column(MERGED, "tokens_per_line", self.analysis.focus).items():
            lines = self.text.lines[language]
            sample = "".join(lines[:100])
            if len(regex.findall(r"\p{M}", sample)) > len(sample) / 20:
                return (
                    f"The split regex cuts words at every combining mark, so {spoken(language)} cannot go below "
                    f"about {cost * split_floor(self.merged.tokenizer, lines):.0f} tokens per line, whatever is "
                    f"added. Set `{'mark_aware=true' if self.extends else 'text_profile=qwen35'}`."
                )
        return None

    def _premium(self) -> str | None:
        # English is no yardstick for a tokenizer that lacks it.
        if not (self.learns and (self.extends or self.is_trained("en"))):
            return None
        for language, premium in self._above("premium_over_english", _PREMIUM).items():
            if language in self.other_forms:
                continue
            if split_floor(self.merged.tokenizer, self.text.lines[language]) > _AT_FLOOR:
                continue
            text = f"{spoken(language)} takes {premium:.2f} times the tokens of English for the same content."
            share = look_alikes(self.text.lines[language])
            if share > _LOOK_ALIKES:
                return (
                    f"{text} In the evaluation text, {percent(share)} of its words mix look-alike letters of two "
                    "scripts. Mend that text, or train on text like it."
                )
            if sum(not is_core(other, self.params) for other in self.trained) < 2:
                return f"{text} Raise {self.size}, or train on more of its text."
            can_be_fair = self.params.candidate_factor > 1 or not self.merged.tokenizer.spelling.prefix
            if can_be_fair and self.params.fairness < 1:
                return f"{text} Raise `fairness`, or its `language_weights`."
            return f"{text} Raise its `language_weights`, or {self.size}."
        return None

    def _partial_characters(self) -> str | None:
        for language, share in self._above("partial_token_share", _PARTIAL_TOKENS).items():
            if language in self.other_forms or not self.is_trained(language):
                continue
            in_base = self.analysis.measurements[self.analysis.start].languages[language]["partial_token_share"]
            if self.trims and in_base > _PARTIAL_TOKENS:
                cure = "The base has few tokens for it, so add some with `new_tokens`"
            elif self.merged.tokenizer.byte_level:
                cure = f"Raise {self.size}"
            else:
                cure = "Add its letters to `base_alphabet`"
            return f"{percent(share)} of the tokens in {spoken(language)} are parts of characters. {cure}."
        return None

    def _truncation(self) -> str | None:
        if not self.params.max_length:
            return None
        return (
            f"Every loader of `tokenizer.json` silently cuts text at {self.params.max_length:,} tokens. "
            "Set `max_length=null` unless you want that."
        )

    def _core_segmentation(self) -> str | None:
        if not self.extends or self.trims:
            return None
        core = [language for language in self.text.lines if is_core(language, self.params)]
        for language, changed in self._above("changed_lines", 0, core).items():
            if self.params.required_tokens:
                cure = "That is expected of lines that hold one of the `required_tokens`."
            elif self.params.mark_aware and self.text.sizes[language].script != "Latin":
                cure = "`mark_aware` can cause this."
            elif self.params.keep_core_segmentation:
                cure = "To allow no change, at a cost in tokens, name it in `keep_languages`."
            else:
                cure = "Set `keep_core_segmentation=true`, or retrain the model on that language too."
            lines = self.text.sizes[language].lines
            return f"{changed:,} of {lines:,} lines in {spoken(language)} are split in a new way. {cure}"
        return None

    def _baselines(self) -> str | None:
        ours, savings = self.merged.languages, []
        for name, baseline in list(self.analysis.measurements.items())[2:]:
            for language in self.analysis.focus:
                row = baseline.languages[language]
                comparable = row["unk_char_share"] <= HEAVY_LOSS and language not in self.other_forms
                if comparable and ours[language]["tokens"]:
                    savings.append((1 - row["tokens"] / ours[language]["tokens"], name, language))
        saving, name, language = max(savings, default=(0, "", ""))
        if saving <= _BASELINE_SAVING:
            return None
        size = self.analysis.measurements[name].overall["vocab_size"]
        cure = self.size + (" or that language's `language_weights`" if len(self.trained) > 1 else "")
        if self.params.english_core_size and not self.extends and is_core(language, self.params):
            cure = "`english_core_size`"
        text = f"{quoted(name)}, with {size:,} tokens, takes {percent(saving)} fewer in {spoken(language)}."
        if split_floor(self.merged.tokenizer, self.text.lines[language]) <= 1 - saving:
            return f"{text} To close the gap, train on more of its text, or raise {cure}."
        text += " No vocabulary can close that gap, as the text is cut into more words than that."
        if self.profile in _SCRIPT_AWARE and self.params.split_han and base_language(language) in _HAN_LANGUAGES:
            return f"{text} `split_han=false` can, at a cost to retrieval."
        return text

    def _wasted_slots(self) -> str | None:
        if not self.learns:
            return None
        overall, core = self.merged.overall, self.analysis.measurements[self.analysis.start].overall
        added = (self.trims and self.params.new_tokens) or overall["vocab_size"] - core["vocab_size"]
        dead = sum(id >= overall["vocab_size"] - added for id in self.merged.unreachable)
        is_wordpiece = self.merged.tokenizer.spelling.prefix
        cure = "raise `candidate_factor`" if is_wordpiece else "set `min_token_uses` with `dev_data`"
        if dead > _UNREACHABLE_TOKENS * added:
            return f"No text yields {dead:,} of the {added:,} added tokens. To fill their slots better, {cure}."
        tokens = sum(self.merged.languages[language]["tokens"] for language in self.analysis.focus)
        unused = overall["unused_tokens"] / overall["vocab_size"]
        if self.extends or self._unmeasured() or tokens < 10 * overall["vocab_size"] or unused <= _UNUSED_TOKENS:
            return None
        return f"{percent(unused)} of the vocabulary is unused in this long text. Lower {self.size}, or {cure}."

    def _folding(self) -> str | None:
        for language, share in self._above("merged_word_share", _MERGED_WORDS).items():
            script = self.text.sizes[language].script
            if script in MINIMAL_PAIRS or self.extends:
                continue
            cure = f"take `{script.lower()}` out of `fold_scripts`"
            cure = f"set `text_profile=script_aware` and {cure}" if self.profile == "bert" else cure
            return (
                f"Folding makes {percent(share)} of the distinct words in {spoken(language)} the same as another. "
                f"That helps search typed without accents. For other uses, {cure}."
            )
        return None

    def _unmeasured(self) -> list[str]:
        measured = set(map(base_language, self.text.lines))
        return [language for language in self.trained if base_language(language) not in measured]

    def _caveats(self) -> list[str]:
        unmeasured, lines = self._unmeasured(), max(size.lines for size in self.text.sizes.values())
        if self.text.is_sample:
            text = f"These figures rest on {counted(lines, 'model-written sentence')} in each language."
            if unmeasured:
                text += f" The sample lacks {all_spoken(unmeasured)}"
                text += ", so other languages stand in." if unmeasured == self.trained else "."
            return [f"{text} Set `eval_data` to measure on your own text."]
        if unmeasured:
            return [f"The evaluation text lacks {all_spoken(unmeasured)}. Add that to `eval_data` to measure it."]
        return []
