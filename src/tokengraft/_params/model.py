"""Every parameter, with its meaning. The manual's parameter page is generated from these docstrings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from tokengraft._params.source import Model, Source
from tokengraft._params.values import AsList, AsMapping, Count, CountOrAuto, Language, Text
from tokengraft._support.limits import MAX_LISTED_TOKENS, MAX_VOCAB_SIZE

Positive = Annotated[Count, Field(ge=1)]
Size = Annotated[Count, Field(ge=1, le=MAX_VOCAB_SIZE)]
Token = Annotated[Text, Field(min_length=1, max_length=256)]
TokenList = Annotated[list[Annotated[Text, Field(min_length=1)]], AsList, Field(max_length=MAX_LISTED_TOKENS)]
TextProfileName = Literal[
    "bert", "script_aware", "script_aware_cased", "sentencepiece", "qwen35", "gpt2", "llama3", "o200k"
]
FoldedScript = Literal["latin", "greek", "cyrillic", "arabic", "hebrew"]
ExportFormat = Literal["sentencepiece", "gguf", "tiktoken", "vocab", "onnx"]
TRAINING = ("corpus", "core", "extension", "tokenizer")


def _in(section: str, read_by: str, default: Any = None, **rules: Any) -> Any:
    """A parameter, with its section of the manual and the stages that read it, by name.

    Of the stages in TRAINING, name only the first that reads it: each reads what the earlier ones do.
    """
    return Field(default, json_schema_extra={"section": section, "read_by": read_by}, **rules)


class Params(Model):
    """A recipe, validated."""

    recipe_id: Text = _in("Text", "tokenizer", "custom", min_length=1)
    """The recipe's name in manifests and in the book. A recipe file's default is its own name."""
    sources: Annotated[list[Source], AsList] = _in("Text", "corpus packed model static", [])
    """Where the training text comes from."""
    data: Text | None = _in("Text", "corpus packed model static")
    """A file, folder or glob that replaces `sources`, and lifts the recipe's row limits. Same as `--data`."""
    languages: Annotated[list[Language], AsList] = _in("Text", "corpus analysis packed model static", [])
    """Train on these languages only. Empty means all."""
    core_language: Language | None = _in("Text", "corpus packed", "en")
    """The language of the core."""
    rows_per_language: Positive | None = _in("Text", "corpus packed model static")
    """Documents to take from each source outside the core language. A shorter source is an error."""
    english_rows_per_source: Positive | None = _in("Text", "corpus packed model static")
    """Documents to take from each source of the core language. A shorter source is an error."""
    encoding: Text | None = _in("Text", "corpus analysis packed model static")
    """The encoding of local files that are not UTF-8 and have no byte-order mark."""
    text_column: Text | None = _in("Text", "corpus analysis packed model static")
    """The column or JSON key that holds the text, where it is not obvious."""
    language_column: Text | None = _in("Text", "corpus analysis packed model static")
    """The column or JSON key that gives each row's language."""
    document: Literal["line", "file"] = _in("Text", "corpus analysis packed model static", "line")
    """Whether each line of a plain text file is a document, or the whole file is one, as for source code."""

    text_profile: TextProfileName | None = _in("Words", "corpus")
    """How text is normalised and split. By default `script_aware`, `sentencepiece` or `qwen35`, by algorithm."""
    split_regex: Text | None = _in("Words", "corpus")
    """Byte BPE: your own split regex, in place of the text profile's."""
    fold_scripts: Annotated[list[FoldedScript], AsList] = _in(
        "Words", "corpus", ["latin", "greek", "arabic", "hebrew"]
    )
    """Scripts whose diacritics the script-aware profiles remove."""
    split_han: bool = _in("Words", "corpus", True)
    """Whether the script-aware profiles make each Han character a word."""
    max_words: Positive | None = _in("Words", "corpus")
    """Keep at most this many distinct words of each source, dropping the rarest, to bound memory."""

    algorithm: Literal["wordpiece", "bpe", "byte_bpe", "unigram"] = _in("Vocabulary", "corpus", "wordpiece")
    """WordPiece, character BPE with byte fallback, byte-level BPE, or Unigram with byte fallback."""
    vocab_size: Size = _in("Vocabulary", "extension", 200_000)
    """Tokens in the finished vocabulary, special tokens included."""
    english_core_size: Size | None = _in("Vocabulary", "core")
    """Tokens in the core. Unset, the core is only the special tokens and the base alphabet."""
    min_frequency: Positive = _in("Vocabulary", "core", 2)
    """A pair must occur this often, before any weighting, to become a token."""
    limit_alphabet: Size | None = _in("Vocabulary", "core")
    """Take at most this many characters from the text, the most frequent first."""
    base_alphabet: Text = _in("Vocabulary", "core", "")
    """Characters that get a token even if the text lacks them. `U+0900-U+097F` stands for a range."""
    candidate_factor: float = _in("Vocabulary", "core", 1.0, ge=1, le=16)
    """WordPiece and Unigram: above 1, learn this many times the tokens needed, add their parts, and keep the
    best. Unigram takes at least 2. Above 1 and with a trained core, any algorithm also learns its additions
    from the core language's text."""
    target_compression: float | None = _in("Vocabulary", "core", gt=0)
    """BPE: stop at the smallest vocabulary that reaches this many characters per token on `dev_data`."""
    min_token_uses: Count = _in("Vocabulary", "core", 0, ge=0)
    """BPE: replace tokens that `dev_data` uses less often than this, and no kept merge needs, by later ones."""
    required_tokens: TokenList = _in("Vocabulary", "core", [])
    """Ordinary text that must be one token, at the start of a text and after a space: a list, or a file with one
    entry on each line. Yours are added to the recipe's, and `null` clears them."""
    drop_tokens: TokenList = _in("Vocabulary", "core", [])
    """Tokens that no stage may put in the vocabulary, spelled as in `tokenizer.json`: a list, or a file with one
    on each line. Other additions take their ids."""
    vacated_tokens: TokenList = _in("Vocabulary", "extension", [])
    """Those of `drop_tokens` that nothing replaces, so that the vocabulary is smaller. Saving additions from
    which a notebook has dropped tokens sets it."""

    script_balanced: bool = _in("Sharing the vocabulary", "core", False)
    """Weight each language so that every script group counts about as much as the largest."""
    equal_languages: bool = _in("Sharing the vocabulary", "core", False)
    """Give every language the same total weight, whatever the size of its text."""
    language_weights: Annotated[dict[Language, Annotated[float, Field(ge=0.001, le=1000)]], AsMapping] = _in(
        "Sharing the vocabulary", "core", {}
    )
    """Further weights, such as `{hi: 2, de: 0.5}`."""
    damp_counts: bool = _in("Sharing the vocabulary", "core", False)
    """Raise word counts to the power 0.75, so that the most frequent words count for less."""
    fairness: float = _in("Sharing the vocabulary", "extension", 0.0, ge=0, le=1)
    """How strongly, from 0 to 1, to favour the languages that need the most tokens for the same content.
    That is measured on parallel `dev_data`, or else estimated from the training text."""

    base_tokenizer: Text | None = _in("Extending a pretrained tokenizer", "corpus")
    """A Hub name, a folder or a SentencePiece `.model`. It becomes the core, and decides the algorithm and
    the text profile."""
    new_tokens: Size | None = _in("Extending a pretrained tokenizer", "extension")
    """Tokens to add to the base. It takes the place of `vocab_size`."""
    keep_tokens: CountOrAuto | None = _in("Extending a pretrained tokenizer", "core")
    """Trim the base to this many tokens. `auto` takes the smallest size that leaves its model no worse on held-out
    text. `new_tokens` may then be unset."""
    rank_by: Literal["text", "language", "model"] = _in("Extending a pretrained tokenizer", "core", "model")
    """What tells trimming which tokens to keep: your `text` alone; also the word list of each `language`; or also
    the embeddings of the base's `model`, if that is an encoder."""
    keep_symbols: bool = _in("Extending a pretrained tokenizer", "core", True)
    """Whether trimming keeps the emoji, signs and Latin letters of a base that has no byte fallback."""
    keep_core_segmentation: bool = _in("Extending a pretrained tokenizer", "core", True)
    """Add only tokens that the core language hardly ever holds. `false` also lifts `keep_served_languages`."""
    keep_served_languages: bool = _in("Extending a pretrained tokenizer", "extension", True)
    """Protect the other languages that the base serves too, unless the new tokens are learned from them."""
    keep_languages: Annotated[list[Language], AsList] = _in("Extending a pretrained tokenizer", "core", [])
    """Languages whose text must be split exactly as before. Each new token holds a character that they lack."""
    core_alphabet: Text = _in("Extending a pretrained tokenizer", "core", "")
    """Letters of the core language beyond ASCII, written as for `base_alphabet`. Text made of these is split
    exactly as before."""
    mark_aware: bool = _in("Extending a pretrained tokenizer", "corpus", False)
    """Change the base's split regex so that it no longer cuts words at combining marks."""

    special_tokens: Annotated[list[Token], AsList] = _in("Special tokens", "core packed", [])
    """Special tokens to add after the algorithm's own. Yours are added to the recipe's, and `null` clears them."""
    reserved_tokens: Count = _in("Special tokens", "core", 0, ge=0, le=10_000)
    """Spare special tokens to add, named `<reserved_0>` and so on."""
    bos_token: Token | None = _in("Special tokens", "core packed")
    """The token that starts a sequence, if not the algorithm's own."""
    eos_token: Token | None = _in("Special tokens", "core packed")
    """The token that ends a sequence. By default it is the one that `chat_template` writes after an answer, or
    else the algorithm's own."""
    pad_token: Token | None = _in("Special tokens", "core")
    """The padding token, if not the algorithm's own."""
    chat_template: Text | None = _in("Special tokens", "core")
    """A Jinja template for `apply_chat_template`."""
    max_length: Positive | None = _in("Special tokens", "tokenizer")
    """Truncation to save in the tokenizer. Every loader of the raw file then cuts text silently."""

    dev_data: Text | None = _in("Measuring", "corpus")
    """Text for tuning the vocabulary: a file, folder or glob."""
    eval_data: Text | None = _in("Measuring", "analysis model static")
    """Text for the analysis. Unset, it is the rows after each source's row limit, or the bundled sample."""
    retrieval_data: Text | None = _in("Measuring", "analysis model static")
    """`query` and `pos` pairs, for the retrieval alarm and to measure a model."""
    baselines: Annotated[list[Text], AsList] = _in("Measuring", "analysis", [])
    """Run folders, tokenizer folders or Hub models to compare with."""
    model_width: Positive | None = _in("Measuring", "analysis")
    """BPE: the hidden size of the language model that the tokenizer is for, to advise a vocabulary size."""
    model_parameters: Positive | None = _in("Measuring", "analysis")
    """That model's parameters without its embeddings, such as `1e9`. Set it together with `model_width`."""

    model: Text | None = _in("Adapting a model", "model")
    """A Hub name or a folder of the model that `run` adapts to the tokenizer. In `extend` and `trim` it is the
    `base_tokenizer` too, unless you name another."""
    tune_tokens: CountOrAuto = _in("Adapting a model", "model", "auto")
    """How many tokens of text to tune the model on. `auto` follows the number of new tokens, and repairs a trimmed
    model only if it got worse. 0 writes an untuned model, and needs no torch."""
    tune: Literal["rows", "layers"] | None = _in("Adapting a model", "model")
    """`rows` leaves every weight of the base as it is, and `layers` also trains the network. Unset, it is `rows`
    for an encoder's new tokens, and otherwise `layers`."""

    teacher: Text | None = _in("A static embedding model", "static")
    """A Hub name or a folder of the sentence encoder that `run` distils into a static model."""
    dimensions: Positive = _in("A static embedding model", "static", 256)
    """The width of the static model's vectors. It is at most the teacher's."""
    teacher_tokens: CountOrAuto = _in("A static embedding model", "static", "auto")
    """How many tokens of text the teacher reads. `auto` is 200,000 for each language, from 600,000 to 2,000,000
    in all."""

    publish_tokenizer: bool = _in("Publishing", "book", True)
    """Whether the book carries the tokenizer, to try and to download."""
    publish_text: bool = _in("Publishing", "book model", False)
    """Whether the book, and a model's record, may quote your text."""

    exports: Annotated[list[ExportFormat], AsList] = _in("Exporting and packing", "exports shipped", [])
    """Formats that `run` exports to. With a `model`, `gguf` also writes a language model whole, and `onnx` an
    encoder."""
    pack: bool = _in("Exporting and packing", "packed", False)
    """Whether `run` packs the training text into a language-model dataset."""
    pack_format: Literal["parquet", "megatron", "flat"] = _in("Exporting and packing", "packed", "parquet")
    """Parquet blocks for `datasets`, Megatron's `.bin` and `.idx`, or a bare array of ids as nanoGPT reads."""
    packing: Literal["concatenate", "best_fit"] | None = _in("Exporting and packing", "packed")
    """Whether documents are joined end to end and cut into blocks, or kept whole where they fit in one. Unset,
    it is `best_fit` if there are chats, and otherwise `concatenate`."""
    block_size: Count = _in("Exporting and packing", "packed", 2048, ge=1, le=2**24)
    """Tokens in a packed block."""
    prepend_bos: bool = _in("Exporting and packing", "packed", False)
    """Whether the start token comes before each packed document."""
    append_eos: bool = _in("Exporting and packing", "packed", True)
    """Whether the end token follows each packed document."""
    render_chats: bool = _in("Exporting and packing", "packed", True)
    """Whether packing renders rows of chat messages by the chat template. If not, it packs only their text."""
    shuffle: bool = _in("Exporting and packing", "packed", True)
    """Whether packing mixes the documents of all sources. If not, it keeps their order."""
    pack_weights: Annotated[dict[Language, Annotated[float, Field(ge=0, le=1000)]], AsMapping] = _in(
        "Exporting and packing", "packed", {}
    )
    """How many times packing writes a language's text, such as `{sw: 2, en: 0.5}`. Copies go only to `train`."""
    validation_share: float = _in("Exporting and packing", "packed", 0.05, ge=0, lt=1)
    """The share of the packed tokens to hold out for validation, in whole documents."""
    seed: Count = _in("Exporting and packing", "packed model static", 42, ge=0)
    """Seeds the shuffle, the validation split, and the choice of text that a model is tuned or distilled on."""
    dataset_license: Text | None = _in("Exporting and packing", "packed")
    """The licence to name in the packed dataset's card, as a Hub identifier such as `cc-by-4.0`."""

    workers: Annotated[Count, Field(ge=1, le=1024)] | None = _in("Machine", "corpus analysis packed model static")
    """Local cores to use. Unset means all. It never changes a result."""
    scheduler: Text | None = _in("Machine", "corpus packed")
    """A Dask scheduler, such as `tcp://10.0.0.1:8786`, whose workers count and pack."""
    cache_dir: Text | None = _in("Machine", "corpus analysis packed model static")
    """Where stored text and counts are kept. Unset means the user's cache folder."""
    output_dir: Text | None = _in("Machine", "tokenizer")
    """Where the tokenizer folder goes, if not in the run folder."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.keep_tokens == 0:
            raise ValueError("keep_tokens must be auto, or at least 1")
        if not self.base_tokenizer and (self.new_tokens or self.keep_tokens):
            raise ValueError(
                f"{'new_tokens' if self.new_tokens else 'keep_tokens'} needs a base_tokenizer: set that too"
            )
        if self.base_tokenizer and not (self.new_tokens or self.keep_tokens or self.required_tokens):
            raise ValueError("base_tokenizer needs new_tokens, keep_tokens or required_tokens: set one of them")
        for name in ("target_compression", "min_token_uses"):
            if getattr(self, name) and not self.dev_data:
                raise ValueError(f"{name} is measured on dev_data: set that too")
        if self.dev_data and self.dev_data == self.eval_data:
            raise ValueError("dev_data shapes the vocabulary, so eval_data must be other text")
        if bool(self.model_width) != bool(self.model_parameters):
            raise ValueError("model_width and model_parameters describe one model: set both")
        if "onnx" in self.exports and not self.model:
            raise ValueError("the onnx format holds a model: set `model` too")
        if self.packing == "best_fit" and self.pack_format != "parquet":
            raise ValueError(
                f"packing=best_fit fills blocks, and pack_format={self.pack_format} has none: unset one of them"
            )
        if self.base_tokenizer:
            return self
        if self.mark_aware:
            raise ValueError("mark_aware changes a base_tokenizer; without one, use text_profile=qwen35")
        if self.english_core_size and not self.core_language:
            raise ValueError("english_core_size needs a core_language to train the core on")
        if self.english_core_size and self.english_core_size >= self.vocab_size:
            raise ValueError(
                f"english_core_size ({self.english_core_size:,}) must be smaller than vocab_size "
                f"({self.vocab_size:,}): lower it to at most {self.vocab_size - 1:,}, or raise vocab_size to at "
                f"least {self.english_core_size + 1:,}, and leave room for the other languages' letters"
            )
        return self

    @property
    def learns_additions(self) -> bool:
        """False for a base that is only trimmed, or only given a list of required tokens."""
        listed_only = self.required_tokens and not (self.data or self.sources)
        return not self.base_tokenizer or bool(self.new_tokens and not listed_only)

    @property
    def tokenizer_exports(self) -> list[str]:
        return [format for format in dict.fromkeys(self.exports) if format != "onnx"]

    def pick(self, *names: str) -> dict[str, Any]:
        """These parameters as JSON data, for a cache key or a manifest."""
        return self.model_dump(mode="json", include=set(names))

    def differences(self, other: "Params") -> list[str]:
        """The parameters that differ, of those that can change a tokenizer."""
        return [name for name in deciding(*TRAINING) if getattr(self, name) != getattr(other, name)]


def section_of(name: str) -> str:
    return _declared(name)["section"]


def readers_of(name: str) -> list[str]:
    """
    >>> readers_of("seed")
    ['packed', 'model', 'static']
    """
    return _declared(name)["read_by"].split()


def read_by(*stages: str) -> list[str]:
    """The parameters that any of these stages reads."""
    return [name for name in Params.model_fields if set(stages).intersection(readers_of(name))]


def deciding(*stages: str) -> list[str]:
    """Those of them that can change a result, which the ones that describe the machine cannot."""
    return [name for name in read_by(*stages) if section_of(name) != "Machine"]


def _declared(name: str) -> Any:
    return Params.model_fields[name].json_schema_extra
