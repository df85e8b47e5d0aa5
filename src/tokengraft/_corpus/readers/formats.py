"""A file's format, told by its name, and the reader for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tokengraft._corpus.readers.arrow_files import read_arrow, read_parquet
from tokengraft._corpus.readers.columns import Wanted
from tokengraft._corpus.readers.csv_files import read_csv
from tokengraft._corpus.readers.json_files import read_json
from tokengraft._corpus.readers.rows import Rows
from tokengraft._corpus.readers.text_files import read_frequencies, read_text

FORMATS = {
    "txt": "text",
    "text": "text",
    "jsonl": "json",
    "ndjson": "json",
    "json": "json",
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "parquet": "parquet",
    "pq": "parquet",
    "arrow": "arrow",
    "freq": "frequencies",
}
TABLES = ("json", "csv", "tsv", "parquet", "arrow")
COMPRESSED = ("gz", "gzip", "zst", "zstd", "bz2", "xz")


@dataclass(frozen=True)
class Reading:
    """All that the user said about how to read a file."""

    format: str | None = None
    encoding: str | None = None
    wanted: Wanted = Wanted()  # noqa: RUF009
    whole_files: bool = False  # a plain text file is one document


def split_name(name: str) -> tuple[str, str | None]:
    """A file name's stem and format.

    >>> split_name("DE.TXT.gz"), split_name("de.freq.txt"), split_name("de.wiki.jsonl"), split_name("notes.md")
    (('DE', 'text'), ('de', 'frequencies'), ('de.wiki', 'json'), ('notes.md', None))
    """
    parts = name.split(".")
    if len(parts) > 1 and parts[-1].lower() in COMPRESSED:
        parts.pop()
    if len(parts) == 1 or parts[-1].lower() not in FORMATS:
        return ".".join(parts), None
    suffix = parts.pop().lower()
    if len(parts) > 1 and parts[-1].lower() == "freq" and suffix in ("txt", "tsv", "csv"):
        suffix = parts.pop().lower()
    return ".".join(parts), FORMATS[suffix]


def read_rows(path: Path, reading: Reading) -> Iterator[Rows]:
    named, encoding, wanted = split_name(path.name)[1], reading.encoding, reading.wanted
    kind = reading.format or named
    if kind == "frequencies" and named in ("json", "parquet", "arrow"):
        kind, wanted = named, replace(wanted, frequencies=True)
    match kind:
        case "json" | "jsonl":
            return read_json(path, encoding, wanted)
        case "csv" | "tsv":
            return read_csv(path, encoding, wanted, "," if kind == "csv" else "\t")
        case "parquet":
            return read_parquet(path, wanted)
        case "arrow":
            return read_arrow(path, wanted)
        case "frequencies":
            return read_frequencies(path, encoding)
    return read_text(path, encoding, check_kind=reading.format is None)
