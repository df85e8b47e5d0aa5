"""What the chapter on shipping a model shows."""

from tokengraft._ship.shipping import Shipment
from tokengraft._views import display
from tokengraft._views.model import shown_path


def shipped_checks(shipped: Shipment) -> None:
    """What each runtime made of its file."""
    display.note(shipped.verdict())
    display.bullets(shipped.advice())


def shipped_usage(shipped: Shipment) -> None:
    """The code that loads each file."""
    for export in shipped.record["exports"]:
        display.code(export["usage"].replace("shipped", shown_path(shipped.folder)))
