"""`tokengraft verify`: is this the tokenizer that its manifest and its parameters describe?"""

from collections.abc import Mapping
from pathlib import Path

from tokengraft._algorithms.folder import MANIFEST, check_folder
from tokengraft._commands.given import Place
from tokengraft._params import Params
from tokengraft._pipeline.freshness import changes, made_from
from tokengraft._pipeline.replacing import DERIVED
from tokengraft._pipeline.stages import TOKENIZER
from tokengraft._runs.folder import RunFolder, open_saved
from tokengraft._runs.layout import PARAMS_FILE, saved_params
from tokengraft._steps import base_checks
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.files import read_manifest
from tokengraft._support.output import recover
from tokengraft._support.wording import named
from tokengraft._tokenizer import load_tokenizer

_MARKS = {True: "ok    ", False: "FAILED", None: "not checked:"}


def verify(folder: Place) -> str:
    """Check a run or its tokenizer folder against the manifest. Returns the checks, or raises `RunError`."""
    path = Path(folder).expanduser()
    recover(path)
    run = open_saved(path) if (path / PARAMS_FILE).is_file() else None
    folder = run.tokenizer_folder if run else path
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} has no {MANIFEST}. Give the folder of a finished run, or of its tokenizer.")
    checks = check_folder(folder)
    if run and all(checks.values()):
        checks |= _freshness(run)
    if not all(checks.values()):
        raise RunError(f"{path} is not what was recorded. Run the recipe again to rebuild it.\n{_report(checks)}")
    promises = _against_base(run.params if run else saved_params(folder.absolute().parent), folder)
    report = _report(checks | promises)
    if warning := load_tokenizer(folder).overruled:
        report += f"\n{warning}"
    if False in promises.values():
        raise RunError(
            f"{path} does not treat text as its base does. Run the recipe again. If a difference stays, name "
            f"the class that AutoTokenizer gives the base as tokenizer_class in a copy of it.\n{report}"
        )
    return f"{report}\nVerified {folder}"


def _freshness(run: RunFolder) -> dict[str, bool]:
    changed, sha256 = changes(run, TOKENIZER), run.manifest()["tokenizer_sha256"]
    exceptions = f", but for {named(changed)}" if changed else ""
    checks = {f"it was made from the run's parameters, text and saved stages{exceptions}": not changed}
    for name, record in DERIVED.items():
        if hashes := made_from(run.out / name, record):
            checks[f"{name}/ was made from this tokenizer"] = hashes == {sha256}
    return checks


def _against_base(params: Params | None, folder: Path) -> base_checks.Checks:
    manifest = read_manifest(folder / MANIFEST)
    if not manifest.get("base_tokenizer"):
        return {}
    if not (params and params.base_tokenizer):
        return {"the comparison with the base: give the run folder, whose parameters name it": None}
    return base_checks.checks(params, folder, manifest)


def _report(checks: Mapping[str, bool | None]) -> str:
    return "\n".join(f"{_MARKS[holds]} {claim}" for claim, holds in checks.items())
