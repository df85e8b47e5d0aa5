"""conformance.json: texts with their ids, for whoever ports a tokenizer to another language."""

from typing import Any

from tokenizers import Tokenizer

from tokengraft._export.probes import probes
from tokengraft._files import FORMAT_VERSION
from tokengraft._loading import ROLES

_ABOUT = (
    "Model-written texts, encoded by the `tokenizers` library with no truncation or padding. A port is right when "
    "it gives `ids` for each text, and `ids_with_special_tokens` when asked to add special tokens."
)


def conformance(tokenizer: Tokenizer, config: dict[str, Any]) -> dict[str, Any]:
    """The content of conformance.json. `config` is that of tokenizer_config.json."""
    if tokenizer.truncation or tokenizer.padding:
        tokenizer = Tokenizer.from_str(tokenizer.to_str())
        tokenizer.no_truncation()
        tokenizer.no_padding()
    cases = [
        {
            "topic": topic,
            "text": text,
            "ids": tokenizer.encode(text, add_special_tokens=False).ids,
            "ids_with_special_tokens": tokenizer.encode(text).ids,
        }
        for topic, text in probes(tokenizer, config)
    ]
    special = {}
    for role in ROLES:
        if named := config.get(f"{role}_token"):
            token = named["content"] if isinstance(named, dict) else named
            special[role] = {"token": token, "id": tokenizer.token_to_id(token)}
    return {"format_version": FORMAT_VERSION, "about": _ABOUT, "special_tokens": special, "cases": cases}
