"""What the packing chapter shows."""

import altair as alt
import numpy as np
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from tokengraft._notebook.run import Run, finished
from tokengraft._pack import Report, TokenStream
from tokengraft._pack.card import usage
from tokengraft._pack.chunks import MAX_CHUNK
from tokengraft._pack.stream import IGNORED
from tokengraft._views import display
from tokengraft._views.core import sample_lines
from tokengraft._views.model import shown_path

_CHARTED_SOURCES = 60
_SHOWN_TOKENS = 48


def token_stream(stream: TokenStream) -> None:
    """How many tokens each source gives."""
    rows: list[dict] = [
        {"source": source.name} | stream.counts(index) for index, source in enumerate(stream.corpus.sources)
    ]
    total, end = stream.counts(), stream.encoder.facts["end_token"]
    if len(rows) > 1:
        largest = sorted(rows, key=lambda row: -row["tokens"])[:_CHARTED_SOURCES]
        title = "Which sources give the most tokens?"
        x = alt.X("tokens:Q", title="Tokens", axis=display.count_axis())
        display.chart(display.row_chart(largest, title, "source", x, {"tokens": ",", "documents": ","}).mark_bar())
    display.table(
        [
            {"Source": row["source"], "Documents": row["documents"], "Tokens": row["tokens"]}
            | {"Bytes per token": row["bytes"] / row["tokens"] if row["tokens"] else None}
            for row in rows
        ]
    )
    ending = f"including the `{end}` after each document" if end else "with no end token between documents"
    if total["chats"]:
        ending = f"of which {total['labels']:,} are labels. Chats, rendered by the template: {total['chats']:,}"
    display.note(
        f"The stream has {total['tokens']:,} tokens, {ending}. Documents over {MAX_CHUNK:,} characters: "
        f"{total['long_documents']:,} of {total['documents']:,}."
    )


def packed_dataset(report: Report) -> None:
    """The size of each split, and what was dropped or changed."""
    facts = report.facts
    tokens = facts["split_tokens"]
    display.table(
        [
            {"Split": name, f"{report.unit.title()}s": number, "Tokens": tokens[name]}
            | {"Share": tokens[name] / sum(tokens.values())}
            for name, number in facts["splits"].items()
        ],
        {"Share": ".1%"},
    )
    written = facts.get("language_tokens", {})
    if len(written) > 1:
        rows = [{"Language": x, "Tokens": count, "Share": count / facts["tokens"]} for x, count in written.items()]
        display.table(rows, {"Share": ".1%"})
    display.note(" ".join(report.summary()))
    display.bullets(report.notices())


def packed_block(run: Run, report: Report) -> None:
    """The start of the train split, read back from its file."""
    path, labels = finished(run).place("packed") / report.facts["files"][0]["path"], []
    if report.unit == "document":
        ids = np.fromfile(path, report.facts["dtype"], _SHOWN_TOKENS).tolist()
    else:
        with pq.ParquetFile(path) as file:
            [block] = next(file.iter_batches(1)).to_pylist()
        ids, labels = block["input_ids"][:_SHOWN_TOKENS], block["labels"][:_SHOWN_TOKENS]
    tokenizer = finished(run).tokenizer().tokenizer
    with display.quoting():
        _ids_and_text(f"The first train {report.unit} starts with these {len(ids)} ids:", ids, tokenizer)
        if IGNORED in labels:
            display.note("Their labels are -100 outside the assistant's turns:")
            display.code(" ".join(map(str, labels)))
    with display.quoting(False):
        [line] = sample_lines(run, most=1).values()
        ids = tokenizer.encode(line, add_special_tokens=False).ids
        _ids_and_text(
            "The blocks are not published. A sentence of the bundled sample has these ids:", ids, tokenizer
        )


def _ids_and_text(introduction: str, ids: list[int], tokenizer: Tokenizer) -> None:
    display.note(introduction)
    display.code(" ".join(map(str, ids)))
    display.note("They decode to:")
    display.code(tokenizer.decode(ids, skip_special_tokens=False))


def packed_usage(report: Report) -> None:
    """The code that opens the dataset."""
    display.code(usage(shown_path(report.folder), report.facts))
