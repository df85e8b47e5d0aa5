"""Putting new output where an earlier run's is, so that nothing of the user's is lost or left misleading."""

from itertools import count
from pathlib import Path

from tokengraft._params.recipes import was_changed
from tokengraft._pipeline.freshness import made_from
from tokengraft._pipeline.stage import Stage
from tokengraft._pipeline.stages import CORE, EXTENSION, PRODUCTS
from tokengraft._runs import layout
from tokengraft._runs.folder import RunFolder
from tokengraft._runs.saved import Saved, read_saved, write_saved
from tokengraft._support.files import sha256_file, write_text
from tokengraft._support.ledger import LEDGER, keep_copy
from tokengraft._support.output import Output, unstaged
from tokengraft._support.progress import say
from tokengraft._support.wording import named
from tokengraft._tokenizer.loading import OWN_HASH

BOOK_RECORD = "_static/run.json"
# Each folder that is made from the tokenizer, and its files that say from which.
DERIVED = {stage.name: stage.record for stage in PRODUCTS} | {"book": BOOK_RECORD}


def announce(run: RunFolder) -> None:
    earlier = layout.saved_params(run.out)
    if earlier and _own_hash(run.out) and run.params.differences(earlier):
        differences = named(run.params.differences(earlier))
        say(f"This will replace the run in {run.out}, which differs in {differences}. Another --out keeps both.")


def take_over(run: RunFolder, output: Output) -> None:
    """Prepare a staged run to replace the one in its folder: keep that one's edits, and set its products aside."""
    out, earlier = run.out, layout.saved_params(run.out)
    params = layout.saved_params(run.trained) or run.params  # a notebook may have recorded an edit
    has_same_params = earlier and not run.params.differences(earlier)
    if has_same_params and _own_hash(out) not in (None, run.manifest()["tokenizer_sha256"]):
        say(f"The tokenizer in {out} is replaced by another: its text, its base or an edit has changed.")
    keep_changed_params(out, run.trained)
    has_earlier_drops = earlier is not None and set(earlier.drop_tokens) <= set(params.drop_tokens)
    for stage in (CORE, EXTENSION):
        before = read_saved(out / stage.name)
        if before and before.edited and not (before.repeatable and has_earlier_drops):
            _keep_edit(before, run.saved(stage.name), run.trained, stage)
    outdated = place_tokenizer(run, output, run.trained)
    left_over = [name for name in outdated if name == "tokenizer" or not (run.trained / name).exists()]
    if left_over:
        numbered = (out / "outdated" / str(number) for number in count(1))
        aside = next(path for path in numbered if not path.exists())
        place = out.resolve().relative_to(output.home)
        output.renames |= {str(place / name): str(place / "outdated" / aside.name / name) for name in left_over}
        say(f"Set aside in {aside}, as they are of the previous tokenizer: {'/, '.join(left_over)}/")


def place_tokenizer(run: RunFolder, output: Output, staged: Path) -> list[str]:
    """Send the staged tokenizer where the parameters want it, and name our folders that it outdates."""
    out, sha256 = run.out, sha256_file(staged / "tokenizer" / "tokenizer.json")
    if run.params.output_dir:
        output.elsewhere["tokenizer"] = Path(run.params.output_dir)
    if run.params.output_dir or (out / OWN_HASH).exists():
        write_text(staged / OWN_HASH, f"{sha256}\n")
    before = {_own_hash(out)}  # assumed for a folder that records no hash
    hashes = {name: made_from(out / name, record) or before for name, record in DERIVED.items()}
    outdated = [name for name, found in (hashes | {"notebooks": before}).items() if found != {sha256}]
    if layout.tokenizer_path(run.params, out).resolve() != (out / "tokenizer").resolve():
        outdated.insert(0, "tokenizer")
    return [name for name in outdated if (out / name / LEDGER).is_file()]


def keep_changed_params(out: Path, staging: Path) -> None:
    path = out / layout.PARAMS_FILE
    if path.is_file() and was_changed(path):
        keep_copy(path, staging / layout.PARAMS_FILE)


def keep_edit_by_hand(run: RunFolder, built: RunFolder, stage: Stage) -> None:
    """An edit that the parameters do not hold could not be made again."""
    before = run.saved(stage.name)
    if before and not before.repeatable:
        _keep_edit(before, built.saved(stage.name), built.trained, stage)


def _keep_edit(before: Saved, now: Saved | None, staged: Path, stage: Stage) -> None:
    if now and now.vocabulary != before.vocabulary:
        copy = staged / "edits" / f"{stage.name}-{before.vocabulary.digest[:12]}"
        write_saved(copy, before)
        say(f"The {stage.name} that was edited is being replaced. A copy is in {unstaged(copy)}.")


def _own_hash(out: Path) -> str | None:
    """The hash of the tokenizer that the run folder's other files are about."""
    if (out / OWN_HASH).is_file():
        return (out / OWN_HASH).read_text().strip()
    saved = layout.saved_params(out)
    path = (layout.tokenizer_path(saved, out) if saved else out / "tokenizer") / "tokenizer.json"
    return sha256_file(path) if path.is_file() else None
