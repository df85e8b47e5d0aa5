"""The merge chapter: where the ids went, what was written, and whether it holds."""

from collections import Counter

from tokengraft._algorithms.folder import FILES, check_folder
from tokengraft._analysis.analysis import BASE, CORE, MERGED
from tokengraft._notebook.run import Run, finished, inputs_of
from tokengraft._steps.dropping import unmatched_drops
from tokengraft._steps.evaluation import evaluation_text, in_focus, languages_of
from tokengraft._support.errors import RunError
from tokengraft._support.wording import counted, listed, percent
from tokengraft._text.names import all_spoken, language_label
from tokengraft._tokenizer.by_word import rows_of
from tokengraft._views import display
from tokengraft._views.core import sample_lines
from tokengraft._views.rank_chart import rank_chart

_LINES_PER_LANGUAGE = 300


def tokenizer_files(run: Run) -> None:
    """Which ids the core and the additions took, and the files of the tokenizer folder."""
    manifest, folder = finished(run).manifest(), finished(run).tokenizer().path.parent
    core, size = manifest["english_core_size"], manifest["vocab_size_actual"]
    added = f", and the additions take {core:,} to {size - 1:,}" if size > core else ""
    display.note(f"The tokenizer has {counted(size, 'token')}. The core has ids 0 to {core - 1:,}{added}.")
    if not manifest["repeatable"]:
        display.warning("It was edited in a notebook, so its parameters alone will not make it again.")
    elif run.params.drop_tokens:
        absent = unmatched_drops(inputs_of(run), finished(run).tokenizer())
        if kept_out := [token for token in run.params.drop_tokens if token not in absent]:
            display.note(f"`drop_tokens` keeps out {listed(kept_out)}.")
        if absent:
            display.warning(f"Of `drop_tokens`, the training text holds nothing like {listed(absent)}.")
    display.table(
        [
            {"File": name, "Kilobytes": (folder / name).stat().st_size / 1000, "What it holds": purpose}
            for name, purpose in FILES.items()
            if (folder / name).is_file()
        ],
        {"Kilobytes": ",.1f"},
    )


def checks(run: Run) -> None:
    """The checks of `tokengraft verify`, on the files as they were written."""
    results = check_folder(finished(run).tokenizer().path.parent)
    if failed := [claim for claim, holds in results.items() if not holds]:
        raise RunError(f"The tokenizer folder fails a check: {failed[0]}.")
    display.note(f"All {len(results)} checks hold. Each file has its recorded hash, and:")
    display.bullets([f"{claim}." for claim in results if not claim.endswith("recorded hash")])
    display.note(f"The SHA-256 of `tokenizer.json` is `{finished(run).manifest()['tokenizer_sha256']}`.")


def before_and_after(run: Run) -> None:
    """A model-written sentence under the tokenizer that the run started from, and under the finished one."""
    before, after = finished(run).tokenizers().values()
    tokenizers = {BASE if run.params.keep_tokens else CORE: before, MERGED: after}
    rows = []
    for language, line in sample_lines(run, most=2).items():
        rows += [(f"{language_label(language)}, {x}", pieces) for x, pieces in display.splits(tokenizers, line)]
    display.tokens(rows)


def token_use(run: Run) -> None:
    """How often the evaluation text uses each token, the core's against the added ones."""
    tokenizer, core = finished(run).tokenizer(), run.manifest()["english_core_size"]
    text = evaluation_text(inputs_of(run))
    languages = in_focus(text, languages_of(run.corpus()))
    lines = [line for language in languages for line in text.lines[language][:_LINES_PER_LANGUAGE]]
    uses, spelling = Counter(rows_of(tokenizer, lines).ids.tolist()).most_common(), tokenizer.spelling
    if not uses:
        return display.note("The evaluation text gives no tokens to count.")
    parts = {"core": [use for use in uses if use[0] < core], "added": [use for use in uses if use[0] >= core]}
    if len(tokenizer.ids) == core:
        title = "How often are the tokens used?"
        return rank_chart({"core": uses}, spelling.readable, title, "Token, the most used first", "Uses")
    title = "How often are the core's tokens and the added ones used?"
    rank_chart(parts, spelling.readable, title, "Token, the most used first", "Uses")
    added = sum(count for index, count in uses if index >= core) / sum(count for _, count in uses)
    display.note(
        f"Added tokens make up {percent(added)} of the tokens in {counted(len(lines), 'line')} of evaluation text "
        f"in {all_spoken(languages) if len(languages) < 4 else counted(len(languages), 'language')}."
    )
