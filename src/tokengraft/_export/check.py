"""Encoding the same texts with the tokenizer and with its export, and accounting for every difference."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tokengraft._export.byte_level import bytes_of
from tokengraft._export.target import Target
from tokengraft._support.errors import InputError, RunError
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.probes import probes

_TOKENS_PER_TEXT = 12
_BATCH = 20_000
_SHOWN = 3


@dataclass(frozen=True)
class Difference:
    cause: str
    texts: int
    example: str | None  # the shortest


@dataclass(frozen=True)
class Check:
    texts: int
    known: list[Difference]

    @property
    def identical(self) -> int:
        return self.texts - sum(difference.texts for difference in self.known)


def check(target: Target, path: Path, extra: list[str]) -> Check | None:
    """Raise unless every text gives the same ids or differs for a known reason. None means no runtime."""
    try:
        encode = target.load(path)
    except InputError:
        raise
    except Exception as error:  # each runtime has its own errors
        raise RunError(f"{target.runtime} does not load the export, so nothing was written: {error!r}") from error
    if encode is None:
        return None
    loaded = target.loaded
    texts = [text for _, text in probes(loaded)] + vocabulary_texts(loaded) + extra
    if not target.takes_many_texts:
        texts = ["\n".join(texts[start : start + 2000]) for start in range(0, len(texts), 2000)]
    known, wrong = defaultdict(list), []
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        expected = loaded.tokenizer.encode_batch_fast(batch, add_special_tokens=False)
        for text, encoding, ids in zip(batch, expected, encode(batch), strict=True):
            if ids == encoding.ids:
                continue
            if cause := target.explain(text, ids):
                known[cause].append(text)
            else:
                wrong.append((text, encoding.ids, ids))
    if wrong:
        raise RunError(_failure(target.runtime, len(texts), wrong))
    causes = dict.fromkeys([*target.expected, *known])
    return Check(len(texts), [Difference(c, len(known[c]), min(known[c], key=len, default=None)) for c in causes])


def vocabulary_texts(loaded: LoadedTokenizer) -> list[str]:
    """Texts that run the tokens together, so that the check reaches every script the vocabulary has."""
    tokens = [token for token in loaded.tokens if token in loaded.ids and token not in loaded.added]
    groups = (tokens[start : start + _TOKENS_PER_TEXT] for start in range(0, len(tokens), _TOKENS_PER_TEXT))
    if loaded.family == "byte_bpe":
        return ["".join(bytes_of(t).decode(errors="ignore") for t in group) for group in groups]
    if loaded.family == "wordpiece":
        return [" ".join(group).replace(" " + loaded.model["continuing_subword_prefix"], "") for group in groups]
    return [" ".join("".join(group).replace("▁", " ").split()) for group in groups]


def _failure(runtime: str, total: int, wrong: list[tuple[str, list[int], list[int]]]) -> str:
    lines = [f"{runtime} gives other ids for {len(wrong):,} of {total:,} texts, so nothing was written."]
    for text, expected, got in sorted(wrong, key=lambda case: len(case[0]))[:_SHOWN]:
        pairs = zip(expected, got, strict=False)
        at = next((n for n, (one, other) in enumerate(pairs) if one != other), min(len(expected), len(got)))
        lines.append(f"  {shown(text)}")
        lines.append(f"    from token {at}: expected {expected[at : at + 8]}, got {got[at : at + 8]}")
    return "\n".join([*lines, "Try another format, or keep using tokenizer.json."])


def shown(text: str, limit: int = 200) -> str:
    r"""Text that is safe to print, with what is invisible spelt out.

    >>> print(shown("a\x1b[0m\u200db", limit=6))
    'a\x1b[0m\u200d'…
    """
    return repr(text[:limit]) + "…" * (len(text) > limit)
