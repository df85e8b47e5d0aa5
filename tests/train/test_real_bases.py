"""Today's model families: each is extended, compared with its base in AutoTokenizer, packed and exported."""

import gzip
import json
from functools import cache

import pyarrow.parquet as pq
import pytest
from support import needs
from support.exports import mismatches, own_ids, runtime_ids
from support.text import write_lines

import tokengraft
from tokengraft._commands.verify import verify
from tokengraft._export.exporting import export, refusals
from tokengraft._pack import pack
from tokengraft._params import Params
from tokengraft._tokenizer import load_tokenizer

pytestmark = pytest.mark.slow
BYTES, PIECES = ["gguf", "tiktoken", "vocab"], ["sentencepiece", "gguf"]
FORMATS = {
    "qwen3": BYTES,
    "tekken": BYTES,
    "neox-olmo": ["gguf", "vocab"],
    "mistral-v3": PIECES,
    "mistral-raw": PIECES,
    "phi3-mini": PIECES,
    "llama3": ["gguf", "vocab"],  # with the new tokens, tiktoken would reach base tokens that no merge makes
    "openai-community/gpt2": BYTES,
    "google-bert/bert-base-cased": ["vocab"],
    "FacebookAI/xlm-roberta-base": PIECES,
}
NEW_TOKENS = 300


def lines(split, language, count=None):
    text = gzip.decompress((needs.shared_data() / split / f"{language}.txt.gz").read_bytes()).decode()
    return [line.strip() for line in text.split("\n") if line.strip()][:count]


def llama3(folder):
    """Meta's own rank file, converted by transformers. The Hub's copy is gated."""
    ranks = needs.package_files("llama-models==0.3.0", folder / "meta") / "llama_models/llama3/tokenizer.model"
    specials = ["<|begin_of_text|>", "<|end_of_text|>", *(f"<|reserved_special_token_{n}|>" for n in range(254))]
    converter = needs.module("transformers.convert_slow_tokenizer").TikTokenConverter  # its regex is Llama 3's
    tokenizer = converter(str(ranks), extra_special_tokens=specials).converted()
    start = [(specials[0], tokenizer.token_to_id(specials[0]))]
    tokenizer.post_processor = needs.module("tokenizers").processors.TemplateProcessing(
        f"{specials[0]} $A", f"{specials[0]} $A {specials[0]}:1 $B:1", start
    )
    assert (start[0][1], tokenizer.get_vocab_size()) == (128_000, 128_256)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": specials[0], "eos_token": specials[1]}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def folder_of(name, scratch):
    if name == "llama3":
        scratch.mkdir()
        return llama3(scratch)
    return needs.hub_tokenizer(name).path.parent if "/" in name else needs.shared_tokenizer(name)


@pytest.fixture
def auto(monkeypatch):
    """`AutoTokenizer.from_pretrained`, which opens each folder once for `verify` and us: XLM-R takes seconds."""
    kind = needs.module("transformers").AutoTokenizer
    once = cache(kind.from_pretrained)
    monkeypatch.setattr(kind, "from_pretrained", lambda folder, **options: once(folder.resolve()))
    return kind.from_pretrained


def test_every_shared_tokenizer_is_in_the_matrix():
    assert {path.name for path in needs.shared_tokenizer("qwen3").parent.iterdir() if path.is_dir()} <= set(
        FORMATS
    )


@pytest.mark.parametrize("name", FORMATS)
def test_a_real_base_is_extended_packed_and_exported(name, auto, tmp_path):
    folder, data = folder_of(name, tmp_path / "base"), write_lines(tmp_path / "text", {"uk": lines("dev", "uk")})
    run = tokengraft.train("extend", base_tokenizer=folder, data=data, new_tokens=NEW_TOKENS, out=tmp_path / "run")
    english = [line for line in lines("eval", "en", 200) if line.isascii()]
    ukrainian, ours = lines("eval", "uk", 100), load_tokenizer(run.out)

    after, report = auto(run.tokenizer_path), verify(run.out)
    if name == "mistral-raw":  # it has no settings for AutoTokenizer, so its own library judges
        original = needs.module("sentencepiece").SentencePieceProcessor(str(folder / "tokenizer.model"))
        assert after(english)["input_ids"] == original.encode(english)
        size, old = len(original), original.encode(ukrainian)
    else:
        assert_alike(before := auto(folder), after, english)
        assert report.count("ok     AutoTokenizer gives the base's") == 6
        size, old = len(before), before(ukrainian, add_special_tokens=False)["input_ids"]
    new = after(ukrainian, add_special_tokens=False)["input_ids"]
    assert (len(after), new) == (size + NEW_TOKENS, own_ids(ours, ukrainian))
    assert sum(map(len, new)) < sum(map(len, old))

    texts = english + ukrainian
    expected, text = own_ids(ours, texts), write_lines(tmp_path / "packing", {"mul": texts})
    packed = pack(
        ours, Params(data=str(text), block_size=1, validation_share=0, shuffle=False), tmp_path / "packed"
    )
    blocks = pq.read_table(packed.folder / "data", columns=["input_ids"])["input_ids"].to_pylist()
    end = ours.ids["<|endoftext|>"] if ours.special_token("eos") == "<|im_end|>" else ours.roles["eos"]
    assert blocks == [[index] for ids in expected for index in (*ids, end)]

    for format in FORMATS[name]:
        exported = export(ours, format, tmp_path / "exports" / format / "tokenizer.out")
        assert mismatches(texts, expected, runtime_ids(exported, texts)) == [], format
    assert [format for format, reason in refusals(ours).items() if reason is None] == FORMATS[name]


def assert_alike(before, after, texts):
    assert after(texts, texts[::-1], padding=bool(before.pad_token)) == before(
        texts, texts[::-1], padding=bool(before.pad_token)
    )
    assert after(texts, truncation=True, max_length=8) == before(texts, truncation=True, max_length=8)
    for setting in ("special_tokens_map", "padding_side", "model_max_length", "chat_template"):
        assert getattr(after, setting) == getattr(before, setting), setting
    assert sorted(after.all_special_ids) == sorted(before.all_special_ids)
    if before.chat_template:
        chat = [
            {"role": role, "content": text}
            for role, text in zip(("user", "assistant", "user"), texts, strict=False)
        ]
        assert after.apply_chat_template(chat) == before.apply_chat_template(chat)
