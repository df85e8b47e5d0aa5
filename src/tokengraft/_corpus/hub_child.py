"""The process that streams Hub datasets into the cache. It reads its job and reports events as JSON lines."""

import errno
import json
import os
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from tokengraft._corpus.origins import HubDataset
from tokengraft._corpus.readers.arrow_files import arrow_rows, columns_of
from tokengraft._corpus.readers.columns import Wanted, name_list
from tokengraft._corpus.readers.rows import Rows
from tokengraft._corpus.stored import STEP, cache_inputs, write_source
from tokengraft._params.values import as_label
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError, RunError
from tokengraft._text.languages import same_language

WAITS = (1, 2, 4, 8, 16, 32, 64)  # seconds before each new attempt
_FIRST_CONTACT_SECONDS, _STALL_SECONDS = 10, 60
_LONGEST_WAIT, _BATCH_ROWS = 900, 1024
# The Hub's refusals in this attempt. `datasets` turns some into errors that no longer say what the answer was.
_refusals: list[Any] = []

Result = TypeVar("Result")
Report = Callable[[str, str], None]


def store_all(cache: Cache, sources: list[tuple[HubDataset, int | None]], report: Report) -> None:
    """Each source is an entry of its own, so a later run resumes after the last one that finished."""
    commits: dict[tuple[str, str | None], str] = {}
    for source, limit in sources:
        key = (source.dataset, source.revision)
        if key not in commits:
            commits[key] = with_retries(partial(_resolve, source), source, report, reached=bool(commits))
        build = partial(_write, source, commits[key], limit, report)
        with_retries(partial(cache.get, STEP, cache_inputs(source.identity(), limit), build), source, report)
        report("stored", source.where)


def with_retries(
    attempt: Callable[[], Result], source: HubDataset, report: Report, reached: bool = True
) -> Result:
    """Wait and try again after a fault that can pass. A Hub that has never answered gets no such patience."""
    waits = iter(WAITS)
    while True:
        _refusals.clear()
        try:
            return attempt()
        except InputError:
            raise
        except Exception as error:  # the clients' errors share no base class
            cause = _transient_cause(error, source, reached)
            if (wait := next(waits, None)) is None:
                raise RunError(
                    f"{source.where} could not be read in {len(WAITS) + 1} attempts ({cause}). "
                    "Finished sources are kept: run the same command again to resume."
                ) from error
            wait = max(wait, min(_asked_wait(_response(error)), _LONGEST_WAIT))
            report("note", f"{source.where}: {cause}. Trying again in {wait} s.")
            time.sleep(wait)


def _transient_cause(error: BaseException, source: HubDataset, reached: bool) -> str:
    """What went wrong, if waiting may help. Otherwise raise what the user must know."""
    errors = list(_causes(error))
    status = getattr(_response(error), "status_code", None)
    summary = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}".rstrip(".")
    if status in (401, 403):
        raise InputError(
            f"{source.where} is private, gated or misspelt: the Hub answered {status}. "
            "Check the name, accept its terms on the Hub and set HF_TOKEN, or train on local files with --data."
        )
    if status == 402:
        raise InputError(
            f"{source.where} needs payment, or its owner's quota is spent: the Hub answered 402. "
            "Check the account's billing on the Hub, or train on local files with --data."
        )
    if status in (404, 410):
        revision = f" at revision {source.revision}" if source.revision else ""
        raise InputError(f"{source.where} was not found{revision}: the Hub answered {status}. Check the recipe.")
    if status is not None and (status in (408, 429) or status >= 500):
        return f"the Hub answered {status}"
    if any(getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) for cause in errors):
        raise RunError(f"{source.where} could not be stored ({summary}). Free some space, or set --cache-dir.")
    if not any(map(_is_network_fault, errors)):
        raise InputError(f"{source.where} could not be read ({summary}). Check its config and split.")
    if not reached:
        raise InputError(
            f"{source.where} is not stored yet, and the Hub cannot be reached ({summary}). "
            "Check your connection, HF_ENDPOINT and HF_HUB_OFFLINE, or train on local files with --data."
        )
    return "the connection failed"


def _response(error: BaseException) -> Any:
    responses = [*(getattr(cause, "response", None) for cause in _causes(error)), *reversed(_refusals)]
    return next((response for response in responses if response is not None), None)


def _asked_wait(response: Any) -> int:
    """The seconds until the rate limit's window ends, or those of `Retry-After`."""
    headers = getattr(response, "headers", {})
    asked = re.search(r"\br=0\s*;\s*t=(\d{1,9})", headers.get("RateLimit", ""))
    asked = asked or re.fullmatch(r"(\d{1,9})", headers.get("Retry-After", ""))
    return int(asked[1]) + 1 if asked else 0


def _note_refusal(response: Any) -> None:
    # A 404 is no refusal, as the client asks for files that need not exist.
    if response.status_code >= 400 and response.status_code != 404:
        _refusals.append(response)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _is_network_fault(error: BaseException) -> bool:
    # By name, as the HTTP library differs between versions of the Hub's client.
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return not kinds.isdisjoint({"ConnectionError", "TimeoutError", "TransportError"})


def _resolve(source: HubDataset) -> str:
    from huggingface_hub import HfApi

    info = HfApi().dataset_info(
        source.dataset, revision=source.revision, expand=["sha"], timeout=_FIRST_CONTACT_SECONDS
    )
    return str(info.sha)


def _write(source: HubDataset, commit: str, limit: int | None, report: Report, folder: Path) -> dict[str, Any]:
    origin = {"revision": commit}

    def batches() -> Iterator[Rows]:
        for rows in _stream(source, commit, origin, folder):
            report("read", str(len(rows.shard.data)))
            yield rows

    return write_source(folder, batches(), limit, source.where) | {"origin": origin}


def _stream(source: HubDataset, commit: str, origin: dict[str, str], folder: Path) -> Iterator[Rows]:
    """The rows of the split. The column that they come from is noted in `origin`."""
    import datasets
    import huggingface_hub

    session = huggingface_hub.get_session()
    session.timeout = _STALL_SECONDS  # by default it waits for ever
    if _note_refusal not in session.event_hooks["response"]:
        session.event_hooks["response"].insert(0, _note_refusal)
    # The client resumes a dropped read in place. If that fails too, our own back-off takes over.
    datasets.config.STREAMING_READ_MAX_RETRIES = datasets.config.STREAMING_OPEN_MAX_RETRIES = 3
    datasets.config.STREAMING_READ_RETRY_INTERVAL = datasets.config.STREAMING_OPEN_RETRY_INTERVAL = 1
    datasets.config.STREAMING_READ_RATE_LIMIT_RETRY_INTERVAL = 1
    datasets.config.STREAMING_READ_SERVER_UNAVAILABLE_RETRY_INTERVAL = 1
    # When the Hub fails, the client falls back on any revision that it has cached. So it gets an empty cache.
    with tempfile.TemporaryDirectory(dir=folder) as empty:
        builder = datasets.load_dataset_builder(source.dataset, source.config, revision=commit, cache_dir=empty)
    if hasattr(builder.config, "keep_default_na"):  # in a CSV, `NA` and `null` are text
        builder.config.keep_default_na = False
    splits = builder.as_streaming_dataset()
    if source.split not in splits:
        raise InputError(f"{source.where} has no split {source.split!r}. It has {name_list(list(splits))}.")
    tables = splits[source.split].with_format("arrow").iter(_BATCH_ROWS)
    if (first := next(tables, None)) is not None:
        columns = columns_of(first.schema, Wanted(source.column, turns=source.turns), source.where)
        origin["column"] = columns.text
        batches = (batch for table in chain([first], tables) for batch in table.to_batches())
        if source.only and source.only[0] in first.column_names:
            batches = (_in_language(batch, *source.only) for batch in batches)
        yield from arrow_rows(batches, columns, source.where)


def _in_language(batch: Any, column: str, language: str) -> Any:
    cells = batch[column].to_pylist()
    own = {cell for cell in set(cells) if cell and same_language(as_label(str(cell)), language)}
    return batch.filter([cell in own for cell in cells])


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(1)


def main() -> None:
    events = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not pass for an event
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    cache = Cache(Path(job["cache"]).resolve())
    os.chdir(Path(__file__).parent)  # `datasets` would prefer a local folder of the dataset's name
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        os.environ[name] = str(_STALL_SECONDS)

    def report(event: str, message: str) -> None:
        print(json.dumps([event, message]), file=events, flush=True)

    try:
        store_all(cache, [(HubDataset(**source), limit) for source, limit in job["sources"]], report)
    except (InputError, RunError) as error:
        report("mistake" if isinstance(error, InputError) else "failure", str(error))
    os._exit(0)


if __name__ == "__main__":
    main()
