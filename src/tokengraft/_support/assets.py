"""Where the notebooks, the manual and the recipes are: the user's editable copies, or the bundled ones."""

from pathlib import Path

ASSETS = ("notebooks", "book", "params")


def bundled_root() -> Path:
    """Inside the package when installed from a wheel, and the checkout when installed editable."""
    package = Path(__file__).resolve().parents[1]
    return package / "_bundled" if (package / "_bundled").is_dir() else package.parents[1]


def project_root() -> Path | None:
    """The folder made by `tokengraft init` (or the checkout) that we are in, or in whose notebooks/ we are."""
    here = Path.cwd()
    for folder in (here, here.parent) if here.name == "notebooks" else (here,):
        if (folder / "notebooks" / "01_corpus.ipynb").is_file() and (folder / "book" / "_config.yml").is_file():
            return folder
    return None


def working_folders() -> list[Path]:
    """Where a relative path may start. JupyterLab runs a notebook in notebooks/, one below the project."""
    return [Path.cwd(), project_root() or Path.cwd()]


def asset_folder(name: str) -> Path:
    project = project_root()
    return project / name if project and (project / name).is_dir() else bundled_root() / name


def asset_files(folder: Path) -> list[Path]:
    """The files below `folder`, less checkpoints, built sites and other leftovers of working in it."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [path for path in files if not any(map(_is_leftover, path.relative_to(folder).parts))]


def _is_leftover(name: str) -> bool:
    return name.startswith(".") or name in ("_build", "runs", "__pycache__")
