"""A tokenizer that the user names for measuring, exporting or packing. It may be another run's."""

from os import PathLike, fspath
from pathlib import Path

from tokengraft._runs import layout
from tokengraft._support.assets import working_folders
from tokengraft._support.errors import InputError
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer


def fresh_tokenizer(place: str | PathLike[str]) -> LoadedTokenizer:
    """Refuse a run whose tokenizer is out of date, and a mistyped run, which would pass for a Hub name."""
    path = Path(place).expanduser().absolute()
    runs = layout.nearby_runs(path)
    if runs and not path.exists() and _is_among_runs(fspath(place)):
        raise InputError(f"There is no tokenizer at {fspath(place)}. {runs}")
    try:
        tokenizer = load_tokenizer(fspath(place))
    except InputError as error:
        raise InputError(f"{error} {runs}") if runs and not path.exists() else error from None
    if layout.saved_params(path):
        from tokengraft._pipeline.freshness import require_fresh  # with every stage, which takes a while
        from tokengraft._runs.folder import open_saved

        require_fresh(open_saved(path))
    return tokenizer


def _is_among_runs(place: str) -> bool:
    parent = Path(place).parent
    return bool(parent.name) and any(any((x / parent).glob(f"*/{layout.PARAMS_FILE}")) for x in working_folders())
