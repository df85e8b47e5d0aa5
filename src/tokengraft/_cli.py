"""The `tokengraft` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tokengraft
from tokengraft._errors import InputError, RunError
from tokengraft._startup import skip_needless_work

_SCRIPT_FLAGS = {
    "--output-dir": ("DIR", "where the tokenizer folder goes (default: OUT/tokenizer)"),
    "--rows-per-language": ("N", "documents to take from each source outside the core language"),
    "--english-rows-per-source": ("N", "documents to take from each source of the core language"),
    "--vocab-size": ("N", "tokens in the finished vocabulary"),
    "--english-core-size": ("N", "tokens in the core"),
}
_PARAMETER_FLAGS = ("data", "cache_dir", *(flag[2:].replace("-", "_") for flag in _SCRIPT_FLAGS))
_TOKENIZER_HELP = "a run folder, a tokenizer folder, a tokenizer.json or a Hub model"


def main(argv: Sequence[str] | None = None) -> None:
    arguments, unknown = parser().parse_known_args(argv)
    skip_needless_work()
    try:
        if unknown:
            raise InputError(_explain_unknown(unknown[0], arguments))
        print(arguments.action(arguments))
    except InputError as error:
        _fail(error, 2)
    except BrokenPipeError:  # the reader, say `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RunError, OSError) as error:
        _fail(error, 1)
    except MemoryError:
        _fail("Out of memory. Set max_words to drop the rarest words, or use fewer workers.", 1)
    except KeyboardInterrupt:
        _fail("Interrupted. Earlier output is intact, and the same command resumes the work.", 130)


def _note(message: str) -> None:
    from tokengraft._progress import say

    say(message)


def _fail(message: object, code: int) -> None:
    _note(f"tokengraft: {message}")
    sys.exit(code)


def _explain_unknown(word: str, arguments: argparse.Namespace) -> str:
    from tokengraft._params import Params

    name, advice = word.lstrip("-").partition("=")[0].replace("-", "_"), "Put quotes around a text or a glob."
    if word.startswith("-"):
        is_parameter = hasattr(arguments, "set") and name in Params.model_fields
        advice = f"Write --set {name}=VALUE." if is_parameter else "--help lists the options."
    return f"`{arguments.action.__name__[1:]}` does not take {word!r}. {advice}"


class _Once(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, given: Any, value: Any, flag: str | None = None) -> None:
        if getattr(given, self.dest) is not None:
            parser.error(f"give {flag} once: a folder or a quoted glob names several files")
        setattr(given, self.dest, value)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *unused: Any, **more: Any) -> None:
        from importlib.metadata import version

        print(f"tokengraft {version('tokengraft')}")
        parser.exit()


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="tokengraft", description=tokengraft.__doc__.splitlines()[0])
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[[argparse.Namespace], object]) -> argparse.ArgumentParser:
        summary = action.__doc__
        added = commands.add_parser(action.__name__[1:], help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(action=action)
        return added

    for action in (_run, _train):
        recipe = _takes_recipe(command(action))
        for flag, (metavar, meaning) in _SCRIPT_FLAGS.items():
            recipe.add_argument(flag, metavar=metavar, help=meaning)

    command(_verify).add_argument("folder", metavar="RUN", type=Path, help="a run folder or its tokenizer folder")
    command(_init).add_argument("folder", metavar="DIR", type=Path, help="the folder to make")

    compare = command(_compare)
    compare.add_argument("tokenizers", metavar="TOKENIZER", nargs="+", help=_TOKENIZER_HELP)
    _takes_parameters(compare, "the text to measure on", required=True)

    vary = {"metavar": "KEY=V1,V2", "action": "append", "required": True}
    _takes_recipe(command(_sweep)).add_argument("--vary", help="a parameter and its values", **vary)  # type: ignore[arg-type]

    tokenize = command(_tokenize)
    tokenize.add_argument("tokenizer", metavar="TOKENIZER", help=_TOKENIZER_HELP)
    tokenize.add_argument("text", metavar="TEXT", help="the text to split")
    tokenize.add_argument("--json", action="store_true", help="print JSON")

    export = command(_export)
    export.add_argument("tokenizer", metavar="TOKENIZER", help=_TOKENIZER_HELP)
    export.add_argument("--format", required=True, choices=("sentencepiece", "gguf", "tiktoken", "vocab"))
    export.add_argument(
        "--out", metavar="FILE", type=Path, required=True, help="the file to write, or a folder for it"
    )
    export.add_argument("--model", metavar="GGUF", type=Path, help="write the tokenizer into a copy of this model")
    export.add_argument("--data", metavar="PATH", action=_Once, help="more text to check the export on")

    pack = command(_pack)
    pack.add_argument("tokenizer", metavar="TOKENIZER", help=_TOKENIZER_HELP)
    _takes_parameters(pack, "the text to pack", required=True)
    return top


def _takes_recipe(command: argparse.ArgumentParser) -> argparse.ArgumentParser:
    meaning = (
        "a YAML file, a run folder to repeat, or one of demo (the default), balanced, bekko-v1, bekko-small, "
        "hindi-bpe, kazakh-bpe and extend"
    )
    command.add_argument("recipe", metavar="RECIPE", nargs="?", default="demo", help=meaning)
    _takes_parameters(command, "text that replaces the recipe's sources", required=False)
    return command


def _takes_parameters(command: argparse.ArgumentParser, data: str, required: bool) -> None:
    add = command.add_argument
    add("--data", metavar="PATH", action=_Once, required=required, help=f"{data}: a file, a folder or a glob")
    add(
        "--out",
        metavar="DIR",
        type=Path,
        required=required,
        help="the output folder" + ("" if required else " (default: in runs/)"),
    )
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="set a parameter (the manual lists them)")
    add("--cache-dir", "--corpus-dir", metavar="DIR", help="where stored text and counts are kept")


def _overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    from tokengraft._params import parse_assignments

    flags = {name: value for name in _PARAMETER_FLAGS if (value := getattr(arguments, name, None)) is not None}
    if empty := [name for name, value in flags.items() if not value.strip()]:
        raise InputError(f"--{empty[0].replace('_', '-')} is empty. Give it a value, or leave it out.")
    return parse_assignments(arguments.set) | flags


def _note_unused(params: Any, used: Sequence[str]) -> None:
    given = params.model_dump(exclude_defaults=True)
    if unused := [name for name in given if name not in (*used, "data", "cache_dir", "workers")]:
        _note(f"These parameters have no effect on this command: {', '.join(unused)}.")


def _run(arguments: argparse.Namespace) -> str:
    """Execute a recipe's notebooks, then build its book."""
    params, out = tokengraft._resolve(arguments.recipe, arguments.out, _overrides(arguments))
    from tokengraft._pipeline import job
    from tokengraft._pipeline.outcome import original_run, outcome

    original = original_run(arguments.recipe)
    run = job.run(params, out)
    return f"{outcome(run, original)}\nBook: {run.out / 'book' / 'index.html'}"


def _train(arguments: argparse.Namespace) -> str:
    """Build a recipe's tokenizer, with no notebooks."""
    params, out = tokengraft._resolve(arguments.recipe, arguments.out, _overrides(arguments))
    from tokengraft._pipeline import stages
    from tokengraft._pipeline.outcome import original_run, outcome

    original = original_run(arguments.recipe)
    run = stages.train(params, out)
    computed = ", ".join(dict.fromkeys(run._cache.computed)) or "none, as all were cached"
    if params.exports or params.pack:
        _note("`train` leaves out exports and packing. Use `run`, or the commands `export` and `pack`.")
    return f"Steps computed: {computed}\n{outcome(run, original)}"


def _verify(arguments: argparse.Namespace) -> str:
    """Check a run's tokenizer against its manifest."""
    from tokengraft._pipeline.verify import verify

    return verify(arguments.folder)


def _init(arguments: argparse.Namespace) -> str:
    """Make editable copies of the notebooks, the book and the recipes."""
    from tokengraft._pipeline.init import init

    init(arguments.folder)
    return f"Copied notebooks/, book/ and params/ to {arguments.folder}. Commands run in that folder use them."


def _compare(arguments: argparse.Namespace) -> str:
    """Measure several tokenizers on one text, in a book."""
    from tokengraft._params import load_params
    from tokengraft._pipeline.compare import MEASURING, compare

    params = load_params(None, _overrides(arguments))
    _note_unused(params, MEASURING)
    return f"Book: {compare(arguments.tokenizers, str(params.data), arguments.out.absolute(), params)}"


def _sweep(arguments: argparse.Namespace) -> str:
    """Train a recipe with several values of a parameter, and compare them in a book."""
    from tokengraft._params import parse_assignments
    from tokengraft._pipeline.compare import sweep

    overrides = _overrides(arguments)
    vary = {key: values.split(",") for key, values in parse_assignments(arguments.vary).items()}
    first = {key: values[0] for key, values in vary.items()}
    _, out = tokengraft._resolve(arguments.recipe, arguments.out, overrides | first)
    return f"Book: {sweep(arguments.recipe, overrides, vary, out if arguments.out else Path(f'{out}-sweep'))}"


def _tokenize(arguments: argparse.Namespace) -> str:
    """Show how a tokenizer splits a text."""
    from tokengraft._analysis.tokenize import describe
    from tokengraft._loading import load_tokenizer

    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return describe(load_tokenizer(arguments.tokenizer), arguments.text, arguments.json, color)


def _export(arguments: argparse.Namespace) -> object:
    """Write a tokenizer in another runtime's format, and check it there."""
    from tokengraft._export import export
    from tokengraft._loading import load_tokenizer

    tokenizer = load_tokenizer(arguments.tokenizer)
    return export(tokenizer, arguments.format, arguments.out, arguments.model, arguments.data)


def _pack(arguments: argparse.Namespace) -> object:
    """Turn a corpus into a language-model dataset."""
    from tokengraft._loading import load_tokenizer
    from tokengraft._pack import PARAMETERS, pack
    from tokengraft._params import load_params

    params = load_params(None, _overrides(arguments))
    _note_unused(params, PARAMETERS)
    return pack(load_tokenizer(arguments.tokenizer), params, arguments.out)
