"""The steps of packing, put together."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokengraft._corpus import store_corpus
from tokengraft._pack.arrays import FILES, write_arrays
from tokengraft._pack.card import dataset_card
from tokengraft._pack.encoder import build_encoder
from tokengraft._pack.mixing import mixed_splits
from tokengraft._pack.report import MANIFEST, Report
from tokengraft._pack.shards import write_shards
from tokengraft._pack.stream import TokenStream, tokenize_corpus
from tokengraft._params import Params
from tokengraft._support.cache import Cache
from tokengraft._support.files import FORMAT_VERSION, remove, write_json, write_text
from tokengraft._support.ledger import check_kind, check_replaceable
from tokengraft._support.output import publishing
from tokengraft._support.progress import say_once
from tokengraft._tokenizer import LoadedTokenizer

_CARD, _PILES = "README.md", "piles"


def pack(tokenizer: LoadedTokenizer, params: Params, out: Path) -> Report:
    """Turn the text that `params` names into a dataset in `out`."""
    encoder, cache = build_encoder(tokenizer, params), Cache(params.cache_dir)
    with publishing(out) as output:
        check_kind(out, MANIFEST)
        arrays = [name for names in FILES.get(params.pack_format, {}).values() for name in names]
        check_replaceable(out, [_CARD, MANIFEST, *arrays], [params.data])
        corpus = store_corpus(params, cache, once=True)
        for note in corpus.notes:  # before the wait
            say_once(note)
        stream = tokenize_corpus(encoder, corpus, params, cache)
        say_once(replace(stream.corpus, notes=[]).report())
        return Report(out, write_dataset(stream, params, output.folder()))


def write_dataset(stream: TokenStream, params: Params, folder: Path) -> dict[str, Any]:
    """Fill the empty `folder`, and return the content of its manifest."""
    write = write_shards if params.pack_format == "parquet" else write_arrays
    splits = mixed_splits(stream, params, folder / _PILES)
    written = write(stream, splits, params, folder)
    remove(folder / _PILES)
    by_language = sum((split.languages for split in splits.values()), Counter[str]())
    facts = {
        "format_version": FORMAT_VERSION,
        **stream.encoder.facts,
        # A local tokenizer goes by the name of its folder, which must not be published with the dataset.
        "tokenizer": stream.encoder.facts["tokenizer_repository"] or "tokenizer.json",
        **params.pick(
            "pack_format", "block_size", "validation_share", "seed", "shuffle", "pack_weights", "dataset_license"
        ),
        **stream.counts(),
        "skipped_rows": sum(sum(source.skipped.values()) for source in stream.corpus.sources),
        "documents": sum(split.documents for split in splits.values()),
        "tokens": sum(split.tokens for split in splits.values()),
        "labels": sum(split.labels for split in splits.values()),
        **written,
        "language_tokens": dict(by_language.most_common()),
        "split_tokens": {name: split.tokens for name, split in splits.items()},
        "sources": [
            {"name": source.name, "language": source.language, "sha256": source.sha256}
            | {key: source.origin[key] for key in ("dataset", "revision") if source.origin.get(key)}
            | stream.counts(index)
            for index, source in enumerate(stream.corpus.sources)
        ],
    }
    write_json(folder / MANIFEST, facts)
    write_text(folder / _CARD, dataset_card(Report(folder, facts)))
    return facts
