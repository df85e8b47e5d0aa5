"""Plain text that is wanted only once. It is as quick to read as a stored copy would be, so none is made."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokengraft._corpus.origins import Files
from tokengraft._corpus.plans import Plan
from tokengraft._corpus.readers.formats import split_name
from tokengraft._corpus.source_reader import SourceReader
from tokengraft._corpus.stored import StoredSource
from tokengraft._text.texts import Texts


@dataclass(frozen=True, kw_only=True)
class PassingSource(StoredSource):
    """Until its shards have been read, only its names and the size of its files are known."""

    files: Files
    facts: dict

    def shards(self) -> Iterator[Texts]:
        reader = SourceReader(self.files.rows(), None, self.files.where)
        yield from map(Texts.joined, reader.groups())
        self.files.check_unchanged()
        self.facts.update(reader.facts())

    def as_read(self) -> StoredSource:
        return replace(self, **self.facts)


def passing(plan: Plan) -> PassingSource | None:
    """None unless the source is uncompressed plain text, and is read to its end."""
    files = plan.origin
    if not isinstance(files, Files) or plan.limit or files.reading.format not in (None, "text"):
        return None
    if not all(path.endswith((".txt", ".text")) and split_name(path)[1] == "text" for path in files.paths):
        return None
    size = sum(size for size, _ in files.stamps.values())
    return PassingSource(plan.name, plan.language, files.describe(), bytes=size, files=files, facts={})
