"""What `AutoTokenizer` adds to a tokenizer's files: the class that it picks, and that class's defaults.

These are facts about transformers 5, which we do not depend on. A test holds them to it.
"""

from typing import Any

from tokengraft._text.profiles import QWEN2_REGEX, QWEN35_REGEX

GENERIC = "PreTrainedTokenizerFast"  # the one class that loads tokenizer.json as it is
_MODEL_TYPES = {
    "BertTokenizer": "bert convbert distilbert electra ernie megatron-bert nomic_bert",
    "MPNetTokenizer": "mpnet",
    "RobertaTokenizer": "bart longformer roberta",
    "DebertaTokenizer": "deberta",
    "DebertaV2Tokenizer": "deberta-v2",
    "AlbertTokenizer": "albert",
    "CamembertTokenizer": "camembert",
    "XLMRobertaTokenizer": "xlm-roberta xmod",
    "XLNetTokenizer": "xlnet",
    "T5Tokenizer": "mt5 t5",
    "GPT2Tokenizer": "codegen gpt2 gpt_neo gptj opt phi starcoder2",
    "GPTNeoXTokenizer": "gpt_neox mamba mpt olmo olmoe",
    "CohereTokenizer": "cohere cohere2",
    "GemmaTokenizer": "gemma gemma2 gemma3 gemma3_text",
    "Qwen2Tokenizer": "qwen2 qwen2_moe qwen3 qwen3_moe",
    "Qwen3_5Tokenizer": "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text",
    # For these, transformers ignores the class that the files name.
    GENERIC: "glm glm4 gpt_bigcode granite internlm2 jamba llava ministral mistral mistral3 mixtral modernbert "
    "nemotron olmo2 olmo3 phi3 phimoe stablelm umt5 xlm-roberta-xl",
}
BY_MODEL_TYPE = {model_type: name for name, types in _MODEL_TYPES.items() for model_type in types.split()}
# Beside these model types it forces the type's class, which splits by this regex after NFC.
FORCED = {"qwen2": QWEN2_REGEX} | dict.fromkeys(["qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text"], QWEN35_REGEX)


def _tokens(**roles: str) -> dict[str, Any]:
    return {f"{role}_token": token for role, token in roles.items()}


_END, _LEFT = "<|endoftext|>", {"padding_side": "left"}
_BERT = _tokens(unk="[UNK]", pad="[PAD]", cls="[CLS]", sep="[SEP]", mask="[MASK]")
_ROBERTA = _tokens(bos="<s>", eos="</s>", unk="<unk>", pad="<pad>", cls="<s>", sep="</s>", mask="<mask>")
DEFAULTS: dict[str, dict[str, Any]] = {
    "BertTokenizer": _BERT | {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]},
    "DistilBertTokenizer": _BERT,
    **dict.fromkeys(["RobertaTokenizer", "BartTokenizer", "XLMRobertaTokenizer"], _ROBERTA),
    "T5Tokenizer": _tokens(eos="</s>", unk="<unk>", pad="<pad>"),
    "GPT2Tokenizer": _tokens(bos=_END, eos=_END, unk=_END),
    "GPTNeoXTokenizer": _tokens(bos=_END, eos=_END, unk=_END, pad="<|padding|>"),
    **dict.fromkeys(["Qwen2Tokenizer", "Qwen3_5Tokenizer"], _tokens(eos=_END, unk=_END, pad=_END)),
    "LlamaTokenizer": _tokens(bos="<s>", eos="</s>", unk="<unk>") | _LEFT,
    "GemmaTokenizer": _tokens(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>") | _LEFT,
    "CohereTokenizer": _tokens(bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", unk="<UNK>", pad="<PAD>")
    | _tokens(cls="<CLS>", sep="<SEP>", mask="<MASK_TOKEN>")
    | _LEFT,
}


def class_of(config: dict[str, Any], model: dict[str, Any]) -> str | None:
    """The class for a tokenizer_config.json beside a model's config.json, or None if they do not tell.

    >>> class_of({}, {"model_type": "gpt2"})
    'GPT2Tokenizer'
    """
    named, usual = config.get("tokenizer_class") or model.get("tokenizer_class"), model.get("model_type")
    usual = BY_MODEL_TYPE.get(str(usual))
    # A class in the model's own code does not travel with our folder.
    if usual == GENERIC or named == "TokenizersBackend" or "auto_map" in config:
        return GENERIC
    return named or usual
