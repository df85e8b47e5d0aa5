"""Opening what earlier releases stored. No other file knows of an older format."""

from typing import Any

from tokengraft._support.cache import Cache, Entry


def stored_text(cache: Cache, inputs: dict[str, Any]) -> Entry | None:
    """The entry in which release 1 or 2 stored the source that has these cache inputs today.

    Streamed text is always taken, as it may be the only copy. A local file is at hand, since its hash is in the
    inputs, so it is read again where those releases could misread it: if it is a table, or held NUL bytes.
    """

    def without_unset(settings: dict[str, Any]) -> dict[str, Any]:
        later = ("only", "turns", "whole_files")  # these were in a key only when set
        kept = {name: value for name, value in settings.items() if value or name not in later}
        return {name: without_unset(value) if isinstance(value, dict) else value for name, value in kept.items()}

    entry = cache.find("store", without_unset(inputs) | {"version": 1})
    if entry is None or "files" not in inputs:
        return entry
    if isinstance(inputs["files"], str):  # one hash of many files, which does not tell their formats
        return None
    formats = {inputs["reading"]["format"] or by_name for by_name, _ in inputs["files"]}
    return entry if formats <= {None, "text", "frequencies"} and not entry.facts["repaired"] else None
