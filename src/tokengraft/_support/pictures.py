"""A chart's picture, for viewers that run no scripts. As a program, it answers each line of JSON with one."""

import base64
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from tokengraft._support.markup import CHART_MIME, VEGA_LITE_VERSION
from tokengraft._support.process import addresses_are_limited

Data = dict[str, Any]  # of an output, by MIME type
Draw = Callable[[Data], object]


def picture_of(data: Data) -> Data:
    """What to add to an output's data. It is empty unless that is a chart."""
    # The JavaScript engine that draws it reserves more addresses than `ulimit -v` allows, and aborts.
    if CHART_MIME not in data or addresses_are_limited():
        return {}
    import vl_convert

    picture = vl_convert.vegalite_to_png(data[CHART_MIME], vl_version=VEGA_LITE_VERSION, allowed_base_urls=[])
    return {"image/png": base64.b64encode(picture).decode()}


@contextmanager
def drawing() -> Iterator[Draw]:
    """The charts that are handed over have their pictures when the block ends.

    Drawing holds the interpreter lock, so it has a process of its own.
    """
    pipe, command = subprocess.PIPE, [sys.executable, "-P", "-m", __name__]
    painter = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True)
    drawn: list[tuple[Data, Data]] = []

    def draw(data: Data) -> None:
        assert painter.stdin and painter.stdout
        painter.stdin.write(json.dumps(data).encode() + b"\n")
        painter.stdin.flush()
        drawn.append((data, json.loads(painter.stdout.readline())))

    try:
        with ThreadPoolExecutor(1) as thread:
            yield lambda data: thread.submit(draw, data) if CHART_MIME in data else None
    finally:
        painter.kill()
        painter.communicate()
        for data, picture in drawn:
            data.update(picture)


if __name__ == "__main__":
    for line in sys.stdin:
        answer: Data = {}
        with suppress(ValueError):  # a notebook's own chart may be one that cannot be drawn
            answer = picture_of(json.loads(line))
        print(json.dumps(answer), flush=True)
