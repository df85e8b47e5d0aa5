"""A look at the stored text, for the corpus chapter and for the terminal before learning."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from tokengraft._corpus import Corpus
from tokengraft._corpus.statistics import SourceStatistics, corpus_statistics, markup_in, sampled_statistics
from tokengraft._steps.evaluation import evaluation_text
from tokengraft._steps.inputs import Inputs
from tokengraft._support.errors import InputError
from tokengraft._support.parallel import ordered_map
from tokengraft._support.progress import counting, say_once
from tokengraft._support.wording import counted, listed, percent, quoted
from tokengraft._text.languages import UNDETERMINED
from tokengraft._text.scripts import usual_scripts

HEAVY_REPEATS = 0.2
_SAID_WARNINGS = 10


@dataclass(frozen=True, repr=False)
class Survey:
    sources: list[SourceStatistics]
    evaluation_lines: int

    def __repr__(self) -> str:
        return f"<survey of {counted(len(self.sources), 'source')}>"

    def warnings(self) -> list[str]:
        checks = self._wrong_scripts, self._markup, self._repeats, self._copies, self._overlap, self._unnamed
        return [warning for check in checks for warning in check()]

    def _markup(self) -> list[str]:
        names = defaultdict(list)
        for item in self.sources:
            names[markup_in(item.source)].append(item.source.name)
        return [
            f"The text of {listed(some)} has {markup}, which are learned as if they were words. Remove them first."
            for markup, some in names.items()
            if markup
        ]

    def _wrong_scripts(self) -> list[str]:
        warnings = []
        for item in self.sources:
            if item.unexpected_share > 0.5:
                usual = usual_scripts(item.source.language)
                found = next(script for script in item.scripts if script not in usual)
                warnings.append(
                    f"{quoted(item.source.name)} is {percent(item.scripts[found])} {found}, but "
                    f"{quoted(item.source.language)} is usually written in {' or '.join(sorted(usual))}. Check "
                    "its name and `encoding`. If the script is meant, add it to the code: `hin_Latn`."
                )
        return warnings

    def _repeats(self) -> list[str]:
        shares = [(item.source.name, item.repeats / item.source.rows) for item in self.sources]
        heavy = {name: share for name, share in shares if share >= HEAVY_REPEATS}
        if not heavy:
            return []
        most = ("up to " if len(heavy) > 1 else "") + percent(max(heavy.values()))
        return [
            f"In {listed(heavy)}, {most} of the documents repeat an earlier one. Their words win tokens that "
            "other text will not use, so remove the repeats."
        ]

    def _copies(self) -> list[str]:
        names = defaultdict(list)
        for item in self.sources:
            names[item.source.sha256].append(item.source.name)
        return [f"{listed(same)} have the same content, and each counts." for same in names.values() if same[1:]]

    def _overlap(self) -> list[str]:
        shared = {line for item in self.sources for line in item.shared_lines}
        if not shared:
            return []
        names = [item.source.name for item in self.sources if item.shared_lines]
        return [
            f"The training text ({listed(names)}) contains {len(shared):,} of the "
            f"{counted(self.evaluation_lines, 'evaluation line')}. Results on those lines flatter the tokenizer. "
            "Remove them from one side, or set `eval_data` to separate text."
        ]

    def _unnamed(self) -> list[str]:
        names = [item.source.name for item in self.sources if item.source.language == UNDETERMINED]
        if not names:
            return []
        return [
            f"The language of {listed(names)} is not known. To tell it, name a file by its code, as in `de.txt`, "
            "or label it, as in `languages=de`."
        ]


def announce(inputs: Inputs) -> None:
    """Say what is read and what looks wrong. Only `eval_data` is worth a pass over all the text."""
    corpus, survey = inputs.corpus, None
    if not corpus.sources:
        return
    say_once(corpus.report())
    if inputs.params.eval_data:
        with suppress(InputError):  # training does not need it
            survey = survey_of(inputs, corpus)
    survey = survey or Survey(list(ordered_map(sampled_statistics, corpus.sources, inputs.params.workers)), 0)
    warnings = [f"Warning: {warning.replace('`', '')}" for warning in survey.warnings()]
    for warning in warnings[:_SAID_WARNINGS]:
        say_once(warning)
    if warnings[_SAID_WARNINGS:]:
        say_once(f"The corpus chapter has {counted(len(warnings) - _SAID_WARNINGS, 'more warning')}.")


def survey_of(inputs: Inputs, corpus: Corpus) -> Survey:
    text = evaluation_text(inputs)
    lines = [line for language in text.lines.values() for line in language if line]
    measured = corpus_statistics(corpus.sources, lines, inputs.cache, inputs.params.workers)
    pairs = zip(counting(corpus.sources, "Surveying", "source"), measured, strict=True)
    return Survey([statistics for _, statistics in pairs], len(lines))
