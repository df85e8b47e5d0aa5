"""Dev, evaluation and retrieval text, read as training text is, but into memory and with its alignment kept."""

from collections.abc import Iterator
from itertools import chain, groupby, repeat

from tokengraft._corpus.discovery import Found
from tokengraft._corpus.language_column import read_labels
from tokengraft._corpus.plans import files_of, find_by_language, is_wanted
from tokengraft._corpus.readers.columns import Wanted
from tokengraft._corpus.readers.formats import TABLES
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._support.progress import say_once
from tokengraft._text.languages import UNDETERMINED

_KEPT_TEXTS, _KEPT_BYTES = 2, 2**26  # a run asks for its dev text and its evaluation text in every chapter
_latest: dict[str, dict[str, list[str]]] = {}


def read_texts(path: str, params: Params, languages: list[str] | None = None) -> dict[str, list[str]]:
    """The documents of each language at `path`. A skipped row is kept as an empty string."""
    files = [files_of(items, params) for items, _ in _labelled(str(path), params, languages)]
    if sum(size for each in files for size, _ in each.stamps.values()) > _KEPT_BYTES:
        return _read_texts(path, params, languages)
    key = repr((path, params, languages, [(each.paths, each.identity()) for each in files]))
    texts = _latest[key] = _latest.pop(key, {}) or _read_texts(path, params, languages)
    for old in list(_latest)[:-_KEPT_TEXTS]:
        _latest.pop(old, {})
    return {language: list(lines) for language, lines in texts.items()}


def _read_texts(path: str, params: Params, languages: list[str] | None) -> dict[str, list[str]]:
    wanted = Wanted(params.text_column, or_text=bool(params.data or params.sources))
    texts: dict[str, list[str]] = {}
    for items, labels in _labelled(str(path), params, languages):
        for language, text in zip(labels, _column(items, params, wanted), strict=False):
            texts.setdefault(language, []).append(text)
    texts = {language: lines for language, lines in texts.items() if is_wanted(language, languages)}
    if len({len(lines) for lines in texts.values()}) > 1:
        _drop_final_blanks(texts)
    return dict(sorted(texts.items()))


def read_pairs(path: str, params: Params) -> dict[str, list[tuple[str, str]]]:
    """The `query` and `pos` of each row that has both, by language."""
    pairs: dict[str, list[tuple[str, str]]] = {}
    for items, labels in _labelled(str(path), params, None):
        if plain := [item.path for item in items if item.kind not in TABLES]:
            raise InputError(f"{plain[0]} has no columns. Give JSONL, CSV or Parquet with `query` and `pos`.")
        queries, answers = (_column(items, params, Wanted(name)) for name in ("query", "pos"))
        for language, query, answer in zip(labels, queries, answers, strict=False):
            pairs.setdefault(language, []).extend([(query, answer)] if query and answer else [])
    return dict(sorted(pairs.items()))


def _labelled(
    path: str, params: Params, languages: list[str] | None
) -> Iterator[tuple[list[Found], Iterator[str]]]:
    """Files of held-out text, and the language of each of their rows."""
    splits = ("validation", "test") if path == params.dev_data else ("test", "validation")
    listing, tables = find_by_language(path, params, *splits)
    for note in listing.notes:
        say_once(note)
    for language, items in groupby(listing.found, lambda item: item.language or UNDETERMINED):
        if is_wanted(language, languages):
            yield list(items), repeat(language)
    if tables:
        yield tables, chain.from_iterable(read_labels(files_of(tables, params), params.language_column or ""))


def _column(items: list[Found], params: Params, wanted: Wanted) -> list[str]:
    texts, files = [], files_of(items, params, wanted)
    for rows in files.rows():
        if rows.shard.counts is not None:
            raise InputError(
                f"{files.where} is a frequency list, and measuring needs running text. Give sentences."
            )
        texts += rows.aligned_texts()
    return texts


def _drop_final_blanks(texts: dict[str, list[str]]) -> None:
    """Blank lines that an editor left at the end of one file must not make parallel texts look unequal."""
    end = max(at for lines in texts.values() for at, line in enumerate(lines, 1) if line)
    for lines in texts.values():
        del lines[end:]
