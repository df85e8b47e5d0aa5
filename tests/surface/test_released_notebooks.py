"""A project folder keeps the notebooks that it was made with, so each call of the latest release's must work.

released-notebooks.json holds their code cells as at commit 4c44af5. Replace it at each release.
"""

import ast
import inspect
import json
from pathlib import Path

import pytest

from tokengraft import notebook, show
from tokengraft._notebook.run import Run

CELLS = json.loads(Path(__file__).with_name("released-notebooks.json").read_bytes())


def called(function):
    """What a call's function is, if it is one of ours."""
    if isinstance(function, ast.Name):
        return getattr(notebook, function.id, None)
    owner = {"show": show, "notebook": notebook, "run": Run}.get(getattr(function.value, "id", None))
    return getattr(owner, function.attr) if owner else None


@pytest.mark.parametrize("name", CELLS)
def test_each_call_still_fits(name):
    nodes = list(ast.walk(ast.parse("\n".join(CELLS[name]))))
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module == "tokengraft.notebook":
            assert {alias.name for alias in node.names} <= set(notebook.__all__)
    calls = [(called(node.func), node) for node in nodes if isinstance(node, ast.Call)]
    ours = [(function, node) for function, node in calls if function]
    assert len(ours) >= 3
    for function, node in ours:
        signature = inspect.signature(function)
        arguments = [None] * ("self" in signature.parameters) + node.args
        signature.bind(*arguments, **{keyword.arg: None for keyword in node.keywords})
