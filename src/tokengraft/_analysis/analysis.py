"""Several tokenizers measured on one text: what a chapter draws, and the files that it leaves."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tokengraft._analysis.metrics import Measurement, Row, measure_all, metric_rows
from tokengraft._analysis.retrieval import MEAN, retrieval_rows
from tokengraft._analysis.text import EvaluationText, public_origin
from tokengraft._params import Params
from tokengraft._support.cache import Cache
from tokengraft._support.files import FORMAT_VERSION, sha256_file, write_csv, write_json
from tokengraft._support.public import public_label
from tokengraft._support.wording import counted, named, quoted
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.search import Pairs

CORE, MERGED = "core", "merged"
BASE = "base"  # a trim is measured against its whole base, as its core is only the tokens that it kept
PUBLISHED = "published"  # the folder, in `analysis`, of the same files for a book
ALARM_POINTS = 2.0  # of nDCG@10
_MOST_OUT_OF_FOCUS = 8  # languages in a chart
HEAVY_LOSS = 0.01  # past this share of lost characters, a low token count is no merit


@dataclass(repr=False)
class Analysis:
    text: EvaluationText
    measurements: dict[str, Measurement]
    retrieval: list[Row]
    focus: list[str]  # the languages that averages and advice are about: for a run, those it was trained on
    subject: str | None = None  # the tokenizer under study, unless all are peers
    bare_core: bool = False  # whether `core` is only a stage of the run, which nobody would use alone
    english_core: bool = False  # whether `core` has English tokens, so that a change to its split matters
    swept: list[str] = field(default_factory=list)  # the tokenizers that one sweep made
    findings: list[str] = field(default_factory=list)
    headline: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<analysis of {named(self.measurements)} on {counted(len(self.text.lines), 'language')}>"

    @property
    def start(self) -> str:
        """The name of the tokenizer that a run started from."""
        return next(iter(self.measurements))

    @property
    def lead(self) -> str:
        """The tokenizer by which languages are sorted, and about which sentences speak."""
        return self.subject or self.start

    @property
    def usable(self) -> dict[str, LoadedTokenizer]:
        """The tokenizers that somebody might use, which a bare core is not."""
        return {name: x.tokenizer for name, x in self.measurements.items() if name != CORE or not self.bare_core}

    @property
    def metrics(self) -> list[Row]:
        return metric_rows(list(self.measurements.values()))

    @property
    def charted(self) -> list[str]:
        """Every language, unless so many are out of focus that they would bury the others."""
        if len(self.text.lines) - len(self.focus) <= _MOST_OUT_OF_FOCUS:
            return list(self.text.lines)
        return [language for language in self.text.lines if language in (*self.focus, self.text.english)]

    def column(self, name: str, metric: str, languages: Iterable[str] | None = None) -> dict[str, float]:
        """One tokenizer's figure for each language that has it, the highest first."""
        rows = self.measurements[name].languages
        values = {language: rows[language][metric] for language in (rows if languages is None else languages)}
        known = [(language, value) for language, value in values.items() if value is not None]
        return dict(sorted(known, key=lambda item: -item[1]))

    def mean(self, name: str, metric: str) -> float:
        """Over the languages in focus, each counting the same."""
        return float(np.mean(list(self.column(name, metric, self.focus).values()) or 0))

    @property
    def gini_applies(self) -> bool:
        """Whether there is a Gini, and all of its languages are in focus."""
        return bool(self.text.parallel) and set(self.text.parallel) <= set(self.focus)

    @property
    def comparison(self) -> list[Row]:
        """Each tokenizer's size, and its means over the languages in focus."""
        return [
            {"tokenizer": name, "vocab_size": measurement.overall["vocab_size"]}
            | {metric: self.mean(name, metric) for metric in ("tokens_per_line", "unk_char_share")}
            for name, measurement in self.measurements.items()
        ]

    def alarms(self, name: str) -> list[Row]:
        """Retrieval rows that are well below the reference, and not by chance. The worst is first."""
        rows = [row for row in self.retrieval if row["tokenizer"] == name and row["language"] != MEAN]
        worse = [row for row in rows if row["difference"] < -ALARM_POINTS and row["difference_high"] < 0]
        return sorted(worse, key=lambda row: row["difference"])

    def public(self) -> "Analysis":
        """The same without the names of folders. A tokenizer that is named after its folder gets a number."""
        names, first = {}, -1 if self.subject else 1  # a run's baselines follow its own two
        for number, (name, measurement) in enumerate(self.measurements.items(), start=first):
            loaded = measurement.tokenizer
            by_folder = not loaded.repository and loaded.name != loaded.path.stem and name.startswith(loaded.name)
            if name in self.swept:
                names[name] = public_label(name, number)
            elif by_folder and number > 0:
                names[name] = f"{'baseline' if self.subject else 'tokenizer'} {number}"
            else:
                names[name] = name
        origin = public_origin(self.text.origin)
        if origin == self.text.origin and list(names) == list(names.values()):
            return self
        spans = {quoted(old): quoted(new) for old, new in names.items()}

        def reworded(finding: str) -> str:  # a code in brackets is a language's
            return re.sub(r"\(?`[^`]*`", lambda span: spans.get(span[0], span[0]), finding)

        measurements = {names[name]: replace(each, name=names[name]) for name, each in self.measurements.items()}
        retrieval = [row | {key: names[row[key]] for key in ("tokenizer", "reference")} for row in self.retrieval]
        return replace(
            self,
            text=self.text.with_origin(origin),
            measurements=measurements,
            retrieval=retrieval,
            swept=[names[name] for name in self.swept],
            findings=list(map(reworded, self.findings)),
        )

    def save(self, folder: Path) -> None:
        self._write(folder)
        self.public()._write(folder / PUBLISHED)  # noqa: SLF001

    def _write(self, folder: Path) -> None:
        write_csv(folder / "metrics.csv", self.metrics)
        if self.retrieval:
            write_csv(folder / "retrieval.csv", self.retrieval)
        summary = {"format_version": FORMAT_VERSION, "findings": self.findings, "headline": self.headline}
        summary |= {"origin": self.text.origin, "languages": self.focus, "comparison": self.comparison}
        if self.subject:
            summary["tokenizer_sha256"] = sha256_file(self.measurements[self.subject].tokenizer.path)
        write_json(folder / "summary.json", summary)


def analyse(
    own: Mapping[str, LoadedTokenizer], params: Params, text: EvaluationText, pairs: dict[str, Pairs]
) -> Analysis:
    """Retrieval is judged against the first baseline, or else against the first of our `own`."""
    tokenizers = with_others(own, params.baselines)
    measurements = {each.name: each for each in measure_all(tokenizers, text, Cache(params.cache_dir))}
    reference = list(tokenizers)[len(own) if params.baselines else 0]
    retrieval = retrieval_rows(tokenizers, pairs, reference) if pairs else []
    return Analysis(text, measurements, retrieval, list(text.lines))


def with_others(own: Mapping[str, LoadedTokenizer], others: Iterable[str]) -> dict[str, LoadedTokenizer]:
    """Load `others` after `own`, each under a name of its own: a second `demo` becomes `demo (2)`."""
    tokenizers = dict(own)
    for other in map(load_tokenizer, others):
        other.tokenizer.get_vocab_size()  # a broken file is refused here, before any work
        names = [other.name, *(f"{other.name} ({number})" for number in range(2, len(tokenizers) + 2))]
        tokenizers[next(name for name in names if name not in tokenizers)] = other
    return tokenizers
