"""Packing rows of chats, and what transformers makes of the same messages."""

import csv
import json
from functools import cache
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq

from support import needs
from tokengraft._pack import pack
from tokengraft._params import load_params
from tokengraft._tokenizer import load_tokenizer


def chat(*contents):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(contents)]


def pack_rows(tmp_path, folder, rows, name="en.jsonl", **settings):
    (data := tmp_path / "data").mkdir(exist_ok=True)
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(rows), data / name)
    elif name.endswith("csv"):
        with (data / name).open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    else:
        (data / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    given = {"data": data, "cache_dir": tmp_path / "cache", "validation_share": 0} | settings
    return pack(load_tokenizer(folder), load_params(None, given), tmp_path / "out")


@cache
def oracle(folder):
    return needs.module("transformers").AutoTokenizer.from_pretrained(folder)


def ids_by(reference, messages, **more):
    return reference.apply_chat_template(messages, return_dict=True, **more)["input_ids"]


def learned(reference, labels):
    return [reference.decode(list(run)) for kept, run in groupby(labels, lambda id: id != -100) if kept]
