"""What a book says in place of the user's paths, and of the names that come from them."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tokengraft._support.markup import escape

Shorten = Callable[[str], str]
_NEVER_A_PATH = ("token", "tokens", "regex", "template", "alphabet")  # how these parameters' names end
_VARIES_A_PATH = re.compile(r"(data|tokenizer|sources|model|teacher)=|=.*[/\\]")


def source_names(sources: Sequence[Mapping[str, Any]]) -> list[str]:
    """A local source goes by its language. The sources are given as a manifest lists them.

    >>> source_names([{"name": name, "language": name[-2:]} for name in ("a/de", "b/de", "c/en")])
    ['de (1)', 'de (2)', 'en']
    """
    totals, seen, names = Counter(source["language"] for source in sources), Counter[str](), []
    for source in sources:
        language = source["language"]
        seen[language] += 1
        if "wordfreq" in source or "dataset" in source:
            names.append(source["name"])
        else:
            names.append(f"{language} ({seen[language]})" if totals[language] > 1 else language)
    return names


def public_label(label: str, number: int) -> str:
    """A sweep's label, unless it holds a path.

    >>> public_label("vocab_size=500", 1), public_label("data=acme", 2)
    ('vocab_size=500', 'tokenizer 2')
    """
    return f"tokenizer {number}" if _VARIES_A_PATH.search(label) else label


def path_shortener(parameters: Mapping[str, Any], folders: Sequence[str] = ()) -> Shorten:
    """A function that replaces each path of the parameters by the name of its parameter.

    The `folders` in `out` are written as if the reader had them in the working folder.

    >>> shorten = path_shortener({"out": "/mnt/x", "baselines": ["/mnt/acme", "gpt2"]}, ["model"])
    >>> shorten("/mnt/x/model, /mnt/x/core and /mnt/acme")
    'model, path/to/out/core and path/to/baselines_1'
    """
    short = {str(Path.home()): "~", str(Path.cwd()): "."}
    for name, value in parameters.items():
        if not name.endswith(_NEVER_A_PATH):
            # Parameters hold their paths in full, except those with a character that does not print.
            paths = [text for text in _strings(value) if os.path.isabs(text) or not text.isprintable()]
            for number, path in enumerate(paths, start=1):
                short[path] = f"path/to/{name}" if path == value else f"path/to/{name}_{number}"
    short |= {os.path.join(parameters["out"], name): name for name in folders}
    short = {form: name for path, name in short.items() if path != os.sep for form in _spellings(path)}
    longest_first = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w/<.])(?:{longest_first})(?!\.?[\w-])")
    return lambda text: pattern.sub(lambda match: short[match[0]], text)


def shorten_all(value: Any, shorten: Shorten) -> Any:
    if isinstance(value, dict):
        return {key: shorten_all(item, shorten) for key, item in value.items()}
    if isinstance(value, list):
        return [shorten_all(item, shorten) for item in value]
    return shorten(value) if isinstance(value, str) else value


def _spellings(path: str) -> list[str]:
    """As it stands in a sentence, in Python and in a shell command, each as text and as HTML."""
    forms = [path, repr(path)[1:-1], path.replace("'", "'\"'\"'")]
    return forms + list(map(escape, forms))


def _strings(value: Any) -> list[str]:
    """Every string in JSON data."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []
