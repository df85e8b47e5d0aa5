"""From a file, a folder or a glob to the data files there. Paths are strings, as there can be a million."""

import glob
import mimetypes
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tokengraft._corpus.readers.formats import FORMATS, TABLES, split_name
from tokengraft._params import is_saved_params
from tokengraft._support.errors import InputError
from tokengraft._support.files import read_json
from tokengraft._support.ledger import LEDGER, read_ledger
from tokengraft._support.wording import named
from tokengraft._text.languages import is_well_known, language_in_name

PLACEHOLDER = "{language}"
MANY = 50  # more files than this are read together, and an empty one among them is no mistake
HOW_TO_NAME = (
    "A source is named by its language's code, like de.txt or news.de.txt, or lies in de/. "
    "For other names, put {language} in the path."
)
_HIDDEN = r"(\.|~\$|__MACOSX|__pycache__|_SUCCESS).*|(readme|licen[cs]e)([-_.].*)?"
_PAPERWORK = (
    r"(copying|notice|changelog|citation|authors|credits|sources|requirements|manifest|metadata"
    r"|checksums?|(md5|sha\d+)sums?|dataset_infos?)(\..*)?"
)
_CACHE_ENTRY = re.compile(r"[0-9a-f]{32}(?=\.lock$|$)")
_IN_A_RUN = ("params.yml", "stages.json", "tokenizer.sha256", "edits", "outdated")


@dataclass(slots=True)
class Found:
    """A file, or a `datasets` folder with its files."""

    path: str
    relative: str
    name: str  # the same without the suffixes of its format
    kind: str | None
    files: dict[str, tuple[int, int]]  # each with its `stamp`
    language: str | None = None

    @property
    def size(self) -> int:
        return sum([size for size, _ in self.files.values()])


@dataclass
class Listing:
    """What is at a path. Names are relative to `root`."""

    where: str
    root: Path
    found: list[Found] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_tree: bool = False  # whole files that are mostly of no format of ours, such as source code

    def leave_out(self, items: list[Found], why: str) -> None:
        if names := [printable(item.relative) for item in items]:
            gone = set(map(id, items))
            self.found = [item for item in self.found if id(item) not in gone]
            self.ignore(names, why)

    def ignore(self, names: list[str], why: str) -> None:
        self.ignored += names
        self.notes += [f"Ignoring {named(names)} in {self.where}. {why}"] if names else []


def discover(where: str, any_suffix: bool = False, whole_files: bool = False) -> Listing:
    """The data at `where`, in the order of its names."""
    given = Path(os.path.abspath(os.path.expanduser(where)))
    pattern = Path(str(given).replace(PLACEHOLDER, "*"))
    templated, asked = pattern != given, str(given)
    # The glob `*.md` asks for those files, and so does `corpus.{language}`.
    any_suffix |= not given.exists() and (given.suffix[1:].isalnum() or given.suffix == f".{PLACEHOLDER}")
    skip = re.compile(_HIDDEN if whole_files else f"{_HIDDEN}|{_PAPERWORK}", re.IGNORECASE | re.DOTALL)
    try:
        root, walk = _start(pattern, skip)
        listing, housekeeping, unknown = Listing(where, root), [], []
        for path, relative, status in walk:
            if status is None:
                housekeeping.append(printable(relative))
                continue
            folder, slash, name = relative.rpartition("/")
            stem, kind = split_name(name)
            is_folder, name = stat.S_ISDIR(status.st_mode), folder + slash + (stem or name)
            bare = "." not in stem and (templated or _has_code(name))
            if not (kind or any_suffix or whole_files or bare or is_folder or path == asked):
                unknown.append(printable(relative))
            elif is_folder:
                files = {str(file): stamp(file.stat()) for file in _dataset_files(Path(path))}
                listing.found.append(Found(path, relative, name, "arrow", files))
            elif stat.S_ISREG(status.st_mode):
                listing.found.append(Found(path, relative, name, kind, {path: stamp(status)}))
            else:
                raise InputError(
                    f"{path} is a pipe, a device or a broken link. Save the text to a file, and give that."
                )
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or where}: {error.strerror}.") from error
    if not listing.found:
        raise _no_data(listing, sorted(housekeeping + unknown))
    media = {name for name in unknown if re.match("image|audio|video", mimetypes.guess_type(name)[0] or "")}
    listing.ignore(sorted([*housekeeping, *media]), "Such names are not taken for text.")
    listing.ignore(
        [name for name in unknown if name not in media], "If that is plain text, give it the suffix .txt."
    )
    listing.is_tree = whole_files and 2 * sum(not item.kind for item in listing.found) > len(listing.found)
    if listing.is_tree and not any_suffix:
        tables = [item for item in listing.found if item.kind in TABLES]
        listing.leave_out(tables, "Tables are not read beside source code. List them under `sources`.")
    return listing


def stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def printable(name: str) -> str:
    """A file name without control characters, or bytes that are not Unicode."""
    return name if name.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in name)


_Walk = Iterator[tuple[str, str, os.stat_result | None]]  # a path, its relative name, and None for housekeeping


def _start(path: Path, skip: re.Pattern[str]) -> tuple[Path, _Walk]:
    """The folder that names are relative to, and everything below it that might be data."""
    if os.path.isdir(path) and not _is_dataset(path):
        return path, _walk(str(path), "", skip, None, set(), ())
    if os.path.lexists(path):
        return path.parent, iter([(str(path), path.name, _status(str(path)))])
    root = next(parent for parent in path.parents if os.path.isdir(parent))
    matches: dict = {}  # a tree of names, in which the key "" marks a match
    for match in glob.iglob(str(path.relative_to(root)), root_dir=root, recursive=True):
        branch = matches
        for name in match.rstrip(os.sep).split(os.sep):
            branch = branch.setdefault(name, {})
        branch[""] = None
    if not matches:
        raise InputError(f"There is no file or folder at {path}. Check the path, and quote a glob.")
    return root, _walk(str(root), "", skip, matches, set(), ())


def _walk(
    folder: str, prefix: str, skip: re.Pattern[str], matches: dict | None, ours: set[str], above: tuple[str, ...]
) -> _Walk:
    """What our own runs and caches hold is passed over, so that a second run reads what the first did."""
    if (real := os.path.realpath(folder)) in above:  # a link may lead back up
        return
    names, start = set(os.listdir(folder)), os.path.join(folder, "")
    if len(above) == 1 and not names and language_in_name(os.path.basename(folder)):
        raise InputError(f"The folder {folder} is empty. Add its text, or remove it.")
    if LEDGER in names:
        ours = ours | {start + name for name in read_ledger(Path(folder))}
    if _IN_A_RUN[0] in names and is_saved_params(Path(folder, _IN_A_RUN[0])):
        ours = ours | {start + name for name in _IN_A_RUN}
    matches = None if matches is None or "" in matches else matches
    for name in sorted(names if matches is None else matches):
        path, entry = start + name, len(name) >= 32 and _CACHE_ENTRY.match(name)
        if path in ours or name.startswith(".tokengraft-") or (entry and f"{entry[0]}.lock" in names):
            continue
        if skip.fullmatch(name):
            yield path, prefix + name, None
            continue
        status, inner = _status(path), matches and matches[name]
        # A `datasets` folder is one source, unless the glob names files inside it.
        if stat.S_ISDIR(status.st_mode) and ((inner and "" not in inner) or not _is_dataset(Path(path))):
            yield from _walk(path, f"{prefix}{name}/", skip, inner, ours, (*above, real))
        else:
            yield path, prefix + name, status


def _status(path: str) -> os.stat_result:
    try:
        return os.stat(path)
    except OSError:  # a broken link
        return os.lstat(path)


def _is_dataset(folder: Path) -> bool:
    saved = (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file()
    return saved or (folder / "dataset_dict.json").is_file()


def _has_code(name: str) -> bool:
    return any(language_in_name(part) for part in name.split("/"))


def _no_data(listing: Listing, ignored: list[str]) -> InputError:
    others = f" (only {', '.join(ignored[:5])}{', ...' * (len(ignored) > 5)})" if ignored else ""
    problem, suffixes = f"{listing.where} holds no data{others}", " ".join(f".{suffix}" for suffix in FORMATS)
    for name in ignored:
        stem = split_name(name)[0]
        if (code := os.path.splitext(stem)[1][1:]) not in ("sh", "pl", "ts") and is_well_known(code):
            pattern = listing.root / f"{'*/' * name.count('/')}*.{PLACEHOLDER}{name.removeprefix(stem)}"
            return InputError(f"{problem}. If a file's suffix is its language, give the path as '{pattern}'.")
    return InputError(
        f"{problem}. Add files such as de.txt. Known suffixes: {suffixes}. To read each file whole, whatever its "
        "suffix, as for source code, add --set document=file."
    )


def _dataset_files(folder: Path) -> tuple[Path, ...]:
    """The Arrow files of a folder written by `save_to_disk`. Of several splits, those of `train`."""
    try:
        if (folder / "dataset_dict.json").is_file():
            splits = read_json(folder / "dataset_dict.json")["splits"]
            if "train" not in splits and len(splits) != 1:
                raise InputError(f"{folder} has the splits {splits} and none is train. Give one split's folder.")
            folder = folder / Path("train" if "train" in splits else splits[0]).name
        files = read_json(folder / "state.json")["_data_files"]
        return tuple(folder / Path(file["filename"]).name for file in files)
    except (LookupError, TypeError) as error:
        raise InputError(f"{folder} is a damaged `datasets` folder. Save it again.") from error
