"""Storing a recipe's sources in the cache, and describing the result."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from tokengraft._corpus.hub import fetch_datasets
from tokengraft._corpus.origins import Files, HubDataset, WordList
from tokengraft._corpus.passing import passing
from tokengraft._corpus.plans import Plan, plan_corpus
from tokengraft._corpus.readers.rows import MISSING, NO_TEXT, Rows
from tokengraft._corpus.stored import STEP, StoredSource, cache_inputs, find_source, write_source
from tokengraft._params import Params
from tokengraft._support.cache import Cache, Entry
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.files import FORMAT_VERSION
from tokengraft._support.parallel import ordered_map
from tokengraft._support.process import release_memory
from tokengraft._support.progress import bar
from tokengraft._support.wording import counted, named
from tokengraft._text.languages import is_core

_LISTED_LANGUAGES = 8  # more would not fit on one screen with the rest of a run's output
_DESCRIBED = ("name", "language", "sha256", "rows", "bytes", "frequencies", "skipped", "repaired")


@dataclass(frozen=True, repr=False)
class Corpus:
    sources: list[StoredSource]  # sorted by language and name, whatever the order of files
    ignored: list[str]
    params: Params
    notes: list[str] = field(default_factory=list)  # on what was left out, or may have been misread
    plans: list[Plan] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<corpus of {counted(len(self.sources), 'source')}: {named(x.name for x in self.sources)}>"

    def report(self) -> str:
        """For the terminal: a line for each of a few languages or one for them all, and then the notes."""
        lines = [f"Text from {self.params.data or 'the sources of ' + self.params.recipe_id}:"]
        languages = {code: list(sources) for code, sources in groupby(self.sources, lambda x: x.language)}
        if len(languages) > _LISTED_LANGUAGES:
            lines.append(f"  {len(languages):,} languages: {named(languages, 12)}")
            lines.append(f"  {_summary(self.sources)}")
        else:
            lines += [f"  {language:<9} {_summary(sources)}" for language, sources in languages.items()]
        return "\n".join([*lines, *self.notes])

    def manifest(self) -> dict[str, Any]:
        core = [source for source in self.sources if is_core(source.language, self.params)]
        others = {source.language for source in self.sources if not is_core(source.language, self.params)}
        # Only the Bekko dataset's config names say what they hold: `__qd` is a query and its document.
        monolingual = all((source.origin.get("config") or "").endswith("__qd") for source in self.sources)
        return {
            "format_version": FORMAT_VERSION,
            "dataset": self._shared("dataset"),
            "dataset_revision": self._shared("revision") if self._shared("dataset") else None,
            "bitext_included": False if monolingual else None,
            "english_sampling": _sampling(core, self.params.english_rows_per_source),
            "english_rows_per_source": self.params.english_rows_per_source,
            "extension_language_count": len(others),
            "rows_per_extension_language": self.params.rows_per_language,
            "skipped": _added(source.skipped for source in self.sources),
            "repaired": _added(source.repaired for source in self.sources),
            "ignored": self.ignored,
            "sources": [{key: getattr(s, key) for key in _DESCRIBED} | s.origin for s in self.sources],
        }

    def _shared(self, key: str) -> str | None:
        values = {source.origin.get(key) for source in self.sources}
        return values.pop() if len(values) == 1 else None


def store_corpus(params: Params, cache: Cache, once: bool = False) -> Corpus:
    """Read each source that the cache lacks. One that is there costs only the hashing of its files.

    For text that is wanted only `once`, plain files are left to be read as they are used.
    """
    plans, listings = plan_corpus(params, cache)
    sources: dict[str, StoredSource] = {x.name: source for x in plans if once and (source := passing(x))}
    sources |= _store([plan for plan in plans if plan.name not in sources], params, cache)
    ignored = [name for listing in listings for name in sorted(listing.ignored)]
    notes = list(dict.fromkeys(note for listing in listings for note in listing.notes))
    return Corpus([sources[plan.name] for plan in plans], ignored, params, notes, plans)


def with_turns(corpus: Corpus, cache: Cache) -> Corpus:
    """The corpus with each conversation stored as JSON, for a chat template."""
    plans = []
    for source, plan in zip(corpus.sources, corpus.plans, strict=True):
        if source.chats and not isinstance(plan.origin, WordList):
            if source.chats < source.rows:
                raise InputError(
                    f"{plan.origin.where} mixes chats and plain documents. Make a source of each, or pack only "
                    "the text of the chats with --set render_chats=false."
                )
            plans.append(replace(plan, origin=plan.origin.with_turns(cache)))
    stored = _store(plans, corpus.params, cache) if plans else {}
    return replace(corpus, sources=[stored.get(source.name, source) for source in corpus.sources])


def _store(plans: list[Plan], params: Params, cache: Cache) -> dict[str, StoredSource]:
    local = [plan for plan in plans if not isinstance(plan.origin, HubDataset)]
    sources, stop = {}, threading.Event()
    try:
        with bar("Reading", len(local), "source") as progress, bar("Text stored", _size(local), "B") as stored:

            def watched(batches: Iterable[Rows]) -> Iterator[Rows]:
                for rows in batches:
                    if stop.is_set():
                        raise RunError("Reading was interrupted.")
                    stored.update(len(rows.shard.data))
                    yield rows

            for source in ordered_map(lambda plan: _store_local(plan, cache, watched), local, params.workers):
                sources[source.name] = source
                progress.update()
    finally:
        stop.set()  # after an error or Ctrl-C, other threads must not go on through a large file
    for plan, entry in fetch_datasets([plan for plan in plans if isinstance(plan.origin, HubDataset)], cache):
        sources[plan.name] = _stored(plan, entry)
    release_memory()
    return sources


def _size(plans: list[Plan]) -> int | None:
    """The bytes to read, where the files tell: if they are plain text, and are read to their ends."""
    sources = list(filter(None, map(passing, plans)))
    return sum(source.bytes for source in sources) if len(sources) == len(plans) else None


def read_following_rows(params: Params, cache: Cache) -> dict[str, list[str]]:
    """By language, up to 1,000 rows after each source's row limit. Training never saw them."""
    following: dict[str, list[str]] = {}
    if params.rows_per_language or params.english_rows_per_source:
        for source in store_corpus(params, cache).sources:
            following.setdefault(source.language, []).extend(source.following_rows())
    return {language: rows for language, rows in following.items() if rows}


def _store_local(plan: Plan, cache: Cache, watched: Callable[[Iterable[Rows]], Iterable[Rows]]) -> StoredSource:
    origin = plan.origin
    assert not isinstance(origin, HubDataset)

    def build(folder: Path) -> dict[str, Any]:
        facts = write_source(folder, watched(origin.rows(plan.limit)), plan.limit, origin.where)
        if isinstance(origin, Files):
            origin.check_unchanged()
        return facts

    inputs = cache_inputs(origin.identity(), plan.limit)
    return _stored(plan, find_source(cache, inputs) or cache.get(STEP, inputs, build))


def _stored(plan: Plan, entry: Entry) -> StoredSource:
    facts = dict(entry.facts)
    origin = plan.origin.describe() | facts.pop("origin", {})
    return StoredSource(plan.name, plan.language, origin=origin, folder=entry.folder, **facts)


def _summary(sources: list[StoredSource]) -> str:
    origins = [source.origin for source in sources]
    names = [name for x in origins for name in x.get("files") or [x.get("dataset") or "wordfreq"]]
    files = sum(x.get("file_count") or len(x.get("files", ())) for x in origins)
    skipped = _added(source.skipped for source in sources)
    parts = [named(dict.fromkeys(names), 2)]
    if files > 1:
        parts = [f"{counted(files, 'file')} ({', '.join(names[:2])}{', ...' * (files > 2)})"]
    parts += row_counts(sources)
    parts.append(size_of(sum(source.bytes for source in sources)))
    if NO_TEXT in skipped:
        parts.append(f"skipped {counted(skipped.pop(NO_TEXT), 'empty or binary file')}")
    if MISSING in skipped:
        parts.append(f"skipped {counted(skipped.pop(MISSING), 'row')} with nothing in the text column")
    if skipped:
        parts.append(f"skipped {counted(sum(skipped.values()), 'empty row')}")
    return ", ".join(parts)


def row_counts(sources: list[StoredSource]) -> list[str]:
    """Such as `12 documents` and `300 listed words`."""
    rows = {"document": 0, "listed word": 0}
    for source in sources:
        rows["listed word" if source.frequencies else "document"] += source.rows
    return [counted(number, noun) for noun, number in rows.items() if number]


def size_of(size: int) -> str:
    """
    >>> size_of(950), size_of(178_395_448)
    ('950 bytes', '178.4 MB')
    """
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return counted(size, "byte")


def _sampling(core: list[StoredSource], limit: int | None) -> str | None:
    rows = f"the first {limit} rows" if limit else "all rows"
    return f"{rows} of {' and '.join(source.name for source in core)}" if core else None


def _added(tallies: Iterable[dict[str, int]]) -> dict[str, int]:
    return dict(sorted(sum(map(Counter, tallies), Counter[str]()).items()))
