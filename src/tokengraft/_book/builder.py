"""The process that runs Jupyter Book. It starts early, and builds when a line arrives on standard input."""

import importlib
import re
import sys
from importlib.metadata import version
from pathlib import Path

from tokengraft._book.kernel import prepare_child
from tokengraft._support.cache import Cache
from tokengraft._support.files import write_text
from tokengraft._support.markup import VEGA_LITE_VERSION

_REPEATED = re.compile(rb"(<script>const THEBE_JS_URL[^<]*</script>)(?=.*\1)", re.DOTALL)
_SLOW_IMPORTS = ("jupyter_book.sphinx", "myst_nb.sphinx_ext", "sphinx_book_theme")


def chart_script() -> str:
    """Vega and Vega-Lite as one script. It is cached, because bundling it cannot be done under `ulimit -v`."""

    def build(folder: Path) -> dict[str, str]:
        import vl_convert

        write_text(folder / "vega.js", vl_convert.javascript_bundle(vl_version=VEGA_LITE_VERSION))  # type: ignore[call-arg]
        return {}

    inputs = {"vega-lite": VEGA_LITE_VERSION, "vl-convert": version("vl-convert-python")}
    return (Cache().get("script", inputs, build).folder / "vega.js").read_text(encoding="utf-8")


def main(source: Path, parent: int) -> None:
    prepare_child(parent)
    from jupyter_book.cli.main import main as jupyter_book
    from sphinx.application import builtin_extensions

    for module in (*_SLOW_IMPORTS, *builtin_extensions):
        importlib.import_module(module)
    bundle = chart_script()
    if not sys.stdin.readline():
        return
    jupyter_book(["build", str(source), "-W", "--nitpick", "--keep-going", "--quiet"], standalone_mode=False)
    # Added after the build, so that only pages with a chart load it. Its top-level names would clash with the
    # theme's, so it goes inside a function.
    script = source / "_build" / "html" / "_static" / "vega.js"
    script.write_text(f"(() => {{\n{bundle}\n}})();\n", encoding="utf-8")
    for page in script.parents[1].rglob("*.html"):
        # sphinx-thebe writes its constants twice, which is an error in the browser's console.
        page.write_bytes(_REPEATED.sub(rb"", page.read_bytes()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
