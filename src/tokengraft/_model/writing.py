"""Writing a model's folder for another tokenizer. This needs no torch."""

import math
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tokengraft._model.checkpoint import ID_KEYS, INDEX, STATIC, Checkpoint
from tokengraft._model.rows import RowMap, fresh_rows
from tokengraft._model.tensors import Tensor, rewrite
from tokengraft._support.errors import InputError
from tokengraft._support.files import read_json, write_json, write_text
from tokengraft._tokenizer.chat import chat_templates

_SIZE_KEYS = ("vocab_size", "vocab_size_per_layer_input", "embedding_dimension", "word_embedding_dimension")
_INHERITED = ("model_max_length", "processor_class")  # from the base's tokenizer_config.json
_BLOCK_ROWS = 1024
# These number their positions from the padding id. MPNet does too, but takes that id to be 1.
_COUNT_FROM_PADDING = {
    *("roberta", "xlm-roberta", "xlm-roberta-xl", "roberta-prelayernorm", "camembert", "longformer"),
    *("data2vec-text", "ibert", "luke", "xmod"),
}


def write_model(base: Checkpoint, rows: RowMap, folder: Path) -> Checkpoint:
    """The base with one row for each token of the new tokenizer, and no padding."""
    family = base.config.get("model_type")
    if rows.new.overruled_beside(family):
        raise InputError(
            f"Beside a model of type {family}, AutoTokenizer forces that type's own normalizer and split regex, "
            "and would give other ids than this tokenizer. Extend or trim the model's own tokenizer, without "
            "mark_aware."
        )
    root = folder / base.root.relative_to(base.folder)
    changed = {tensor.name: (len(rows.source), _rows(base, tensor, rows)) for tensor in base.by_token}
    configs = {name: _renumbered(config, rows) for name, config in base.configs.items()}
    changed |= _positions(base, configs.get((root / "config.json").relative_to(folder).as_posix(), {}))
    root.mkdir(parents=True, exist_ok=True)
    for name in base.other_files()[0]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(base.folder / name, folder / name)
    _write_tokenizer(rows, root)
    for path in base.shards:
        rewrite(path, root / path.name, changed)
    index = base.settings(INDEX)
    if "metadata" in index:
        tensors = Checkpoint(base.name, folder).tensors
        totals = {"total_size": sum(x.end - x.start for x in tensors)}
        totals["total_parameters"] = sum(math.prod(x.shape) for x in tensors)
        index["metadata"] = {key: totals.get(key, value) for key, value in index["metadata"].items()}
        write_json(root / INDEX, index)
    for name, settings in configs.items():
        if settings != base.configs[name]:
            write_json(folder / name, settings)
    return Checkpoint(base.name, folder)


def _write_tokenizer(rows: RowMap, root: Path) -> None:
    """With the base's length limit, and with each chat template in a file, which is where a processor looks."""
    for name in ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
        if rows.new.path.with_name(name).is_file():
            shutil.copyfile(rows.new.path.with_name(name), root / name)
    inherited = {key: rows.old.config[key] for key in _INHERITED if key in rows.old.config}
    path = root / "tokenizer_config.json"
    config = read_json(path) if path.is_file() else {}
    if config.get("model_max_length", math.inf) < inherited.get("model_max_length", 0):
        del inherited["model_max_length"]
    if config | inherited != config:
        write_json(path, config | inherited)
    for name, template in chat_templates(rows.new.config).items():
        own = "chat_template" if name == "default" else f"additional_chat_templates/{Path(name).name}"
        write_text(root / f"{own}.jinja", template)


def write_tuned(model: Checkpoint, ids: list[int], tuned: Mapping[str, np.ndarray]) -> None:
    """Put tuned rows into the `input` matrix and its copies, and into an `output` matrix that has its own. Add to
    each other tensor the product of its `.left` and `.right`."""
    start = np.array(model.inputs[0].stored()[ids])
    for tensor in model.by_token:
        stored = tensor.stored(writable=True)
        role = "output" if model.is_output(tensor) and "output" in tuned else "input"
        if stored.ndim == 2 and (role == "output" or np.array_equal(stored[ids], start)):
            stored[ids] = tensor.to_stored(tuned[role])
    for tensor in model.matrices():
        if f"{tensor.name}.left" in tuned:
            stored = tensor.stored(writable=True)
            change = tuned[f"{tensor.name}.left"] @ tuned[f"{tensor.name}.right"]
            stored[:] = tensor.to_stored(tensor.to_floats(stored) + change)


def _rows(base: Checkpoint, tensor: Tensor, rows: RowMap) -> Iterator[np.ndarray]:
    """A static model averages its rows, each times a weight, so the sum of the pieces keeps the direction."""
    stored = tensor.stored()
    weights = next((x.to_floats(x.stored()) for x in base.by_token if x.name == "weights"), np.ones(len(stored)))
    if tensor.name == "weights":
        fresh = np.ones(len(rows.pieces))
    else:
        fresh = fresh_rows(
            rows.old,
            rows.pieces.values(),
            lambda ids: (tensor.to_floats(stored[ids]).T * weights[ids]).T,
            min(len(rows.old.tokens), rows.held),
            summed=base.kind == STATIC,
        )
    places = np.cumsum(rows.source < 0) - 1
    for first in range(0, len(rows.source), _BLOCK_ROWS):
        part = slice(first, first + _BLOCK_ROWS)
        source = rows.source[part]
        block = np.array(stored[source])
        block[source < 0] = tensor.to_stored(fresh[places[part][source < 0]])
        yield block


def _positions(base: Checkpoint, config: dict[str, Any]) -> dict[str, Any]:
    """Move the position embeddings with the padding id, and note their new number in `config`."""
    family, before, after = config.get("model_type"), base.config.get("pad_token_id"), config.get("pad_token_id")
    if family == "mpnet" and before != after:
        raise InputError(f"MPNet needs its padding token at id {before}, and this tokenizer has it at {after}.")
    if family not in _COUNT_FROM_PADDING or before is None or after is None or before == after:
        return {}
    config["max_position_embeddings"] = size = config["max_position_embeddings"] + after - before
    tables = [x for x in base.tensors if x.name.endswith(".position_embeddings.weight")]
    return {x.name: (size, [x.stored()[(np.arange(size) + before - after).clip(0)]]) for x in tables}


def _renumbered(settings: dict[str, Any], rows: RowMap) -> dict[str, Any]:
    result = dict(settings)
    for key, value in settings.items():
        if isinstance(value, dict):
            result[key] = _renumbered(value, rows)
        elif key in _SIZE_KEYS and value == rows.held:
            result[key] = len(rows.source)
        elif key.endswith(ID_KEYS) and isinstance(value, list):
            ids = (_new_ids(item, rows) for item in value)
            result[key] = [new for new in ids if new is not None]
        elif key.endswith(ID_KEYS) and isinstance(value, int) and value >= 0:
            role = key.removesuffix("_token_id")
            named = role in rows.new.roles and rows.old.roles.get(role) == value
            result[key] = rows.new.roles[role] if named else rows.new_id(value)
            if result[key] is None and value in rows.old.spelling.tokens:
                raise InputError(
                    f"The model's {key} is {rows.old.spelling.tokens[value]!r}, which the run's tokenizer lacks. "
                    "Add it to special_tokens, and train again."
                )
        elif key in ("forced_decoder_ids", "sequence_bias") and value:
            raise InputError(
                f"The model's config holds ids in {key}, which cannot be renumbered. Remove that key."
            )
    return result


def _new_ids(item: Any, rows: RowMap) -> Any:
    """An id or a sequence of ids, or None if any of them is gone."""
    if not isinstance(item, list):
        return rows.new_id(item)
    ids = [_new_ids(part, rows) for part in item]
    return None if None in ids else ids
