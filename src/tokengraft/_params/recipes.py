"""Finding a recipe, layering overrides on it, and saving the result."""

import difflib
import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from tokengraft._params.model import Params
from tokengraft._params.source import Source
from tokengraft._params.values import parse_yaml
from tokengraft._support import upgrade
from tokengraft._support.assets import asset_folder, bundled_root, working_folders
from tokengraft._support.errors import InputError
from tokengraft._support.files import FORMAT_VERSION, fingerprint, write_text
from tokengraft._support.limits import MAX_NESTING, MAX_RECIPE_BYTES
from tokengraft._support.output import recover, unstaged

_HEADER = "# Written by tokengraft: every parameter of this run. Run this file to repeat it.\n"
_CHECKSUM = "# Checksum of what follows: "
_BASED_ON, _WRITTEN_IN = "based_on", "written_in"
_TOKEN_LISTS = ("drop_tokens", "required_tokens")
_CUMULATIVE = ("special_tokens", "required_tokens")
_ALWAYS_SAVED = {"recipe_id", "algorithm", "special_tokens", "reserved_tokens", "seed", "workers", "cache_dir"}
_PATHS = ("data", "dev_data", "eval_data", "retrieval_data", "cache_dir", "output_dir")
_PATHS_OR_HUB_NAMES = ("base_tokenizer", "model", "teacher")
PLACES = (*_PATHS, *_PATHS_OR_HUB_NAMES, "sources", "baselines")  # these change when a project moves
_ROW_LIMITS = ("rows_per_language", "english_rows_per_source")


def load_params(recipe: str | Path | None, *layers: Mapping[str, Any]) -> Params:
    """The recipe (a file, a bundled name, or None for the defaults) with each layer of overrides on top."""
    values: dict[str, Any] = {}
    from_files = [] if recipe is None else _recipe_layers(find_recipe(recipe))
    # The bundled recipes name a base only as an example.
    example = next((x for x in from_files[:1] if x["recipe_id"] in ("extend", "trim") and "model" not in x), None)
    overrides = [prepare(layer, [Path.cwd()]) for layer in layers]
    for given in (*from_files, *overrides):
        if any(given.get(text) and given[text] != values.get(text) for text in ("data", "sources")):
            values |= dict.fromkeys(_ROW_LIMITS)  # they were meant for other text
        if given.get("sources"):
            values["data"] = None
        if "algorithm" in given and given["algorithm"] != values.get("algorithm", Params().algorithm):
            values["text_profile"] = None
        values |= given
    if values.get("data"):
        values["sources"] = []
    if values.get("model") and (values.get("new_tokens") or values.get("keep_tokens")):
        own = [given for given in (*from_files, *overrides) if given is not example]
        if not any(given.get("base_tokenizer") for given in own):
            values["base_tokenizer"] = values["model"]
    return _validated(values | {name: _layered(name, from_files, overrides) for name in _CUMULATIVE})


def _layered(name: str, from_files: list[dict[str, Any]], overrides: list[dict[str, Any]]) -> list[str]:
    """Each layer adds to the list, and null or an empty list clears it.

    A run's saved parameters hold the whole list. If their recipe is at hand, a later layer adds to the recipe's
    list instead, so that a notebook's cell can take back what it added before.
    """
    tokens: list[str] = []
    base: list[str] = []
    recipe_id = from_files[-1]["recipe_id"] if from_files else None
    for at, given in enumerate([*from_files, *overrides]):
        if name not in given:
            continue
        own = getattr(_validated({name: given[name]}), name)
        if at >= len(from_files) and given.keys() >= _ALWAYS_SAVED:
            is_recipes = given["recipe_id"] == recipe_id and set(base) <= set(own)
            tokens, base = own, base if is_recipes else own
        else:
            tokens = base = [*base, *(token for token in own if token not in base)] if own else []
    return tokens


def _validated(values: dict[str, Any]) -> Params:
    try:
        return Params.model_validate(values)
    except ValidationError as error:
        raise InputError(_explain(error.errors(include_url=False)[0])) from None


def _recipe_layers(path: Path, children: tuple[Path, ...] = ()) -> list[dict[str, Any]]:
    """The recipes that this one is `based_on`, then itself."""
    if path in children or len(children) > MAX_NESTING:
        raise InputError(f"The recipe {path} is based on itself. Change its based_on.")
    values = {"recipe_id": path.stem} | read_recipe(path)
    if is_saved_params(path):  # repeating a run must not replace the first one's tokenizer
        values.pop("output_dir", None)
    if (parent := values.pop(_BASED_ON, None)) is None:
        return [values]
    if not isinstance(parent, str):
        raise InputError(f"{path}: based_on must name one recipe.")
    beside = (path.parent / name for name in (parent, f"{parent}.yml"))
    found = next((other for other in beside if os.path.isfile(other) and other != path), parent)
    return [*_recipe_layers(find_recipe(found), (*children, path)), values]


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """`["vocab_size=50k"]` to `{"vocab_size": "50k"}`."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"Expected KEY=VALUE, such as vocab_size=50000, but got {assignment!r}.")
        values[key.strip().replace("-", "_")] = value
    return values


def find_recipe(recipe: str | Path) -> Path:
    folders = (asset_folder("params"), bundled_root() / "params")
    given = Path(os.path.expanduser(recipe))  # Path.expanduser raises for an unknown user
    if os.path.exists(given):
        recover(given)
    for path in (given, *(folder / f"{recipe}.yml" for folder in folders), given / "params.yml"):
        if os.path.isfile(path):  # Path.is_file raises for an overlong name
            return path.resolve()
    names = sorted({path.stem for folder in folders for path in folder.glob("*.yml")})
    raise InputError(
        f"There is no recipe {str(recipe)!r}.{_suggestion(str(recipe), names)} "
        f"Give a YAML file, or one of: {', '.join(names)}."
    )


def read_recipe(path: Path) -> dict[str, Any]:
    """The parameters in a YAML file, with its paths made absolute."""
    try:
        if path.stat().st_size > MAX_RECIPE_BYTES:
            raise ValueError(f"larger than {MAX_RECIPE_BYTES:,} bytes")
        values = parse_yaml(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the recipe {path}: {error}.") from error
    if not isinstance(values, dict):
        raise InputError(f"The recipe {path} must hold lines of `parameter: value`.")
    if is_saved_params(path):
        values = upgrade.parameters(values)
    if values.pop("format_version", "1") not in [str(version + 1) for version in range(FORMAT_VERSION)]:
        raise InputError(f"The recipe {path} has a newer format_version. Upgrade tokengraft to run it.")
    try:
        parent = {_BASED_ON: values.pop(_BASED_ON)} if _BASED_ON in values else {}
        if written_in := values.pop(_WRITTEN_IN, None):
            return parent | _saved_paths(values, unstaged(path.resolve().parent), Path(str(written_in)))
        return parent | prepare(values, [path.parent, *working_folders()])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _saved_paths(values: dict[str, Any], folder: Path, written_in: Path) -> dict[str, Any]:
    """A saved path starts at the run folder. If the run has moved without its text, it starts where it did."""
    moved = prepare(values, [folder, written_in, folder])
    inside = values.get("output_dir")
    if isinstance(inside, str) and not inside.startswith(("..", "~")):
        moved["output_dir"] = os.path.normpath(folder / inside)
    return moved


def save_params(params: Params, path: Path) -> None:
    """Paths are written relative to the run folder, unless all that they share with it is the root."""
    folder = unstaged(path.resolve().parent)

    def relative(value: Any) -> Any:
        near = isinstance(value, str) and os.path.isabs(value) and Path(value).parts[:2] == folder.parts[:2]
        return os.path.relpath(value, folder) if near else value

    values = {"format_version": FORMAT_VERSION, _WRITTEN_IN: str(folder)} | params.model_dump(mode="json")
    values |= {name: relative(values[name]) for name in (*_PATHS, *_PATHS_OR_HUB_NAMES)}
    values["baselines"] = list(map(relative, params.baselines))
    sources = (source.model_dump(mode="json", exclude_defaults=True) for source in params.sources)
    values["sources"] = [x | {"path": relative(x["path"])} if "path" in x else x for x in sources]
    text = yaml.safe_dump(values, sort_keys=False)
    write_text(path, f"{_HEADER}{_CHECKSUM}{fingerprint(text)[:8]}\n{text}")


def was_changed(path: Path) -> bool:
    """Whether somebody has edited a saved params.yml."""
    line, _, text = path.read_text(encoding="utf-8", errors="replace").partition(_CHECKSUM)[2].partition("\n")
    return bool(line) and line != fingerprint(text)[:8]


def is_saved_params(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(200).strip() == _HEADER.strip().encode()


def _is_null(value: Any) -> bool:
    return isinstance(value, str | bytes) and os.fsdecode(value).strip().lower() in ("", "null", "none")


def prepare(values: Mapping[str, Any], folders: Sequence[Path]) -> dict[str, Any]:
    """Check the names, read `null`, and anchor paths, so that the values mean the same in any folder."""
    prepared = {}
    for name, value in values.items():
        if name not in Params.model_fields:
            hint = _suggestion(str(name), Params.model_fields) or " The manual's parameter page lists them all."
            raise InputError(f"Unknown parameter {name!r}.{hint}")
        field = Params.model_fields[name]
        optional = NoneType in get_args(field.annotation) or field.default in ([], {})
        if optional and _is_null(value):
            value = None
        prepared[name] = _anchor_paths(name, value, folders)
    return prepared


def _anchor_paths(name: str, value: Any, folders: Sequence[Path]) -> Any:
    if name in _PATHS:
        if isinstance(value, list | tuple):
            raise InputError(f"{name} takes one path. For several files, give their folder or a glob.")
        return anchor(value, folders)
    if name in _TOKEN_LISTS and isinstance(value, str | os.PathLike):
        return _listed_in_file(name, value, folders)
    if name in _PATHS_OR_HUB_NAMES:
        return anchor(value, folders, may_be_hub_name=True)
    if name in ("baselines", "sources") and isinstance(value, str):
        try:
            value = parse_yaml(value if value.lstrip().startswith("[") else f"[{value}]")
        except ValueError as error:
            raise InputError(f"{name} is {error}.") from None
    if name == "baselines" and isinstance(value, list | tuple):
        return [anchor(item, folders, may_be_hub_name=True) for item in value]
    if name == "sources" and isinstance(value, list | tuple):
        return [
            item | {"path": anchor(item.get("path"), folders)} if isinstance(item, dict) else item
            for item in value
        ]
    return value


def anchor(value: Any, folders: Sequence[Path], may_be_hub_name: bool = False) -> Any:
    """A relative path starts at the first of the folders where it exists, or else at the last."""
    if isinstance(value, bytes):
        value = os.fsdecode(value)
    elif type(value) is float or (type(value) is int and abs(value) < 10**80):  # a folder named 2024
        value = str(value)
    if not isinstance(value, str | os.PathLike) or "\0" in str(value) or not str(value).isprintable():
        return value
    path = os.path.expanduser(value)
    for folder in folders:  # which may be gone, so `..` is resolved by name
        whole, pattern = (os.path.normpath(Path(start, path)) for start in (folder, glob.escape(str(folder))))
        if os.path.lexists(whole) or next(glob.iglob(pattern.replace("{language}", "*"), recursive=True), None):
            return whole
    start = Path.cwd() if path.startswith("..") and Path.cwd() in folders else folders[-1]
    return str(value) if may_be_hub_name else os.path.normpath(start / path)


def _listed_in_file(name: str, value: Any, folders: Sequence[Path]) -> Any:
    """A file's lines become the value, so that the run does not depend on the file."""
    path = str(anchor(value, folders))
    if not (os.path.isfile(path) or isinstance(value, os.PathLike) or path.endswith(".txt")):
        return value
    try:
        return [line for line in Path(path).read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    except (OSError, UnicodeError) as error:
        raise InputError(f"{name} names {path}, which cannot be read as UTF-8 text: {error}.") from error


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name[:100].lower(), list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def _explain(problem: Mapping[str, Any]) -> str:
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting {place}.{_suggestion(str(problem['loc'][-1]), Source.model_fields)}"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if not place:
        return f"{message}."
    given = problem["input"]
    short = isinstance(given, str | float) or (isinstance(given, int) and abs(given) < 10**80)
    return f"{place}: {message}" + (f", but got {given!r:.80}." if short else ".")
