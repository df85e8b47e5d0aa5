"""What was packed, in sentences."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokengraft._support.wording import counted

MANIFEST = "packing.json"


@dataclass(frozen=True, repr=False)
class Report:
    folder: Path
    facts: dict[str, Any]  # the content of packing.json

    def __str__(self) -> str:
        return "\n".join([*self.summary(), *self.notices(), f"Dataset: {self.folder}"])

    __repr__ = __str__

    @property
    def unit(self) -> str:
        """What the splits count."""
        return "block" if "blocks" in self.facts else "document"

    @property
    def has_plain_text(self) -> bool:
        return self.facts["chats"] < sum(source["documents"] for source in self.facts["sources"])

    def summary(self) -> list[str]:
        facts = self.facts
        splits = " and ".join(f"{number:,} {name}" for name, number in facts["splits"].items())
        documents = counted(facts["documents"], "document" if self.has_plain_text else "chat")
        size, tokens = counted(facts["block_size"], "token"), f"{facts['tokens']:,} tokens"
        if self.unit == "document":
            return [f"Wrote {documents} with {tokens} as {facts['dtype']}: {splits}."]
        if facts["packing"] == "best_fit":
            size = f"up to {size}"
            filled = facts["tokens"] / facts["blocks"] / facts["block_size"]
            rest = f"All {tokens} are kept, and fill {filled:.1%} of the blocks."
        elif facts.get("padding_tokens"):
            padding = counted(facts["padding_tokens"], "token")
            rest = f"All {tokens} are kept. The last block of each split is filled up: {padding} with no label."
        else:
            rest = f"The blocks hold {sum(facts['split_tokens'].values()):,} tokens, and no padding."
        labels = [f"{facts['labels']:,} tokens are labels, and the others are -100."] * bool(facts["chats"])
        return [f"Packed {documents} into {counted(facts['blocks'], 'block')} of {size}: {splits}.", rest, *labels]

    def notices(self) -> list[str]:
        """What happened to the text that its owner may not expect."""
        facts = self.facts
        templates = {
            "skipped_rows": "Rows skipped because they hold no text: {:,}.",
            "unknown_tokens": "Unknown tokens, whose text the tokenizer cannot spell: {:,}.",
            "special_strings": "Special-token strings in the text, encoded as ordinary characters: {:,}. "
            "To give one its own id, list it in `special_tokens`.",
            "markers": "Markers listed in `special_tokens`, encoded as their own ids: {:,}.",
            "oversized_chunks": "Long documents with a part that was encoded uncut, since a cut would have "
            "changed it: {:,}.",
            "split_documents": "Documents that are longer than a block, and so were cut: {:,}.",
            "typed_markers": "Markers typed inside messages, encoded as ordinary characters: {:,}.",
            "chats_without_labels": "Chats that teach nothing, because they have no answer to learn: {:,}.",
            "chats_losing_reasoning": "Chats whose earlier reasoning the template leaves out, as it does when "
            "the model is used: {:,}.",
        }
        notices = [template.format(facts[name]) for name, template in templates.items() if facts.get(name)]
        if facts.get("pack_weights"):
            read = sum(source["tokens"] for source in facts["sources"])
            notices.append(f"The counts are those after `pack_weights`. The text itself has {read:,} tokens.")
        if facts["validation_share"] and "validation" not in facts["splits"]:
            notices.append("There is no validation split, as no source has a second document to spare.")
        if facts["chats"] and self.unit == "document":
            notices.append("This format has no labels, so a trainer will learn the user's turns too.")
        if facts.get("ends_turns") and self.has_plain_text:
            notices.append(
                f"The end token {code_span(facts['end_token'])} also ends a chat turn. "
                "If the model ends documents with another, name that as `eos_token`."
            )
        return notices


def code_span(text: str) -> str:
    r"""A Markdown code span that no text can break out of.

    >>> print(code_span("<s>"), code_span("a`b\n"))
    `<s>` `` a`b\n ``
    """
    text = "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"
