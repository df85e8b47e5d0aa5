"""Outside tokenizers to export, and each runtime driven without any of the exporter's code."""

import gzip
import io
import json
import subprocess
import tempfile
from pathlib import Path

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from support import needs
from support.tiny_tokenizers import train_repeatably
from tokengraft._tokenizer import load_tokenizer

MARKERS = ["<start_of_turn>", "<end_of_turn>"]
TURN = "<start_of_turn>user\nhello<end_of_turn>"
CHAT_TEMPLATE = (
    "{% for message in messages %}<start_of_turn>{{ message.role }}\n{{ message.content }}<end_of_turn>\n"
    "{% endfor %}{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)
SAMPLE = [  # model-written
    "The ferry leaves the harbour at seven, and the bakery on the corner opens then too.",
    "She said hello to the user, then wrote 12 letters in 2029 and another 340 after that.",
    "Der Gärtner trägt die schweren Äpfel über die Brücke in die Küche.",
    "यह रास्ता नदी के किनारे से होकर गाँव तक जाता है और वहाँ एक पुराना पेड़ है।",
    "मेरी बहन हर सुबह चाय बनाती है और अख़बार पढ़ती है।",
    "Ауылдың шетінде кішкентай көл бар, балалар сол жерде ойнайды.",
    "if ready:    return  total + 1",
] * 3


def saved(folder, tokenizer, **config):
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return load_tokenizer(folder)


def byte_bpe(regex=None, special=("<|endoftext|>", *MARKERS), size=450):
    """A byte-level BPE from the stock trainer."""
    tokenizer = Tokenizer(models.BPE())
    level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=regex is None)
    split = [pre_tokenizers.Split(Regex(regex), "isolated")] if regex else []
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Sequence([*split, level]), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size, initial_alphabet=level.alphabet(), special_tokens=list(special), show_progress=False
    )
    tokenizer.train_from_iterator(SAMPLE, trainer)
    return tokenizer


def wordpiece():
    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *MARKERS]
    train_repeatably(tokenizer, SAMPLE, 300, special)
    return tokenizer


def character_bpe(tokens, merges):
    """A Llama-style tokenizer with just these tokens, beside the special ones and the bytes."""
    every = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *tokens]
    return _llama_pipeline({token: index for index, token in enumerate(every)}, merges)


def train_sentencepiece(lines=SAMPLE, size=480, **options):
    """A model from the sentencepiece library, with Llama 2's settings unless `options` say otherwise."""
    library, model = needs.module("sentencepiece"), io.BytesIO()
    llama = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"}
    llama |= {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True, "split_digits": True}
    library.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=size, minloglevel=2, **(llama | options)
    )
    return library.SentencePieceProcessor(model_proto=model.getvalue())


def unigram(byte_fallback=False):
    """A Unigram from the sentencepiece library, with T5's normalisation, and its tokenizer.json."""
    options = {"normalization_rule_name": "nmt_nfkc", "remove_extra_whitespaces": True, "hard_vocab_limit": False}
    original = train_sentencepiece(
        model_type="unigram", user_defined_symbols=["<b>"], byte_fallback=byte_fallback, **options
    )
    proto = needs.module("sentencepiece.sentencepiece_model_pb2").ModelProto.FromString(
        original.serialized_model_proto()
    )
    tokenizer = Tokenizer(models.Unigram([(piece.piece, piece.score) for piece in proto.pieces], 0, byte_fallback))
    trim = [normalizers.Replace(Regex(r"\A +| +\z"), ""), normalizers.Replace(Regex(" {2,}"), " ")]
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Precompiled(proto.normalizer_spec.precompiled_charsmap), *trim]
    )
    whole = pre_tokenizers.Split(Regex("<b>"), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(split=False), whole])
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return original, tokenizer


def llama_style(original):
    """The tokenizer.json of a sentencepiece BPE as Llama 2 was published, and given added tokens."""
    vocab = {original.id_to_piece(index): index for index in range(len(original))}
    by_score = sorted(vocab, key=lambda piece: -original.get_score(vocab[piece]))
    splits = [(piece[:cut], piece[cut:]) for piece in by_score for cut in range(1, len(piece))]
    tokenizer = _llama_pipeline(vocab, [pair for pair in splits if pair[0] in vocab and pair[1] in vocab])
    tokenizer.add_special_tokens(MARKERS)
    tokenizer.add_tokens([AddedToken("<tool call>", normalized=False)])
    return tokenizer


def converted_by_transformers(original, folder):
    """The tokenizer folder that today's transformers makes of a sentencepiece model, given added tokens."""
    source = folder.with_name(f"{folder.name}-source")
    source.mkdir(parents=True)
    (source / "tokenizer.model").write_bytes(original.serialized_model_proto())
    tokenizer = needs.module("transformers").LlamaTokenizer.from_pretrained(source)
    tokenizer.add_tokens(MARKERS, special_tokens=True)
    tokenizer.save_pretrained(folder)
    (folder / "tokenizer.model").unlink(missing_ok=True)
    return load_tokenizer(folder)


def _llama_pipeline(vocab, merges):
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", vocab["<s>"])])
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return tokenizer


def lines_of(*folders):
    files = sorted(file for folder in folders for file in folder.glob("*.txt.gz"))
    return [line for file in files for line in gzip.decompress(file.read_bytes()).decode().split("\n") if line]


def own_ids(loaded, texts):
    return [each.ids for each in loaded.tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def sidecar(report):
    return json.loads(report.files[-1].read_bytes())


def opened(report):
    """What the report's own loading instructions give."""
    needs.module(report.runtime)
    namespace = {}
    exec(report.usage, namespace)
    return namespace["tokenizer"]


def runtime_ids(report, texts):
    if report.format == "gguf":
        return _llama_cpp_ids(report, texts)
    tokenizer = opened(report)
    if report.format == "sentencepiece":
        return tokenizer.encode(texts)
    if report.format == "tiktoken":
        return [tokenizer.encode(text, allowed_special="all") for text in texts]
    return [each.ids for each in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def llama_tokenize(model, text, *flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "text").write_bytes(text.encode())
        command = [needs.program("llama-tokenize"), "-m", model, "-f", f"{folder}/text", "--ids", "--no-escape"]
        return json.loads(subprocess.run([*command, *flags], capture_output=True, check=True).stdout)


def _llama_cpp_ids(report, texts):
    if len(texts) == 1:
        return [llama_tokenize(report.files[0], texts[0], "--no-bos")]
    (end, end_id), encoded = report.end_token, []
    for start in range(0, len(texts), 5000):
        encoded.append([])
        for index in llama_tokenize(report.files[0], end.join(texts[start : start + 5000]), "--no-bos"):
            encoded.append([]) if index == end_id else encoded[-1].append(index)
    return encoded


def mismatches(texts, expected, got):
    return [text for text, one, other in zip(texts, expected, got, strict=True) if one != other]


def llama_gguf(model, path):
    """The weights of transformers' `LlamaForCausalLM` as a GGUF file, which has no vocabulary yet."""
    gguf, config = needs.module("gguf"), model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, tensor in model.state_dict().items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and transformers halves
            halves = tensor.reshape(config.num_attention_heads, 2, -1, config.hidden_size)
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
