"""What in a tokenizer tends to go wrong when other programs load it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import regex

from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.chat import missing_markers

_GRAPHEME = regex.compile(r"\X")
_GENERIC_CLASS = "PreTrainedTokenizer"
# Classes that build their own normalizer and pre-tokenizer, and the stock pipeline that they build.
_STOCK_CLASSES = {
    **dict.fromkeys(["BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer", "MPNetTokenizer"], "BERT"),
    **dict.fromkeys(["GPT2Tokenizer", "RobertaTokenizer", "BartTokenizer"], "GPT-2"),
}
# The same, for classes whose pipeline is told by a step that it has.
_MODEL_CLASSES = {
    **dict.fromkeys(["LlamaTokenizer", "CodeLlamaTokenizer", "T5Tokenizer", "XLMRobertaTokenizer"], "Metaspace"),
    "GemmaTokenizer": "Replace",
    "Qwen2Tokenizer": "NFC",
}
_WITHOUT = {
    "bos": "a runtime that starts every prompt with one has to guess its id",
    "eos": "generation does not know when to stop",
    "pad": "batches cannot be padded until one is set",
}


@dataclass(frozen=True)
class Finding:
    topic: str
    problem: str
    cases: tuple[str, ...] = ()  # every merge or token that has the problem


def portability(loaded: LoadedTokenizer) -> list[Finding]:
    return [*_strings(loaded), *_tokenizer_class(loaded), *_special_tokens(loaded)]


def joins(left: str, right: str) -> bool:
    """Whether one grapheme spans the seam of these two strings.

    >>> joins("▁ह", "ै"), joins("▁ह", "म")
    (True, False)
    """
    if (left + right).isascii():
        return left.endswith("\r") and right.startswith("\n")
    return all(match.end() != len(left) for match in _GRAPHEME.finditer(left + right))


def _strings(loaded: LoadedTokenizer) -> Iterator[Finding]:
    tokens = sorted(loaded.ids, key=loaded.ids.__getitem__)
    prefix = loaded.model.get("continuing_subword_prefix") or "▁"
    spellings = defaultdict(list)
    for token in tokens:
        spellings[unicodedata.normalize("NFC", token)].append(token)
    found = {
        ("merges", "Merges that join inside a grapheme. Read each as a pair, and split words by code point."): [
            f"{left} {right}"
            for left, right in loaded.merges
            if joins(left, right) or joins(left, " ") or joins(" ", right)
        ],
        ("merges", "Merges that hold a space. They cannot be stored as one 'left right' string."): [
            f"{left} {right}" for left, right in loaded.merges if " " in left + right
        ],
        ("tokens", "Tokens that start inside a grapheme. Match them, and strip prefixes, by code point."): [
            token for token in tokens if joins("a", token.removeprefix(prefix))
        ],
        ("tokens", "Tokens that equal another under NFC. Key the vocabulary by bytes, or one hides the other."): [
            token for group in spellings.values() if len(group) > 1 for token in group
        ],
    }
    return (Finding(topic, problem, tuple(cases)) for (topic, problem), cases in found.items() if cases)


def _tokenizer_class(loaded: LoadedTokenizer) -> Iterator[Finding]:
    saved = loaded.config.get("tokenizer_class")
    name = str(saved).removesuffix("Fast")
    kinds = [step["type"] for step in loaded.normalizers + loaded.pre_tokenizers]
    if loaded.overruled:
        yield Finding("tokenizer_class", loaded.overruled)
    if loaded.overruled or name == _GENERIC_CLASS:
        return
    if saved is None:
        problem = (
            "No tokenizer_class is named, so loaders pick one from the model's type, and may rebuild the pipeline."
        )
    elif name in _STOCK_CLASSES or name in _MODEL_CLASSES:
        if _STOCK_CLASSES.get(name, "") == loaded.stock_pipeline or _MODEL_CLASSES.get(name) in kinds:
            return
        problem = (
            f"{saved!r} makes AutoTokenizer replace the saved normalizer and pre-tokenizer, which changes ids."
        )
    else:
        problem = f"{saved!r} is not among the classes that most loaders know, so some will refuse it or guess."
    yield Finding("tokenizer_class", f"{problem} PreTrainedTokenizerFast loads tokenizer.json as it is.")


def _special_tokens(loaded: LoadedTokenizer) -> Iterator[Finding]:
    for role, effect in _WITHOUT.items():
        if role not in loaded.roles:
            yield Finding("special tokens", f"There is no {role}_token: {effect}.")
    if broken := tuple(missing_markers(loaded.config, loaded.added)):
        yield Finding("special tokens", "Chat markers that break into pieces. Add them to special_tokens.", broken)
