"""Fetching the files of a model's repository from the Hub."""

from http import HTTPStatus
from pathlib import Path
from typing import Any

from tokengraft._support.errors import InputError


def fetch(name: str, failure: str, progress: bool, **patterns: Any) -> Path:
    """The cached folder of the files that `patterns` choose. `failure` completes "... from the Hub"."""
    try:
        return _snapshot(name, progress, patterns)
    except Exception as error:  # the client's errors share no base class
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(
            f"{name} is not a folder here, and {failure} from the Hub ({cause}). "
            "Check the path, or else the name and your connection, and set HF_TOKEN for a private or gated model."
        ) from error


def _snapshot(name: str, progress: bool, patterns: dict[str, Any]) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **settings: Any) -> None:
            super().__init__(*arguments, **settings | {"disable": not progress})

    try:
        return Path(snapshot_download(name, tqdm_class=Bar, **patterns))
    except LocalEntryNotFoundError as error:
        cause = error.__cause__
        if not isinstance(cause, HfHubHTTPError) or cause.response.status_code != HTTPStatus.NOT_FOUND:
            raise
    # A mirror's summary of a repository can name another commit than the one whose files it serves as main.
    small = next(file for file in list_repo_files(name) if file.endswith(".json") and "/" not in file)
    commit = Path(hf_hub_download(name, small)).parent.name
    return Path(snapshot_download(name, revision=commit, tqdm_class=Bar, **patterns))


def size_on_hub(name: str, file: str) -> int:
    """0 if the repository lacks the file. The Hub is asked only if the cache does not have it."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    if isinstance(cached := try_to_load_from_cache(name, file), str):
        return Path(cached).stat().st_size
    try:
        return get_hf_file_metadata(hf_hub_url(name, file)).size or 0
    except (HfHubHTTPError, OfflineModeIsEnabled):
        return 0
    except Exception as error:  # the client's errors share no base class
        raise InputError(f"The Hub does not answer for {name} ({error}). Check your connection.") from error
