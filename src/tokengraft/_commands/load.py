"""`tokengraft.load`."""

from tokengraft._commands.given import Place
from tokengraft._notebook.run import Run
from tokengraft._runs.folder import open_finished


def load(folder: Place) -> Run:
    """Open a finished run to look at it. Nothing is learned, and the folder does not change."""
    return Run(open_finished(folder))
