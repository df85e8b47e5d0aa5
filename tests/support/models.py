"""Tiny models with random weights in each layout, saved by transformers, and runs to adapt them to."""

import json

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import tokengraft
from support import needs
from support.text import made_up_lines
from support.tiny_tokenizers import byte_bpe, train_repeatably

LAYOUTS = ["bert", "xlm-r", "gpt2", "llama", "t5"]
ENGLISH, RUSSIAN = made_up_lines("en"), made_up_lines("ru")
# The bases spell Russian almost letter by letter.
LINES = ENGLISH + [f"{letter} x{letter}" for letter in sorted(set("".join(RUSSIAN)))]


def tiny_tokenizer(layout):
    """The tokenizer, and its special tokens by role."""
    if layout == "gpt2":
        tokenizer = byte_bpe(LINES, 700)
        tokenizer.add_special_tokens(["<|endoftext|>"])
        return tokenizer, {"bos": "<|endoftext|>", "eos": "<|endoftext|>"}
    if layout == "bert":
        roles, template = {x: f"[{x.upper()}]" for x in ("pad", "unk", "cls", "sep", "mask")}, "[CLS] $A [SEP]"
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    else:
        roles = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>"}
        template = {"xlm-r": "<s> $A </s>", "llama": "<s> $A", "t5": "$A </s>"}[layout]
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>") if layout == "llama" else models.Unigram())
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    if layout == "llama":
        trainer = trainers.BpeTrainer(vocab_size=700, special_tokens=list(roles.values()), show_progress=False)
        tokenizer.train_from_iterator(LINES, trainer)
    else:
        train_repeatably(tokenizer, LINES, 700, list(roles.values()))
    specials = [(token, tokenizer.token_to_id(token)) for token in roles.values()]
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=specials)
    return tokenizer, roles


def save_tokenizer(layout, folder):
    tokenizer, roles = tiny_tokenizer(layout)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {f"{role}_token": token for role, token in roles.items()}
    (folder / "tokenizer_config.json").write_text(
        json.dumps(config | {"tokenizer_class": "PreTrainedTokenizerFast"})
    )
    return tokenizer, {f"{role}_token_id": tokenizer.token_to_id(token) for role, token in roles.items()}


def save_model(layout, folder):
    """BERT and XLM-R have head biases. Llama is untied, sharded and in bfloat16. T5 is padded."""
    torch, library = needs.module("torch"), needs.module("transformers")
    tokenizer, ids = save_tokenizer(layout, folder)
    given = {key: ids.get(key) for key in ("bos_token_id", "eos_token_id", "pad_token_id")}
    given["vocab_size"] = tokenizer.get_vocab_size() + 28 * (layout == "t5")
    layers = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    model = {
        "bert": lambda: library.BertForMaskedLM(library.BertConfig(**given, **layers)),
        "xlm-r": lambda: library.XLMRobertaForMaskedLM(library.XLMRobertaConfig(**given, **layers)),
        "gpt2": lambda: library.GPT2LMHeadModel(
            library.GPT2Config(**given, n_embd=32, n_layer=2, n_head=2, n_ctx=1024)
        ),
        "llama": lambda: library.LlamaForCausalLM(
            library.LlamaConfig(**given, **layers, tie_word_embeddings=False)
        ),
        "t5": lambda: library.T5ForConditionalGeneration(
            library.T5Config(
                **given, d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=2, decoder_start_token_id=1
            )
        ),
    }[layout]()
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(weight, std=0.02)
    if layout in ("gpt2", "llama"):  # a little training, so that there is something to recover
        text = torch.tensor(tokenizer.encode(" ".join(ENGLISH[8:200] + RUSSIAN[8:60])).ids)
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for _ in range(30):
            batch = text[torch.randint(len(text) - 32, (8, 1)) + torch.arange(32)]
            optimizer.zero_grad()
            model(batch, labels=batch).loss.backward()
            optimizer.step()
    if layout == "llama":
        model.to(torch.bfloat16).save_pretrained(folder, max_shard_size="50KB")
    else:
        model.save_pretrained(folder)
    (folder / "LICENSE").write_text("Carried over.")
    (folder / "pytorch_model.bin").write_text("The old vocabulary's weights.")
    return folder


def sentence_encoder(bare, folder, pooling="mean", max_seq_length=None, **settings):
    library = needs.module("sentence_transformers")
    steps = library.sentence_transformer.modules
    modules = [steps.Transformer(str(bare), max_seq_length=max_seq_length), steps.Pooling(32, pooling)]
    model = library.SentenceTransformer(modules=modules, **settings)
    model.save(str(folder), create_model_card=False)
    return model


def write_corpus(folder):
    """`train` and `held-out`, which share no line."""
    for name, part in (("train", slice(8, None)), ("held-out", slice(8))):
        (folder / name).mkdir(parents=True)
        for language, lines in (("en", ENGLISH), ("ru", RUSSIAN)):
            (folder / name / f"{language}.txt").write_text("\n".join(lines[part]), encoding="utf-8")
    return folder


def train(job, base, corpus, out, **parameters):
    given = {"data": corpus / "train", "eval_data": corpus / "held-out", "workers": 1, "out": out}
    recipe, settings = {
        "extend": ("extend", {"base_tokenizer": base, "languages": "ru", "new_tokens": 40}),
        "trim": ("trim", {"base_tokenizer": base, "languages": "en,ru", "keep_tokens": 520, "new_tokens": 20}),
        "wordpiece": ("balanced", {"languages": "en,ru", "vocab_size": 900, "english_core_size": 600}),
    }[job]
    return tokengraft.train(recipe, **given | settings | parameters)
