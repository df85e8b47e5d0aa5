"""A pretrained model's folder: finding it, and which of its files and tensors depend on the vocabulary."""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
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

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
_STATIC = ("embeddings", "embedding.weight")  # as model2vec and sentence-transformers name the only matrix
_INPUT = re.compile(r"(.+\.)?(word_embeddings?|wte|embed_tokens|embed_in|tok_embeddings|shared)\.weight")
_OUTPUT = re.compile(
    r"(.+\.)?((generator_)?lm_head(\.decoder)?|predictions(\.decoder)?|embed_out|vocab_projector)\.(weight|bias)"
    r"|decoder\.(weight|bias)|final_logits_bias"
)
_OTHER_WEIGHTS = re.compile(
    r"(onnx|openvino|coreml|original)/.*|.*\.(bin|pt|pth|ckpt|pkl|h5|msgpack|ot|onnx|onnx_data|gguf|tflite|npz)"
    r"(\.index\.json)?|.*\.safetensors"
)
_OLD_TOKENIZER = re.compile(
    r"tokenizer(_config)?\.json|special_tokens_map\.json|added_tokens\.json|vocab\.(txt|json)|merges\.txt"
    r"|unigram\.json|tekken\.json|chat_template\.jinja|.*\.(model(\.v\d+)?|tiktoken)|adaptation\.json"
)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @cached_property
    def modules(self) -> list[dict[str, Any]]:
        """The steps of a sentence-transformers model."""
        return read_json(path) if (path := self.folder / "modules.json").is_file() else []

    @cached_property
    def root(self) -> Path:
        """Where the weights and the tokenizer are."""
        root = self.folder / (self.modules[0]["path"] if self.modules else "")
        if not root.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"The modules.json of {self.name} points outside its folder. Save the model again.")
        return root

    def settings(self, name: str) -> dict[str, Any]:
        found = read_json(path) if (path := self.root / name).is_file() else {}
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
        names = (
            {WEIGHTS} if (self.root / WEIGHTS).is_file() else self.settings(INDEX).get("weight_map", {}).values()
        )
        if not names:
            raise InputError(
                f"{self.name} has no {WEIGHTS}. Pickled weights, such as pytorch_model.bin, can run code, so they "
                "are never opened. If you trust them, load the model in transformers and call save_pretrained."
            )
        return [self.root / Path(name).name for name in sorted(set(names))]

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [tensor for path in self.shards for tensor in read_tensors(path)]

    @cached_property
    def kind(self) -> str:
        """`static`, `language model`, `encoder` or `encoder-decoder`."""
        if any(tensor.name in _STATIC for tensor in self.tensors):
            return "static"
        if self.config.get("is_encoder_decoder"):
            return "encoder-decoder"
        generates = any(x.endswith(("ForCausalLM", "LMHeadModel")) for x in self.config.get("architectures") or [])
        return "language model" if generates and not self.modules else "encoder"

    @cached_property
    def inputs(self) -> list[Tensor]:
        """The embedding matrix, which some models store more than once."""
        return [tensor for tensor in self.tensors if tensor.name in _STATIC or _INPUT.fullmatch(tensor.name)]

    @cached_property
    def by_token(self) -> list[Tensor]:
        """Every tensor that has a row for each token. A model with one that we do not know is refused."""
        if not self.inputs or not (self.config or self.kind == "static"):
            raise self._unknown(
                "it has no config.json" if self.inputs else "no tensor is named as token embeddings"
            )
        rows, added = self.inputs[0].shape[0], self.tokenizer.added  # Gemma 3 has no row for its last added token
        tokens = max(id for token, id in self.tokenizer.ids.items() if token not in added) + 1
        known = self.inputs + [x for x in self.tensors if _OUTPUT.fullmatch(x.name) or x.name == "weights"]
        clustered = any(tensor.name == "mapping" for tensor in self.tensors)  # model2vec's quantized vocabulary
        if clustered or "quantization_config" in self.config or any(x.dtype not in FLOATS for x in known):
            raise InputError(f"{self.name} is quantized. Adapt the full model, and quantize the result.")
        if rows < tokens:
            raise InputError(
                f"{self.name} has {rows:,} rows for the {tokens:,} tokens of its tokenizer.json, "
                "so the two do not belong together. Put the model's own tokenizer in its folder."
            )
        sizes = [value for key, value in self.config.items() if "vocab" not in key]  # a layer may be as wide
        for tensor in self.tensors:
            if tensor in known and len(tensor.stored()) != rows:
                raise self._unknown(f"{tensor.name} does not have the {rows:,} rows of the embeddings")
            if tensor not in known and rows in tensor.shape and not _is_multiple(rows, sizes):
                raise self._unknown(f"{tensor.name} seems to have a row for each token")
        return known

    @cached_property
    def pooling(self) -> str:
        """How an encoder makes one vector of a line: `mean`, `cls`, `last` or `max`."""
        steps = (self.folder / x["path"] / "config.json" for x in self.modules if x["type"].endswith("Pooling"))
        chosen = str([item for path in steps for item in read_json(path).items() if item[1]])
        return next((mode for mode in ("cls", "last", "max") if mode in chosen), "mean")

    def other_files(self) -> tuple[list[str], list[str]]:
        """The files to carry over, and those that would still have the old vocabulary."""
        names = [
            name for name in files_in(self.folder) if not name.startswith(".") and (self.folder / name).is_file()
        ]
        steps = {Path(module["path"]) for module in self.modules[1:]}
        stale = [
            name
            for name in names
            if (Path(name).parent not in steps and self.folder / name not in self.shards)
            and (_OTHER_WEIGHTS.fullmatch(name) or _OLD_TOKENIZER.fullmatch(Path(name).name))
        ]
        return [name for name in names if name not in stale and self.folder / name not in self.shards], stale

    def _unknown(self, reason: str) -> InputError:
        return InputError(
            f"The layout of {self.name} is not known: {reason}. Give a text model in the layout of BERT, RoBERTa, "
            "GPT-2, Llama, T5, BART or model2vec. For another, tokengraft.grow_embeddings takes a bare matrix."
        )


def _is_multiple(rows: int, sizes: Collection[Any]) -> bool:
    """Layers that are fused or widened have up to four times a size that the config names."""
    return any(rows == times * size for size in sizes if type(size) is int for times in range(1, 5))


def open_checkpoint(where: str) -> Checkpoint:
    """A folder or a Hub name. Of a Hub model, weights in other formats are not downloaded."""
    recover(path := Path(where).expanduser())
    if path.is_dir():
        return Checkpoint(where, path.resolve())
    if path.exists() or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", where):
        raise InputError(f"There is no model folder at {where}. Give a folder with a {WEIGHTS}, or a Hub name.")
    formats = ["bin", "pt", "pth", "ckpt", "h5", "msgpack", "ot", "onnx", "onnx_data", "gguf", "tflite"]
    skipped = [f"[!0-9]*.{end}" for end in formats] + ["onnx/*", "openvino/*", "coreml/*", "original/*"]
    with working(f"Fetching {where}"):
        folder = fetch(where, "could not be fetched", sys.stderr.isatty(), ignore_patterns=skipped)
    return Checkpoint(where, folder)
