"""The public surface. Programs depend on each line of surface.txt: add lines, and never change or remove one."""

import inspect
import json
import re
from pathlib import Path

from papermill import inspect_notebook
from support import needs

import tokengraft
from tokengraft import notebook, show
from tokengraft._cli import parser
from tokengraft._commands.tokenize import tokenization
from tokengraft._notebook.run import Run
from tokengraft._params import Params, Source
from tokengraft._runs.folder import RunFolder
from tokengraft._tokenizer import load_tokenizer
from tokengraft._tokenizer.vocabulary import Vocabulary

STORED = Path(__file__).with_name("format-1")


def described(owner, name):
    value = getattr(owner, name)
    if not inspect.isfunction(value):
        return name
    signature = inspect.signature(value)
    bare = [item.replace(annotation=item.empty) for item in signature.parameters.values()]
    return f"{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}"


def public(kind):
    return [name for name in dir(kind) if not name.startswith("_")]


def surface():
    (commands,) = parser()._subparsers._group_actions
    yield from (f"option {flag}" for flag in parser()._option_string_actions)
    for name, command in commands.choices.items():
        for action in command._actions[1:]:
            yield f"command {name} {' '.join(action.option_strings) or action.metavar}"
    yield from (f"recipe {path.stem}" for path in (needs.REPO / "params").glob("*.yml"))
    for path in (needs.REPO / "notebooks").glob("*.ipynb"):
        yield from (f"notebook {path.stem} {name}" for name in inspect_notebook(path))
    yield from (f"json tokenize {key}" for key in tokenization(load_tokenizer(STORED / "bpe"), "a"))
    for label, model in (("parameter", Params), ("source", Source)):
        for name, field in model.model_fields.items():
            yield f"{label} {name}" + ("" if field.is_required() else f" = {json.dumps(field.default)}")
    for module, names in ((tokengraft, tokengraft.__all__), (notebook, notebook.__all__), (show, show.__all__)):
        yield from (f"python {module.__name__}.{described(module, name)}" for name in names)
    for value in (Run(RunFolder.at(Path("out"), Params())), Vocabulary((), (), ())):
        kind = type(value)
        for name in public(value):
            yield f"python {kind.__name__}.{described(kind, name) if hasattr(kind, name) else name}"


def test_the_surface_is_the_pinned_one():
    assert sorted(surface()) == Path(__file__).with_name("surface.txt").read_text().splitlines()


def test_every_other_module_is_private():
    package = Path(tokengraft.__file__).parent
    assert {path.name for path in package.glob("[!_]*")} == {"notebook.py", "show.py", "py.typed"}


def test_the_manual_names_every_public_python_name():
    page = set(re.findall(r"\w+", (needs.REPO / "book" / "python.md").read_text()))
    assert {re.match(r"python [\w.]+\.(\w+)", line)[1] for line in surface() if line.startswith("python")} <= page
