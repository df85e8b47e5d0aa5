"""One source of text, as a recipe lists it."""

import codecs
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from tokengraft._params.values import Language, Text


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("encoding", check_fields=False)
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None:
                "a".encode(codecs.lookup(encoding).name)
        except (LookupError, UnicodeError):
            raise ValueError("must name a text encoding, such as utf-8, cp1251 or utf-16-le") from None
        return encoding


class Source(Model):
    """Text of one language, from exactly one of `path`, `dataset` and `wordfreq`."""

    language: Language
    """Its language code, or any one-word label, such as `code`."""
    path: Text | None = None
    """A file, a folder or a glob. `{language}` in it stands for the source's language."""
    format: Literal["text", "jsonl", "json", "csv", "tsv", "parquet", "frequencies"] | None = None
    """The file's format, where its name does not tell."""
    document: Literal["line", "file"] | None = None
    """Overrides the recipe's `document`."""
    encoding: Text | None = None
    """Overrides the recipe's `encoding`."""
    dataset: Text | None = None
    """A Hub dataset, which is streamed."""
    config: Text | None = None
    """The dataset's configuration."""
    revision: Text | None = None
    """The dataset's commit. A branch, or nothing, is resolved to a commit when the text is stored."""
    split: Text = "train"
    """The split of the dataset, or of a folder whose names tell splits apart."""
    column: Text | None = None
    """Overrides the recipe's `text_column`."""
    wordfreq: Text | None = None
    """A language of the `wordfreq` package, whose word frequencies stand in for text."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(bool(origin) for origin in (self.path, self.dataset, self.wordfreq)) != 1:
            raise ValueError("a source needs exactly one of path, dataset and wordfreq")
        return self
