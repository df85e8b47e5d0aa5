"""A static model, and its folder as `model2vec` and `sentence-transformers` load it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokengraft._model.checkpoint import WEIGHTS
from tokengraft._model.tensors import read_tensors
from tokengraft._static.rows import unit
from tokengraft._support.files import write_json
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.encoded import encode

FILES = (WEIGHTS, "tokenizer.json", "config.json", "modules.json")
_STEPS = {".": "StaticEmbedding", "1_Normalize": "Normalize"}


@dataclass(frozen=True)
class StaticModel:
    tokenizer: LoadedTokenizer
    rows: np.ndarray

    @classmethod
    def read(cls, folder: Path) -> "StaticModel":
        return cls(load_tokenizer(folder), np.array(read_tensors(folder / WEIGHTS)[0].stored()))

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """At unit length."""
        return unit(np.array([self.rows[ids].sum(0) for ids in encode(self.tokenizer, texts).lines()]))

    def write(self, folder: Path) -> None:
        """Neither the tokenizer nor the config sets a length limit, so both libraries read all of a text."""
        from safetensors.numpy import save

        (folder / WEIGHTS).write_bytes(save({"embeddings": np.ascontiguousarray(self.rows, np.float32)}))
        self.tokenizer.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        config = {"model_type": "model2vec", "architectures": ["StaticModel"], "hidden_dim": self.rows.shape[1]}
        write_json(folder / "config.json", config | {"normalize": True, "max_length": None})
        modules = [
            {"idx": place, "name": str(place), "path": path, "type": f"sentence_transformers.models.{name}"}
            for place, (path, name) in enumerate(_STEPS.items())
        ]
        write_json(folder / "modules.json", modules)
