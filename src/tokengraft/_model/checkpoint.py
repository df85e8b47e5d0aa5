"""A pretrained model's folder: finding it, and which of its files and tensors depend on the vocabulary."""

import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from tokengraft._model.tensors import FLOATS, Tensor, read_tensors
from tokengraft._support.errors import InputError
from tokengraft._support.files import read_json
from tokengraft._support.ledger import files_in
from tokengraft._support.output import recover
from tokengraft._support.progress import working
from tokengraft._support.snapshots import fetch
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.chat import USUAL_PROMPTS

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
_STATIC = ("embeddings", "embedding.weight")  # as model2vec and sentence-transformers name the only matrix
_INPUT = re.compile(r"(.+\.)?(word_embeddings?|wte|embed_tokens|embed_in|tok_embeddings|shared)\.weight")
_OUTPUT = re.compile(
    r"(.+\.)?((generator_)?lm_head(\.decoder)?|predictions(\.decoder)?|embed_out|vocab_projector)\.(weight|bias)"
    r"|decoder\.(weight|bias)|final_logits_bias"
)
_PER_LAYER = re.compile(r"(.+\.)?embed_tokens_per_layer\.weight")
# Copies of the weights, and the state of a trainer. Any other pickle, such as a head, is carried over unread.
_COPIES = (
    *("onnx/*", "openvino/*", "coreml/*", "original/*", "*.onnx", "*.onnx_data", "*.gguf", "*.tflite", "*.h5"),
    *("*.msgpack", "*.ot", "*.ckpt", "pytorch_model*", "model*.bin", "model*.pt", "model*.pth", "consolidated*"),
    *("optimizer*", "scheduler*", "rng_state*", "training_args*"),
)
_OLD_FILES = re.compile(
    r"tokenizer(_config)?\.json|special_tokens_map\.json|added_tokens\.json|vocab\.(txt|json)|merges\.txt"
    r"|unigram\.json|tekken\.json|.*\.jinja|.*\.(model(\.v\d+)?|tiktoken|safetensors)|adaptation\.json|README\.md"
)
ID_KEYS = ("_token_id", "_token_ids", "_token_index", "suppress_tokens", "_words_ids")  # how their names end
STATIC, LANGUAGE_MODEL, ENCODER, SPARSE = "static", "language model", "encoder", "sparse encoder"
CLASSIFIER, TAGGER, RERANKER, READER = "classifier", "tagger", "reranker", "question answerer"
ENCODER_DECODER = "encoder-decoder"
LIBRARY_CLASSES = {RERANKER: "CrossEncoder", SPARSE: "SparseEncoder"}  # of sentence-transformers
_HEADS = {
    "ForSequenceClassification": CLASSIFIER,
    "ForTokenClassification": TAGGER,
    "ForQuestionAnswering": READER,
}
_MOST_TOKENS = 1024  # of one line
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @cached_property
    def modules(self) -> list[dict[str, Any]]:
        """The steps of a sentence-transformers model."""
        path = self.folder / "modules.json"
        return read_json(path) if path.is_file() else []

    @cached_property
    def root(self) -> Path:
        """Where the weights and the tokenizer are."""
        steps = [self.folder / module["path"] for module in self.modules] or [self.folder]
        if not all(step.resolve().is_relative_to(self.folder.resolve()) for step in steps):
            raise InputError(f"The modules.json of {self.name} points outside its folder. Save the model again.")
        return steps[0]

    @property
    def repository(self) -> str | None:
        """Its name on the Hub, if it came from there."""
        return None if Path(self.name).expanduser().is_dir() else self.name

    def check_supported(self) -> None:
        """Refuse an adapter, a router, and a model of audio or images, before a later check blames the layout."""
        if (self.folder / "adapter_config.json").is_file() and not self.config:
            raise InputError(
                f"{self.name} is a PEFT adapter, which has no embeddings of its own. Merge it into its base with "
                "merge_and_unload and save_pretrained, and adapt that folder."
            )
        if self.modules and self.modules[0]["type"].endswith((".Router", ".Asym")):
            raise InputError(
                f"{self.name} is a Router, whose routes each have their own tokenizer. Save one route as a model "
                "of its own, and adapt that."
            )
        has_processor = any(self.root.glob("*processor_config.json"))
        if self.config.get("is_encoder_decoder") and (has_processor or "num_mel_bins" in self.config):
            raise InputError(
                f"{self.name} reads audio or images, so no text can tune it or show what new tokens do to it. "
                "Give a model that reads text."
            )

    def settings(self, name: str) -> dict[str, Any]:
        path = self.root / name
        found = read_json(path) if path.is_file() else {}
        if not isinstance(found, dict):
            raise InputError(f"{path} must hold a JSON object.")
        return found

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.settings("config.json")

    @cached_property
    def tokenizer(self) -> LoadedTokenizer:
        if not any(any(self.root.glob(name)) for name in ("tokenizer.json", "vocab.txt", "*.model")):
            raise InputError(
                f"{self.name} has no tokenizer.json, so nothing says which token each row belongs to. "
                "Save the model's own tokenizer into its folder, with save_pretrained."
            )
        return load_tokenizer(self.root)

    @cached_property
    def shards(self) -> list[Path]:
        if (self.root / WEIGHTS).is_file():
            return [self.root / WEIGHTS]
        names = self.settings(INDEX).get("weight_map", {}).values()
        if not names:
            raise InputError(
                f"{self.name} has no {WEIGHTS}. Pickled weights, such as pytorch_model.bin, can run code, so they "
                "are never opened. If you trust them, load the model in transformers and call save_pretrained."
            )
        return [self.root / Path(name).name for name in sorted(set(names))]

    @property
    def size(self) -> int:
        """Of its weights, in bytes."""
        return sum(path.stat().st_size for path in self.shards)

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [tensor for path in self.shards for tensor in read_tensors(path)]

    @cached_property
    def kind(self) -> str:
        """What its users take from it, which decides how it is tuned and judged."""
        if any(tensor.name in _STATIC for tensor in self.tensors):
            return STATIC
        if self.modules:
            return next((kind for kind, name in LIBRARY_CLASSES.items() if name == self.library_class), ENCODER)
        head = next((kind for ending, kind in _HEADS.items() if self.architecture.endswith(ending)), None)
        if head:
            return RERANKER if head == CLASSIFIER and len(self.config.get("id2label", "01")) == 1 else head
        if self.config.get("is_encoder_decoder"):
            return ENCODER_DECODER
        return LANGUAGE_MODEL if self.writes else ENCODER

    @property
    def architecture(self) -> str:
        return str((self.config.get("architectures") or [""])[0])

    @property
    def writes(self) -> bool:
        return self.architecture.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"))

    @cached_property
    def library_settings(self) -> dict[str, Any]:
        path = self.folder / "config_sentence_transformers.json"
        return read_json(path) if path.is_file() else {}

    @property
    def library_class(self) -> str:
        """The class of sentence-transformers that loads it."""
        return self.library_settings.get("model_type", "SentenceTransformer")

    @cached_property
    def card(self) -> str:
        path = self.folder / "README.md"
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""

    @cached_property
    def prompts(self) -> tuple[str, str]:
        """What goes before a query and before a passage. E5 and its like name theirs only in their card."""
        named = self.library_settings.get("prompts") or {}
        default = named.get(self.library_settings.get("default_prompt_name")) or ""
        passage = next((named[name] for name in ("document", "passage", "corpus") if named.get(name)), default)
        if any(named.values()):
            return named.get("query") or default, passage
        quoted = (pair for pair in USUAL_PROMPTS if all(re.search(f"['\"]{x}", self.card) for x in pair))
        return next(quoted, ("", ""))

    @cached_property
    def configs(self) -> dict[str, dict[str, Any]]:
        """Each file that may hold token ids or the vocabulary's size, by its path in the folder."""
        steps = [self.folder / module["path"] / "config.json" for module in self.modules]
        paths = [*self.root.glob("*config.json"), *filter(Path.is_file, steps)]
        found = {path.relative_to(self.folder).as_posix(): read_json(path) for path in sorted(paths)}
        return {name: x for name, x in found.items() if isinstance(x, dict) and "tokenizer_config" not in name}

    def needed_tokens(self) -> tuple[list[int], list[str]]:
        """The single ids that its configs name, and the prompts and task prefixes that its users write."""
        entries = [entry for config in self.configs.values() for entry in _entries(config)]
        ids = [value for key, value in entries if key.endswith(ID_KEYS) and type(value) is int]
        prefixes = [value for key, value in entries if key == "prefix" and isinstance(value, str)]
        return ids, [*prefixes, *self.prompts, *(self.library_settings.get("prompts") or {}).values()]

    @cached_property
    def context(self) -> int:
        """The most tokens of one line that it is given."""
        config = self.config.get("text_config") or self.config
        positions = config.get("max_position_embeddings") or config.get("n_positions") or _MOST_TOKENS + 2
        unusable = 2 + self.tokenizer.roles.get("pad", 0) * ("roberta" in config.get("model_type", ""))
        trained = self.settings("sentence_bert_config.json").get("max_seq_length") or _MOST_TOKENS
        return min(positions - unusable, trained, _MOST_TOKENS)

    @property
    def width(self) -> int:
        """Of its hidden states."""
        return self.config.get("hidden_size") or self.config.get("d_model") or self.by_token[0].shape[1]

    def matrices(self) -> list[Tensor]:
        """The weights of its layers, in the files."""
        flat = (x for x in self.tensors if len(x.shape) == 2 and min(x.shape) > 1 and x.dtype in FLOATS)
        return [tensor for tensor in flat if tensor not in self.by_token]

    @cached_property
    def inputs(self) -> list[Tensor]:
        """The embedding matrix, which some models store more than once."""
        return [tensor for tensor in self.tensors if tensor.name in _STATIC or _INPUT.fullmatch(tensor.name)]

    @cached_property
    def by_token(self) -> list[Tensor]:
        """Every tensor that has a row for each token. A model with one that we do not know is refused."""
        if not self.inputs:
            raise self._unknown("no tensor is named as token embeddings")
        if not (self.config or self.kind == STATIC):
            raise self._unknown("it has no config.json")
        rows, added = self.inputs[0].shape[0], self.tokenizer.added  # Gemma 3 has no row for its last added token
        tokens = max(id for token, id in self.tokenizer.ids.items() if token not in added) + 1
        known = self.inputs + [x for x in self.tensors if self.is_output(x) or _PER_LAYER.fullmatch(x.name)]
        known += [tensor for tensor in self.tensors if tensor.name == "weights"]
        clustered = any(tensor.name == "mapping" for tensor in self.tensors)  # model2vec's quantized vocabulary
        if clustered or "quantization_config" in self.config or any(x.dtype not in FLOATS for x in known):
            raise InputError(f"{self.name} is quantized. Adapt the full model, and quantize the result.")
        if rows < tokens:
            raise InputError(
                f"{self.name} has {rows:,} rows for the {tokens:,} tokens of its tokenizer.json, "
                "so the two do not belong together. Put the model's own tokenizer in its folder."
            )
        sizes = [value for key, value in _entries(self.config) if "vocab" not in key]  # a layer may be as wide
        for tensor in self.tensors:
            if tensor in known and len(tensor.stored()) != rows:
                raise self._unknown(f"{tensor.name} does not have the {rows:,} rows of the embeddings")
            if tensor not in known and rows in tensor.shape and not _is_multiple(rows, sizes):
                raise self._unknown(f"{tensor.name} seems to have a row for each token")
        return known

    @staticmethod
    def is_output(tensor: Tensor) -> bool:
        return _OUTPUT.fullmatch(tensor.name) is not None

    @cached_property
    def pooling(self) -> str:
        """How an encoder makes one vector of a line: `mean`, `cls`, `last` or `max`."""
        if self.kind in (CLASSIFIER, RERANKER):
            return "cls" if self.tokenizer.frame[0] and self.tokenizer.frame[1] else "last"
        steps = (self.folder / x["path"] / "config.json" for x in self.modules if x["type"].endswith("Pooling"))
        chosen = str([item for path in steps for item in read_json(path).items() if item[1]])
        return next((mode for mode in ("cls", "last", "max") if mode in chosen), "mean")

    def other_files(self) -> tuple[list[str], list[str]]:
        """The files to carry over, and those that would still have the old vocabulary."""
        names = [name for name in files_in(self.folder) if not name.startswith(".")]
        names = [name for name in names if (self.folder / name).is_file()]
        steps = {Path(module["path"]) for module in self.modules[1:]}
        half = self.size / 2

        def is_stale(name: str) -> bool:
            is_large_pickle = name.endswith((".bin", ".pt", ".pth")) and (self.folder / name).stat().st_size > half
            is_copy = is_large_pickle or any(fnmatch(name, pattern) for pattern in _COPIES)
            return Path(name).parent not in steps and bool(is_copy or _OLD_FILES.fullmatch(Path(name).name))

        names = [name for name in names if self.folder / name not in self.shards]
        return [name for name in names if not is_stale(name)], list(filter(is_stale, names))

    def files_but_weights(self) -> list[str]:
        """Those that go with the model in any format."""
        carried, stale = self.other_files()
        own = [x for x in stale if _OLD_FILES.fullmatch(Path(x).name) and not x.endswith((".safetensors", ".md"))]
        return [name for name in carried + own if Path(name).name != INDEX]

    def _unknown(self, reason: str) -> InputError:
        return InputError(
            f"The layout of {self.name} is not known: {reason}. Give a text model in the layout of BERT, RoBERTa, "
            "GPT-2, Llama, T5, BART or model2vec. For another, tokengraft.grow_embeddings takes a bare matrix."
        )


def _is_multiple(rows: int, sizes: Collection[Any]) -> bool:
    """Layers that are fused or widened have up to four times a size that the config names."""
    return any(rows == times * size for size in sizes if type(size) is int for times in range(1, 5))


def _entries(config: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """
    >>> list(_entries({"a": 1, "text_config": {"b": 2}}))
    [('a', 1), ('b', 2)]
    """
    for key, value in config.items():
        yield from _entries(value) if isinstance(value, dict) else [(key, value)]


def open_checkpoint(where: str, with_weights: bool = True) -> Checkpoint:
    """A folder or a Hub name. Of a Hub model, weights in other formats are not downloaded."""
    path = Path(where).expanduser()
    recover(path)
    if path.is_dir():
        return Checkpoint(where, path.resolve())
    if path.exists() or not _HUB_NAME.fullmatch(where):
        raise InputError(f"There is no model folder at {where}. Give a folder with a {WEIGHTS}, or a Hub name.")
    patterns = {"ignore_patterns": list(_COPIES)}
    if not with_weights:
        patterns["allow_patterns"] = ["*.json", "README.md"]
    with working(f"Fetching {where}"):
        folder = fetch(where, "could not be fetched", with_weights and sys.stderr.isatty(), **patterns)
    return Checkpoint(where, folder)
