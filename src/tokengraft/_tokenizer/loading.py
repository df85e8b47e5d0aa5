"""Opening anybody's tokenizer: a run folder, a tokenizer folder, a tokenizer.json, a .model or a Hub model."""

import os
import re
from pathlib import Path

from tokengraft._params import is_saved_params, read_recipe
from tokengraft._support.errors import InputError
from tokengraft._support.files import read_manifest
from tokengraft._support.output import recover, unstaged
from tokengraft._support.progress import say_once, working
from tokengraft._support.snapshots import fetch
from tokengraft._tokenizer.anatomy import LoadedTokenizer
from tokengraft._tokenizer.bert_vocab import VOCAB_FILE, is_bert
from tokengraft._tokenizer.sentencepiece import is_sentencepiece, keeps_ids, own_settings
from tokengraft._tokenizer.settings import FILES, read_settings

OWN_HASH = "tokenizer.sha256"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_MAIN_FILES = ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model")
_RANKS = re.compile(rb"[A-Za-z0-9+/]+=* \d+\r?\n|\{\s*\"config\"")  # tiktoken's lines, or Mistral's tekken.json


def load_tokenizer(where: str | Path) -> LoadedTokenizer:
    if not isinstance(where, str | os.PathLike):
        raise InputError(f"Expected a tokenizer's folder or Hub name, but got a {type(where).__name__}.")
    path = Path(where).expanduser()
    recover(path)
    is_named, repository = path.is_file(), None if path.exists() else str(where)
    if path.exists():
        path = _local_file(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)
        folder = unstaged(path.parent.parent if path.parent.name == "tokenizer" else path.parent)
        name = folder.name if path.stem == "tokenizer" or path.name == VOCAB_FILE else path.stem
    elif _HUB_NAME.fullmatch(str(where)) and path.suffix not in (".json", ".model"):
        name, files = str(where), [*_MAIN_FILES, VOCAB_FILE, *FILES]
        # The repository's listing names its files, so a failed download is never taken for a missing file.
        with working(f"Fetching {name}"):
            folder = fetch(name, "its tokenizer could not be fetched", progress=False, allow_patterns=files)
        path = _main_file(folder, name)
    else:
        raise InputError(f"There is no tokenizer at {where}. Give a folder, a tokenizer.json or a Hub name.")
    config = read_settings(path.parent)
    with path.open("rb") as file:
        start = file.read(200)
    if _RANKS.match(start):
        raise InputError(
            f"{path} is a rank file, which tokengraft does not read. Use the model's tokenizer.json, or "
            "make one with transformers: convert_tiktoken_to_fast for tiktoken, AutoTokenizer for tekken.json."
        )
    if path.name == VOCAB_FILE and not is_bert(config):
        raise InputError(f"{name} has only {VOCAB_FILE}, and no config says that it is BERT's. {_convert(where)}")
    if not is_sentencepiece(path):
        return LoadedTokenizer(name, path, config, repository)
    if not keeps_ids(config):
        if not is_named:
            raise InputError(f"{name} has only {path.name}, which its class may renumber. {_convert(where)}")
        say_once(f"{path} is read with SentencePiece's ids. The {config['tokenizer_class']} beside it may differ.")
        config = {}
    return LoadedTokenizer(name, path, own_settings(path) | config, repository)


def _local_file(path: Path) -> Path:
    folder = path / "tokenizer"
    if (saved := path / "params.yml").is_file() and is_saved_params(saved):  # a run may keep it elsewhere
        folder = Path(read_recipe(saved).get("output_dir") or folder)
        check_own(path, folder)
    if path.is_file():
        return path
    return _main_file(path if (path / _MAIN_FILES[0]).is_file() or not folder.is_dir() else folder, path)


def _main_file(folder: Path, where: str | Path) -> Path:
    others = sorted(folder.glob("*.model"))
    for candidate in (*(folder / name for name in _MAIN_FILES), *others * (len(others) == 1), folder / VOCAB_FILE):
        if candidate.is_file():
            return candidate
    raise InputError(
        f"{where} holds no tokenizer.json or SentencePiece model. Give a run folder or a tokenizer folder. "
        f"If it has a tokenizer in another form: {_convert(where)}"
    )


def _convert(where: str | Path) -> str:
    return f'Convert it with transformers: AutoTokenizer.from_pretrained({str(where)!r}).save_pretrained("FOLDER")'


def check_own(run: Path, folder: Path) -> None:
    """A run that keeps its tokenizer elsewhere records the hash, because another run may write there too."""
    own, there = run / OWN_HASH, folder / "manifest.json"
    if not (own.is_file() and there.is_file()):
        return
    if read_manifest(there).get("tokenizer_sha256") != own.read_text().strip():
        raise InputError(
            f"The tokenizer in {folder} is no longer the one that {run} made. "
            f"To make that again: tokengraft train {run} --out NEW_FOLDER"
        )
