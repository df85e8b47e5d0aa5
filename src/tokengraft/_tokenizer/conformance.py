"""conformance.json: texts with their ids, for whoever ports a tokenizer to another language."""

from typing import Any

from tokengraft._support.files import FORMAT_VERSION
from tokengraft._tokenizer.anatomy import LoadedTokenizer
from tokengraft._tokenizer.probes import probes
from tokengraft._tokenizer.settings import ROLES

_ABOUT = (
    "Model-written texts, encoded by the `tokenizers` library with no truncation or padding. A port is right when "
    "it gives `ids` for each text, and `ids_with_special_tokens` when asked to add special tokens."
)


def conformance(loaded: LoadedTokenizer) -> dict[str, Any]:
    tokenizer = loaded.tokenizer
    cases = [
        {
            "topic": topic,
            "text": text,
            "ids": tokenizer.encode(text, add_special_tokens=False).ids,
            "ids_with_special_tokens": tokenizer.encode(text).ids,
        }
        for topic, text in probes(loaded)
    ]
    named = {role: token for role in ROLES if (token := loaded.special_token(role))}
    special = {role: {"token": token, "id": tokenizer.token_to_id(token)} for role, token in named.items()}
    return {"format_version": FORMAT_VERSION, "about": _ABOUT, "special_tokens": special, "cases": cases}
