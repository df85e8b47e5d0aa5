"""Telling whether texts are translations of each other, line by line."""

from collections.abc import Mapping, Sequence

import numpy as np

_MIN_LINES, _MIN_CORRELATION = 4, 0.4
_MIN_Z_SCORE = 1.64  # unrelated lines reach it one time in twenty
_CHOSEN_Z_SCORE = 4.5  # languages that were picked for agreeing have to agree better


def aligned_rows(texts: Mapping[str, Sequence[str]]) -> np.ndarray:
    """The lines that every language has, if the languages are translations of each other. Else none."""
    if len(texts) > 1 and len({len(lines) for lines in texts.values()}) == 1:
        rows, lengths = _shared_lengths(texts)
        if lengths_agree(lengths):
            return rows
    return np.empty(0, np.int64)


def parallel_languages(texts: Mapping[str, Sequence[str]]) -> list[str]:
    """The largest set of languages that are translations of each other.

    It is sought among those with one number of lines, by leaving out the worst fit while most of them remain.
    """
    found: list[str] = []
    for count in sorted({len(lines) for lines in texts.values()}):
        group = {language: lines for language, lines in texts.items() if len(lines) == count}
        half, z_score = len(group) / 2, _MIN_Z_SCORE
        while len(group) > max(half, len(found), 1):
            _, lengths = _shared_lengths(group)
            if lengths_agree(lengths, z_score):
                found = list(group)
            elif lengths.shape[1] < _MIN_LINES:
                del group[min(group, key=lambda language: sum(map(bool, group[language])))]
            else:
                del group[list(group)[_correlations(lengths).argmin()]]
            z_score = _CHOSEN_Z_SCORE
    return found


def lengths_agree(lengths: np.ndarray, z_score: float = _MIN_Z_SCORE) -> bool:
    """Whether long lines are long in every language (a row each), beyond what chance would give.

    >>> lengths_agree(np.array([[10, 80, 30, 55, 20], [12, 95, 31, 70, 25]]))
    True
    >>> lengths_agree(np.array([[10, 80, 30, 55, 20], [70, 31, 95, 25, 12]]))
    False
    """
    languages, lines = lengths.shape
    if lines < _MIN_LINES:
        return False
    correlations = _correlations(lengths)
    score = np.arctanh(correlations.clip(-0.999, 0.999)).mean() * np.sqrt((lines - 3) * (languages - 1))
    return bool(correlations.min() >= _MIN_CORRELATION and score >= z_score)


def _shared_lengths(texts: Mapping[str, Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    """The lines that are blank in no language, and their lengths."""
    lengths = np.array([[len(line.strip()) for line in lines] for lines in texts.values()])
    rows = np.flatnonzero(lengths.all(axis=0))
    return rows, lengths[:, rows]


def _correlations(lengths: np.ndarray) -> np.ndarray:
    """Of each language with the rest. One whose lines are all as long fits worst."""
    logs = np.log(lengths)
    others = logs.sum(axis=0) - logs
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.array([np.corrcoef(pair)[0, 1] for pair in zip(logs, others, strict=True)])
    return np.where((lengths == lengths[:, :1]).all(axis=1), -1, np.nan_to_num(correlations))
