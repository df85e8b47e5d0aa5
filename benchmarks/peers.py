"""The other tools, each run as its own documentation suggests: `python peers.py NAME ARGUMENT...`.

Each imports only what it needs, since its whole process is timed.
"""

import json
import sys
from itertools import chain, islice
from pathlib import Path

END = "<|endoftext|>"
BLOCK_SIZE = 2048


def files(folder):
    return sorted(str(path) for path in Path(folder).rglob("*.txt"))


def lines(folder):
    for path in files(folder):
        with open(path, encoding="utf-8", newline="\n") as file:
            yield from (line.removesuffix("\n") for line in file)


def stock_v1(text, out, vocab_size, core_size):
    """The Bekko v1 recipe with the stock trainer: an English core, then candidates from the other languages."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

    def train(paths, size):
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=True, lowercase=True)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(
            vocab_size=size,
            min_frequency=2,
            limit_alphabet=16_000,
            special_tokens=["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]"],
            show_progress=False,
        )
        tokenizer.train(paths, trainer)
        vocab = tokenizer.get_vocab()
        return tokenizer, sorted(vocab, key=vocab.get)

    english = [path for path in files(text) if Path(path).relative_to(text).parts[0] in ("en", "en.txt")]
    tokenizer, core = train(english, int(core_size))
    _, candidates = train([path for path in files(text) if path not in english], int(vocab_size) + int(core_size))
    merged = islice(dict.fromkeys(core + candidates), int(vocab_size))
    tokenizer.model = models.WordPiece({token: index for index, token in enumerate(merged)}, unk_token="[UNK]")
    tokenizer.save(f"{out}/tokenizer.json")


def gigabpe(text, out, vocab_size):
    from gigabpe import train_tokenizer

    train_tokenizer(
        files(text),
        vocab_size=int(vocab_size),
        output=f"{out}/tokenizer.json",
        pretokenizer="bytelevel",
        special_tokens=[END],
        min_frequency=2,
    )


def sentencepiece(text, out, vocab_size, cores):
    from sentencepiece import SentencePieceTrainer

    SentencePieceTrainer.train(
        input=files(text),
        model_prefix=f"{out}/tokenizer",
        model_type="bpe",
        vocab_size=int(vocab_size),
        byte_fallback=True,
        num_threads=int(cores),
        minloglevel=2,
    )


def sentencepiece_unigram(text, out, vocab_size):
    """With no normalisation and with byte fallback, like ours."""
    from sentencepiece import SentencePieceTrainer

    SentencePieceTrainer.train(
        input=files(text),
        model_prefix=f"{out}/tokenizer",
        vocab_size=int(vocab_size),
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )


def parity_bpe(text, out, dev, vocab_size):
    """Each merge goes to the language whose dev text takes the most tokens. The split is mark-aware, like ours."""
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

    from tokengraft._text.profiles import QWEN35_REGEX

    def languages(folder):
        return [Path(path).read_text(encoding="utf-8").split("\n") for path in files(folder)]

    tokenizer = Tokenizer(models.BPE())
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(QWEN35_REGEX), "isolated"), as_bytes]
    )
    trainer = trainers.ParityBpeTrainer(
        num_merges=int(vocab_size) - 256,
        min_frequency=2,
        initial_alphabet=as_bytes.alphabet(),
        show_progress=False,
    )
    trainer.train_from_iterator(tokenizer, train_iterators=languages(text), dev_iterators=languages(dev))
    tokenizer.save(f"{out}/tokenizer.json")


def bare_encode(text, out, tokenizer_file):
    """Only read and encode, with `tokenizers` 1.0 or an earlier one. The ids are not even fetched."""
    from tokenizers import Tokenizer

    tokenizer, stream, tokens = Tokenizer.from_file(tokenizer_file), lines(text), 0
    encode = tokenizer.compile().encode_batch if hasattr(tokenizer, "compile") else tokenizer.encode_batch_fast
    while batch := list(islice(stream, 4096)):
        tokens += sum(map(len, encode(batch, add_special_tokens=False)))
    Path(out, "tokens.json").write_text(json.dumps(tokens))


def gigatoken(text, out, tokenizer_file):
    """Its fastest way, in which it reads the files itself. The ids stay in memory."""
    import gigatoken

    tokenizer = gigatoken.Tokenizer.from_json(Path(tokenizer_file).read_bytes())
    documents = tokenizer.encode_files(gigatoken.TextFileSource(files(text), separator=b"\n"))
    Path(out, "documents.json").write_text(json.dumps(len(documents)))


def snaptokens(text, out, tokenizer_file):
    """Its fastest way, which gives flat arrays."""
    from snaptokens import Tokenizer

    tokenizer, stream, batches = Tokenizer.from_file(tokenizer_file), lines(text), 0
    while batch := list(islice(stream, 16_384)):
        batches += bool(tokenizer.encode_batch_flat(batch))
    Path(out, "batches.json").write_text(json.dumps(batches))


def snaptokens_mismatches(text, out, tokenizer_file):
    """The lines on which its ids are not those of `tokenizers`."""
    import snaptokens
    import tokenizers

    texts = list(lines(text))
    found, wanted = (
        library.Tokenizer.from_file(tokenizer_file).encode_batch(texts, add_special_tokens=False)
        for library in (snaptokens, tokenizers)
    )
    mismatches = sum(one.ids != other.ids for one, other in zip(found, wanted, strict=True))
    Path(out, "mismatches.json").write_text(json.dumps(mismatches))


def datasets_map(text, out, tokenizer_file, cores):
    """Tokenize, group into blocks, split and save. It calls `tokenizers` itself, to spare it `transformers`."""
    from datasets import load_dataset
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file)
    end = tokenizer.token_to_id(END)

    def tokenize(batch):
        encodings = tokenizer.encode_batch_fast(batch["text"], add_special_tokens=False)
        return {"input_ids": [[*encoding.ids, end] for encoding in encodings]}

    def group(batch):
        ids = list(chain.from_iterable(batch["input_ids"]))
        blocks = [ids[start : start + BLOCK_SIZE] for start in range(0, len(ids) - BLOCK_SIZE + 1, BLOCK_SIZE)]
        return {"input_ids": blocks, "labels": blocks}

    dataset = load_dataset("text", data_files=files(text), split="train", cache_dir=f"{out}/cache")
    dataset = dataset.map(tokenize, batched=True, num_proc=int(cores), remove_columns=["text"])
    dataset = dataset.map(group, batched=True, num_proc=int(cores))
    for name, split in dataset.train_test_split(test_size=0.05, seed=42).items():
        split.to_parquet(f"{out}/{name}.parquet")


def tokens_per_line(text, out, tokenizer_file):
    """No peer: how well a tokenizer compresses held-out text."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.no_truncation()
    encodings = tokenizer.encode_batch_fast(list(lines(text)), add_special_tokens=False)
    Path(out, "tokens.json").write_text(json.dumps(sum(map(len, encodings)) / len(encodings)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
