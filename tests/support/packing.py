"""Made-up text, small tokenizers of every family trained on it by `tokenizers`, and reading a packed dataset."""

import json
import random
from functools import cache
from itertools import accumulate, pairwise

import numpy as np
import pyarrow.parquet as pq
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from support.tiny_tokenizers import train_repeatably

SYLLABLES = {
    "en": ["the", "an", "ing", "st", "ou", "re", "a", "ch", "ly", "wo", "ed", "in", "Ba", "qu", "x"],
    "de": ["sch", "ein", "ung", "ä", "ber", "ge", "zu", "ß", "ö", "keit", "Ha", "pf"],
    "kk": ["қа", "ның", "ла", "ө", "бі", "ұл", "ды", "ға", "ме", "сы", "Ж"],
    "hi": ["कि", "ता", "ब", "है", "स्", "रा", "में", "नु", "ल", "दे"],
}
FAMILIES = (
    "gpt2",
    "prefix_space",
    "digits_in_threes",
    "prepend",
    "metaspace",
    "unigram",
    "bert",
    "bert_short_words",
)
_GROUPED = r" ?[\p{L}\p{M}]+|\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def sentences(language, count, seed=0):
    chance, syllables = random.Random(f"{language}{seed}"), SYLLABLES[language]
    words = ["".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(1500)]
    words += [str(chance.randrange(10**6)) for _ in range(100)]
    return [" ".join(chance.choices(words, k=chance.randint(3, 15))) + chance.choice(".?!") for _ in range(count)]


def write_documents(path, documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in documents), encoding="utf-8")
    return path


def save_family(family, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(_trained(family), encoding="utf-8")
    return folder


def family_tokenizer(family):
    tokenizer = Tokenizer.from_str(_trained(family))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


@cache
def _trained(family):
    text = [line for language in SYLLABLES for line in sentences(language, 100)] + ["a" * 64, "..\n\n<s/>[]"] * 20
    options = {"vocab_size": 700, "show_progress": False}
    if family in ("gpt2", "prefix_space", "digits_in_threes"):
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=family == "prefix_space")
        if family == "digits_in_threes":
            split = pre_tokenizers.Split(Regex(_GROUPED), "isolated")
            to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
            tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
        tokenizer.decoder = decoders.ByteLevel()
        specials, alphabet = ["<|endoftext|>", "<turn>"], pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(special_tokens=specials, initial_alphabet=alphabet, **options)
        tokenizer.train_from_iterator(text, trainer)
    elif family in ("prepend", "metaspace"):
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        tokenizer.train_from_iterator(
            text, trainers.BpeTrainer(special_tokens=["<unk>", "<s>", "</s>"], **options)
        )
    elif family == "unigram":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Strip()])
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        train_repeatably(tokenizer, text, 700, ["<unk>", "</s>"])
    else:
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer, tokenizer.decoder = normalizers.BertNormalizer(), decoders.WordPiece()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        if family == "bert_short_words":
            tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\S{1,37}"), "removed", invert=True)
        train_repeatably(tokenizer, text, 700, ["[UNK]", "[CLS]", "[SEP]"])
    if family == "prepend":
        tokenizer.pre_tokenizer = None
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    if family == "bert":  # settings that packing must ignore
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
        tokenizer.enable_truncation(8)
        tokenizer.enable_padding(length=8)
    return tokenizer.to_str()


def blocks(folder, split, column="input_ids"):
    paths = sorted(folder.glob(f"data/{split}-*.parquet"))
    return [block for path in paths for block in pq.read_table(path)[column].to_pylist()]


def ended_by(end_id, ids):
    """The documents in a run of ids."""
    return [part.tolist() for part in np.split(ids, np.flatnonzero(ids == end_id) + 1)[:-1]]


def documents_of(folder):
    """The ids and the labels of each document in best-fit blocks."""
    rows = [row for path in sorted(folder.glob("data/*")) for row in pq.read_table(path).to_pylist()]
    return [
        (row["input_ids"][start:stop], row["labels"][start:stop])
        for row in rows
        for start, stop in pairwise(accumulate(row["seq_lengths"], initial=0))
    ]


def files(folder):
    """The content of every file that a user sees."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if "/." not in f"/{path.as_posix()}"}
