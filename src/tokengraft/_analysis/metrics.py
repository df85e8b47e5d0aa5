"""Every metric of a tokenizer on evaluation text. The manual's page on metrics defines them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tokengraft._analysis.reading import Reading, reading_of
from tokengraft._analysis.text import EvaluationText
from tokengraft._support.cache import Cache
from tokengraft._support.process import collector_paused
from tokengraft._support.progress import counting
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.rows import Rows

Row = dict[str, Any]  # column -> value; None where a metric does not apply
RENYI_ORDER = 2.5


@dataclass(frozen=True, repr=False)
class Measurement(Reading):
    name: str
    tokenizer: LoadedTokenizer
    languages: dict[str, Row] = field(default_factory=dict)
    overall: Row = field(default_factory=dict)


@collector_paused()
def measure_all(
    tokenizers: Mapping[str, LoadedTokenizer], text: EvaluationText, cache: Cache
) -> list[Measurement]:
    """Changed lines are counted against the first tokenizer."""
    measurements: list[Measurement] = []
    for name, tokenizer in counting(tokenizers.items(), "Measuring", "tokenizer"):
        measurement = Measurement(name=name, tokenizer=tokenizer, **vars(reading_of(tokenizer, text, cache)))
        _add_language_figures(measurement, text)
        _add_changes(measurement, measurements[0] if measurements else None)
        _add_overall_figures(measurement, text)
        measurements.append(measurement)
    return measurements


def metric_rows(measurements: list[Measurement]) -> list[Row]:
    """The rows of metrics.csv: one for each tokenizer and language, ending in the tokenizer's overall figures."""
    scripts = sorted({script for measurement in measurements for script in measurement.scripts})
    rows = []
    for measurement in measurements:
        shares = {
            f"vocab_share_{script.lower().replace(' ', '_')}": measurement.scripts[script]
            / measurement.overall["vocab_size"]
            for script in scripts
        }
        for language, row in measurement.languages.items():
            rows.append({"tokenizer": measurement.name, "language": language} | row | measurement.overall | shares)
    return rows


def gini(values: Sequence[float]) -> float:
    """0 when all are equal, and near 1 when one holds everything.

    >>> gini([5, 5, 5]), gini([0, 0, 0, 8])
    (0.0, 0.75)
    """
    column = np.asarray(values, float)[:, None]
    return float(np.abs(column - column.T).sum() / (2 * len(column) * column.sum())) if column.any() else 0.0


def renyi_efficiency(counts: np.ndarray, vocab_size: int) -> float | None:
    """1 when every token of the vocabulary is used equally often.

    >>> round(renyi_efficiency(np.array([3, 3, 3, 3]), 16), 6)
    0.5
    """
    if not counts.any() or vocab_size < 2:
        return None
    entropy = np.log(((counts / counts.sum()) ** RENYI_ORDER).sum()) / (1 - RENYI_ORDER)
    return abs(float(entropy / np.log(vocab_size)))


def _ratio(numerator: float, denominator: float | None) -> float | None:
    return numerator / denominator if denominator else None


def _shared_tokens(measurement: Measurement, text: EvaluationText) -> dict[str, int]:
    """What the same content costs in each of the parallel languages."""
    return {x: int(measurement.encoded[x].lengths[text.shared_rows].sum()) for x in text.parallel}


def _add_language_figures(measurement: Measurement, text: EvaluationText) -> None:
    shared = _shared_tokens(measurement, text)
    english = shared.get(text.english or "")
    for language, encoded in measurement.encoded.items():
        size, tokens = text.sizes[language], len(encoded.ids)
        measurement.languages[language] = {
            "lines": size.lines,
            "tokens": tokens,
            "unk_char_share": encoded.lost_characters / size.characters,
            "tokens_per_line": tokens / size.lines,
            "bytes_per_token": _ratio(size.bytes, tokens),
            "characters_per_token": _ratio(size.characters, tokens),
            "tokens_per_word": _ratio(tokens, size.words),
            "premium_over_english": _ratio(shared[language], english) if language in shared else None,
            "merged_word_share": measurement.merged_words[language].share,
            "merged_word_examples": "; ".join(map("/".join, measurement.merged_words[language].examples)),
            "partial_token_share": _ratio(int(np.isin(encoded.ids, measurement.partial).sum()), tokens),
        }


def _add_changes(measurement: Measurement, reference: Measurement | None) -> None:
    """Lines that are split into other tokens than by the reference, whatever their ids."""
    for row in measurement.languages.values():
        row["changed_lines"] = row["longer_lines"] = None
    if reference is None:
        return
    tokens, id_of = reference.tokenizer.spelling.tokens, measurement.tokenizer.ids
    new_ids = np.full(max(tokens, default=0) + 1, -1, np.int32)
    new_ids[list(tokens)] = [id_of.get(token, -1) for token in tokens.values()]
    for language, new in measurement.encoded.items():
        old = reference.encoded[language]
        measurement.languages[language] |= {
            "changed_lines": int(new.differing(Rows(new_ids[old.ids], old.lengths)).sum()),
            "longer_lines": int((new.lengths > old.lengths).sum()),
        }


def _add_overall_figures(measurement: Measurement, text: EvaluationText) -> None:
    rows, size = measurement.languages, len(measurement.tokenizer.ids)
    counts = np.bincount(np.concatenate([encoded.ids for encoded in measurement.encoded.values()]))
    measurement.overall.update(
        vocab_size=size,
        mean_tokens_per_line=float(np.mean([row["tokens_per_line"] for row in rows.values()])),
        gini=gini(list(_shared_tokens(measurement, text).values())) if text.parallel else None,
        renyi_efficiency=renyi_efficiency(counts, size),
        unused_tokens=measurement.unused,
        unreachable_tokens=len(measurement.unreachable),
        english_changed_lines=rows.get(text.english or "", {}).get("changed_lines"),
    )
