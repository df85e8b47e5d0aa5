"""The command line's grammar."""

import argparse
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tokengraft
from tokengraft._cli import commands

_SCRIPT_FLAGS = {
    "--output-dir": ("DIR", "where the tokenizer folder goes (default: OUT/tokenizer)"),
    "--rows-per-language": ("N", "documents to take from each source outside the core language"),
    "--english-rows-per-source": ("N", "documents to take from each source of the core language"),
    "--vocab-size": ("N", "tokens in the finished vocabulary"),
    "--english-core-size": ("N", "tokens in the core"),
}
_RUN_HELP = "a run folder, or a tokenizer folder from a book"
_TOKENIZER_HELP = "a run folder, a tokenizer folder, a tokenizer.json, a SentencePiece .model or a Hub model"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="tokengraft", description=tokengraft.__doc__.splitlines()[0])
    top.add_argument("--version", action="version", version=f"tokengraft {version('tokengraft')}")
    subparsers = top.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[[argparse.Namespace], object]) -> argparse.ArgumentParser:
        summary = action.__doc__
        added = subparsers.add_parser(action.__name__, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(action=action)
        return added

    for action in (commands.run, commands.train):
        recipe = _takes_recipe(command(action))
        for flag, (metavar, meaning) in _SCRIPT_FLAGS.items():
            recipe.add_argument(flag, metavar=metavar, help=meaning)

    command(commands.book).add_argument("folder", metavar="RUN", type=Path, help="a run folder")

    adapt = command(commands.adapt)
    adapt.add_argument("run", metavar="RUN", type=Path, help=_RUN_HELP)
    adapt.add_argument("--model", metavar="NAME_OR_FOLDER", help="the pretrained model (default: the run's base)")
    _takes_parameters(adapt, "text to tune on, in place of the run's", required=False, default="RUN/model")

    distill = command(commands.distill)
    distill.add_argument("run", metavar="RUN", type=Path, help=_RUN_HELP)
    distill.add_argument("--teacher", metavar="NAME_OR_FOLDER", help="a sentence-transformers model")
    _takes_parameters(distill, "text to fit on, in place of the run's", required=False, default="RUN/static")

    verify = command(commands.verify)
    verify.add_argument("folder", metavar="RUN", type=Path, help="a run folder or its tokenizer folder")
    command(commands.init).add_argument("folder", metavar="DIR", type=Path, help="the folder to make")

    compare = command(commands.compare)
    compare.add_argument("tokenizers", metavar="TOKENIZER", nargs="+", help=_TOKENIZER_HELP)
    _takes_parameters(compare, "the text to measure on", required=True)

    add = _takes_recipe(command(commands.sweep)).add_argument
    add("--vary", metavar="KEY=V1,V2", action="append", required=True, help="a parameter and its values")

    tokenize = command(commands.tokenize)
    tokenize.add_argument("tokenizer", metavar="TOKENIZER", help=_TOKENIZER_HELP)
    tokenize.add_argument("text", metavar="TEXT", help="the text to split")
    tokenize.add_argument("--json", action="store_true", help="print JSON")

    export = command(commands.export)
    export.add_argument("tokenizer", metavar="TOKENIZER", help=_TOKENIZER_HELP)
    export.add_argument("--format", required=True, choices=("sentencepiece", "gguf", "tiktoken", "vocab", "onnx"))
    export.add_argument(
        "--out", metavar="FILE", type=Path, required=True, help="the file to write, or a folder for it"
    )
    export.add_argument(
        "--model", metavar="MODEL", type=Path, help="a model folder to write whole, or a GGUF file to copy"
    )
    export.add_argument("--data", metavar="PATH", action=_Once, help="more text to check the export on")

    pack = command(commands.pack)
    pack.add_argument("tokenizer", metavar="TOKENIZER", help=_TOKENIZER_HELP)
    _takes_parameters(pack, "the text to pack", required=True)
    return top


def _takes_recipe(command: argparse.ArgumentParser) -> argparse.ArgumentParser:
    meaning = (
        "a YAML file, a run folder to repeat, or one of demo (the default), balanced, bekko-v1, bekko-small, "
        "hindi-bpe, kazakh-bpe, llm-bpe, extend and trim"
    )
    command.add_argument("recipe", metavar="RECIPE", nargs="?", default="demo", help=meaning)
    _takes_parameters(command, "text that replaces the recipe's sources", required=False)
    return command


def _takes_parameters(
    command: argparse.ArgumentParser, data: str, required: bool, default: str = "in runs/"
) -> None:
    add = command.add_argument
    add("--data", metavar="PATH", action=_Once, required=required, help=f"{data}: a file, a folder or a glob")
    out = "the output folder" if required else f"the output folder (default: {default})"
    add("--out", metavar="DIR", type=Path, required=required, help=out)
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="set a parameter (the manual lists them)")
    add("--cache-dir", "--corpus-dir", metavar="DIR", help="where stored text and counts are kept")


def explain_unknown(word: str, arguments: argparse.Namespace) -> str:
    from tokengraft._params import Params

    name, advice = word.lstrip("-").partition("=")[0].replace("-", "_"), "Put quotes around a text or a glob."
    if word.startswith("-"):
        is_parameter = hasattr(arguments, "set") and name in Params.model_fields
        advice = f"Write --set {name}=VALUE." if is_parameter else "--help lists the options."
    return f"`{arguments.action.__name__}` does not take {word!r}. {advice}"


class _Once(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, given: Any, value: Any, flag: str | None = None) -> None:
        if getattr(given, self.dest) is not None:
            parser.error(f"give {flag} once: a folder or a quoted glob names several files")
        setattr(given, self.dest, value)
