"""Reading a vocab.txt, which older BERT models ship in place of a tokenizer.json."""

import re
from pathlib import Path
from typing import Any

from tokenizers import BertWordPieceTokenizer, Tokenizer

from tokengraft._support.errors import InputError
from tokengraft._tokenizer.settings import content

VOCAB_FILE = "vocab.txt"
# Other classes read a file of that name in their own way, as Japanese BERT's and PhoBERT's do.
_CLASSES = re.compile("((Distil|Mobile|Conv|Squeeze)?Bert|Electra)Tokenizer(Fast)?")


def is_bert(config: dict[str, Any]) -> bool:
    return _CLASSES.fullmatch(config.get("tokenizer_class", "")) is not None


def read_bert_vocab(path: Path, config: dict[str, Any]) -> Tokenizer:
    roles = ("unk_token", "sep_token", "cls_token", "pad_token", "mask_token")
    try:
        bert = BertWordPieceTokenizer(
            str(path),
            lowercase=config.get("do_lower_case", True),
            strip_accents=config.get("strip_accents"),
            handle_chinese_chars=config.get("tokenize_chinese_chars", True),
            **{role: content(config[role]) for role in roles if config.get(role)},
        )
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{path} is not a BERT vocabulary: {error}. Mend it, or get it again.") from error
    return Tokenizer.from_str(bert.to_str())
