"""The five stages, in order. Each returns what the run folder holds, made first if it is missing or stale."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tokengraft._algorithms.folder import MANIFEST, changed_files, write_folder, write_loadable
from tokengraft._algorithms.required import required_notes
from tokengraft._analysis.analysis import BASE, CORE, MERGED, Analysis, analyse
from tokengraft._analysis.text import EvaluationText
from tokengraft._analysis.verdict import Verdict
from tokengraft._run import evaluation, fidelity, layout, steps
from tokengraft._run.agreement import agreement, made_from
from tokengraft._run.saved import STAGES, Saved, corpus_record, keep_edit, run_facts, write_saved
from tokengraft._run.survey import announce
from tokengraft._run.workspace import Workspace
from tokengraft._support.files import fingerprint, read_manifest, sha256_file, write_json, write_text
from tokengraft._support.output import Output
from tokengraft._support.progress import say, working
from tokengraft._text.languages import is_core
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.loading import OWN_HASH
from tokengraft._tokenizer.vocabulary import Vocabulary


def corpus(work: Workspace) -> None:
    """1. Store the sources, and count their words."""
    if work.frozen:
        return
    if work.staging:
        announce(work)
    record = corpus_record(work.corpus(), work.counts())
    with work.writing() as output:
        write_json(output.folder("corpus") / MANIFEST, record)


def core(work: Workspace) -> Vocabulary:
    """2. The tokens whose ids never move: trained on the core language, pretrained, or a bare alphabet."""
    if (saved := work.saved("core")) and work.frozen:
        return replace(saved.vocabulary, dropped=frozenset(work.params.drop_tokens))
    recipe, drop = steps.core_recipe(work), set(work.params.drop_tokens)
    if saved and saved.inputs == recipe:
        found = saved.vocabulary
        if not drop.intersection(found.tokens) and drop.issuperset(found.facts.get("dropped", ())):
            return replace(found, dropped=frozenset(drop)) if drop else found
    return save(work, "core", steps.learn_core(work, work.counts()), recipe)


def extension(work: Workspace) -> Vocabulary:
    """3. The tokens that follow the core."""
    if (saved := work.saved("extension")) and work.frozen:
        return replace(saved.vocabulary, dropped=frozenset(work.params.drop_tokens))
    recipe = steps.extension_recipe(work, first := core(work))
    if saved and saved.inputs == recipe:
        drop = frozenset(work.params.drop_tokens)
        return replace(saved.vocabulary, dropped=drop) if drop else saved.vocabulary
    return save(work, "extension", steps.learn_additions(work, first), recipe)


def merge(work: Workspace, again: bool = False) -> dict[str, Any]:
    """4. The tokenizer folder, made of the core and then the additions. Returns its manifest."""
    additions, path = extension(work), work.tokenizer_folder / MANIFEST
    if work.frozen:
        return read_manifest(path)
    stages = {stage: saved for stage in STAGES if (saved := work.saved(stage))}
    inputs = [[saved.inputs, saved.vocabulary.digest] for saved in stages.values()]
    recipe = fingerprint([inputs, work.blueprint.config, work.params.pick("recipe_id", "max_length")])
    manifest = read_manifest(path) if path.is_file() and not again else {}
    chosen = made_from(work.params, list(stages.values()))
    current = manifest.get("inputs_sha256") == recipe and all(
        manifest.get(x, chosen[x]) == chosen[x] for x in chosen
    )
    if current and not changed_files(path.parent, manifest):
        return manifest
    facts = run_facts(work.untrimmed, work.corpus(), stages) | {"inputs_sha256": recipe} | chosen
    with work.writing() as output, working("Writing"):
        write_folder(output.folder("tokenizer"), work.blueprint, stages["core"].vocabulary, additions, facts)
        write_json(output.folder("corpus") / MANIFEST, corpus_record(work.corpus(), work.counts()))
        if not work.staging and (older := place_tokenizer(work, output, output.staging)):
            say(f"In {work.out}, these are still of the previous tokenizer: {'/, '.join(older)}/")
    for note in fidelity.notes(work.blueprint, work.tokenizer_folder, [x.language for x in work.corpus().sources]):
        say(note)
    if work.params.required_tokens:
        for note in required_notes(
            work.params.required_tokens, work.blueprint.algorithm.profile, load_tokenizer(path.parent)
        ):
            say(note)
    return read_manifest(path)


def analysis(work: Workspace, text: EvaluationText | None = None) -> Analysis:
    """5. The core, the merged tokenizer and the baselines, measured on the evaluation text."""
    params, own = work.params, own_tokenizers(work)
    if params.keep_tokens:
        own = {BASE: own[CORE], MERGED: own[MERGED]}
    text, trained = (
        text or evaluation.evaluation_text(work),
        sorted({x["language"] for x in standing(work)["sources"]}),
    )
    result = analyse(own, params.baselines, text, evaluation.retrieval_pairs(params))
    result.subject, result.bare_core = MERGED, params.base_tokenizer is None
    result.english_core = bool(params.base_tokenizer or params.english_core_size) and is_core("en", params)
    result.focus = evaluation.in_focus(text, trained)
    verdict = Verdict(result, params, trained, work.blueprint.profile_name)
    result.findings, result.headline = verdict.findings(), verdict.headline()
    with work.writing() as output:
        result.save(output.folder("analysis"))
    return result


# Looking at the result


def standing(work: Workspace) -> dict[str, Any]:
    """The manifest of the tokenizer as it stands. It is made only if the run's parameters have moved past it."""
    folder, params = work.tokenizer_folder, work.params
    manifest = read_manifest(folder / MANIFEST) if (folder / MANIFEST).is_file() else {}
    asked_for = work.saved_params and not params.differences(work.saved_params) and "stages_sha256" in manifest
    if asked_for and (folder / "tokenizer.json").is_file():
        checks = agreement(work.source, params, [work.saved(stage) for stage in STAGES], manifest)
        if all(checks.values()):
            return manifest
    return merge(work)


def tokenizer(work: Workspace) -> LoadedTokenizer:
    standing(work)
    return replace(load_tokenizer(work.tokenizer_folder), name=work.out.name)


def own_tokenizers(work: Workspace) -> dict[str, LoadedTokenizer]:
    merged = tokenizer(work)
    return {CORE: work.untrimmed.base or load_tokenizer(work.source / "core"), MERGED: merged}


# Saving


def save(work: Workspace, stage: str, vocabulary: Vocabulary, recipe: str, repeatable: bool = True) -> Vocabulary:
    drop = set(work.params.drop_tokens)
    if stage == "core":
        drop = set(vocabulary.facts.get("dropped", ()))
    elif first := work.saved("core"):
        drop -= set(first.vocabulary.facts.get("dropped", ()))
    before, saved = (
        work.saved(stage),
        Saved(vocabulary, recipe, bool(drop) or not repeatable, work.seconds, repeatable),
    )
    with work.writing() as output:
        if before and not before.repeatable and before.vocabulary != vocabulary:
            keep_edit(before, stage, output, work.folder)
        write_saved(folder := output.folder(stage), saved)
        if stage == "core" and (work.params.keep_tokens or not work.blueprint.base):
            write_loadable(folder, work.blueprint, vocabulary)
    work.remember(stage, saved)
    work.seconds = 0.0
    return vocabulary


def place_tokenizer(work: Workspace, output: Output, staged: Path) -> list[str]:
    """Send the tokenizer of a staged run where the parameters want it, and name the folders that it outdates."""
    params, base = work.params, work.untrimmed.base
    layout.check_outputs(params, work.out, base.path if base else None)
    sha256 = sha256_file(staged / "tokenizer" / "tokenizer.json")
    if params.output_dir:
        output.elsewhere["tokenizer"] = Path(params.output_dir)
    if params.output_dir or (work.out / OWN_HASH).exists():
        write_text(staged / OWN_HASH, f"{sha256}\n")
    return layout.outdated(params, work.out, sha256)
