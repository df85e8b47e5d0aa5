"""The one rule for whether a stage's output is fresh.

A stage's *stamp* holds what it was made from: parameters, the hashes of the text and the base, and the digests of
the stages before it. The stage is fresh while a stamp made now would be the same. No stamp holds a version of the
code, so a saved stage outlives an upgrade.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tokengraft._params import Params
from tokengraft._params.recipes import PLACES
from tokengraft._pipeline.stage import Stage
from tokengraft._pipeline.stages import CORPUS, TOKENIZER
from tokengraft._runs import layout
from tokengraft._runs.folder import RunFolder
from tokengraft._steps.inputs import dev_hash, text_hash
from tokengraft._support import upgrade
from tokengraft._support.errors import InputError
from tokengraft._support.files import read_manifest

Stamp = dict[str, Any]
Hashes = dict[str, str | None]  # as `Inputs.hashes`


def changes(run: RunFolder, stage: Stage, hashes: Hashes | None = None) -> list[str]:
    """The names of what has changed since the stage was built. It is fresh if there are none.

    Without `hashes`, no text is read: the text counts as being what the corpus stage last found.
    """
    stamps = read_stamps(run)
    recorded = stamps.get(stage.name) if stage.digest else _product_stamp(run, stage)
    if recorded is None:
        return [f"{stage.name}/"]
    now = stamp(run, stage, hashes or stamps.get(CORPUS.name, {}).get("hashes", {}))
    if "parameters" in recorded:  # a parameter that the stamp lacks counts as having had its default
        recorded["parameters"] = Params().pick(*now["parameters"]) | recorded["parameters"]
    return [
        name
        for part, values in recorded.items()
        for name, value in values.items()
        if now[part].get(name, value) != value
    ]


def stamp(run: RunFolder, stage: Stage, hashes: Hashes) -> Stamp:
    """A path is left out, since a project may move. The hash of what lies there stands for it."""
    return {
        "parameters": run.params.pick(*set(stage.parameters).difference(PLACES)),
        "hashes": hashes,
        "digests": {f"{each.name}/": each.digest(run) for each in stage.chain if each.digest},
    }


def require_fresh(run: RunFolder) -> None:
    """Refuse a run in which a notebook has changed an earlier stage, and has not made the tokenizer again."""
    if changed := changes(run, TOKENIZER):
        raise InputError(
            f"The tokenizer in {run.out} is older than the run's {', '.join(changed)}. Run 04_merge again."
        )


def read_stamps(run: RunFolder) -> dict[str, Stamp]:
    """Those of the stages up to the tokenizer, by name."""
    path = run.trained / layout.STAMPS_FILE
    if path.is_file():
        return read_manifest(path).get("stages", {})
    params = layout.saved_params(run.trained)
    if not (params and upgrade.is_whole_run(run.trained, layout.tokenizer_path(params, run.trained), params)):
        return {}
    saved = RunFolder.at(run.trained, params)
    manifest = saved.manifest()
    hashes = {"text": text_hash(manifest), "dev_data": None, "base_tokenizer": manifest["base_tokenizer_sha256"]}
    with suppress(InputError):  # the run may have moved without it
        hashes["dev_data"] = dev_hash(saved.params)
    return {stage.name: stamp(saved, stage, hashes) for stage in TOKENIZER.chain}


def result_of(run: RunFolder, stage: Stage) -> Any:
    """What a product's record says, or None if the run has no fresh one."""
    if stage.result and not changes(run, stage):
        return stage.result(run.out / stage.name, read_manifest(run.place(stage.name) / stage.record))


def made_from(folder: Path, record: str) -> set[str]:
    """The hashes of the tokenizers that a product's files name. Commands such as `pack` write those files too."""
    hashes = set()
    for path in folder.glob(record):
        with suppress(InputError, KeyError):
            hashes.add(read_manifest(path)["tokenizer_sha256"])
    return hashes


def _product_stamp(run: RunFolder, stage: Stage) -> Stamp | None:
    folder = run.place(stage.name)
    if stage.needs and stage.needs.record:  # it is made from another product, whose record it copies
        records = [place / stage.needs.record for place in (folder, run.place(stage.needs.name))]
        if not all(map(Path.is_file, records)) or len(set(map(Path.read_bytes, records))) > 1:
            return None
    hashes = made_from(folder, stage.record) or upgrade.unrecorded_hashes(folder)
    return {"digests": {f"{TOKENIZER.name}/": " ".join(sorted(hashes))}} if hashes else None
