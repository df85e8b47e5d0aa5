"""Telling the nulls that were written in a table of chats from those that Arrow added.

A column of objects has one set of keys, so each object gets those of all the others, as nulls.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa


def chat_rows(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    """The rows, with no null but in the arguments that belong to the function that is called.

    >>> calls = [("assign", {"ticket": 7, "owner": None}), ("weather", {"city": "Oslo"})]
    >>> batch = pa.RecordBatch.from_pylist([{"call": {"name": x, "arguments": y}} for x, y in calls])
    >>> [row["call"]["arguments"] for row in chat_rows(batch)]
    [{'ticket': 7, 'owner': None}, {'city': 'Oslo'}]
    """
    rows = _without_nulls(batch.to_pylist())
    calls = list(_calls(rows))
    functions = defaultdict[str, set[str]](set)  # of each argument
    for call in calls:
        for key, value in call["arguments"].items():
            if value is not None:
                functions[key].add(str(call.get("name")))
    always_null = set(_null_fields(pa.struct(batch.schema)))
    for call in calls:
        kept, belongs = {}, True
        for key, value in call["arguments"].items():
            if key not in always_null:  # such a key was written, and goes with the one before it
                belongs = str(call.get("name")) in functions[key]
            if belongs:
                kept[key] = value
        call["arguments"] = kept
    return rows


def _without_nulls(value: Any) -> Any:
    if type(value) is dict:
        filled = {key: item for key, item in value.items() if item is not None}
        if "role" in value and "content" in value:  # a message may have none
            filled["content"] = value["content"]
        return {key: item if key == "arguments" else _without_nulls(item) for key, item in filled.items()}
    return list(map(_without_nulls, value)) if type(value) is list else value


def _calls(value: Any) -> Iterator[dict[str, Any]]:
    if type(value) is dict and type(value.get("arguments")) is dict:
        yield value
    elif type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _calls(item)


def _null_fields(kind: pa.DataType) -> Iterator[str]:
    for field in map(kind.field, range(kind.num_fields)):
        if pa.types.is_null(field.type):
            yield field.name
        yield from _null_fields(field.type)
