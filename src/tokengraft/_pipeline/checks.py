"""Refusing a run that cannot work, or that would harm a file, before any work is done."""

from pathlib import Path

from tokengraft._algorithms.blueprint import idle_parameters
from tokengraft._algorithms.folder import FILES
from tokengraft._export import check_format, split_notes
from tokengraft._params import is_saved_params
from tokengraft._pipeline.model import check_model, check_tuning
from tokengraft._pipeline.shipped import check_shipping
from tokengraft._pipeline.stages import CORE, EXTENSION, STAGES
from tokengraft._runs import layout
from tokengraft._runs.folder import RunFolder
from tokengraft._runs.saved import FILE
from tokengraft._static.distilling import check_teacher
from tokengraft._steps.inputs import dev_hash
from tokengraft._support.errors import InputError
from tokengraft._support.files import read_manifest
from tokengraft._support.ledger import check_kind, check_replaceable
from tokengraft._support.progress import say


def check_recipe(run: RunFolder) -> None:
    params, blueprint = run.params, run.inputs.blueprint
    algorithm = blueprint.algorithm
    regex = None if blueprint.base else algorithm.profile.regex
    for export_format in params.tokenizer_exports:
        check_format(algorithm.name, export_format, regex, bool(algorithm.frame["model"].get("byte_fallback")))
    if regex and (params.split_regex or params.text_profile == "o200k"):
        for note in split_notes(regex):
            say(note)
    if idle := idle_parameters(blueprint):
        say(f"These parameters have no effect on this kind of tokenizer: {', '.join(idle)}.")
    dev_hash(params)  # or a typo would show only after all the text is read
    if params.model:
        model = check_model(params)
        check_tuning(params, model)
        check_shipping(params, model)
    if params.teacher:
        check_teacher(params)


def check_outputs(run: RunFolder) -> None:
    """Refuse a run that would replace somebody else's file, or an input such as the base's tokenizer.json."""
    params, out, base = run.params, run.out, run.inputs.blueprint.base
    check_own_files(out)
    if params.base_tokenizer and Path(params.base_tokenizer).resolve() == out.resolve():
        raise InputError(f"{out} is the base tokenizer, and this run would replace it. Choose another --out.")
    inputs = [base.path if base else None, params.data, params.dev_data, params.eval_data]
    inputs += [source.path for source in params.sources]
    check_kind(layout.tokenizer_path(params, out), "tokenizer.json")
    check_replaceable(layout.tokenizer_path(params, out), FILES, inputs)
    for stage in (CORE, EXTENSION):
        check_replaceable(out / stage.name, [FILE], inputs)
    for name in (*(stage.name for stage in STAGES), "notebooks", "book"):
        if (out / name).is_dir():
            check_replaceable(out / name, [], inputs)


def check_own_files(out: Path) -> None:
    """The files at the top of a run folder are in no ledger, so their content tells whether they are ours."""
    params, stamps = out / layout.PARAMS_FILE, out / layout.STAMPS_FILE
    if params.exists() and not (params.is_file() and is_saved_params(params)):
        raise InputError(
            f"{params} exists and tokengraft did not write it. Move it away, or choose another --out."
        )
    if stamps.exists():
        read_manifest(stamps)
