"""What to store: the sources that a recipe or `--data` names, each with all that decides its content."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from tokengraft._corpus.discovery import HOW_TO_NAME, MANY, PLACEHOLDER, Found, Listing, discover, printable
from tokengraft._corpus.language_column import Share, first_labels, has_column, shares, unused_column
from tokengraft._corpus.layout import FEW, keep_split, name_languages, one_language
from tokengraft._corpus.origins import Files, HubDataset, WordList
from tokengraft._corpus.readers.columns import Wanted
from tokengraft._corpus.readers.formats import TABLES, Reading, split_name
from tokengraft._params import Params, Source
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError
from tokengraft._support.wording import named
from tokengraft._text.languages import UNDETERMINED, is_core, is_well_known, same_language

_SMALL_BYTES = 2**20


@dataclass(frozen=True)
class Plan:
    name: str
    language: str
    origin: Files | Share | WordList | HubDataset
    limit: int | None = None


def plan_corpus(params: Params, cache: Cache) -> tuple[list[Plan], list[Listing]]:
    """The sources sorted by language and name, and what was found at each path."""
    listings: list[Listing] = []
    if params.data:
        listing, tables = find_by_language(params.data, params, "train")
        plans, listings = list(_data_plans(listing, tables, params, cache)), [listing]
        others = {item.language or "" for item in listing.found} | {plan.language for plan in plans}
    elif params.sources:
        sources = [source for source in params.sources if is_wanted(source.language, params.languages)]
        plans = _with_short_names([_plan(source, params, listings, cache) for source in sources])
        others = {source.language for source in params.sources}
    else:
        raise InputError("There is no text to read. Give --data PATH, or list `sources` in the recipe.")
    for language in params.languages:
        if not any(same_language(plan.language, language) for plan in plans):
            raise InputError(
                f"`languages` names {language}, but {params.data or 'the recipe'} has no source of it, only "
                f"{named(sorted(others), 12)}. Add one, such as {language}.txt, or replace the recipe's, as in "
                f"--set languages={min(others)}.{f' {HOW_TO_NAME}' * bool(params.data)}"
            )
    unwanted = sorted(x for x in others if not is_wanted(x, params.languages))
    if listings and unwanted:
        listings[0].notes.append(f"Not read, as `languages` does not name them: {named(unwanted, 12)}.")
    plans = [
        replace(x, limit=_limit(x.language, params)) for x in plans if is_wanted(x.language, params.languages)
    ]
    plans.sort(key=lambda plan: plan.language if params.data else (plan.language, plan.name))
    return _numbered([replace(plan, name=_public_name(plan)) for plan in plans]), listings


def find_by_language(where: str, params: Params, *splits: str) -> tuple[Listing, list[Found]]:
    """The data of the first of these splits that `where` has, each with a language; and apart from it, the tables
    that have the `language_column`."""
    listing, column = discover(where, whole_files=params.document == "file"), params.language_column
    keep_split(listing, *splits)
    tables = [
        x for x in listing.found if column and x.kind in TABLES and has_column(files_of([x], params), column)
    ]
    apart = {item.path for item in tables}
    listing.found = [item for item in listing.found if item.path not in apart]
    # A base may be extended with any language, so the sources that `data` replaces say nothing of it.
    sources = [] if params.base_tokenizer and params.data else params.sources
    given = set(params.languages) or {source.language for source in sources}
    fallback = given.pop() if len(given) == 1 else UNDETERMINED
    if listing.found:
        name_languages(listing, fallback, params.document == "file")
    candidates = sorted((x for x in listing.found if x.kind in TABLES), key=lambda item: bool(item.language))
    if candidates and splits[0] == "train":
        _check_table(listing, candidates[0], fallback, params, bool(tables))
    for item in listing.found:
        item.language = item.language or fallback
    return listing, tables


def files_of(items: list[Found], params: Params, wanted: Wanted | None = None) -> Files:
    reading = Reading(None, params.encoding, wanted or Wanted(params.text_column), params.document == "file")
    where = items[0].path + f" with {len(items) - 1:,} more" * (len(items) > 1)
    return Files(where, _stamps(items), reading)


def is_wanted(language: str, languages: list[str] | None) -> bool:
    return not languages or any(same_language(language, wanted) for wanted in languages)


def _stamps(items: list[Found]) -> dict[str, tuple[int, int]]:
    return {path: stamp for item in items for path, stamp in item.files.items()}


def _limit(language: str, params: Params) -> int | None:
    return params.english_rows_per_source if is_core(language, params) else params.rows_per_language


def _check_table(listing: Listing, item: Found, fallback: str, params: Params, column_exists: bool) -> None:
    """A `language_column` that is missing is an error. One that is not used is offered, or else asked about."""
    table, language = files_of([item], params), item.language or fallback
    if params.language_column:
        if not (item.language and column_exists):
            first_labels(table, params.language_column)
        return
    unused = unused_column(table) if item.files else None
    if not unused:
        return
    column, labels = unused
    foreign = sum(
        rows for label, rows in labels.items() if is_well_known(label) and not same_language(label, language)
    )
    offer = (
        f"{printable(item.path)} has a column {column!r}, whose first rows say {named(sorted(labels))}. "
        f"To take each row's language from it, add --set language_column={column}."
    )
    if not item.language and fallback != UNDETERMINED and foreign >= FEW * labels.total():
        raise InputError(f"{offer} If all is {fallback}, give {one_language(listing, fallback)}")
    if foreign or not item.language:
        listing.notes.append(offer)


def _data_plans(listing: Listing, tables: list[Found], params: Params, cache: Cache) -> Iterator[Plan]:
    """A source for each file, in the order of languages and names, but one for a run of many small files."""
    uses = Counter(item.name for item in listing.found)
    for item in listing.found:
        item.name = printable(item.relative if uses[item.name] > 1 else item.name)
    whole = params.document == "file"

    def group_of(item: Found) -> tuple[str, bool]:
        small = item.kind not in TABLES if whole else item.size < _SMALL_BYTES
        return item.language or UNDETERMINED, small and item.kind != "frequencies"

    for (language, small), group in groupby(sorted(listing.found, key=lambda x: (x.language, x.name)), group_of):
        items = list(group)
        if not is_wanted(language, params.languages):
            continue
        if small and items[1:] and (whole or (len(items) > MANY and not _kept_apart(items, language, params))):
            yield Plan(items[0].name, language, files_of(items, params))
        else:
            yield from (Plan(item.name, language, files_of([item], params)) for item in items)
    if tables:
        for language, share in shares(files_of(tables, params), params.language_column or "", cache).items():
            yield Plan(f"{language}/{tables[0].name}", language, share)


def _kept_apart(items: list[Found], language: str, params: Params) -> bool:
    """Whether each file stays a source, so that a limit applies to it. Not if the smallest has too few rows."""
    if not (limit := _limit(language, params)):
        return bool(params.max_words)
    smallest = min(items, key=lambda item: item.size)
    batches = files_of([smallest], params).rows() if smallest.size else ()
    return sum(rows.usable().sum() for rows in batches) >= limit


def _plan(source: Source, params: Params, listings: list[Listing], cache: Cache) -> Plan:
    """A recipe's source is one source, however many files its path matches."""
    column, by = source.column or params.text_column, params.language_column
    origin: Files | Share | WordList | HubDataset
    if source.path:
        path = source.path.replace(PLACEHOLDER, source.language)
        whole = (source.document or params.document) == "file"
        listing = discover(path, source.format is not None, whole)
        listings.append(listing)
        keep_split(listing, source.split)
        reading = Reading(source.format, source.encoding or params.encoding, Wanted(column), whole)
        origin = Files(path, _stamps(listing.found), reading)
        if by and (source.format or listing.found[0].kind) in (*TABLES, "jsonl") and has_column(origin, by):
            origin = _share_of(source.language, shares(origin, by, cache), path)
        label = printable(split_name(Path(path).name)[0])
    elif source.dataset:
        only = (by, source.language) if by else None
        origin = HubDataset(source.dataset, source.config, source.revision, source.split, column, only)
        label = source.config or source.dataset
    else:
        origin, label = WordList(source.wordfreq or source.language), "wordfreq"
    return Plan(f"{source.language}/{label}", source.language, origin)


def _share_of(language: str, found: dict[str, Share], path: str) -> Share:
    if not (own := [share for label, share in found.items() if same_language(label, language)]):
        raise InputError(f"{path} has no row in {language}, only {named(sorted(found), 12)}. Name one of those.")
    return replace(own[0], numbers=tuple(share.numbers[0] for share in own))


def _with_short_names(plans: list[Plan]) -> list[Plan]:
    """A language's only source goes by its code."""
    sources = Counter(plan.language for plan in plans)
    return _numbered([replace(x, name=x.language) if sources[x.language] == 1 else x for x in plans])


def _public_name(plan: Plan) -> str:
    """Names reach books and cards, which are published. So the language stands for whatever folders there are."""
    files = plan.origin.table if isinstance(plan.origin, Share) else plan.origin
    if not isinstance(files, Files):
        return plan.name
    if plan.name == plan.language or not files.paths:
        return plan.language
    file_name = printable(os.path.basename(files.paths[0]))
    last = plan.name.rpartition("/")[2]
    name = file_name if last == file_name else split_name(file_name)[0]
    if name != plan.name:
        name = f"{plan.language}/{name}"
    return f"{name} and {len(files.paths) - 1:,} more" if files.paths[1:] else name


def _numbered(plans: list[Plan]) -> list[Plan]:
    """Sources that share a name are numbered."""
    seen, numbered = Counter[str](), []
    for plan in plans:
        seen[plan.name] += 1
        numbered.append(plan if seen[plan.name] == 1 else replace(plan, name=f"{plan.name} ({seen[plan.name]})"))
    return numbered
